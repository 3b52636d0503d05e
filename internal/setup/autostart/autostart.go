// Package autostart writes the user unit with which systemd or launchd keeps the
// daemon running. It never talks to either: it returns the commands that do.
//
// The unit holds no variable but FINIS_HOME. The others, provider keys among
// them, are in an owner-only file in the home.
package autostart

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/textfile"
)

const (
	envFile = "service.env"
	// mark tells finis's units from those that a person wrote.
	mark = "Written by `finis service install`, which replaces it."
)

// A Service is the daemon of one home, as a user's unit.
type Service struct {
	home    home.Home
	path    string
	manager manager
}

// A manager is systemd or launchd.
type manager struct {
	unit func(h home.Home, command []string) (string, error)
	// enabled is the link that starting it leaves beside the unit.
	enabled     string
	start, stop []string
}

// A Change says which files were written or removed, and what is left to do.
type Change struct {
	Unit    string `json:"unit"`
	EnvFile string `json:"env_file"`
	// Variables names those in EnvFile.
	Variables []string `json:"variables,omitempty"`
	// Commands make the service manager follow.
	Commands []string `json:"commands"`
}

// Find returns the service of the user whose environment it is.
func Find(goos string, getenv func(string) string) (Service, error) {
	if goos != "linux" && goos != "darwin" {
		return Service{}, fmt.Errorf("finis writes units for systemd and launchd, and %s has neither", goos)
	}
	h, err := home.Find(getenv)
	user := getenv("HOME")
	switch config := getenv("XDG_CONFIG_HOME"); {
	case err != nil:
		return Service{}, err
	case !filepath.IsAbs(user):
		return Service{}, errors.New("HOME is not set to an absolute path")
	case goos == "darwin":
		return Service{h, filepath.Join(user, launchdPath), launchd}, nil
	case filepath.IsAbs(config):
		return Service{h, filepath.Join(config, systemdPath), systemd}, nil
	}
	return Service{h, filepath.Join(user, ".config", systemdPath), systemd}, nil
}

// installed reports whether there is a unit, and refuses one that is not finis's.
func (s Service) installed() (bool, error) {
	text, err := os.ReadFile(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err == nil && !bytes.Contains(text, []byte(mark)):
		return true, fmt.Errorf("finis did not write %s, and leaves it alone; move it away first", s.path)
	}
	return true, err
}

// Install writes a unit that runs command, and adds env to its variables.
func (s Service) Install(command []string, env map[string]string) (Change, error) {
	for _, word := range append([]string{string(s.home)}, command...) {
		if strings.ContainsFunc(word, unicode.IsControl) {
			return Change{}, fmt.Errorf("a unit cannot hold the control character in %q", word)
		}
	}
	unit, err := s.manager.unit(s.home, command)
	if err != nil {
		return Change{}, err
	}
	if _, err := s.installed(); err != nil {
		return Change{}, err
	}
	names, err := s.writeEnv(env)
	if err != nil {
		return Change{}, err
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return Change{}, err
	}
	// systemd warns of a unit that others cannot read.
	change := Change{s.path, s.home.Path(envFile), names, s.manager.start}
	return change, os.WriteFile(s.path, []byte(unit), 0o644) // it holds no secret
}

var (
	assignment = regexp.MustCompile(`^\s*([A-Za-z_]\w*)=`)
	// systemd and sh agree on what these mean between double quotes.
	escapeValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
)

// writeEnv keeps the lines that env does not replace, and returns all names.
func (s Service) writeEnv(env map[string]string) (names []string, err error) {
	old, err := textfile.Read(s.home.Path(envFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var text strings.Builder
	for line := range strings.Lines(string(old)) {
		if match := assignment.FindStringSubmatch(line); match != nil {
			if _, replaced := env[match[1]]; replaced {
				continue
			}
			names = append(names, match[1])
		}
		fmt.Fprintln(&text, strings.TrimRight(line, "\r\n"))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := strings.TrimSpace(env[name])
		if assignment.FindString(name+"=") != name+"=" || strings.ContainsAny(value, "\r\n") {
			return nil, fmt.Errorf("the variable %.60q needs a plain name and a value of one line", name)
		}
		fmt.Fprintf(&text, "%s=\"%s\"\n", name, escapeValue.Replace(value))
		names = append(names, name)
	}
	if err := s.home.Create(); err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, s.home.WriteFile(envFile, []byte(text.String()))
}

// Uninstall removes the unit and its variables. The rest of the home stays.
func (s Service) Uninstall() (Change, error) {
	if found, err := s.installed(); err != nil {
		return Change{}, err
	} else if !found {
		return Change{}, fmt.Errorf("no service is installed: there is no %s", s.path)
	}
	files := []string{s.home.Path(envFile), s.path}
	if s.manager.enabled != "" {
		files = append(files, filepath.Join(filepath.Dir(s.path), s.manager.enabled))
	}
	for _, file := range files {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Change{}, err
		}
	}
	return Change{Unit: s.path, EnvFile: files[0], Commands: s.manager.stop}, nil
}
