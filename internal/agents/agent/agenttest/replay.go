package agenttest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/testenv"
)

// A Replay gives a session a host and a turn with no agent behind them, so that
// a test can feed its reader by hand. TestMain must begin with [MaybeFake].
type Replay struct {
	Host *agent.Host

	running *agent.Running
	mu      sync.Mutex
	events  []agent.Event
}

// NewReplay returns a replay that lasts until the test ends.
func NewReplay(t testing.TB) *Replay {
	t.Helper()
	r := &Replay{}
	var err error
	o := agent.Options{Command: FakeCommand(), Env: testenv.Env(t), StateDir: t.TempDir()}
	r.running, err = agent.Start(t.Context(), idle{r}, o, func(turn string, e agent.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if turn != "" {
			r.events = append(r.events, e)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.running.Close(0) })
	return r
}

type idle struct{ *Replay }

func (idle) Info() agent.Info { return agent.Info{} }

func (i idle) Start(_ context.Context, h *agent.Host) (agent.Session, error) {
	i.Host = h
	_, err := h.Spawn(nil)
	return nil, err
}

// Turn prompts s, calls feed, and returns the turn's events.
func (r *Replay) Turn(t testing.TB, s agent.Session, feed func()) []agent.Event {
	t.Helper()
	r.running.Session, r.events = s, nil
	if err := r.running.Begin(&agent.Turn{ID: "turn", Prompt: "hello"}); err != nil {
		t.Fatal(err)
	}
	feed()
	return r.events
}

// Gist writes events in a few words each, for a test to compare. Marks are left out.
func Gist(events []agent.Event) string {
	var words []string
	for _, e := range events {
		switch e := e.(type) {
		case agent.Mark:
		case agent.Step:
			words = append(words, "step")
		case agent.Text:
			words = append(words, "say:"+e.Text)
		case agent.Usage:
			words = append(words, fmt.Sprintf("used:%d+%d/%d", e.Tokens.Input, e.Tokens.CacheRead, e.Tokens.Output))
		case agent.Permission:
			words = append(words, fmt.Sprintf("Permission:{%s %s %s}", e.ID, e.Tool, e.Detail))
		case agent.ToolCall:
			kind := "ToolCall"
			if e.Subagent {
				kind = "SubagentCall"
			}
			words = append(words, fmt.Sprintf("%s:{%s %s %s}", kind, e.ID, e.Name, e.Input))
		case agent.Retry:
			words = append(words, "retry:"+string(e.Cause.Reason))
		case agent.Ended:
			word := string(e.Ending.Reason)
			if !e.Ending.ResetsAt.IsZero() {
				word += fmt.Sprint("@", e.Ending.ResetsAt.Unix())
			}
			if e.Vague {
				word += "?"
			}
			words = append(words, word)
		default:
			words = append(words, strings.TrimPrefix(fmt.Sprintf("%T:%v", e, e), "agent."))
		}
	}
	return strings.Join(words, " ")
}
