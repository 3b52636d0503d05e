package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// Present says which parts of a worktree exist.
type Present struct{ Folder, Branch bool }

// Look changes nothing. What cannot be checked counts as present.
func (g Git) Look(ctx context.Context, w Worktree) Present {
	_, statErr := os.Stat(w.Path)
	tip, gitErr := g.in(w.Repo).commit(ctx, heads+w.Branch)
	return Present{Folder: !errors.Is(statErr, fs.ErrNotExist), Branch: tip != "" || gitErr != nil}
}
