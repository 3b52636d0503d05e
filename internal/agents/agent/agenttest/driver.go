// Package agenttest tests adapters and what is built on them. It has the
// contract that every adapter must pass, a scripted provider for real agents,
// and a fake ACP agent.
package agenttest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/llm"
)

// patience is generous, since real agents start slowly on a busy machine.
const patience = time.Minute

// A Driver runs an agent as the supervisor would. Use it from the test's goroutine.
type Driver struct {
	*agent.Running
	// Session is the last conversation id heard, and PID the process's number.
	Session string
	PID     int
	// Events are those heard since the last prompt.
	Events []agent.Event
	// Unattended fails the test at once on a request that is not awaited.
	Unattended bool

	t     testing.TB
	heard chan heard
	turn  string
}

type heard struct {
	turn  string
	event agent.Event
}

// Start starts an agent, which is ended with the test.
func Start(t testing.TB, a agent.Adapter, o agent.Options) (*Driver, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	d := &Driver{t: t, heard: make(chan heard, 1<<14)}
	var err error
	d.Running, err = agent.Start(ctx, a, o, func(turn string, e agent.Event) { d.heard <- heard{turn, e} })
	if err != nil {
		for len(d.heard) > 0 {
			t.Logf("%+v", (<-d.heard).event)
		}
		return nil, err
	}
	t.Cleanup(func() { d.Close(time.Second) })
	return d, nil
}

// Send begins a turn with a prompt, or compacts if that is empty.
func (d *Driver) Send(prompt string, images ...string) {
	d.t.Helper()
	d.turn, d.Events = fmt.Sprint("turn_", time.Now().UnixNano()), nil
	if err := d.Begin(&agent.Turn{ID: d.turn, Prompt: prompt, Images: images, Compact: prompt == ""}); err != nil {
		d.t.Fatal(err)
	}
}

// Ask runs a whole turn.
func (d *Driver) Ask(prompt string) agent.Ended {
	d.t.Helper()
	d.Send(prompt)
	return Await[agent.Ended](d)
}

// Stop interrupts the turn.
func (d *Driver) Stop() {
	d.t.Helper()
	if err := d.Interrupt(d.Context()); err != nil {
		d.t.Fatal(err)
	}
}

// Restart ends the agent, and resumes its conversation after any rewind.
func (d *Driver) Restart(a agent.Adapter, o agent.Options, r *agent.Rewind) *Driver {
	d.t.Helper()
	d.Close(3 * time.Second)
	o.Resume, o.Rewind = d.Session, r
	next := MustStart(d.t, a, o)
	next.Session = d.Session
	return next
}

// MustStart is [Start], and fails the test on an error.
func MustStart(t testing.TB, a agent.Adapter, o agent.Options) *Driver {
	t.Helper()
	d, err := Start(t, a, o)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// Answer gives the decision to the next request for permission, and returns that request.
func (d *Driver) Answer(decision agent.Decision) agent.Permission {
	d.t.Helper()
	asked := Await[agent.Permission](d)
	if err := d.Permit(d.Context(), asked.ID, decision); err != nil {
		d.t.Fatal(err)
	}
	return asked
}

// Ends awaits the turn's end, and fails the test unless it has that reason.
func (d *Driver) Ends(want end.Reason) agent.Ended {
	d.t.Helper()
	got := Await[agent.Ended](d)
	if got.Ending.Reason != want {
		d.t.Fatalf("ended %+v, want %s, after %+v", got, want, d.Events)
	}
	return got
}

// Used sums the tokens since the last prompt.
func (d *Driver) Used() (sum llm.Usage) {
	for _, u := range All[agent.Usage](d) {
		sum = sum.Add(u.Tokens)
	}
	return sum
}

// Await returns the next event of type E. It fails the test if the turn or the
// process ends first.
func Await[E agent.Event](d *Driver) E {
	d.t.Helper()
	timeout := time.After(patience)
	for {
		var h heard
		select {
		case h = <-d.heard:
		case <-timeout:
			d.t.Fatalf("no %T in time, after %+v", *new(E), d.Events)
		}
		if h.turn != "" && h.turn != d.turn {
			d.t.Fatalf("an event of an earlier turn: %+v", h.event)
		}
		d.Events = append(d.Events, h.event)
		if e, ok := h.event.(E); ok {
			return e
		}
		switch e := h.event.(type) {
		case agent.Conversation:
			d.Session = e.ID
		case agent.Spawned:
			d.PID = e.ID.PID
		case agent.Permission:
			if d.Unattended {
				d.t.Fatalf("it asked for %+v", e)
			}
		case agent.Ended, agent.Exited:
			d.t.Fatalf("no %T in %+v", *new(E), d.Events)
		}
	}
}

// All returns the events of type E since the last prompt.
func All[E agent.Event](d *Driver) (all []E) {
	for _, e := range d.Events {
		if e, ok := e.(E); ok {
			all = append(all, e)
		}
	}
	return all
}

// Text returns what the agent has written since the last prompt.
func (d *Driver) Text() string {
	var b strings.Builder
	for _, e := range All[agent.Text](d) {
		b.WriteString(e.Text)
	}
	return b.String()
}

// Mark returns the turn's last mark, if it has one.
func (d *Driver) Mark() (mark string) {
	for _, m := range All[agent.Mark](d) {
		mark = m.Value
	}
	return mark
}
