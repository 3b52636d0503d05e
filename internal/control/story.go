package control

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
)

// A StoryQuery chooses the last Limit entries of a transcript that lie between
// two offsets. A Before of zero is the end.
type StoryQuery struct {
	Ref
	From, Before int64
	Limit        int
}

// A Story is an agent with a stretch of its transcript, in the order in which a person reads it.
type Story struct {
	supervisor.Inspection
	Offers   Offers
	Passages []Passage
	// Start is where the stretch begins. It is the query's From unless Limit cut it short.
	Start int64
	// Settled is a From for the next look: what comes before it will not change.
	Settled int64
	// Waiting are the first of the prompts that are still queued.
	Waiting []Passage
}

// A Passage is an entry with what belongs to it.
type Passage struct {
	transcript.Entry
	// Of is its turn, which is zero for an entry outside any.
	Of supervisor.Turn
	// Prompt is set where a turn began, or ended without beginning.
	Prompt *transcript.Entry
	// Reply is a tool call's result, a permission request's decision or a question's answer.
	Reply *transcript.Entry
}

const (
	// unsettled is how many of the last passages are taken to change still, as a footer does.
	unsettled  = 8
	maxWaiting = 5
)

// ReadStory reads a stretch of an agent's transcript, at a cost that does not grow with the rest of it.
var ReadStory = declare(Op[StoryQuery, Story]{
	name:    "story",
	summary: "Read an agent with a stretch of its transcript.",
	access:  ownerAndAgents,
	run:     (*Service).readStory,
})

func (s *Service) readStory(ctx context.Context, p Principal, in StoryQuery) (out Story, err error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return out, err
	}
	logs := s.Agents.Transcripts()
	entries, whole, err := logs.Back(id, in.From, in.Before, in.Limit)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // another host may have it
		return out, err
	}
	// After the entries, so that each one's turn is there.
	out.Inspection, err = s.inspectAgent(ctx, p, Ref{id})
	if err != nil {
		return out, err
	}
	out.Offers = s.offersFor(ctx, p, out.Inspection)
	out.Start = in.From
	if !whole && len(entries) > 0 {
		out.Start = entries[0].Offset
	}
	prompt := func(t supervisor.Turn) *transcript.Entry {
		if i, ok := slices.BinarySearchFunc(
			entries,
			t.Offset,
			func(e transcript.Entry, at int64) int { return cmp.Compare(e.Offset, at) },
		); ok {
			return &entries[i]
		}
		e, _ := logs.At(id, t.Offset) // the turn stands without its words
		return &e
	}
	out.fold(entries, in.Before == 0, prompt)
	for _, t := range out.Turns {
		if t.Ending == nil && t.StartedAt.IsZero() && !out.Elsewhere && len(out.Waiting) < maxWaiting {
			out.Waiting = append(out.Waiting, Passage{Of: t, Prompt: prompt(t)})
		}
	}
	return out, nil
}

// fold moves each prompt to where its turn began, and each reply to its question.
func (st *Story) fold(entries []transcript.Entry, toEnd bool, prompt func(supervisor.Turn) *transcript.Entry) {
	turns := make(map[string]int, len(st.Turns))
	for i, t := range st.Turns {
		turns[t.ID] = i
	}
	type question struct {
		answeredBy transcript.Kind
		id         string
	}
	open := map[question]int{}
	var cuts []int // the passages that no question and its reply lie across
	for _, e := range entries {
		if i, ok := open[question{e.Kind, e.ID}]; ok {
			st.Passages[i].Reply = &e
			delete(open, question{e.Kind, e.ID})
			continue
		}
		if e.Kind == transcript.Prompt || e.Kind == transcript.Waiting {
			continue
		}
		if len(open) == 0 {
			cuts = append(cuts, len(st.Passages))
		}
		p := Passage{Entry: e}
		if i, ok := turns[e.Turn]; ok {
			p.Of = st.Turns[i]
		}
		switch began := !p.Of.StartedAt.IsZero(); {
		case e.Kind == transcript.ToolCall:
			open[question{transcript.ToolResult, e.ID}] = len(st.Passages)
		case e.Kind == transcript.Permission:
			open[question{transcript.Decision, e.ID}] = len(st.Passages)
		case e.Kind == transcript.Question:
			open[question{transcript.Answer, e.ID}] = len(st.Passages)
		case e.Kind == transcript.Ended && began:
			clear(open)
		case e.Kind == transcript.Began, e.Kind == transcript.Ended:
			p.Prompt = prompt(p.Of)
		}
		st.Passages = append(st.Passages, p)
	}
	st.Settled = st.Start
	for _, i := range cuts {
		if i <= len(st.Passages)-unsettled {
			st.Settled = st.Passages[i].Offset
		}
	}
	if toEnd {
		st.close(entries)
	}
}

// close adds a turn's last entry, if finis died between the ending and writing that.
func (st *Story) close(entries []transcript.Entry) {
	if len(st.Passages) == 0 {
		return
	}
	last := st.Passages[len(st.Passages)-1]
	if last.Of.Ending != nil && last.Kind != transcript.Ended && last.Kind != transcript.Notice {
		e := transcript.Entry{
			Kind:   transcript.Ended,
			Turn:   last.Turn,
			Ending: last.Of.Ending,
			Offset: entries[len(entries)-1].Next,
		}
		st.Passages = append(st.Passages, Passage{Entry: e, Of: last.Of})
	}
}
