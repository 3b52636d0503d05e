// Package pi drives the Pi coding agent in its RPC mode.
//
// Pi has no permissions of its own, so an extension of finis's asks for them.
package pi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/adapter/pirpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/textfile"
)

// Adapter drives Pi.
type Adapter struct{}

const install = "run `npm install -g @earendil-works/pi-coding-agent` with Node 22.19 or later"

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{
		Name: "Pi", Command: []string{"pi"}, Install: install,
		SignIn:      "run `pi` and use /login, or set a provider's API key",
		Credentials: pirpc.Credentials,
		Rewind:      true, Compact: true, MCP: true, Gateway: true,
		Images: true, Steer: true, Reasons: true, Asks: true, Efforts: pirpc.Efforts,
		NeedsModel: true,
	}
}

func launch(h *agent.Host) (pirpc.Launch, error) {
	l := pirpc.Launch{Resume: "--session", Fork: "fork", Settled: "agent_settled"}
	if h.Gateway != nil {
		home, err := pirpc.NewHome(h, ".pi", func(name string) bool { return !private.MatchString(name) })
		if err != nil {
			return l, err
		}
		models := home.WriteModels("models.json", pirpc.Login{APIKey: "$" + pirpc.KeyVar})
		if err := errors.Join(models, writeSettings(home, h.Gateway.Retries)); err != nil {
			return l, err
		}
		l.Args, l.Env = []string{"--provider", pirpc.Provider}, home.Env
	}
	err := useGate(h, &l)
	return l, err
}

// Terminal implements [agent.Attacher].
func (Adapter) Terminal(h *agent.Host) (args, env []string, err error) {
	l, err := launch(h)
	return l.TerminalArgs(h), l.Env, err
}

// Start implements [agent.Adapter].
func (Adapter) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	l, err := launch(h)
	if err != nil {
		return nil, err
	}
	s, err := pirpc.Start(ctx, h, l)
	if err != nil {
		return nil, err
	}
	// A Pi that lacks this command may also lack agent_settled, and no turn would end.
	err = s.Try(ctx, "clear_queue")
	if errors.Is(err, pirpc.ErrRefused) {
		err = errors.New("this version is too old: " + install)
	}
	return s, err
}

// Find implements [agent.Finder].
func (Adapter) Find(o agent.Options) error { return pirpc.Find(o) }

// private matches what is not taken over from the user's folder. The rest is,
// since their settings may name any file there, such as a permission gate.
var private = regexp.MustCompile(`(?i)^(o?auth\.json|models|settings\.json|sessions$)|\.(lock|log)$`)

// writeSettings copies the user's, with so many retries, and without calls between turns.
func writeSettings(home *pirpc.Home, retries int) error {
	const name = "settings.json"
	file := filepath.Join(home.Theirs, name)
	b, err := textfile.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var settings map[string]jsontext.Value
	if len(bytes.TrimSpace(b)) > 0 && jsonrpc.Unmarshal(b, &settings) != nil {
		return fmt.Errorf("%s is not a JSON object", file)
	}
	if settings == nil {
		settings = map[string]jsontext.Value{}
	}
	settings["retry"] = fmt.Appendf(nil, `{"enabled":%t,"maxRetries":%d}`, retries > 0, retries)
	settings["cacheWarming"] = jsontext.Value(`"off"`)
	delete(settings, "enabledModels")
	return agent.WriteJSON(filepath.Join(home.Dir, name), settings)
}
