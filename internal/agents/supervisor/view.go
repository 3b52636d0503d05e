package supervisor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/agents/worktree"
)

// lastLineRunes is how much of an answer's last line is shown.
const lastLineRunes = 200

// info describes a kind. One that is no longer configured can do nothing.
func (s *Supervisor) info(kind string) agent.Info {
	s.mu.Lock()
	k, known := s.cfg.Kinds[kind]
	s.mu.Unlock()
	if !known {
		return agent.Info{Name: kind}
	}
	return k.Adapter.Info()
}

// agentView reads neither the database nor the disk, so it lacks the budget and the agent's words.
func (s *Supervisor) agentView(r *agentRecord) Agent {
	a := Agent{
		ID: r.ID, State: r.State, Spec: r.Spec, Host: r.Host, Checkout: r.Checkout,
		Ending: r.Ending, Cost: r.Cost, LastCheck: r.Last.Check, Rewound: r.Last.Rewound,
		Turn: r.Turn, Queued: r.Queued, QueueHeld: r.QueueHeld, Until: r.Until, ForChildren: r.ForChildren,
		CanRewind: s.info(r.Kind).Rewind && !r.Archived,
		Held:      r.Held, Archived: r.Archived, CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt,
	}
	a.Session = r.Session
	a.CanSteer = s.info(r.Kind).Steer
	a.Attached = r.attached()
	r.addWork(&a)
	if r.State == Idle && r.Ending != nil && !r.Archived {
		a.Step = s.stepView(r, turn.Outcome{
			Agent: r.ID, Ending: *r.Ending, EndedAt: r.Last.EndedAt,
			Begun: r.Last.Begun, Rewound: r.Last.Rewound, Capped: r.Last.Capped,
		})
	}
	if status, ok := s.live.Load(r.ID); ok {
		a.Activity, a.Retrying = status.(liveStatus).activity, status.(liveStatus).retrying
	}
	return a
}

func (s *Supervisor) stepView(r *agentRecord, o turn.Outcome) *Step {
	step := turn.Next(o, turn.Policy{CanCompact: s.info(r.Kind).Compact})
	return &Step{Action: step.Action, Label: step.Label, Advice: step.Advice}
}

func (s *Supervisor) turnView(r *agentRecord, t *turnRecord) Turn {
	v := Turn{
		ID: t.ID, Agent: t.Agent, Kind: t.Kind, Phase: t.Phase, By: t.By,
		Check: t.Check, Touched: t.Touched, Changes: t.Changes,
		Usage: t.Usage, Cost: t.Cost, Calls: t.Calls,
		Compact: t.Compact, Rewound: t.Rewound, ForChildren: t.ForChildren, Notices: t.Notices,
		Rewindable: r.remembers(t) && !r.Archived && s.info(r.Kind).Rewind,
		ResumedAs:  t.ResumedAs, ResumesAt: t.ResumesAt, Capped: t.Capped,
		QueuedAt: t.QueuedAt, NotBefore: t.NotBefore, StartedAt: t.StartedAt, EndedAt: t.EndedAt, Offset: t.Offset,
	}
	if v.Kind == "" {
		v.Kind = r.Kind
	}
	if t.Phase == turn.Ended {
		v.Ending = t.ending()
		v.Rule = t.State.Verdict.Rule
		v.Evidence = evidence(r, t)
		v.Step = s.stepView(r, t.outcome())
	}
	return v
}

// evidence puts what the check and git found into words, among the claims.
func evidence(r *agentRecord, t *turnRecord) []turn.Claim {
	claims := slices.Clone(t.State.Verdict.Evidence)
	for i, c := range claims {
		if c.Witness == turn.Checker {
			claims[i].Says = fmt.Sprintf("`%s` %s", r.Check, t.Check)
		}
	}
	var says []string
	if t.Changes != nil {
		says = append(says, changesInWords(*t.Changes))
	}
	if len(t.Touched) > 0 {
		says = append(says, "the agent changed "+strings.Join(t.Touched, ", ")+", which the check names")
	}
	if len(says) > 0 {
		claims = append(claims, turn.Claim{Witness: turn.Git, Says: strings.Join(says, "; ")})
	}
	return claims
}

func changesInWords(c worktree.Changes) string {
	switch c.Files {
	case 0:
		return "no file changed"
	case 1:
		return fmt.Sprintf("1 file changed, +%d -%d", c.Added, c.Removed)
	}
	return fmt.Sprintf("%d files changed, +%d -%d", c.Files, c.Added, c.Removed)
}

// words are what the transcript has on a turn.
type words struct{ text, detail, advice, check string }

// wordsBetween reads them. What cannot be read is left out: an ending holds without its transcript.
func (s *Supervisor) wordsBetween(id string, from, to int64) (w words) {
	if from >= to {
		return w
	}
	var text strings.Builder
	for e, err := range s.logs.Read(id, from) {
		if err != nil || e.Offset >= to {
			break
		}
		switch {
		case e.Kind == transcript.Text:
			text.WriteString(e.Text)
		case e.Kind == transcript.Detail:
			w.detail = e.Text
		case e.Kind == transcript.Advice:
			w.advice = e.Text
		case e.Kind == transcript.Check && e.Failed:
			w.check = tail(e.Text, checkQuoteBytes)
		}
	}
	w.text = text.String()
	return w
}

func (s *Supervisor) result(r *agentRecord, t *turnRecord) Result {
	result := Result{Turn: s.turnView(r, t)}
	if t.Phase == turn.Ended && t.started() {
		w := s.wordsBetween(t.Agent, t.TextAt, t.EndAt)
		result.Text, result.Detail = w.text, w.detail
		result.Advice, result.CheckOutput = w.advice, w.check
	}
	named := s.namedView(r)
	result.Step = named.stepByName(result.Step)
	result.Advice = named.adviceByName(result.Advice)
	return result
}

func (s *Supervisor) requests(r *agentRecord) (all []Request) {
	for _, k := range r.Asks {
		e, _ := s.logs.At(r.ID, k.Offset) // another host's words are out of reach
		all = append(all, Request{ID: k.ID, Tool: e.Name, Detail: e.Text, Always: e.Always, Questions: e.Questions})
	}
	return all
}

// addWords gives a what it last said or now asks, which only the transcript has.
func (s *Supervisor) addWords(a *Agent, r *agentRecord) {
	if i := slices.IndexFunc(r.Asks, func(k ask) bool { return k.Question }); i >= 0 {
		a.Question = "A question"
		if e, err := s.logs.At(r.ID, r.Asks[i].Offset); err == nil && len(e.Questions) > 0 {
			a.Question = e.Questions[0].Text
		}
	}
	if r.State != Idle || r.Last.LineAt == 0 {
		return
	}
	text := strings.TrimSpace(s.wordsBetween(r.ID, r.Last.LineAt, r.Last.EndAt).text)
	line := []rune(tail(text[strings.LastIndexByte(text, '\n')+1:], 4*lastLineRunes+4))
	if len(line) > lastLineRunes { // a question comes at the end
		line = append([]rune("…"), line[len(line)-lastLineRunes:]...)
	}
	a.LastLine = strings.TrimSpace(string(line))
}

// tail returns at most the last n bytes of text, without a broken character.
func tail(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[len(text)-n:], "")
}

// head returns at most the first n bytes of text, without a broken character.
func head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "")
}
