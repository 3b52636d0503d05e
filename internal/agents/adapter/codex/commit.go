package codex

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
)

// A profile says what Codex's sandbox allows.
type profile struct {
	Extends string `json:"extends"`
	// Files gives "read" or "write" by path. The longest path that matches wins.
	Files   map[string]string `json:"filesystem"`
	Network struct {
		Enabled bool `json:"enabled"`
	} `json:"network"`
}

// commitProfile returns the user's sandbox for the edits mode, opened so far that
// `git commit` works in a worktree that finis made. Anywhere else it returns nil.
func (s *session) commitProfile(ctx context.Context) *profile {
	if s.host.Mode != agent.ModeEdits {
		return nil
	}
	p := &profile{Extends: ":workspace", Files: commitAccess(s.host.Dir)}
	var read struct {
		Config struct {
			Sandbox struct {
				Roots    []string `json:"writable_roots"`
				Network  bool     `json:"network_access"`
				NoTmp    bool     `json:"exclude_slash_tmp"`
				NoTmpdir bool     `json:"exclude_tmpdir_env_var"`
			} `json:"sandbox_workspace_write"`
		} `json:"config"`
	}
	if p.Files == nil || s.conn.Call(ctx, "config/read", struct{}{}, &read) != nil {
		return nil
	}
	theirs := read.Config.Sandbox
	p.Network.Enabled = theirs.Network
	for _, root := range theirs.Roots {
		p.Files[root] = "write"
	}
	if theirs.NoTmp {
		p.Files[":slash_tmp"] = "read"
	}
	if theirs.NoTmpdir {
		p.Files[":tmpdir"] = "read"
	}
	return p
}

// commitAccess returns what a commit in dir needs outside it. The user's own branches stay
// read-only, and so does all that could have git run a program: hooks, settings, and
// the files that say where those are.
func commitAccess(dir string) map[string]string {
	own := worktreeGitDir(dir)
	head, _ := os.ReadFile(filepath.Join(own, "HEAD")) // without it, this is no worktree
	if own == "" || !strings.HasPrefix(string(head), "ref: refs/heads/finis/") {
		return nil
	}
	access := map[string]string{own: "write"}
	for _, name := range []string{"commondir", "gitdir", "config.worktree"} {
		access[filepath.Join(own, name)] = "read"
	}
	repository := filepath.Dir(filepath.Dir(own))
	for _, name := range []string{"objects", "refs/heads/finis", "logs/refs/heads/finis"} {
		// git removes a folder of branches when it packs them, and the sandbox could not make it again.
		if root := filepath.Join(repository, name); os.MkdirAll(root, 0o777) == nil {
			access[root] = "write"
		}
	}
	return access
}

// worktreeGitDir returns the folder in which git keeps the index of the linked worktree that dir is in, if any.
func worktreeGitDir(dir string) string {
	marker := filepath.Join(dir, ".git")
	if _, err := os.Lstat(marker); err != nil {
		if parent := filepath.Dir(dir); parent != dir {
			return worktreeGitDir(parent)
		}
		return ""
	}
	text, _ := os.ReadFile(marker) // in a main checkout it is a folder
	own, _ := strings.CutPrefix(strings.TrimSpace(string(text)), "gitdir: ")
	if !filepath.IsAbs(own) {
		own = filepath.Join(dir, own)
	}
	if filepath.Base(filepath.Dir(own)) != "worktrees" {
		return ""
	}
	return own
}
