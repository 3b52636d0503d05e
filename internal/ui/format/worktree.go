package format

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/setup/connect"
)

// Changes says how large a change is, like "3 files +40 -9".
func Changes(c worktree.Changes) string {
	if c.Files == 0 {
		return "none"
	}
	return strings.TrimSpace(Counted(int64(c.Files), "file") + " " + Lines(c.Added, c.Removed))
}

// Lines leaves out a count of zero.
func Lines(added, removed int) string {
	var counts []string
	if added > 0 {
		counts = append(counts, "+"+Count(int64(added)))
	}
	if removed > 0 {
		counts = append(counts, "-"+Count(int64(removed)))
	}
	return strings.Join(counts, " ")
}

// Conflicts says what an agent's work could not be merged with, or nothing.
func Conflicts(a supervisor.Agent) string {
	with := a.Conflicts
	if a.ConflictsWithBranch != "" {
		with = append([]string{a.ConflictsWithBranch}, with...)
	}
	if len(with) == 0 {
		return ""
	}
	return "conflicts with " + someOf(with)
}

// someOf lists the first few names.
func someOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Merged says how a merge went.
func Merged(r supervisor.MergeResult) string {
	label := supervisor.Agent{ID: r.Agent, Spec: supervisor.Spec{Name: r.Name}}.Label()
	var text string
	switch {
	case r.Outcome != supervisor.MergeDone:
		return fmt.Sprintf("%s was not merged: %s.", label, r.Why)
	case r.Commit == "":
		text = fmt.Sprintf("%s has no work that %s lacks.", label, r.Into)
	default:
		text = fmt.Sprintf("Merged %s into %s as %.7s: %s.", label, r.Into, r.Commit, Changes(r.Changes))
	}
	if !r.Archived {
		text += " It was given another prompt meanwhile, so it is not archived."
	}
	return text
}

// Undone says what a rewind took out of a folder, and how to get it back.
func Undone(u worktree.Undone) string {
	if len(u.Files) == 0 {
		return "Those turns left no change in its folder."
	}
	var names []string
	for _, file := range u.Files {
		names = append(names, file.Path)
	}
	text := "Took back the changes to " + someOf(names)
	if u.Shared {
		text += ", with any that you made during those turns"
	}
	restore := connect.ShellOf(runtime.GOOS).Command([]string{"git", "-C", u.Checkout, "apply", u.Patch})
	return text + ". `" + restore + "` restores them."
}

// Remains says what became of an archived agent's folder, and of its branch and commits if they were kept.
func Remains(r worktree.Remains) (folder, branch string) {
	switch {
	case r.Path != "":
		folder = fmt.Sprintf("Kept its worktree, %s: %s.", r.Path, r.Why)
	case r.Discarded != nil:
		folder = discarded(*r.Discarded)
	case r.Branch == "" && len(r.Saved) > 0:
		folder = "Removed its worktree and branch."
	case r.Branch == "":
		folder = "Removed its worktree and branch, which held no work that is not elsewhere."
	default:
		folder = "Removed its worktree, which had no uncommitted work."
	}
	if r.Unmerged > 0 {
		unmerged := Counted(int64(r.Unmerged), "unmerged commit")
		branch = fmt.Sprintf("Kept its branch %s in %s, with %s.", r.Branch, r.Repo, unmerged)
	} else if r.Branch != "" {
		branch = fmt.Sprintf("Kept its branch %s in %s.", r.Branch, r.Repo)
	}
	if len(r.Saved) > 0 {
		saved := fmt.Sprintf("Kept commits that no branch has in %s, as %s.", r.Repo, strings.Join(r.Saved, " and "))
		branch = strings.TrimSpace(branch + " " + saved)
	}
	return folder, branch
}

func discarded(d worktree.Discarded) string {
	var lost []string
	if d.Commits > 0 {
		lost = append(lost, fmt.Sprintf("%s (up to %.12s)", Counted(int64(d.Commits), "unmerged commit"), d.Tip))
	}
	if len(d.Loose) > 0 {
		var ids []string
		for _, id := range d.Loose {
			ids = append(ids, fmt.Sprintf("%.12s", id))
		}
		lost = append(lost, "commits that were on no branch (up to "+someOf(ids)+")")
	}
	if len(d.Uncommitted) > 0 {
		lost = append(lost, "uncommitted changes to "+someOf(d.Uncommitted))
	}
	if len(d.Ignored) > 0 {
		lost = append(lost, "the ignored "+someOf(d.Ignored))
	}
	if d.Other != "" {
		lost = append(lost, "whatever else it held, since "+d.Other)
	}
	if lost == nil {
		return "Deleted its worktree and branch, which had no unmerged work."
	}
	return "Deleted its worktree and branch, with " + strings.Join(lost, "; ") + "."
}
