package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// gathered is all of a worktree's work as one commit, which no ref has yet.
type gathered struct {
	tip    string
	status status
}

// gather changes nothing in the worktree. with names what a merge in progress there is a merge with.
func (g Git) gather(ctx context.Context, w Worktree, message, with string) (gathered, error) {
	if missing(w.Path) {
		tip, err := g.in(w.Repo).commit(ctx, heads+w.Branch)
		if err == nil && tip == "" {
			err = errors.New("its worktree and branch are gone")
		}
		return gathered{tip: tip}, err
	}
	at, err := g.locateWorktree(ctx, w)
	if err != nil {
		return gathered{}, err
	}
	for _, sign := range []string{"rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG"} {
		if !missing(filepath.Join(at.gitDir, sign)) {
			return gathered{}, fmt.Errorf("git is in the middle of something in its worktree (it has %s)", sign)
		}
	}
	git := g.in(w.Path).withIdentity(ctx)
	status, err := git.status(ctx)
	if err != nil {
		return gathered{}, err
	}
	if unresolved := git.unresolved(ctx, status); unresolved != nil {
		return gathered{}, &ConflictError{With: with, Files: unresolved}
	}
	parents := at.parents(status)
	snapshot, err := git.record(ctx, status, parents)
	if err != nil {
		return gathered{}, err
	}
	changes, err := git.rawChanges(ctx, status.head, snapshot)
	if err != nil || len(changes) == 0 && len(parents) == 1 {
		return gathered{tip: status.head, status: status}, err
	}
	tip, err := git.commitTree(ctx, snapshot, message, parents...)
	return gathered{tip: tip, status: status}, err
}

var conflictMarker = regexp.MustCompile(`(?m)^(<{7}|>{7}) `)

// unresolved lists the conflicts that nobody has dealt with. An agent that may only edit
// files cannot tell git that it has, so a file counts as resolved once its markers are gone.
func (r runner) unresolved(ctx context.Context, s status) []string {
	var files []string
	for _, entry := range s.entries {
		if entry.conflict == nil {
			continue
		}
		content, _ := os.ReadFile(filepath.Join(r.dir, entry.path))
		sides := *entry.conflict
		hadMarkers := sides.ours != "" && sides.theirs != "" && len(content) > 0 && !bytes.Contains(content, []byte{0})
		isOpen := conflictMarker.Match(content)
		if !hadMarkers && entry.mode != modeAbsent {
			// git leaves one side of a binary or deleted file. It is resolved if it has changed since.
			id, err := r.run(ctx, "hash-object", "--", entry.path)
			isOpen = err != nil || id == sides.ours || sides.ours == "" && id == sides.theirs
		}
		if isOpen {
			files = append(files, entry.path)
		}
	}
	return files
}

// commitInWorktree moves the worktree's branch to its gathered work, and leaves its files as they are.
func (g Git) commitInWorktree(ctx context.Context, w Worktree, work gathered) error {
	if missing(w.Path) {
		return nil
	}
	if work.status.branch != w.Branch {
		return fmt.Errorf("it has left its branch %s", w.Branch)
	}
	git := g.in(w.Path)
	staged := map[string]indexEntry{}
	for _, entry := range work.status.entries {
		if entry.staged.id != "" {
			staged[entry.path] = entry.staged
		}
	}
	if len(staged) > 0 { // versions that only the index has, which is about to be reset
		commit, err := git.commitFiles(ctx, staged, work.status.head)
		if err != nil {
			return err
		}
		if err := g.saveCommits(ctx, w, commit, "--branches"); err != nil {
			return err
		}
	}
	// With the old value, git refuses if the agent has committed meanwhile.
	if _, err := git.run(ctx, "update-ref", heads+w.Branch, work.tip, work.status.head); err != nil {
		return err
	}
	_, err := git.run(ctx, "reset", "--quiet")
	return err
}

// BeginMerge commits what is left in a worktree, and merges a branch into it, so that its
// agent can resolve the conflicts or mend the result. It returns the files that conflict.
func (g Git) BeginMerge(ctx context.Context, w Worktree, m Merge) ([]string, error) {
	into, target, err := g.target(ctx, w, m.Into)
	if err != nil {
		return nil, err
	}
	work, err := g.gather(ctx, w, m.Message, into)
	if open, ok := errors.AsType[*ConflictError](err); ok { // it was begun before
		return open.Files, nil
	}
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := g.commitInWorktree(ctx, w, work); err != nil {
		return nil, err
	}
	git := g.in(w.Path).withIdentity(ctx)
	tree, conflicting, err := git.mergeTree(ctx, work.tip, target)
	if err != nil {
		return nil, err
	}
	if err := git.findObstacles(ctx, work.tip, tree); err != nil {
		return nil, err
	}
	_, err = git.run(ctx, "merge", "--quiet", "--ff", "--no-edit", "--no-gpg-sign", "--no-autostash", heads+into)
	if conflicting != nil && answeredNo(err) {
		return conflicting, nil
	}
	return nil, err
}
