// Package home is the folder that holds finis's state, and the way in which
// commands find the daemon that owns it.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A Home is the absolute path of a state folder.
type Home string

// Find returns FINIS_HOME, or else finis's folder in the platform's place for
// state. It does not touch the disk.
func Find(getenv func(string) string) (Home, error) {
	dir := cmp.Or(strings.TrimSpace(getenv("FINIS_HOME")), platformDir(runtime.GOOS, getenv))
	if dir == "" {
		return "", errors.New("there is no home folder to keep state in; set FINIS_HOME")
	}
	if first, _, _ := strings.Cut(filepath.ToSlash(dir), "/"); first == "~" || strings.HasPrefix(first, "$") {
		return "", fmt.Errorf("FINIS_HOME begins with %s, which only a shell expands; write the whole path", first)
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

func platformDir(goos string, getenv func(string) string) string {
	under := func(variable, path string) string {
		if getenv(variable) == "" {
			return ""
		}
		return filepath.Join(getenv(variable), path, "finis")
	}
	switch goos {
	case "windows":
		return under("LOCALAPPDATA", "")
	case "darwin":
		return under("HOME", "Library/Application Support")
	}
	return cmp.Or(under("XDG_STATE_HOME", ""), under("HOME", ".local/state"))
}

// Create makes the folder for its owner alone. One that already holds files
// keeps its mode, since it may have other uses; finis's own files are owner-only anyway.
func (h Home) Create() error {
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return fmt.Errorf("create FINIS_HOME: %w", err)
	}
	if entries, err := os.ReadDir(string(h)); err == nil && len(entries) == 0 {
		_ = os.Chmod(string(h), 0o700) // a mounted volume may belong to another user
	}
	return nil
}

// Path returns the path of a file in the home.
func (h Home) Path(name string) string { return filepath.Join(string(h), name) }

// Config is where the configuration is unless another file is named.
func (h Home) Config() string { return h.Path("finis.yaml") }

// Database is the SQLite file.
func (h Home) Database() string { return h.Path("finis.db") }

// WriteFile replaces a file of the home whole, for its owner alone.
func (h Home) WriteFile(name string, data []byte) error {
	f, err := os.CreateTemp(string(h), name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), h.Path(name))
}
