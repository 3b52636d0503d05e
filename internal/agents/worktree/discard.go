package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// Discarded says what was deleted with a worktree and its branch.
type Discarded struct {
	// Commits counts those that no other branch had. Tip is the newest, which git keeps until it next tidies up.
	Commits int    `json:"commits"`
	Tip     string `json:"tip,omitzero"`
	// Loose has the newest commit of each line that no branch had, such as detached or amended work.
	Loose []string `json:"loose_commits,omitempty"`
	// Uncommitted lists the changed and untracked files, and Ignored the ignored files and folders.
	Uncommitted []string `json:"uncommitted,omitempty"`
	Ignored     []string `json:"ignored,omitempty"`
	// Other says what else only the folder had, such as a submodule's commits.
	Other string `json:"other,omitzero"`
}

// Discard deletes a worktree, its branch and its saved commits, whatever they hold.
// It keeps them only if someone still works there, as user names, or has locked it.
func (g Git) Discard(ctx context.Context, w Worktree, user string) Remains {
	gitDir := w.gitDir()
	if user != "" || gitDir != "" && !missing(filepath.Join(gitDir, "locked")) {
		return g.Release(ctx, w, user)
	}
	discarded := g.inventory(ctx, w, gitDir)
	err := g.erase(ctx, w)
	remains := g.Release(ctx, w, "") // which finds what is left
	if err != nil && remains.Path != "" {
		remains.Why = err.Error()
	}
	if remains.Branch != "" {
		discarded.Commits = 0
	}
	if remains.Saved != nil {
		discarded.Loose = nil
	}
	remains.Discarded = &discarded
	return remains
}

// inventory says as much as git can. A worktree that git cannot read is still deleted.
func (g Git) inventory(ctx context.Context, w Worktree, gitDir string) Discarded {
	var d Discarded
	d.Commits, _ = g.unmerged(ctx, w)
	if d.Commits > 0 {
		d.Tip, _ = g.in(w.Repo).commit(ctx, heads+w.Branch)
	}
	d.Loose = g.looseCommits(ctx, w, gitDir)
	if missing(w.Path) {
		return d
	}
	if _, err := g.locateWorktree(ctx, w); err != nil {
		d.Other = err.Error()
		return d
	}
	git := g.in(w.Path)
	status, _ := git.status(ctx)
	for _, entry := range status.entries {
		d.Uncommitted = append(d.Uncommitted, strings.ToValidUTF8(entry.path, "\uFFFD"))
	}
	ignored, _ := git.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, name := range ignored {
		d.Ignored = append(d.Ignored, strings.ToValidUTF8(name, "\uFFFD"))
	}
	other := findUnsavedState(gitDir)
	if other == nil && d.Uncommitted == nil && d.Ignored == nil {
		other = g.findUnsavedFiles(ctx, w)
	}
	if other != nil {
		d.Other = other.Error()
	}
	return d
}

// looseCommits saves the commits that a release would, and lists them with those that an earlier one did.
func (g Git) looseCommits(ctx context.Context, w Worktree, gitDir string) []string {
	repo := g.in(w.Repo)
	if gitDir != "" {
		_ = g.savePrivateCommits(ctx, w, gitDir)
	}
	if logged, err := repo.run(ctx, "rev-list", "--walk-reflogs", heads+w.Branch, "--"); err == nil {
		_ = g.saveCommits(ctx, w, logged, "--branches")
	}
	saved, _ := repo.run(ctx, "for-each-ref", "--format=%(objectname)", w.savedRefs())
	return strings.Fields(saved)
}

func (g Git) erase(ctx context.Context, w Worktree) error {
	defer lock(w.Repo)()
	if err := os.RemoveAll(w.Path); err != nil {
		return err
	}
	repo := g.in(w.Repo)
	// Each of these fails if there is nothing to remove.
	_, _ = repo.run(ctx, "worktree", "remove", "--force", "--", w.Path)
	_, _ = repo.run(ctx, "branch", "-D", w.Branch)
	deletions, err := repo.output(ctx, "for-each-ref", "--format=delete %(refname)", w.savedRefs())
	if err != nil {
		return err
	}
	_, err = repo.withInput(deletions).run(ctx, "update-ref", "--stdin")
	return err
}
