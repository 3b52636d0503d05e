package agenttest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// Key is the made-up key that a [Stage] expects.
const Key = "made-up-key"

// Summary answers side calls. OpenCode 2 refuses a compaction without that heading.
const Summary = "## Objective\nA summary."

// A Stage is the simulator on loopback, with replies that a test changes as it
// goes. It fails the test on any call without [Key].
type Stage struct {
	URL string

	mu      sync.Mutex
	replies []sim.Reply
	sides   bool // the replies are for side calls too
	calls   []*sim.Call
	called  bool
	header  http.Header
}

// NewStage starts a stage, until the test ends.
func NewStage(t testing.TB) *Stage {
	s := &Stage{}
	s.Play(Saying("Hello."))
	provider := &sim.Provider{Script: func(_ context.Context, c *sim.Call) sim.Reply {
		got := []string{
			strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer "),
			c.Header.Get("X-Api-Key"),
			c.Header.Get("X-Goog-Api-Key"),
		}
		if !slices.Contains(got, Key) ||
			slices.ContainsFunc(got, func(key string) bool { return key != "" && key != Key }) {
			t.Errorf("a call came with the credentials %q", got)
		}
		return s.reply(c)
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		maps.Copy(w.Header(), s.header)
		s.mu.Unlock()
		provider.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

func (s *Stage) reply(c *sim.Call) sim.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.called = true
	if len(c.Tools) == 0 && !s.sides {
		return Saying(Summary)
	}
	s.calls = append(s.calls, c)
	return s.replies[min(len(s.calls), len(s.replies))-1]
}

// Play sets the replies to the next calls, the last of which repeats. A call
// that offers no tools is a side call, and gets [Summary].
func (s *Stage) Play(replies ...sim.Reply) { s.play(false, replies) }

// PlayAll is [Stage.Play] for side calls too.
func (s *Stage) PlayAll(replies ...sim.Reply) { s.play(true, replies) }

func (s *Stage) play(sides bool, replies []sim.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies, s.sides = replies, sides
	s.calls, s.header = nil, nil
}

// AddHeader has the present replies carry these headers too.
func (s *Stage) AddHeader(h http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.header = h
}

// Calls returns the calls that got the present replies.
func (s *Stage) Calls() []*sim.Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// Sent returns the body of the last of those.
func (s *Stage) Sent() string {
	if calls := s.Calls(); len(calls) > 0 {
		return string(calls[len(calls)-1].Body)
	}
	return ""
}

// Called reports whether the stage has ever had a call.
func (s *Stage) Called() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.called
}

// Failing returns the simulator's reply for that reason.
func Failing(reason end.Reason) sim.Reply { return sim.Ending(reason, &sim.Call{}) }

// Hanging returns a reply that stalls after its first word.
func Hanging() sim.Reply {
	r := Saying("Working on it for ever.")
	r.Pace = time.Hour
	return r
}

// Saying returns a reply that is an answer.
func Saying(text string) sim.Reply {
	return sim.Reply{Reason: end.EndTurn, Parts: []llm.Part{llm.Text(text)}, Usage: llm.Usage{Input: 100, Output: 10}}
}

// Calling returns a reply that calls a tool.
func Calling(tool, args string) sim.Reply {
	call := &llm.ToolCall{ID: fmt.Sprint("call_", time.Now().UnixNano()), Name: tool, Args: []byte(args)}
	return sim.Reply{
		Reason: end.ToolUse,
		Parts:  []llm.Part{{Kind: llm.CallPart, Call: call}},
		Usage:  llm.Usage{Input: 100, Output: 10},
	}
}

// Meets checks that the agent names each of the faults when the provider
// keeps giving it, and that it can go on afterwards.
func (s *Stage) Meets(d *Driver, faults ...end.Reason) map[end.Reason]agent.Ended {
	d.t.Helper()
	all := map[end.Reason]agent.Ended{}
	for _, fault := range faults {
		s.PlayAll(Failing(fault))
		got := d.Ask("meet " + string(fault))
		d.t.Logf(
			"%s in %d calls: %s (%s), vague %t",
			fault,
			len(s.Calls()),
			got.Ending.Reason,
			got.Ending.Native,
			got.Vague,
		)
		all[fault] = got
		if got.Ending.Reason != fault {
			d.t.Errorf("%s ended as %+v", fault, got)
		}
	}
	s.Answers(d, "and now?")
	return all
}

// Answers checks that a plain turn works, and returns its request.
func (s *Stage) Answers(d *Driver, prompt string) string {
	d.t.Helper()
	s.Play(Saying("All is well."))
	if got := d.Ask(prompt); got.Ending.Reason != end.EndTurn || d.Text() != "All is well." {
		d.t.Fatalf("%s: %+v", prompt, d.Events)
	}
	return s.Sent()
}

// Stops checks that an interrupt holds when it comes straight after the prompt,
// while a permission is asked for, and when there is no turn.
func (s *Stage) Stops(d *Driver, asking sim.Reply) {
	d.t.Helper()
	for _, reply := range []sim.Reply{Hanging(), asking} {
		s.Play(reply)
		d.Send("stop me")
		if reply.Pace == 0 {
			Await[agent.Permission](d)
		}
		d.Stop()
		d.Ends(end.Provider)
		d.Stop()
		s.Answers(d, "go on")
	}
}
