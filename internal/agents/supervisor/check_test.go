package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/agents/worktree"
)

// checked starts an agent in a new folder whose test.sh passes once there is a file named fixed.
func (r rig) checked(spec Spec, inGit bool, prompt string) (t Turn, dir string) {
	dir = r.t.TempDir()
	script := "#!/bin/sh\ndate +%N > report\ntest -e fixed || { echo 'FAIL: no fix' >&2; exit 3; }\n"
	try(os.WriteFile(filepath.Join(dir, "test.sh"), []byte(script), 0o700))
	if inGit {
		git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm a")
		git.Dir, git.Env = dir, []string{"PATH=/usr/bin:/bin"}
		try(git.Run())
	}
	spec.Kind, spec.Dir = "fake", dir
	spec.Check = "./test.sh"
	return must(r.Run(r.ctx, spec, Prompt{Text: prompt, By: end.Owner})), dir
}

func says(t Turn, who turn.Witness) string {
	if i := slices.IndexFunc(t.Evidence, func(c turn.Claim) bool { return c.Witness == who }); i >= 0 {
		return t.Evidence[i].Says
	}
	return ""
}

func TestAFalseClaimIsNotFinished(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Outbox = outbox(c.DB) })
	first, _ := r.checked(Spec{}, true, "say All tests pass.")
	got := r.ends(first, end.FailedCheck)
	if r.told(first) != end.FailedCheck || *got.Check != (turn.Check{Exit: 3, Failures: 1}) {
		t.Errorf("hooks heard %s of %+v", r.told(first), got.Check)
	}
	if says(got.Turn, turn.Checker) != "`./test.sh` exited with 3" || says(got.Turn, turn.Git) != "no file changed" {
		t.Errorf("the witnesses say %+v", got.Evidence)
	}
	if got.Text != "All tests pass." || got.CheckOutput != "FAIL: no fix\n" {
		t.Errorf("got %q and %q", got.Text, got.CheckOutput)
	}
	if again := r.ends(must(r.Resume(r.ctx, first.Agent, Resumption{})), end.FailedCheck); !strings.Contains(again.Text, "> FAIL: no fix") {
		t.Errorf("the agent was told %q", again.Text)
	}
	if got := r.ends(r.send(first, `result {"stopReason":"max_tokens"}`), end.MaxTokens); got.Check != nil {
		t.Error("the check ran though the agent had not said that it was done")
	}
	got = r.ends(r.send(first, "sh echo exit > test.sh\nsay Fixed."), end.EndTurn)
	if !got.Check.Passed || got.Check.Edited != "./test.sh" || !slices.Equal(got.Touched, []string{"./test.sh"}) {
		t.Errorf("a gutted check: %+v, %v", got.Check, got.Touched)
	}
	if *got.Changes != (worktree.Changes{Files: 1, Added: 1, Removed: 3}) {
		t.Errorf("changes: %+v", got.Changes)
	}
}

func TestAutoRepairsUntilTheCheckPassesOrNothingChanges(t *testing.T) {
	for name, inGit := range map[string]bool{"in a repository": true, "in a plain folder": false} {
		t.Run(name, func(t *testing.T) {
			r, p := puppetRig(t)
			play := func(writes ...string) Result {
				first, dir := r.checked(Spec{Auto: true}, inGit, "Fix it.")
				for _, file := range writes {
					round := p.next(r)
					if file != "" {
						try(os.WriteFile(filepath.Join(dir, file), nil, 0o600))
					}
					round.end(end.EndTurn)
				}
				return must(r.WaitAs(r.ctx, "", first.Agent, ""))
			}
			if got := play("", "", "try", "", "fixed"); !got.Ending.Finished() || !got.Check.Passed {
				t.Errorf("with progress: %+v", got.Ending)
			}
			if got := play("try", "", ""); got.Ending.Code != end.NoProgress || got.Check.Failures != 3 {
				t.Errorf("with none: %#v after %+v", got.Ending, got.Check)
			}
			if !inGit {
				got := play(strings.Split("abcdefghijk", "")...)
				if got.Ending.Reason != end.FailedCheck || !got.Capped || got.Check.Failures != turn.MaxChecks+1 {
					t.Errorf("at the cap: %+v", got.Turn)
				}
			}
		})
	}
}

func TestACheckIsEndedWithItsDescendants(t *testing.T) {
	for name, c := range map[string]struct {
		spec Spec
		halt func(r rig, id string)
		want end.Reason
	}{
		"its own time limit": {Spec{CheckTimeoutMS: 2000}, func(rig, string) {}, end.FailedCheck},
		"a stop":             {Spec{}, func(r rig, id string) { try(r.Stop(r.ctx, id, end.Owner)) }, end.User},
		"a shutdown":         {Spec{}, func(r rig, _ string) { r.Close() }, end.Shutdown},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			file := filepath.Join(t.TempDir(), "pid")
			c.spec.Check = "trap 'exit 0' TERM; echo begun; sleep 600 & echo $! > " + file + "; wait"
			first := r.start(c.spec, "say done")
			var pid string
			r.eventually("the check runs", func() bool {
				written, _ := os.ReadFile(file)
				pid = strings.TrimSpace(string(written))
				return pid != ""
			})
			c.halt(r, first.Agent)
			if r.ends(first, c.want); alive(pid) || !strings.HasPrefix(r.hears(first, transcript.Check).Text, "begun") {
				t.Errorf("its child is left, or its output is lost")
			}
		})
	}
}

func TestChecksThatAreRefused(t *testing.T) {
	r := newRig(t)
	parent := r.start(Spec{Mode: agent.ModeEdits}, "hi")
	for name, c := range map[string]struct {
		spec Spec
		want error
	}{
		"a blank one":               {Spec{Check: " "}, ErrInvalid},
		"a timeout without one":     {Spec{CheckTimeoutMS: 1}, ErrInvalid},
		"from a parent that asks":   {Spec{Check: "true", Parent: parent.Agent}, ErrRefused},
		"two agents without --auto": {Spec{Kinds: []string{"rewinder"}}, ErrInvalid},
	} {
		c.spec.Kind, c.spec.Dir = "fake", t.TempDir()
		if _, err := r.Run(r.ctx, c.spec, Prompt{Text: "hi"}); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestACallThatKeepsFailing(t *testing.T) {
	r, p := puppetRig(t)
	for name, c := range map[string]struct {
		calls int
		check string
		want  end.Reason
	}{
		"nine times":               {9, "", end.EndTurn},
		"forty times":              {40, "", end.Stuck},
		"and the check passes":     {40, "true", end.EndTurn},
		"until it must be stopped": {turn.HaltRepeats, "", end.Stuck},
	} {
		first := r.start(Spec{Check: c.check, Auto: true}, name)
		playing := p.next(r)
		playing.failingCalls(c.calls)
		if c.calls < turn.HaltRepeats {
			playing.end(end.EndTurn)
		}
		if got := r.ends(first, c.want); got.ResumedAs != "" {
			t.Errorf("%s: it goes on", name)
		}
	}
}
