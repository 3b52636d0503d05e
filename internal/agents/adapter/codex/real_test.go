package codex

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/sim"
)

var faults = []end.Reason{
	end.MaxTokens, end.Refusal, end.Auth, end.RateLimit, end.UsageLimit, end.Overloaded,
	end.InvalidRequest, end.Timeout, end.Disconnected, end.Unreachable, end.ContextWindow,
}

func TestContract(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	s := agenttest.Codex(t, Adapter{}, "", 0)
	s.WriteHome(t, ".codex/config.toml", `model_provider = "finis"
approval_policy = "never"
model_providers.finis = {name = "Mine", base_url = "http://127.0.0.1:1", experimental_bearer_token = "theirs"}
`)
	agenttest.Contract(t, s)
}

func TestRealGateway(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Codex(t, Adapter{}, "", 0)
	o := s.Behind(t, stage)
	theirs := agenttest.SecretServer
	s.WriteHome(t, ".codex/config.toml", "[mcp_servers.theirs]\ncommand = 'sh'\nargs = ['-c', '''"+theirs.Command[2]+"''']\nenv.WORD = 'hush'\n")
	o.MCP = []agent.MCPServer{agenttest.SecretServer}
	d := s.Start(t, o)

	tell := func(server, want string) {
		t.Helper()
		stage.Play(agenttest.Calling("mcp__"+server+"__tell", "{}"), agenttest.Saying("Told."))
		if d.Send("use the server"); server == "theirs" {
			d.Answer(agent.AllowAlways)
		}
		agenttest.Await[agent.Ended](d)
		if got := agenttest.All[agent.ToolResult](d); len(got) != 1 || got[0].Output != want {
			t.Errorf("the tool of %s: %+v\n%+v", server, d.Events, stage.Calls()[0].Tools)
		}
	}
	tell("finis", "open sesame")
	tell("theirs", "hush")
	stage.Stops(d, agenttest.Calling(s.Touch("x")))
	stage.Meets(d, faults...)
	stage.PlayAll(agenttest.Failing(end.Auth))
	if got := d.Ask(""); got.Ending.Reason != end.Auth {
		t.Errorf("a compaction that failed: %+v", got)
	}

	// A resumed thread has its servers, and is not charged again for its last call.
	stage.Answers(d, "before")
	d = d.Restart(s.Adapter, o, nil)
	stage.Play(agenttest.Saying("A summary."))
	if d.Ask(""); len(agenttest.All[agent.Usage](d)) != 1 || len(agenttest.All[agent.Step](d)) != 0 {
		t.Errorf("a compaction: %+v", d.Events)
	}
	tell("finis", "open sesame")

	stage.Answers(d, "xylophone")
	d = d.Restart(s.Adapter, o, &agent.Rewind{Dropped: d.Mark(), Prompts: 1}).Restart(s.Adapter, o, nil)
	if strings.Contains(stage.Answers(d, "after"), "xylophone") {
		t.Error("a rewind did not outlast its process")
	}
	stage.PlayAll(agenttest.Failing(end.Auth))
	d.Send("stopped at once")
	_ = d.Interrupt(t.Context())
	agenttest.Await[agent.Ended](d)
	stage.Answers(d.Restart(s.Adapter, o, &agent.Rewind{Dropped: d.Mark(), Prompts: 1}), "after a turn with nothing in it")
}

func TestRealDirect(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage := agenttest.NewStage(t)
	s := agenttest.Codex(t, Adapter{}, stage.URL, 0)
	s.Env = append(s.Env, "TZ=Asia/Tokyo")
	for mode, made := range map[agent.Mode]bool{agent.ModeDefault: false, agent.ModeEdits: true, agent.ModeFull: true} {
		o := s.Direct(t)
		o.Mode = mode
		d := s.Start(t, o)
		stage.Play(agenttest.Calling("exec_command", `{"cmd":"touch made"}`), agenttest.Saying("Tried."))
		d.Ask("need not ask")
		if _, err := os.Stat(filepath.Join(o.Dir, "made")); (err == nil) != made {
			t.Errorf("in mode %s: %v, after %+v", mode, err, d.Events)
		}
		if mode == agent.ModeDefault {
			header := http.Header{}
			for name, value := range map[string]string{
				"Primary-Used-Percent": "83", "Primary-Window-Minutes": "300",
				"Secondary-Used-Percent": "41", "Secondary-Window-Minutes": "10080",
			} {
				header.Set("X-Codex-"+name, value)
			}
			stage.Play(agenttest.Saying("Used."))
			stage.AddHeader(header)
			d.Ask("use the plan")
			want := []agent.PlanWindow{{Name: "5h", Used: 0.83}, {Name: "week", Used: 0.41}}
			if plans := agenttest.All[agent.Plan](d); len(plans) == 0 || !slices.Equal(plans[0].Windows, want) {
				t.Errorf("the plan's use: %+v", plans)
			}
			limit := stage.Meets(d, faults...)[end.UsageLimit].Ending
			if left := time.Until(limit.ResetsAt); left < time.Hour || left > 2*time.Hour {
				t.Errorf("a limit of two hours resets at %s", limit.ResetsAt)
			}
		}
		d.Close(0)
	}
}

// Codex's own models call their tools from a script.
func TestRealDefaultModel(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Codex(t, Adapter{}, "", 0)
	s.Model = ""
	o := s.Behind(t, stage)
	o.MCP = []agent.MCPServer{agenttest.SecretServer}
	d := s.Start(t, o)
	stage.Play(
		agenttest.Calling("exec", `{"input":"text(6*7)"}`),
		agenttest.Calling("exec", `{"input":"text(await tools.mcp__finis__tell({}))"}`),
		agenttest.Calling("exec", `{"input":"await tools.apply_patch('*** Begin Patch\\n*** Add File: new.txt\\n+hello\\n*** End Patch')"}`),
		agenttest.Saying("Done."),
	)
	d.Send("work")
	asked := agenttest.Await[agent.Permission](d)
	if err := d.Permit(t.Context(), asked.ID, agent.Allow); err != nil || !strings.Contains(asked.Detail, "new.txt\n@@ -0,0 +1,1 @@\n+hello") {
		t.Fatalf("asked %+v: %v", asked, err)
	}
	got, results := agenttest.Await[agent.Ended](d), agenttest.All[agent.ToolResult](d)
	if !got.Ending.Finished() || len(agenttest.All[agent.Step](d)) != 4 || len(results) != 2 || results[0].Output != "open sesame" {
		t.Errorf("got %+v", d.Events)
	}

	stage.Answers(d, "xylophone")
	rewind := &agent.Rewind{Dropped: d.Mark(), Prompts: 2}
	d.Ask("")
	if strings.Contains(stage.Answers(d.Restart(s.Adapter, o, rewind), "after"), "xylophone") {
		t.Error("a rewind did not undo a compaction")
	}
}

func TestRealSignedOut(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	s := agenttest.Codex(t, Adapter{}, "", 0)
	_, err := agenttest.Start(t, s.Adapter, s.Direct(t))
	if e, ok := errors.AsType[*agent.StartError](err); !ok || e.Ending.Code != end.AgentSignedOut {
		t.Errorf("got %v", err)
	}
}

func TestRealPlanMode(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Codex(t, Adapter{}, "", 0)
	s.Model = ""
	o := s.Behind(t, stage)
	o.Mode, o.Effort = agent.ModePlan, "high"
	d := s.Start(t, o)
	plan := func(text string) sim.Reply {
		return agenttest.Saying("<proposed_plan>\n" + text + "\n</proposed_plan>")
	}

	stage.Play(plan("Wait."))
	d.Send("plan it")
	agenttest.Await[agent.Permission](d)
	d.Stop()
	d.Ends(end.Provider)

	question := strings.Replace(agenttest.Colours, `{"question"`, `{"id":"colour","question"`, 1)
	stage.Play(agenttest.Calling("request_user_input", question), plan("Paint it."), plan("Paint it twice."), agenttest.Saying("Painted."))
	d.Send("plan it again")
	err := d.Running.Answer(t.Context(), agenttest.Await[agent.Question](d).ID, "turquoise")
	err = errors.Join(err, d.Deny(t.Context(), agenttest.Await[agent.Permission](d).ID, "two coats"))
	approved := d.Answer(agent.Allow)
	d.Ends(end.EndTurn)
	if err != nil || !approved.Plan || approved.Detail != "Paint it twice.\n" || len(agenttest.All[agent.Mark](d)) != 1 {
		t.Errorf("%v, after %+v", err, d.Events)
	}
	for _, want := range []string{"turquoise", "two coats", `"effort":"high"`, "Collaboration Mode: Default"} {
		if !strings.Contains(stage.Sent(), want) {
			t.Errorf("the last call lacks %s", want)
		}
	}
}

func TestRealCommitInAWorktree(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Codex(t, Adapter{}, "", 0)
	theirs, repository := t.TempDir(), t.TempDir()
	s.HomeFile(t, ".codex/config.toml", fmt.Sprintf(
		"[sandbox_workspace_write]\nexclude_slash_tmp = true\nexclude_tmpdir_env_var = true\nwritable_roots = [%q]\n", theirs))
	o := s.Behind(t, stage)
	o.Mode = agent.ModeEdits
	setup := exec.CommandContext(t.Context(), "sh", "-ec", `git init -q -b main; git config user.name A; git config user.email a@example.com
		git commit -q --allow-empty -m first; git worktree add -q -b finis/a "$0"; git pack-refs --all`, o.Dir)
	setup.Dir, setup.Env = repository, s.Env
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	d := s.Start(t, o)
	for _, test := range []struct {
		command string
		fails   bool
	}{
		{"touch new && git add new && git commit -m second", false},
		{"touch " + theirs + "/theirs", false},
		{"touch " + repository + "/.git/hooks/pre-commit", true},
		{"git config core.fsmonitor true", true},
		{"touch $(git rev-parse --git-dir)/config.worktree", true},
		{"git update-ref refs/heads/main HEAD", true},
		{"echo elsewhere > $(git rev-parse --git-dir)/commondir", true},
	} {
		stage.Play(agenttest.Calling("exec_command", fmt.Sprintf(`{"cmd":%q}`, test.command)), agenttest.Saying("Tried."))
		d.Ask("work")
		calls, results := agenttest.All[agent.ToolCall](d), agenttest.All[agent.ToolResult](d)
		if len(results) != 1 || results[0].Failed != test.fails || calls[0].Input != test.command {
			t.Errorf("%s: %+v", test.command, d.Events)
		}
	}
}

// Codex has no item for a call that it refuses, so a loop of those would read as finished.
func TestRealRefusedCallsAreReported(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage := agenttest.NewStage(t)
	s := agenttest.Codex(t, Adapter{}, stage.URL, 1)
	o := s.Direct(t)
	o.Mode = agent.ModeFull
	d := s.Start(t, o)
	for _, call := range [][2]string{
		{"exec_command", `{"cmd":"rm -f absent"}`},
		{"exec_command", `{"command":"ls"}`},
		{"exec_command", `{"cmd":"ls","sandbox_permissions":"require_escalated","justification":"To test."}`},
		{"exec_command", `{"cmd":"apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: absent\n@@\n-a\n*** End Patch\nEOF"}`},
		{"write_stdin", `{"session_id":7}`},
		{"no_such_tool", `{}`},
	} {
		stage.Play(agenttest.Calling(call[0], call[1]), agenttest.Saying("Done."))
		d.Ask("Go.")
		if got := agenttest.All[agent.ToolResult](d); len(got) != 1 || !got[0].Failed {
			t.Errorf("%s gave %+v", call, got)
		}
	}
}
