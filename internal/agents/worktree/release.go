package worktree

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// savedRefs is where a released worktree's commits go if no branch has them.
const savedRefs = "refs/finis/archived/"

// Remains say what is left of a worktree that was released.
type Remains struct {
	// Path is set if the folder was kept, and Why then says what for.
	Path string `json:"path,omitzero"`
	Why  string `json:"why,omitzero"`
	// Branch is set if it was kept in Repo. Unmerged counts its new commits
	// whose work is on no other local branch, other agents' branches aside.
	Branch   string `json:"branch,omitzero"`
	Repo     string `json:"repo,omitzero"`
	Unmerged int    `json:"unmerged_commits,omitzero"`
	// Saved lists the refs in Repo that keep commits which no branch has, such as detached, amended or squashed ones.
	Saved []string `json:"saved_refs,omitzero"`
	// Discarded is set if work was deleted on purpose.
	Discarded *Discarded `json:"discarded,omitzero"`
}

// Release removes the folder unless it holds something that no commit does,
// and then the branch unless it has unmerged work. Whatever cannot be
// checked is kept. user, if set, names someone who still works in the folder.
// It may be called again later.
func (g Git) Release(ctx context.Context, w Worktree, user string) Remains {
	defer lock(w.Repo)()
	g.removeTrial(ctx, w)
	var r Remains
	if user != "" {
		r.Path = w.Path
		r.Why = user + " still works in it"
	} else if err := g.removeFolder(ctx, w); err != nil {
		r.Path = w.Path
		r.Why = err.Error()
	}
	unmerged, err := g.unmerged(ctx, w)
	r.Unmerged = unmerged
	if err == nil && r.Path == "" && unmerged == 0 {
		err = g.removeBranch(ctx, w)
	}
	repo := g.in(w.Repo)
	if tip, lookErr := repo.commit(ctx, heads+w.Branch); tip != "" || cmp.Or(err, lookErr) != nil {
		r.Branch = w.Branch
	}
	if saved, _ := repo.run(ctx, "for-each-ref", "--format=%(refname)", w.savedRefs()); saved != "" {
		r.Saved = strings.Fields(saved)
	}
	if r.Branch != "" || r.Saved != nil {
		r.Repo = strings.TrimSuffix(w.Repo, "/.git")
	}
	return r
}

func (w Worktree) savedRefs() string { return savedRefs + filepath.Base(w.Path) + "/" }

// removeFolder returns why it did not.
func (g Git) removeFolder(ctx context.Context, w Worktree) error {
	gitDir := w.gitDir()
	if missing(w.Path) && gitDir == "" {
		return nil
	}
	if !missing(w.Path) {
		if err := g.findUnsavedFiles(ctx, w); err != nil {
			return err
		}
	}
	if gitDir == "" {
		return errors.New("its repository does not list it as a worktree")
	}
	if err := findUnsavedState(gitDir); err != nil {
		return err
	}
	if err := g.savePrivateCommits(ctx, w, gitDir); err != nil {
		return err
	}
	_, err := g.in(w.Repo).run(ctx, "worktree", "remove", "--", w.Path)
	return err
}

// savePrivateCommits is for those that only the worktree's log of HEAD and its own refs hold, which go with it.
func (g Git) savePrivateCommits(ctx context.Context, w Worktree, gitDir string) error {
	private := g.in(w.Repo).withEnv("GIT_DIR=" + gitDir)
	logged, err := private.run(ctx, "rev-list", "--walk-reflogs", "HEAD", "--")
	if err != nil {
		return err
	}
	pointed, err := private.run(ctx, "rev-list", "--no-walk", "--ignore-missing", "HEAD", "ORIG_HEAD",
		"--glob=refs/worktree", "--glob=refs/bisect", "--glob=refs/rewritten", "--")
	if err != nil {
		return err
	}
	return g.saveCommits(ctx, w, logged+"\n"+pointed, "--branches")
}

// gitDir finds the worktree's own git folder from the repository's side, which works when the checkout is gone too.
// It returns nothing if the repository has forgotten the worktree.
func (w Worktree) gitDir() string {
	want := filepath.Join(resolved(filepath.Dir(w.Path)), filepath.Base(w.Path), ".git")
	entries, _ := os.ReadDir(filepath.Join(w.Repo, "worktrees"))
	for _, entry := range entries {
		dir := filepath.Join(w.Repo, "worktrees", entry.Name())
		text, _ := os.ReadFile(filepath.Join(dir, "gitdir"))
		link := filepath.Clean(strings.TrimSpace(string(text)))
		if link == want || filepath.Join(dir, link) == want {
			return dir
		}
	}
	return ""
}

func (g Git) removeBranch(ctx context.Context, w Worktree) error {
	repo := g.in(w.Repo)
	tip, err := repo.commit(ctx, heads+w.Branch)
	if err != nil || tip == "" {
		return err
	}
	logged, err := repo.run(ctx, "rev-list", "--walk-reflogs", heads+w.Branch, "--")
	if err != nil {
		return err
	}
	if err := g.saveCommits(ctx, w, tip+"\n"+logged, "--exclude="+w.Branch, "--branches"); err != nil {
		return err
	}
	_, err = repo.run(ctx, "branch", "-D", w.Branch) // git refuses if the branch is checked out elsewhere
	return err
}

// saveCommits makes refs for those of the listed commits that the given branches, a tag or an earlier such ref lacks.
func (g Git) saveCommits(ctx context.Context, w Worktree, commits string, branches ...string) error {
	repo := g.in(w.Repo)
	args := append([]string{"rev-list", "--parents", "--stdin", "--not"}, branches...)
	args = append(args, "--tags", "--remotes", "--glob="+w.savedRefs())
	orphans, err := repo.withInput(strings.Join(strings.Fields(commits), "\n")).run(ctx, args...)
	if err != nil || orphans == "" {
		return err
	}
	isParent := map[string]bool{}
	for line := range strings.Lines(orphans) {
		for _, parent := range strings.Fields(line)[1:] {
			isParent[parent] = true
		}
	}
	var updates strings.Builder
	for line := range strings.Lines(orphans) {
		if id := strings.Fields(line)[0]; !isParent[id] {
			updates.WriteString("update " + w.savedRefs() + id[:12] + " " + id + "\n")
		}
	}
	_, err = repo.withInput(updates.String()).run(ctx, "update-ref", "--stdin")
	return err
}

// unmerged counts the branch's new commits that no other branch has, unless their work arrived in other commits.
func (g Git) unmerged(ctx context.Context, w Worktree) (int, error) {
	repo := g.in(w.Repo)
	tip, err := repo.commit(ctx, heads+w.Branch)
	if err != nil || tip == "" {
		return 0, err
	}
	count, err := repo.run(ctx,
		"rev-list", "--count", tip, "--not", w.Base, "--exclude="+BranchPrefix+"*", "--branches", "--")
	if err != nil || count == "0" {
		return 0, err
	}
	if w.Target != "" && repo.isAncestor(ctx, tip, heads+w.Target) { // which may be another agent's branch
		return 0, nil
	}
	for _, into := range []string{heads + w.Target, w.Target + "@{upstream}", "HEAD"} {
		if target, _ := repo.commit(ctx, into); target != "" && target != tip && repo.hasWorkOf(ctx, target, tip) {
			return 0, nil
		}
	}
	return strconv.Atoi(count)
}

// hasWorkOf reports whether tip was squashed or rebased onto target. If git cannot tell, it was not.
func (r runner) hasWorkOf(ctx context.Context, target, tip string) bool {
	fork, err := r.run(ctx, "merge-base", target, tip)
	if err != nil || fork == target {
		return false
	}
	merged, conflicts, err := r.mergeTree(ctx, target, tip)
	if tree, _ := r.run(ctx, "rev-parse", target+"^{tree}"); err == nil && conflicts == nil && merged == tree {
		return true
	}
	// The target may have changed the same lines again since. Look for the one commit that brought them all.
	squashed, err := r.withEnv(ownIdentity...).commitTree(ctx, tip, "squashed", fork)
	if err != nil {
		return false
	}
	found, err := r.run(ctx, "cherry", target, squashed, fork)
	return err == nil && strings.HasPrefix(found, "-")
}
