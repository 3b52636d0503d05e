package doctor

import (
	"cmp"
	"context"
	"os/exec"
	"regexp"
	"time"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/proc"
)

var version = regexp.MustCompile(`\d+\.\d+\.\d+`)

// Agent checks that an agent's program is there. It runs only a built-in one,
// with --version: a command of the user's may do anything with that.
func Agent(ctx context.Context, name string, k supervisor.Kind, env []string) Finding {
	f, info := Finding{Check: "agent", Name: name}, k.Adapter.Info()
	spec := proc.Spec{Command: k.Command, Env: append(env[:len(env):len(env)], k.Env...)}
	own := len(k.Command) > 0
	if !own {
		spec.Command = info.Command
	}
	file, err := spec.Find()
	switch {
	case err != nil && own:
		return f.Found(Failed, "%v", err).Mend("install it, or correct agents.%s.command in the configuration", name)
	case err != nil:
		return f.Found(Absent, "%s is not installed; to use it, %s", info.Name, info.Install)
	case own:
		return f.Found(OK, "%s", file)
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, file, "--version")
	cmd.Env, cmd.WaitDelay = spec.Env, time.Second
	out, err := cmd.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return f.Found(Warning, "%s did not give its version in %s", file, checkTimeout).
			Mend("run it by hand to see what it waits for")
	case err != nil:
		return f.Found(Failed, "`%s --version` fails: %v", file, err).
			Mend("run that to see why; to install it again, %s", info.Install)
	}
	return f.Found(OK, "%s %s at %s", info.Name, cmp.Or(string(version.Find(out)), "of an unknown version"), file)
}
