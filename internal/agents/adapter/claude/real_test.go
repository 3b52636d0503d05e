package claude

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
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
	if left, _ := os.ReadDir(o.StateDir); len(left) > 0 {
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

	stage.Play(agenttest.Calling("Bash", `{"command":"git init -q repo"}`), agenttest.Saying("Made."))
	d.Ask("need not ask")
	if _, err := os.Stat(filepath.Join(o.Dir, "repo")); err != nil {
		t.Error(err)
	}
	if u := agenttest.All[agent.Usage](d); len(u) != 1 || u[0].Cost == nil || u[0].Cost.String() != "0.0009" {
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
	s := agenttest.Claude(t, Adapter{}, gone.URL, 0)
	o := s.Direct(t)
	if got := s.Start(t, o).Ask("hello"); got.Ending.Reason != end.Unreachable {
		t.Errorf("got %+v", got)
	}
}

func TestRealSignedOut(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	s := agenttest.Claude(t, Adapter{}, "", 0)
	o := s.Direct(t)
	if got := s.Start(t, o).Ask("hello"); got.Ending.Reason != end.Auth {
		t.Errorf("got %+v", got)
	}
	o.Resume = "00000000-0000-4000-8000-000000000000"
	if _, err := agenttest.Start(t, s.Adapter, o); err == nil || !strings.Contains(err.Error(), "no longer has") {
		t.Errorf("a lost conversation gives %v", err)
	}
}
