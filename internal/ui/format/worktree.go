package format

import (
	"fmt"
	"strings"

	"github.com/finis/finis/internal/agents/worktree"
)

// Remains says what became of an archived agent's folder, and of its branch and commits if they were kept.
func Remains(r worktree.Remains) (folder, branch string) {
	switch {
	case r.Path != "":
		folder = fmt.Sprintf("Kept its worktree, %s: %s.", r.Path, r.Why)
	case r.Branch == "" && len(r.Saved) > 0:
		folder = "Removed its worktree and branch."
	case r.Branch == "":
		folder = "Removed its worktree and branch, which held no work that is not elsewhere."
	default:
		folder = "Removed its worktree, which had no uncommitted work."
	}
	if r.Unmerged > 0 {
		branch = fmt.Sprintf("Kept its branch %s in %s, with %s.", r.Branch, r.Repo, Counted(int64(r.Unmerged), "unmerged commit"))
	} else if r.Branch != "" {
		branch = fmt.Sprintf("Kept its branch %s in %s.", r.Branch, r.Repo)
	}
	if len(r.Saved) > 0 {
		saved := fmt.Sprintf("Kept commits that no branch has in %s, as %s.", r.Repo, strings.Join(r.Saved, " and "))
		branch = strings.TrimSpace(branch + " " + saved)
	}
	return folder, branch
}
