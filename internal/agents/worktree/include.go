package worktree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/finis/finis/internal/base/textfile"
)

// includeFile names, in gitignore's syntax, the ignored files that a new worktree needs.
const includeFile = ".worktreeinclude"

// copyIncluded copies only files that the new checkout ignores. Any other would be committed with the agent's work.
func (g Git) copyIncluded(ctx context.Context, source, to string) error {
	patterns, err := textfile.Read(filepath.Join(source, includeFile))
	if source == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	args := []string{"ls-files", "-z", "--others", "--ignored"}
	var excludes []string
	for line := range strings.Lines(string(patterns)) {
		if pattern := strings.TrimSpace(line); pattern != "" && !strings.HasPrefix(pattern, "#") {
			excludes = append(excludes, "--exclude="+pattern)
		}
	}
	if len(excludes) == 0 {
		return nil
	}
	named, err := g.in(source).list(ctx, append(args, excludes...)...)
	if err != nil || len(named) == 0 {
		return err
	}
	ignored, err := g.in(to).withInput(nulTerminated(named)).list(ctx, "check-ignore", "-z", "--stdin")
	if err != nil && !answeredNo(err) {
		return err
	}
	return copyFiles(source, to, ignored)
}

// copyIgnored gives a checkout all the ignored files of another, such as its installed packages.
func (g Git) copyIgnored(ctx context.Context, from, to string) error {
	ignored, err := g.in(from).list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	if err != nil {
		return err
	}
	return copyFiles(from, to, ignored)
}

// copyFiles replaces no file, and follows no link out of the folder to.
func copyFiles(from, to string, names []string) error {
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		if err := copyFile(filepath.Join(from, name), root, name); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func copyFile(source string, root *os.Root, name string) error {
	info, err := os.Lstat(source)
	if err != nil || info.IsDir() { // git lists another repository as its folder
		return err
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(source); err == nil {
		return root.Symlink(target, name)
	}
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return cmp.Or(err, out.Close())
}
