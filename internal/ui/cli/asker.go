package cli

import (
	"bufio"
	"context"
	"strings"
	"time"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

// typeAhead is how long what was typed before a question takes to be read and dropped.
const typeAhead = 50 * time.Millisecond

var decisions = map[string]agent.Decision{
	"y":      agent.Allow,
	"yes":    agent.Allow,
	"a":      agent.AllowAlways,
	"always": agent.AllowAlways,
	"n":      agent.Deny,
	"no":     agent.Deny,
}

// An asker puts an agent's permission requests and questions to the terminal, one at a time.
// Without a terminal it says how to answer them.
type asker struct {
	*session
	agent       string
	about       supervisor.Agent // as of the open request
	shown, said *story           // standard output, and standard error
	attended    bool
	lines       chan string // nil until the first question, since a background job must not read
	open        string      // the request that was last put
	free        bool        // it is a question, which any text answers
}

func newAsker(s *session, agent string, shown *story) *asker {
	return &asker{
		session:  s,
		agent:    agent,
		shown:    shown,
		said:     &story{screen: s.errOut},
		attended: isTerminal(s.Stdin) && s.errOut.terminal,
	}
}

// refresh puts the oldest request that still waits.
func (a *asker) refresh(ctx context.Context, c *api.Client) {
	in, _ := api.InspectAgent.Call(ctx, c, control.Ref{ID: a.agent}) // a daemon that is lost has no requests
	if len(in.Requests) == 0 {
		a.abandon()
		return
	}
	r := in.Requests[0]
	if r.ID == a.open {
		return
	}
	a.abandon()
	a.shown.endLine()
	_ = a.out.flush() // the watch reports a failure
	a.open, a.free = r.ID, len(r.Questions) > 0
	a.about = in.Agent
	a.said.ask(r)
	if a.attended {
		a.dropTypeAhead()
	}
	a.question()
}

func (a *asker) question() {
	switch {
	case a.attended && a.free:
		a.said.text(bold, "Your answer: ")
	case a.attended:
		a.said.text(bold, "Allow? [y]es, [a]lways, [n]o: ")
	case a.free:
		a.errOut.line(dim.of(howToAnswer(a.about.Handle())))
	default:
		a.errOut.line(dim.of(howToPermit(a.about.Handle(), a.open)))
		a.errOut.line(dim.of(leaveItAlone(a.about.Mode)))
	}
	_ = a.errOut.flush() // there is nowhere left to report to
}

func (a *asker) dropTypeAhead() {
	if a.lines == nil {
		lines := make(chan string)
		a.lines = lines
		go func() {
			defer close(lines)
			for in := bufio.NewScanner(a.Stdin); in.Scan(); {
				lines <- in.Text()
			}
		}()
	}
	for more := true; more; {
		select {
		case _, more = <-a.lines:
		case <-time.After(typeAhead):
			return
		}
	}
}

// answer takes a line from the terminal, or its end.
func (a *asker) answer(ctx context.Context, c *api.Client, line string, more bool) {
	a.said.midLine = false
	if !more {
		a.lines, a.attended = nil, false
	}
	ref := control.Ref{ID: a.agent}
	d, ok := decisions[strings.ToLower(strings.TrimSpace(line))]
	switch {
	case a.open == "":
	case a.free && strings.TrimSpace(line) != "":
		_, err := api.Send.Call(ctx, c, control.Message{Ref: ref, Prompt: line})
		a.answered(ctx, c, err)
	case !a.free && ok:
		_, err := api.Permit.Call(ctx, c, control.Answer{Ref: ref, Request: a.open, Decision: d})
		a.answered(ctx, c, err)
	default:
		a.question()
	}
}

func (a *asker) answered(ctx context.Context, c *api.Client, err error) {
	if err != nil {
		a.errOut.line(dim.of(err.Error()))
	}
	a.abandon()
	a.refresh(ctx, c)
}

// decided hears of an answer, which may have been given elsewhere.
func (a *asker) decided(ctx context.Context, c *api.Client, e transcript.Entry) {
	if e.ID == a.open {
		a.said.tell(e)
		a.abandon()
		a.refresh(ctx, c)
	}
}

// abandon leaves the open question.
func (a *asker) abandon() {
	a.open = ""
	a.said.endLine()
	_ = a.errOut.flush() // there is nowhere left to report to
}
