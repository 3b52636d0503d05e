package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
)

// decideYourself answers a question that no person will.
const decideYourself = "Nobody is there to answer. Decide for yourself, say what you chose, and go on."

// Permit answers the permission request whose id begins with request, or the
// oldest if that is empty. To deny a question leaves it to the agent.
func (s *Supervisor) Permit(ctx context.Context, id, request string, d agent.Decision, by string) error {
	if d != agent.Allow && d != agent.AllowAlways && d != agent.Deny {
		return fmt.Errorf("%w: %.40q is not allow, always or deny", ErrInvalid, d)
	}
	return s.ask(context.WithoutCancel(ctx), id, permit{request: request, decision: d, by: by}).err
}

// Deny is [Supervisor.Permit] with a denial, whose reason the agent is told.
func (s *Supervisor) Deny(ctx context.Context, id, request, reason, by string) error {
	if len(reason) > MaxPrompt {
		return fmt.Errorf("%w: the reason is over the limit of %d MiB", ErrInvalid, MaxPrompt>>20)
	}
	return s.ask(context.WithoutCancel(ctx), id, permit{request, agent.Deny, by, strings.TrimSpace(reason)}).err
}

type permit struct {
	request  string
	decision agent.Decision
	by       string
	reason   string
}

func (c permit) run(a *actor) outcome {
	var found []int
	for i, k := range a.rec.Asks {
		if strings.HasPrefix(k.ID, c.request) && (c.request != "" || i == 0) {
			found = append(found, i)
		}
	}
	if len(found) == 0 {
		return refuse("%s is not waiting for that permission", a.rec.called())
	}
	i, err := only(found, nil, "request", c.request)
	if err != nil {
		return outcome{err: err}
	}
	k := a.rec.Asks[i]
	switch {
	case k.Question && c.decision == agent.Deny:
		return a.answerQuestion(i, cmp.Or(c.reason, decideYourself), c.by)
	case k.Question:
		return refuse("%s has asked a question; answer it with `finis send %[1]s`", a.rec.called())
	case c.reason != "" && !a.process.info.Reasons:
		return refuse("%s cannot be told why; deny it without a reason, and then send a prompt", a.process.info.Name)
	}
	_, err = a.log.Append(transcript.Entry{
		Turn: a.current.ID, Kind: transcript.Decision, ID: k.ID, Name: c.by, Text: string(c.decision), Reason: c.reason,
	})
	if err != nil && c.decision != agent.Deny {
		return outcome{err: fmt.Errorf("nothing was allowed, since finis cannot keep a record of it: %w", err)}
	}
	a.closeAsk(i)
	if k.Plan && c.decision != agent.Deny && a.rec.Mode == agent.ModePlan {
		a.rec.Mode = agent.ModeDefault
	}
	a.emit(decide{a.process, a.current.ID, k, c.decision, c.reason})
	return outcome{}
}

func (a *actor) permissionAsked(e agent.Permission) {
	k := ask{ID: newID("req_"), native: e.ID, Plan: e.Plan}
	entry := transcript.Entry{Kind: transcript.Permission, ID: k.ID, Name: e.Tool, Text: e.Detail, Always: e.Always}
	if !a.openAsk(k, entry) {
		a.emit(decide{a.process, a.current.ID, k, agent.Deny, ""})
	}
}

func (a *actor) questionAsked(e agent.Question) {
	k := ask{ID: newID("req_"), native: e.ID, Question: true}
	entry := transcript.Entry{Kind: transcript.Question, ID: k.ID, Name: "Question"}
	var lines []string
	for _, item := range e.Items {
		entry.Questions = append(entry.Questions, transcript.QuestionItem{Text: item.Text, Choices: item.Choices})
		lines = append(lines, item.Text)
		for _, choice := range item.Choices {
			lines = append(lines, "- "+choice)
		}
	}
	entry.Text = strings.Join(lines, "\n")
	if !a.openAsk(k, entry) {
		a.emit(answer{a.process, a.current.ID, e.ID, decideYourself})
		return
	}
	if a.rec.Mode == agent.ModeFull || a.rec.Auto || a.current.Scheduled {
		a.answerQuestion(len(a.rec.Asks)-1, decideYourself, ByFinis)
	}
}

// openAsk makes the agent need input. It reports false if nobody can be asked:
// the request crossed an interrupt, or its words could not be kept, and so cannot be shown.
func (a *actor) openAsk(k ask, entry transcript.Entry) bool {
	if a.current.State.Intent != nil {
		return false
	}
	offset, kept := a.keep(entry)
	if !kept {
		return false
	}
	k.Offset = offset
	a.rec.Asks = append(slices.Clip(a.rec.Asks), k)
	a.dirty = true
	a.observe(turn.ToolBegan{})
	return true
}

func (a *actor) closeAsk(i int) {
	a.rec.Asks = slices.Concat(a.rec.Asks[:i], a.rec.Asks[i+1:])
	a.dirty = true
	a.observe(turn.ToolEnded{})
	for i := range a.live.tools { // they were waiting for a person, and not running
		a.live.tools[i].Since = a.now.UTC()
	}
}

// openQuestion returns the index of the oldest question that waits, or -1.
func (a *actor) openQuestion() int {
	return slices.IndexFunc(a.rec.Asks, func(k ask) bool { return k.Question })
}

func (a *actor) answerQuestion(i int, text, by string) outcome {
	k, t := a.rec.Asks[i], a.current
	offset := a.note(transcript.Entry{Turn: t.ID, Kind: transcript.Answer, ID: k.ID, Name: by, Text: text})
	a.closeAsk(i)
	a.emit(answer{a.process, t.ID, k.native, text})
	view := a.s.turnView(&a.rec, t)
	view.Offset = offset // whoever answers has seen what came before
	return outcome{turn: view}
}

// notAllowed says that a request which was allowed had to be denied.
type notAllowed struct{ turn, request string }

func (m notAllowed) apply(a *actor) {
	a.note(transcript.Entry{Turn: m.turn, Kind: transcript.Notice, Text: "Denied: " + agent.ErrNotOffered.Error()})
	a.note(transcript.Entry{
		Turn: m.turn, Kind: transcript.Decision, ID: m.request, Name: ByFinis, Text: string(agent.Deny),
	})
}
