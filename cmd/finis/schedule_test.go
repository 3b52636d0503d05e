//go:build unix

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/setup/autostart"
	"github.com/finis/finis/internal/testenv"
)

// newUnattended serves the fake agent, with git on the PATH.
func newUnattended(t *testing.T) *rig {
	r := newRig(t)
	r.env = append(r.env, "PATH="+filepath.Dir(binary(t))+":"+filepath.Dir(testenv.System(t, "git")), "GIT_CONFIG_NOSYSTEM=1")
	command, err := json.Marshal(agenttest.FakeCommand())
	r.check(err)
	r.write("finis.yaml", "agents: {fake: {protocol: acp, command: "+string(command)+"}}\n")
	r.serve(&r.output)
	return r
}

// prints runs a command, which must exit with status and print want.
func (r *rig) prints(status int, want string, args ...string) {
	r.Helper()
	cmd := exec.Command(binary(r.T), args...)
	cmd.Env = r.env
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), want) {
		r.Errorf("%q: want status %d and %q, got %v:\n%s", args, status, want, cmd.ProcessState, out)
	}
}

func (r *rig) runsOf(name string) []schedule.Run {
	var in schedule.Inspection
	r.json(&in, "schedule", "inspect", name)
	return in.Runs
}

func TestScheduleCommands(t *testing.T) {
	r := newUnattended(t)
	const prompt = "think a private plan\nenv FINIS_TOKEN"
	create := []string{"schedule", "create", "--agent", "fake", "--cwd", t.TempDir(), prompt}
	r.prints(2, "either --cron or --every", create...)
	r.prints(2, "has 4", append(create, "--cron", "0 9 * *")...)
	r.prints(1, "needs a git repository", append(create, "--every", "1d", "--worktree")...)
	r.prints(2, "keeps its own", "schedule", "create", "--every", "1h", "--to", "x", "--budget", "1", "hello")
	r.prints(0, "09:30:00 JST", append(create, "--name", "leap", "--cron", "30 9 29 2 *", "--timezone", "Asia/Tokyo")...)
	r.prints(0, "leap is paused", "schedule", "pause", "leap")

	var run schedule.Run
	var outcome control.Outcome
	r.json(&run, "schedule", "run", "leap")
	r.json(&outcome, "wait", run.Turn)
	r.prints(0, "paused  Finished", "schedule", "ls")
	for path, body := range map[string]string{"": "", "/leap": "", "/leap/run": "{}", "/leap/resume": "{}", "?": `{"prompt": "x"}`} {
		if a, text, err := request(http.DefaultClient, r.url+"/api/v1/schedules"+path, strings.TrimSpace(outcome.Text), body); a.status != 403 {
			t.Errorf("an agent at %q got %d %s %v", path, a.status, text, err)
		}
	}

	r.prints(0, "next runs at", "schedule", "create", "--name", "nudge", "--every", "1s", "--to", run.Agent, `result {"stopReason":"refusal"}`)
	r.until("a run to end", func() bool { runs := r.runsOf("nudge"); return len(runs) > 0 && runs[0].Ending != nil })
	r.prints(0, run.Agent+"  refusal", "schedule", "inspect", "nudge")
	r.prints(0, "Deleted nudge", "schedule", "delete", "nudge")
	r.prints(1, "not found", "schedule", "run", "nudge")

	files, _ := filepath.Glob(filepath.Join(r.home, "finis.db*"))
	for _, file := range files {
		if data, err := os.ReadFile(file); err != nil || bytes.Contains(data, []byte("private plan")) {
			t.Errorf("the prompt is in %s (%v)", file, err)
		}
	}
	r.run(binary(t), "shutdown")
	r.prints(0, "nothing fires", "schedule", "ls")
	r.serve(&r.output)
	r.prints(0, "Feb 29", "schedule", "resume", "leap")
}

func TestKillsNeitherLoseNorRepeatAFiring(t *testing.T) {
	const schedules, kills = 6, 12
	r := newUnattended(t)
	var all []schedule.Schedule
	for range schedules {
		all = append(all, schedule.Schedule{})
		r.json(&all[len(all)-1], "schedule", "create", "--agent", "fake", "--cwd", t.TempDir(), "--every", "1s", "--overlap", "allow", "say hi")
	}
	for i := range kills {
		// Aim at a firing, and every other time at the catching up after a start.
		if i%2 == 0 {
			time.Sleep(time.Second - time.Since(all[rand.N(schedules)].CreatedAt)%time.Second)
		}
		time.Sleep(rand.N(15 * time.Millisecond))
		r.signal(os.Kill)
		_ = r.daemon.Wait()
		r.serve(&r.output)
	}
	defer r.run(binary(t), "shutdown")
	turns := map[string]string{}
	for _, c := range all {
		r.run(binary(t), "schedule", "pause", c.ID)
	}
	for _, c := range all {
		var runs []schedule.Run
		r.until("the runs to end", func() bool {
			runs = r.runsOf(c.ID)
			return !strings.Contains(fmt.Sprint(runs), string(schedule.Running))
		})
		due := c.CreatedAt
		for _, run := range runs {
			due = due.Add(time.Duration(1+run.MissedBefore) * time.Second)
			if !run.DueAt.Equal(due) || run.Ending == nil || run.Ending.Reason != end.EndTurn && run.Ending.Reason != end.Shutdown {
				t.Fatalf("want a run that was due at %v and has ended, got %+v", due, run)
			}
			turns[run.Agent] = run.Turn
		}
	}
	var agents []supervisor.Agent
	if r.json(&agents, "ls"); len(agents) != len(turns) || len(turns) < schedules {
		t.Errorf("%d agents for %d runs", len(agents), len(turns))
	}
	for _, a := range agents {
		if a.Turn != turns[a.ID] {
			t.Errorf("%s ran %q, and its run has %q", a.ID, a.Turn, turns[a.ID])
		}
	}
}

func TestWorktrees(t *testing.T) {
	r, repo := newUnattended(t), t.TempDir()
	defer r.run(binary(t), "shutdown")
	git := func(dir string, args ...string) string {
		return r.run(testenv.System(t, "git"), append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	r.prints(1, "needs a git repository, and "+repo+" is not in one", "run", "--agent", "fake", "--cwd", repo, "--worktree", "hello")
	git(repo, "init")
	git(repo, "commit", "--allow-empty", "-m", "first")
	start := func() (id, dir string) {
		var o control.Outcome
		r.json(&o, "run", "--agent", "fake", "--cwd", repo, "--worktree", "env PWD")
		return o.Agent, strings.TrimSpace(o.Text)
	}

	id, dir := start()
	r.prints(0, "finis/"+id, "inspect", id)
	r.check(os.WriteFile(filepath.Join(dir, "work"), []byte("mine"), 0o600))
	r.prints(0, dir+": it has uncommitted changes", "archive", id)
	git(dir, "add", "work")
	git(dir, "commit", "-m", "work")
	r.prints(0, "finis/"+id+" in "+repo+", with 1 unmerged commit", "archive", id, "--delete")

	idle, _ := start()
	r.prints(0, "Removed its worktree and branch", "archive", idle)
	if left, _ := os.ReadDir(filepath.Dir(dir)); len(left) > 0 || git(repo, "show", "finis/"+id+":work") != "mine" {
		t.Errorf("left %v", left)
	}
}

func TestServiceInstall(t *testing.T) {
	r := newRig(t)
	r.write("finis.yaml", "providers: {acme: {dialect: chat, base_url: 'http://127.0.0.1:1', api_key_env: ACME_KEY}}\n")
	r.prints(1, "ACME_KEY", "service", "install")
	r.env = append(r.env, "ACME_KEY=made-up-1", "OPENAI_API_KEY=made-up-2", "EXTRA=made-up-3", "UNRELATED=made-up-4")
	r.prints(1, `check "A"`, "service", "install", "--env", "A=made-up")
	var c autostart.Change
	r.json(&c, "service", "install", "--env", "EXTRA")
	unit, err := os.ReadFile(c.Unit)
	r.check(err)
	if names := strings.Join(c.Variables, " "); !strings.HasPrefix(names, "ACME_KEY EXTRA") || !strings.Contains(names, "OPENAI_API_KEY PATH") ||
		strings.Contains(names, "UNRELATED") || bytes.Contains(unit, []byte("made-up")) || !bytes.Contains(unit, []byte(binary(t))) {
		t.Errorf("%s, for:\n%s", names, unit)
	}
	if runtime.GOOS == "linux" {
		r.prints(0, "loginctl enable-linger", "service", "install")
	}
	r.prints(0, "Removed "+c.Unit, "service", "uninstall")
	r.prints(1, "no service is installed", "service", "uninstall")
}
