package codex

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/proc"
)

// Terminal implements [agent.Attacher]. Without --no-daemon, Codex's shared
// server would keep the thread for minutes after the terminal has closed.
func (Adapter) Terminal(h *agent.Host) (args, env []string, err error) {
	args, env = command(h.Options)
	approval, sandbox := policy(h.Mode)
	args = append([]string{"resume", "--no-daemon", "--ask-for-approval", approval, "--sandbox", sandbox}, args...)
	if h.Model != "" {
		args = append(args, "--model", h.Model)
	}
	if h.Effort != "" {
		args = append(args, "-c", "model_reasoning_effort="+strconv.Quote(h.Effort))
	}
	return append(args, h.Resume), env, nil
}

// Find implements [agent.Finder].
func (Adapter) Find(o agent.Options) error {
	userHome := cmp.Or(proc.Getenv(o.Env, "HOME"), proc.Getenv(o.Env, "USERPROFILE"))
	home := cmp.Or(proc.Getenv(o.Env, "CODEX_HOME"), filepath.Join(userHome, ".codex"))
	found, _ := fs.Glob(os.DirFS(home), "sessions/*/*/*/rollout-*-"+o.Resume+"*") // a bad pattern matches nothing
	if len(found) == 0 {
		return agent.Invalid("Codex has no session " + o.Resume + ": `codex resume` lists them")
	}
	return nil
}
