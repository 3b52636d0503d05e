package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// maxCompared is the largest file that is read to show a change to it.
const maxCompared = 16 << 20

// Shell returns the request to run a shell command in the folder workdir,
// which is the agent's own if it is empty or leads there.
func (h *Host) Shell(tool, command, workdir string) Permission {
	workdir = h.Abs(workdir)
	if resolved(workdir) != resolved(h.Dir) {
		return Permission{Tool: tool, Detail: command + "\n\nIn the folder " + workdir}
	}
	return Permission{Tool: tool, Detail: command, Command: command}
}

// Abs returns a path that the agent gave, from the agent's folder if it is relative.
func (h *Host) Abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(h.Dir, path)
}

// Diff returns the change from one text of a file to another, as a unified diff.
func Diff(file, before, after string) string {
	patch := diff.Diff(file, []byte(before), file, []byte(after))
	if patch == nil {
		return file + " stays as it is.\n"
	}
	_, patch, _ = bytes.Cut(patch, []byte("\n--- ")) // the line before only repeats the names
	return "--- " + string(patch)
}

// WriteDiff shows what writing content does to a file, which may not exist yet.
func WriteDiff(file, content string) string {
	before, err := ReadText(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("All that is in the file now is replaced (%v).\n%s", err, Diff(file, "", content))
	}
	return Diff(file, before, content)
}

// A Replacement is the edit that most agents' tools make.
type Replacement struct {
	Old, New string
	// All replaces every occurrence, where otherwise there must be one.
	All bool
}

// ReplaceDiff shows what the replacements do to a file. Each is looked for in the file as it is now.
// Agents also accept an old text that is only nearly there. Where it then goes
// is theirs to say, so each replacement is shown by itself.
func ReplaceDiff(file string, replacements ...Replacement) string {
	before, err := ReadText(file)
	after, found := replace(before, replacements)
	if err == nil && found {
		return Diff(file, before, after)
	}
	var shown strings.Builder
	shown.WriteString("The text to replace is not in the file exactly once, so it is shown without its place.\n")
	for _, r := range replacements {
		shown.WriteString(Diff(file, r.Old+"\n", r.New+"\n"))
		if r.All {
			shown.WriteString("This is done wherever the text occurs.\n")
		}
	}
	return shown.String()
}

func replace(text string, replacements []Replacement) (after string, found bool) {
	var pairs []string
	for _, r := range replacements {
		if strings.Contains(text, "\r\n") && !strings.Contains(r.Old, "\r") { // agents keep a file's line ends
			r.Old = strings.ReplaceAll(r.Old, "\n", "\r\n")
			r.New = strings.ReplaceAll(r.New, "\n", "\r\n")
		}
		// Agents refuse a text that occurs more than once, unless all are meant.
		if n := strings.Count(text, r.Old); r.Old == "" || n == 0 || n > 1 && !r.All {
			return "", false
		}
		pairs = append(pairs, r.Old, r.New)
	}
	return strings.NewReplacer(pairs...).Replace(text), len(pairs) > 0
}

// ReadText returns a file that an agent means to change. It does not open a
// pipe or a device, which could block.
func ReadText(file string) (string, error) {
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case info.Size() > maxCompared:
		return "", fmt.Errorf("it is over %d MiB", maxCompared>>20)
	}
	text, err := os.ReadFile(file)
	return string(text), err
}

// resolved follows the links in as much of path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}
