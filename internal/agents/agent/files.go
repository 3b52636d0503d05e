package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
)

// Inside reports whether there are paths, and each is absolute and stays in dir.
// A file need not exist yet. It is what [ModeEdits] may allow unasked.
func Inside(dir string, paths []string) bool {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false
	}
	defer root.Close()
	for _, path := range paths {
		rel, err := filepath.Rel(dir, path)
		if err == nil {
			_, err = root.Stat(rel) // fails for a path or a link that leads outside
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	return len(paths) > 0
}

// WriteJSON writes an owner-only file, and makes its folder.
func WriteJSON(file string, v any) error {
	b, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, b, 0o600)
}

// Share makes the folder ours, with links to the entries of theirs, if that exists, that shared accepts.
func Share(theirs, ours string, shared func(name string) bool) error {
	if err := os.MkdirAll(ours, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(theirs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if !shared(e.Name()) {
			continue
		}
		if err := os.Symlink(
			filepath.Join(theirs, e.Name()),
			filepath.Join(ours, e.Name()),
		); err != nil &&
			!errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
