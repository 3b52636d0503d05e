// Package connect works out the settings that point a tool at the gateway, and
// which of the user's own would beat them. It writes no file.
package connect

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/gateway/route"
)

// A Request says what to connect, and to where.
type Request struct {
	Tool string
	// URL is the gateway's, with no path, and Models are what it lists.
	URL    string
	Models []route.Listing
	// Model may be empty.
	Model string
	// Getenv and Dir are those of the shell in which the tool will run.
	Getenv func(string) string
	Dir    string
}

// Settings are all that a tool needs, but for a key.
type Settings struct {
	Tool string `json:"tool"`
	Name string `json:"name"`
	// Model is empty where the tool's own default serves.
	Model string `json:"model,omitzero"`
	// KeyVariable must hold a finis key.
	KeyVariable string            `json:"key_variable"`
	Env         map[string]string `json:"env,omitempty"`
	Unset       []string          `json:"unset,omitempty"`
	File        *File             `json:"file,omitzero"`
	// Command starts the tool. An SDK has none.
	Command  []string `json:"command,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// A File is text for one of the tool's own files. How says where in it.
type File struct {
	Path string `json:"path"`
	How  string `json:"how"`
	Text string `json:"text"`
}

// A draft is settings in the making.
type draft struct {
	Settings
	request Request
	gateway agent.Gateway
}

// Tools lists what can be connected.
func Tools() []string { return slices.Sorted(maps.Keys(tools)) }

// Plan returns the settings for a tool. Any error is the request's fault.
func Plan(r Request) (Settings, error) {
	r.Tool = strings.ToLower(strings.TrimSpace(r.Tool))
	t, ok := tools[r.Tool]
	if !ok {
		return Settings{}, fmt.Errorf("cannot connect %.40q%s", r.Tool, suggest.Hint(r.Tool, Tools()))
	}
	d := &draft{request: r, gateway: agent.Gateway{URL: r.URL}}
	d.Settings = Settings{Tool: r.Tool, Name: t.name, KeyVariable: t.keyVariable, Env: map[string]string{}}
	if err := d.chooseModel(t); err != nil {
		return Settings{}, err
	}
	if err := t.plan(d); err != nil {
		return Settings{}, err
	}
	d.checkShell()
	return d.Settings, nil
}

// home returns the folder that a variable names, or else one in the user's home.
func (d *draft) home(variable, usual string) string {
	getenv := d.request.Getenv
	return cmp.Or(getenv(variable), filepath.Join(cmp.Or(getenv("HOME"), getenv("USERPROFILE"), "~"), usual))
}

func (d *draft) project(name string) string { return filepath.Join(d.request.Dir, name) }

// unset clears those of the variables that the shell has set.
func (d *draft) unset(names ...string) {
	for _, name := range names {
		if name != d.KeyVariable && d.request.Getenv(name) != "" {
			d.Unset = append(d.Unset, name)
		}
	}
}

func (d *draft) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.Warnings, text) {
		d.Warnings = append(d.Warnings, text)
	}
}
