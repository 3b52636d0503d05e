//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

const fakeAgent = "listen: 127.0.0.1:0\nagents: {fake: {protocol: acp, command: [fake, fake-acp-agent]}}\n"

func newAgentRig(t *testing.T) *rig {
	r := newRig(t)
	r.write("finis.yaml", fakeAgent)
	r.supervise()
	return r
}

// supervise serves, and stops in a way that takes the agents along.
func (r *rig) supervise() {
	r.serve(&r.output)
	daemon := r.daemon
	r.Cleanup(func() { _, _ = daemon.Process.Signal(syscall.SIGTERM), daemon.Wait() })
}

func (r *rig) turn(args ...string) (o control.Outcome) {
	r.Helper()
	r.json(&o, args...)
	return o
}

// attached runs a script for the fake agent on a terminal.
func (r *rig) attached(script string) (cmd *exec.Cmd, terminal *os.File) {
	cmd = exec.Command(binary(r.T), "run", "--agent", "fake", script)
	cmd.Env = r.env
	terminal, err := pty.Start(cmd)
	r.check(err)
	r.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() })
	go func() { _, _ = io.Copy(&r.output, terminal) }()
	return cmd, terminal
}

func (r *rig) exits(cmd *exec.Cmd, status int) {
	r.Helper()
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != status {
		r.Fatalf("%v, want %d:\n%s", cmd.ProcessState, status, &r.output)
	}
}

func (r *rig) types(terminal io.Writer, keys string) {
	_, err := io.WriteString(terminal, keys)
	r.check(err)
}

func TestATerminalAnswersAndStops(t *testing.T) {
	r := newAgentRig(t)
	cmd, terminal := r.attached("say \x1b]0;title\a\nask\nask\nhang")
	r.await(`\\x1b\]0;title\\a\n(?s:.*)rm -r build\n  If you allow it always, .* exactly this request\.\nAllow\? `)
	r.types(terminal, "maybe\n")
	r.await(`maybe\nAllow\? `)
	r.types(terminal, "A\n")
	r.await(`A\n(?s:.*)yes(?s:.*)yes`) // the second is not asked for
	r.types(terminal, "\x03")
	r.await(`Stopped by you  user`)
	r.exits(cmd, 4)
}

func TestAnAttachedRunOutlivesItsDaemon(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			r := newAgentRig(t)
			cmd, _ := r.attached("say pid=\npid\nsay ;\nhang")
			pid := strings.Trim(r.await(`pid=\d+;`), "pid=;")
			r.check(r.daemon.Process.Signal(signal))
			_, id, _ := strings.Cut(strings.TrimSpace(r.await(`  shutdown · .* · agent_\w+\n`)), "agent_")
			r.exits(cmd, 4)
			_ = r.daemon.Wait()
			if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
				t.Error("the agent is still running")
			}

			r.supervise()
			if got := r.turn("send", id[:6], "session").Text; got != "loaded s"+pid {
				t.Errorf("the conversation is %q", got)
			}
			var a supervisor.Inspection
			if r.json(&a, "inspect", id); len(a.Turns) != 2 || a.Turns[0].Ending.Reason != end.Shutdown {
				t.Errorf("the turns are %+v", a.Turns)
			}
		})
	}
}

func TestRunStartsTheDaemon(t *testing.T) {
	r := newRig(t)
	r.write("finis.yaml", "listen: nonsense\n")
	cmd, _ := r.attached("hello")
	r.await(`start the daemon: .*finis.yaml`)
	r.exits(cmd, 1)

	r.write("finis.yaml", fakeAgent)
	t.Cleanup(func() { r.run(binary(t), "shutdown") })
	first, _ := r.attached("hello")
	second, _ := r.attached("hello")
	r.exits(first, 0)
	r.exits(second, 0)
	r.await("Started finis in the background")
}

func TestAnAgentHasItsShellsEnvironment(t *testing.T) {
	r := newRig(t)
	r.write("finis.yaml", fakeAgent+"providers: {acme: {dialect: chat, base_url: 'http://127.0.0.1:1', api_key_env: ACME_KEY}}\n")
	r.env = append(r.env, "ACME_KEY=made-up", "WORD=daemon")
	bare := r.env
	r.supervise()

	const script = "env WORD\nenv ACME_KEY\nenv GROQ_API_KEY\nenv TOOLS_DIR\nenv FINIS_HOME"
	r.env = append(slices.Clone(bare), "WORD=shell", "ACME_KEY=+acme", "GROQ_API_KEY=+groq", "TOOLS_DIR=/tools")
	own := r.turn("run", "--agent", "fake", script)
	if behind := r.turn("run", "--agent", "fake", "--gateway", script); own.Text != "shell+acme+groq/tools" || behind.Text != "shell/tools" {
		t.Errorf("with its own login %q, behind the gateway %q", own.Text, behind.Text)
	}

	r.env = bare
	r.run(binary(t), "shutdown")
	r.supervise()
	r.env = append(slices.Clone(bare), "WORD=later", "TOOLS_DIR=/other")
	if got := r.turn("send", own.Agent, script).Text; got != "latermade-up/tools" {
		t.Errorf("after a restart: %q", got)
	}
}

func TestAnAgentsTokenReachesOnlyItsTree(t *testing.T) {
	r := newAgentRig(t)
	ctx := t.Context()
	stranger := r.turn("run", "--agent", "fake", "--gateway", "call sim/end_turn")
	parent := r.turn("run", "--agent", "fake", "env FINIS_TOKEN")
	c := api.Remote(r.url, parent.Text)
	events, err := api.Events.Open(ctx, c, control.None{})
	r.check(err)
	r.turn("send", stranger.Agent, "unheard")

	owners := r.env
	r.env = append(slices.Clone(owners), "FINIS_URL="+r.url, "FINIS_TOKEN="+parent.Text, "WORD=its own")
	child := r.turn("run", "--agent", "fake", "say WORD=\nenv WORD")
	var seen []supervisor.Agent
	isChild := func(a supervisor.Agent) bool { return a.ID == child.Agent && a.Parent == parent.Agent }
	if r.json(&seen, "ls"); len(seen) != 2 || !slices.ContainsFunc(seen, isChild) || child.Text != "WORD=" {
		t.Errorf("it sees %+v, and its child said %q", seen, child.Text)
	}
	for e, err := range events {
		if r.check(err); e.Agent == stranger.Agent {
			t.Errorf("it heard %+v", e)
		}
		if e.Kind == supervisor.TurnEnded && e.Turn == child.Turn {
			break
		}
	}
	r.turn("send", child.Agent, "--detach", "ask")
	if _, err := api.Stop.Call(ctx, c, control.Ref{ID: child.Agent}); err != nil {
		t.Error(err)
	}
	if o, _ := api.Wait.Call(ctx, c, control.Subject{ID: child.Agent}); o.Ending.By != parent.Agent {
		t.Errorf("its stop gave %+v", o)
	}

	r.env = owners
	var calls []struct {
		ID string `json:"id"`
	}
	r.json(&calls, "calls")
	other, own := "/agents/"+stranger.Agent, "/agents/"+parent.Agent
	for _, c := range []struct {
		path, body string
		status     int
	}{
		{other, "", 404}, {other + "/logs", "", 404}, {other + "/wait", "", 404}, {other + "/stop", "{}", 404},
		{other + "/send", `{"prompt": "x"}`, 404}, {other + "/archive", "{}", 404}, {"/turns/" + stranger.Turn, "", 404},
		{"/agents/" + stranger.Turn + "/logs", "", 404}, {"/why/" + stranger.Turn, "", 404}, {"/calls/" + calls[0].ID, "", 404},
		{"/keys", "", 403}, {"/calls", "", 403}, {"/usage", "", 403}, {"/shutdown", "{}", 403}, {"/reload", "{}", 403},
		{own + "/permit", `{"decision": "allow"}`, 403}, {own + "/archive", `{"delete": true}`, 403}, {own + "/wait", "", 409},
		{"/agents", `{"kind": "fake", "prompt": "x", "env": ["A=b"]}`, 403}, {"/agents", `{"kind": "fake", "prompt": "x", "mode": "full"}`, 409},
	} {
		a, body, err := request(http.DefaultClient, r.url+api.Prefix+c.path, parent.Text, c.body)
		if a.status != c.status {
			t.Errorf("%s: %d %s %v", c.path, a.status, body, err)
		}
	}

	r.run(binary(t), "reload", parent.Agent)
	if _, err := api.ListAgents.Call(ctx, c, control.AgentQuery{}); err == nil {
		t.Error("the token outlived its process")
	}
}

func TestStopNeedsNoDaemon(t *testing.T) {
	r := newAgentRig(t)
	id := r.turn("run", "--agent", "fake", "--auto", "--detach", "hang").Agent
	queued := r.turn("send", id, "--detach", "hello").Turn
	r.run(binary(t), "shutdown")

	var stopped supervisor.Agent
	if r.json(&stopped, "stop", id); stopped.State != supervisor.Idle {
		t.Errorf("it is %s", stopped.State)
	}
	r.supervise()
	var a supervisor.Inspection
	r.json(&a, "inspect", id)
	last := a.Turns[len(a.Turns)-1]
	if a.State != supervisor.Idle || last.ID != queued || last.Ending == nil || last.Ending.Reason != end.User {
		t.Errorf("the next daemon found %+v", a)
	}
}

func TestArchiveBeginsNoQueuedTurn(t *testing.T) {
	r := newAgentRig(t)
	id := r.turn("run", "--agent", "fake", "--detach", "hang").Agent
	r.turn("send", id, "--detach", "hello")
	r.run(binary(t), "shutdown")

	defer r.run(binary(t), "shutdown")
	r.run(binary(t), "archive", id)
	var a supervisor.Inspection
	if r.json(&a, "inspect", id); !a.Archived || !a.Turns[1].StartedAt.IsZero() {
		t.Errorf("got %+v", a)
	}
}
