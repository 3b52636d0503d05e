package automation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
)

type tools struct {
	*mcp.ClientSession
	t *testing.T
}

func (r rig) tools(t *testing.T, env ...string) tools {
	cmd := r.Command(t, "mcp")
	cmd.Dir, cmd.Env = r.dir, slices.Concat(cmd.Env, env)
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil))
	t.Cleanup(func() { session.Close() })
	return tools{session, t}
}

func (s tools) try(name, args string, values ...any) (text string, failed bool) {
	result := must(s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(fmt.Sprintf(args, values...))}))
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func use[T any](s tools, name, args string, values ...any) (out T) {
	s.t.Helper()
	if text, failed := s.try(name, args, values...); failed || json.Unmarshal([]byte(text), &out) != nil {
		s.t.Fatalf("%s: %s", name, text)
	}
	return out
}

func TestAUsersOwnClient(t *testing.T) {
	r := newRig(t, "")
	s := r.tools(t)
	q := use[control.Queued](s, "start", `{"agent":"fake","prompt":"ask"}`)
	if p := use[control.Progress](s, "wait", `{"id":%q}`, q.Agent); p.State != supervisor.NeedsInput || len(p.Requests) != 1 {
		t.Errorf("at a request: %+v", p)
	}
	use[control.Queued](s, "send", `{"id":%q,"prompt":"hang","replace":true}`, q.Agent)
	if p := use[control.Progress](s, "wait", `{"id":%q}`, q.Turn); p.Ended.Ending.Reason != end.Replace {
		t.Errorf("the first turn: %+v", p)
	}
	if p := use[control.Progress](s, "wait", `{"id":%q,"timeout_seconds":1}`, q.Agent); p.Ended != nil || p.State == supervisor.Idle {
		t.Errorf("at a timeout: %+v", p)
	}
	use[supervisor.Agent](s, "stop", `{"id":%q}`, q.Agent)
	if in := use[supervisor.Inspection](s, "inspect", `{"id":%q}`, q.Agent); in.Ending.Reason != end.User || in.Dir != r.dir || in.Parent != "" {
		t.Errorf("after a stop: %+v", in)
	}
}

func TestAnAgentsTools(t *testing.T) {
	r := newRig(t, "")
	stranger := r.run(r.owner(), "hang")
	self, token := r.agent(r.owner())
	s := r.tools(t, "FINIS_AGENT_ID="+self, "FINIS_URL="+r.URL, "FINIS_TOKEN="+token)
	for _, refused := range [][3]string{
		{"stop", `{"id":"` + stranger.Agent + `"}`, "no agent"},
		{"start", `{"agent":"fake","prompt":"hi","mode":"full"}`, "looser"},
		{"start", `{"agent":"fake","prompt":"hi","budget_usd":-1}`, "budget"},
		{"start", `{"agent":"fake"}`, "prompt"},
	} {
		if text, failed := s.try(refused[0], "%s", refused[1]); !failed || !strings.Contains(text, refused[2]) {
			t.Errorf("%s: %s", refused, text)
		}
	}
	// An agent uses its tools inside a turn. An idle one would be told before its wait returned.
	r.Run(t, "send", "--detach", self, "say waiting\nsleep 5s")
	q := use[control.Queued](s, "start", `{"agent":"fake","auto":true,"prompt":"sleep 1s\nsay half\nresult {\"stopReason\":\"max_tokens\"}"}`)
	if p := use[control.Progress](s, "wait", `{"id":%q}`, q.Agent); !p.Ended.Ending.Finished() {
		t.Errorf("the wait did not outlast the cut-off: %+v", p)
	}
	if all := use[[]supervisor.Agent](s, "list", `{}`); len(all) != 2 {
		t.Errorf("it lists %+v", all)
	}
	r.Run(t, "stop", stranger.Agent)
	daemon.Until(t, "the notice", func() bool { return len(r.inspect(self).Turns) > 2 })
	r.settle()
	// The wait gave it the second turn, and so only the first is news.
	if turns := r.inspect(self).Turns; len(turns) != 3 || !slices.Equal(turns[2].Notices, []string{q.Turn}) {
		t.Errorf("its turns: %+v", turns)
	}
}

func TestRunFollowsAutomaticSteps(t *testing.T) {
	r := newRig(t, "")
	got := r.Run(t, "run", "--agent", "fake", "--auto", "--cwd", r.dir, "say half\nresult {\"stopReason\":\"max_tokens\"}")
	if got.Status != 0 || !strings.Contains(got.Stderr, "max_tokens") || !strings.Contains(got.Stdout, "half\n"+supervisor.GoOn) {
		t.Errorf("%+v", got)
	}
}
