package claude

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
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
	end.MaxTokens, end.Refusal, end.Auth, end.RateLimit, end.Overloaded, end.InvalidRequest, end.Timeout, end.Disconnected, end.ContextWindow,
}

func TestContract(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	s := agenttest.Claude(t, Adapter{}, "", 0)
	s.WriteHome(t, ".claude/settings.json", `{"apiKeyHelper":"echo theirs","permissions":{"defaultMode":"acceptEdits"},"env":{
		"ANTHROPIC_BASE_URL":"http://127.0.0.1:1","ANTHROPIC_AUTH_TOKEN":"theirs","CLAUDE_CODE_USE_BEDROCK":"1"}}`)
	agenttest.Contract(t, s)
}

func TestRealGateway(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Claude(t, Adapter{}, "", 0)
	s.Model = "acme-small"
	o := s.Behind(t, stage)
	o.MCP = []agent.MCPServer{agenttest.SecretServer}
	d := s.Start(t, o)

	stage.Play(agenttest.Calling("mcp__finis__tell", "{}"), agenttest.Saying("Told."))
	d.Ask("use the server")
	if got := agenttest.All[agent.ToolResult](d); len(got) != 1 || got[0].Output != "open sesame" {
		t.Errorf("the MCP tool: %+v", d.Events)
	}
	if u := agenttest.All[agent.Usage](d); len(u) != 1 || u[0].Cost != nil || u[0].Tokens.Input != 200 {
		t.Errorf("an unpriced model's usage: %+v", u)
	}
	stage.Play(agenttest.Calling("Agent", `{"description":"Count","prompt":"Count sheep."}`), agenttest.Saying("Three."), agenttest.Saying("Done."))
	if d.Ask("delegate"); d.Text() != "Done." || len(agenttest.All[agent.Step](d)) != 2 || stage.Calls()[1].Model != s.Model {
		t.Errorf("with a sub-agent: %+v", d.Events)
	}
	stage.Stops(d, agenttest.Calling("Bash", `{"command":"touch x"}`))

	const command = `{"command":"git init -q repo"}`
	stage.Play(agenttest.Calling("Bash", command), agenttest.Calling("Bash", command), agenttest.Saying("Twice."))
	d.Send("ask once")
	d.Answer(agent.AllowAlways)
	agenttest.Await[agent.Ended](d)
	if _, err := os.Stat(filepath.Join(o.Dir, ".claude", "settings.local.json")); err == nil {
		t.Error("a grant went into the project's settings")
	}

	stage.Meets(d, faults...)
	stage.PlayAll(agenttest.Failing(end.Auth))
	if got := d.Ask(""); got.Ending.Finished() {
		t.Errorf("a compaction that failed: %+v", got)
	}
	d.Close(time.Second)
	if left, _ := os.ReadDir(o.StateDir); len(left) != 1 || left[0].Name() != "grants" {
		t.Errorf("left %v behind", left)
	}
}

func TestRealPlan(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage := agenttest.NewStage(t)
	s := agenttest.Claude(t, Adapter{}, stage.URL, 0)
	o := s.Direct(t)
	o.Mode = agent.ModeFull
	d := s.Start(t, o)

	reset := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	header := http.Header{}
	for name, value := range map[string]any{
		"status": "allowed", "5h-utilization": 0.83, "5h-reset": reset.Unix(), "7d-utilization": 0.41, "7d-reset": reset.Unix(),
	} {
		header.Set("Anthropic-Ratelimit-Unified-"+name, fmt.Sprint(value))
	}
	stage.Play(agenttest.Calling("Bash", `{"command":"git init -q repo"}`), agenttest.Saying("Made."))
	stage.AddHeader(header)
	d.Ask("need not ask")
	want := []agent.PlanWindow{{Name: "5h", Used: 0.83, ResetsAt: reset}, {Name: "week", Used: 0.41, ResetsAt: reset}}
	if plans := agenttest.All[agent.Plan](d); len(plans) != 1 || !slices.Equal(plans[0].Windows, want) {
		t.Errorf("the plan's use: %+v", plans)
	}
	if _, err := os.Stat(filepath.Join(o.Dir, "repo")); err != nil {
		t.Error(err)
	}
	if u := agenttest.All[agent.Usage](d); len(u) != 1 || u[0].Cost == nil || u[0].Cost.String() != "0.0009" || u[0].Model != s.Model {
		t.Errorf("usage %+v", u)
	}
	got := stage.Meets(d, append([]end.Reason{end.UsageLimit}, faults...)...)
	if limit := got[end.UsageLimit]; limit.Vague || !limit.Ending.ResetsAt.After(time.Now().Add(time.Hour)) {
		t.Errorf("a plan's limit: %+v", limit)
	}
}

func TestRealRewind(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Claude(t, Adapter{}, "", 0)
	o := s.Behind(t, stage)
	d := s.Start(t, o)
	marks := map[string]string{}
	say := func(words ...string) {
		for _, word := range words {
			if word == "compact" {
				d.Ask("")
			} else {
				stage.Answers(d, "word:"+word)
			}
			marks[word] = d.Mark()
		}
	}
	rewind := func(kept, dropped string) {
		d = d.Restart(s.Adapter, o, &agent.Rewind{Kept: marks[kept], Dropped: marks[dropped], Prompts: 2})
	}
	remembers := func(want string) {
		t.Helper()
		got := regexp.MustCompile(`word:\w+`).FindAllString(stage.Answers(d, "what was said?"), -1)
		if strings.ReplaceAll(strings.Join(got, ""), "word:", "") != want {
			t.Errorf("remembers %v, want %s", got, want)
		}
		if u := agenttest.All[agent.Usage](d); len(u) != 1 || u[0].Tokens.Input != 100 {
			t.Errorf("usage after a restart: %+v", u)
		}
	}

	say("a", "b", "c", "d")
	rewind("c", "d")
	d = d.Restart(s.Adapter, o, nil) // before any prompt
	say("e")
	d = d.Restart(s.Adapter, o, nil)
	remembers("abce")

	say("compact")
	rewind("e", "compact")
	remembers("abce")

	say("compact", "f", "g")
	rewind("f", "g")
	say("h")
	rewind("b", "c") // behind both a fork and a compaction
	remembers("ab")
}

func TestRealUnreachable(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	gone := httptest.NewServer(nil)
	gone.Close()
	s := agenttest.Claude(t, Adapter{}, gone.URL, 1)
	d := s.Start(t, s.Direct(t))
	d.Send("hello")
	if retry := agenttest.Await[agent.Retry](d); retry.Cause.Reason != end.Unreachable {
		t.Errorf("got %+v", retry)
	}
	d.Ends(end.Unreachable)
}

func TestRealSignedOut(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	s := agenttest.Claude(t, Adapter{}, "", 0)
	o := s.Direct(t)
	if _, err := agenttest.Start(t, s.Adapter, o); err == nil || !strings.Contains(err.Error(), "no working login") {
		t.Errorf("got %v", err)
	}
	o.Env = append(o.Env, "ANTHROPIC_BASE_URL=http://127.0.0.1:1")
	if got := s.Start(t, o).Ask("hello"); got.Ending.Reason != end.Auth {
		t.Errorf("behind a proxy, got %+v", got)
	}
	o.Resume = "00000000-0000-4000-8000-000000000000"
	if _, err := agenttest.Start(t, s.Adapter, o); err == nil || !strings.Contains(err.Error(), "no longer has") {
		t.Errorf("a lost conversation gives %v", err)
	}
}

func TestRealCommands(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Claude(t, Adapter{}, "", 0)
	s.HomeFile(t, ".claude/skills/state/SKILL.md", "---\ndescription: Tells.\n---\nThe state: !`touch made`\n")
	o := s.Behind(t, stage)
	o.Effort = "low"
	d := s.Start(t, o)
	if got := d.Ask("/state"); got.Ending.Reason != end.Error || !strings.Contains(got.Detail, "touch made") {
		t.Errorf("a skill whose command is denied: %+v", got)
	}
	if sent := stage.Answers(d, "hello"); !strings.Contains(sent, `"effort":"low"`) {
		t.Error("the effort was not sent")
	}
	d.Send("/effort max")
	d.Ends(end.EndTurn)
	if sent := stage.Answers(d.Restart(s.Adapter, o, nil), "hello again"); !strings.Contains(sent, `"effort":"max"`) {
		t.Error("a restart undid /effort")
	}

	o.Command = append(o.Command, "--permission-mode", "plan")
	if _, err := agenttest.Start(t, s.Adapter, o); err == nil || !strings.Contains(err.Error(), "use --mode") {
		t.Errorf("a mode in the command gives %v", err)
	}
}

func TestRealPlanMode(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Claude(t, Adapter{}, "", 0)
	o := s.Behind(t, stage)
	o.Mode = agent.ModePlan
	d := s.Start(t, o)
	planFile := regexp.MustCompile(`/\S+/plans/[\w-]+\.md`).FindString(stage.Answers(d, "think first"))
	leave := func() sim.Reply { return agenttest.Calling(planTool, "{}") }
	stage.Play(agenttest.Calling("Write", fmt.Sprintf(`{"file_path":%q,"content":"1. Do it."}`, planFile)),
		leave(), leave(), agenttest.Calling(s.Touch(filepath.Join(o.Dir, "made"))), agenttest.Saying("Done."))
	d.Send("plan it")
	denied := d.Answer(agent.Deny)
	approved := d.Answer(agent.AllowAlways)
	edit := d.Answer(agent.Allow) // to approve a plan grants nothing else
	d.Ends(end.EndTurn)
	if !denied.Plan || approved.Detail != "1. Do it." || edit.Tool != "Write" {
		t.Errorf("got %+v", d.Events)
	}

	// In the full mode, a plan that it fails to present does not hold up the work.
	o.Mode = agent.ModeFull
	d = d.Restart(s.Adapter, o, nil)
	stage.Play(agenttest.Calling("EnterPlanMode", "{}"), agenttest.Calling(planTool, `{"plan":"Not in its file."}`),
		agenttest.Calling(s.Shell("touch unasked")), agenttest.Saying("Done."))
	d.Send("do it")
	d.Ends(end.EndTurn)
	if made, _ := os.ReadDir(o.Dir); len(made) != 2 {
		t.Errorf("it made %v, after %+v", made, d.Events)
	}
}
