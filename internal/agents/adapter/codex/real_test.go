package codex

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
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
	if err := d.Permit(t.Context(), asked.ID, agent.Allow); err != nil || !strings.Contains(asked.Detail, "new.txt\nhello") {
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
