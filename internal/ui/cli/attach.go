package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

const (
	// After the daemon is lost, the turn's ending is sought in the next one, or in the home.
	reconnects     = 10
	reconnectPause = 300 * time.Millisecond
	// transcriptLag is how long a transcript may lag behind its turn's ending.
	transcriptLag = 2 * time.Second
)

// A watch follows one turn to its end.
type watch struct {
	control.Queued
	live       bool           // show the turn as it goes
	single     bool           // do not follow the steps that finis takes by itself
	whole      bool           // wait for the agent, whose queue may be held before this turn
	interrupts chan os.Signal // stop the turn; nil if Ctrl-C only ends this command

	*session
	story *story
	asker *asker
	next  int64 // in the transcript
}

// attach shows a turn and its ending, which becomes the exit status.
func (s *session) attach(ctx context.Context, c *api.Client, w *watch) error {
	w.session, w.story = s, &story{screen: s.out}
	w.asker = newAsker(s, w.Agent, w.story)
	o, err := w.followSteps(ctx, c)
	if _, refused := errors.AsType[*control.Error](err); err != nil && !refused && s.out.flush() == nil {
		for i := 0; i < reconnects && err != nil; i++ {
			time.Sleep(reconnectPause)
			c, err = s.connect(ctx)
			if err == nil {
				o, err = w.followSteps(ctx, c)
			}
		}
	}
	w.asker.abandon()
	w.story.endLine()
	if err != nil {
		return err
	}
	s.status = o.Ending.Reason.Group().ExitStatus()
	return present(s, o, w.conclude)
}

type heard[T any] struct {
	value T
	err   error
}

func (w *watch) follow(ctx context.Context, c *api.Client) (control.Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Asking for the ending now gets it even from a daemon that stops with the turn.
	outcomes := make(chan heard[control.Outcome], 1)
	subject := control.Subject{ID: w.Turn}
	if w.whole {
		subject.ID = w.Agent
	}
	go func() {
		o, err := api.Wait.Call(ctx, c, subject)
		outcomes <- heard[control.Outcome]{o, err}
	}()
	entries := w.listen(ctx, c, subject)
	if w.whole {
		w.asker.refresh(ctx, c)
		w.explainDelay(ctx, c)
	}
	var ended heard[control.Outcome]
	for outcomes != nil || entries != nil && w.live && ended.err == nil {
		var late <-chan time.Time
		if outcomes == nil {
			late = time.After(transcriptLag)
		}
		select {
		case ended = <-outcomes:
			outcomes = nil
		case <-late:
			entries = nil
		case e, more := <-entries:
			if !more {
				entries = nil
			} else if err := w.take(ctx, c, e); err != nil {
				return ended.value, err
			}
		case line, more := <-w.asker.lines:
			w.asker.answer(ctx, c, line, more)
		case <-w.interrupts:
			signal.Stop(w.interrupts) // a second Ctrl-C ends this command at once
			w.story.midLine = w.story.midLine || w.out.terminal
			if _, err := api.Stop.Call(ctx, c, control.Ref{ID: w.Agent}); err != nil {
				return ended.value, err
			}
		}
	}
	return ended.value, ended.err
}

// listen gives the turn's entries. Whatever cuts them short fails the wait too, and is reported there.
func (w *watch) listen(ctx context.Context, c *api.Client, subject control.Subject) <-chan transcript.Entry {
	entries := make(chan transcript.Entry)
	q := control.LogQuery{Subject: subject, From: w.next, Follow: true}
	if w.whole { // it shows no text, so it needs only the requests that are about to come
		q.From, q.Tail = 0, 16
	}
	go func() {
		defer close(entries)
		all, err := api.Logs.Open(ctx, c, q)
		if err != nil {
			return
		}
		for e, err := range all {
			if err != nil {
				return
			}
			select {
			case entries <- e:
			case <-ctx.Done():
				return
			}
		}
	}()
	return entries
}

func (w *watch) take(ctx context.Context, c *api.Client, e transcript.Entry) error {
	w.next = e.Next
	switch e.Kind {
	case transcript.Permission, transcript.Question:
		w.asker.refresh(ctx, c)
	case transcript.Decision, transcript.Answer:
		w.asker.decided(ctx, c, e)
	case transcript.Prompt:
		if !w.whole {
			w.explainDelay(ctx, c)
		}
	case transcript.Waiting:
		if !w.asJSON && !w.whole {
			w.errOut.line(dim.of(e.Text))
			_ = w.errOut.flush() // it is only a remark
		}
	case transcript.Checking, transcript.Compacted, transcript.Cut, transcript.Text,
		transcript.ToolCall, transcript.ToolResult, transcript.Retry:
		if w.live {
			w.story.tell(e)
		}
	}
	return w.out.flush()
}

// explainDelay says why a turn has not begun.
func (w *watch) explainDelay(ctx context.Context, c *api.Client) {
	a, err := api.InspectAgent.Call(ctx, c, control.Ref{ID: w.Agent})
	switch {
	case err != nil || w.asJSON:
	case a.State == supervisor.Idle && a.QueueHeld:
		w.errOut.line(dim.f("Queued prompts are held behind a turn that did not finish: %d.", a.Queued))
	case a.ForChildren:
	case a.State == supervisor.Waiting:
		w.errOut.line(dim.f("Waiting until %s.", when(a.Until, time.Now())))
	case a.Turn != w.Turn && a.Queued > 0 && a.State != supervisor.Starting:
		w.errOut.line(dim.f("Queued: %s is %s.", a.Label(), a.State))
	}
	_ = w.errOut.flush() // it is only a remark
}

// conclude ends with the summary line.
func (w *watch) conclude(o control.Outcome) {
	if !w.live {
		w.story.text(plain, o.Text)
	}
	if !o.Ending.Finished() {
		w.story.block(dim, "", o.Detail)
	}
	w.story.block(dim, "  │ ", lastLines(o.CheckOutput, checkLines))
	if len(o.Touched) > 0 {
		w.story.block(yellow, "", "The agent changed "+strings.Join(o.Touched, ", ")+", which the check names.")
	}
	w.story.block(yellow, "", o.Advice)
	if o.Ending.Next != end.None && o.Advice == "" && o.ResumedAs == "" && o.Step != nil {
		w.out.line(dim.of(o.Step.Advice))
	}
	facts := "  " + string(o.Ending.Reason)
	if o.Check != nil {
		facts += " · check " + o.Check.String()
	}
	if o.Cost != nil {
		facts += " · " + o.Cost.Display()
	}
	w.out.line(summary(o.Ending), dim.f("%s · %s · %s", facts, took(o.DurationMS), o.Agent))
}
