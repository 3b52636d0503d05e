package control

import (
	"context"
	"iter"
	"time"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
)

// A LogQuery chooses entries of a transcript.
type LogQuery struct {
	Subject
	From   int64 `json:"from,omitzero" jsonschema:"An entry's offset, or its next."`
	Tail   int   `json:"tail,omitzero" jsonschema:"Begin so many entries before the end."`
	Follow bool  `json:"follow,omitzero" jsonschema:"Wait for more. A turn's entries stop at its end."`
}

type entrySeq = iter.Seq2[transcript.Entry, error]

var Logs = declare(Op[LogQuery, entrySeq]{
	name:    "logs",
	summary: "Read or follow the transcript of an agent or a turn.",
	access:  ownerAndAgents,
	run:     (*Service).logs,
})

func (s *Service) logs(ctx context.Context, p Principal, in LogQuery) (entrySeq, error) {
	t, err := s.findAgentOrTurn(ctx, p, in.ID)
	if err != nil {
		return nil, err
	}
	// A turn's last entry is written just after its ending, unless finis dies between the two.
	// So a turn that has ended is not followed.
	span := supervisor.Span{From: max(in.From, t.Offset), Tail: in.Tail, Follow: in.Follow && t.Ending == nil}
	entries, err := s.transcript(ctx, p, t.Agent, span)
	if err != nil || t.ID == "" {
		return entries, err
	}
	return entriesOfTurn(entries, t.ID), nil
}

// entriesOfTurn leaves out other turns' entries, and stops after the turn's last.
func entriesOfTurn(entries entrySeq, turn string) entrySeq {
	return func(yield func(transcript.Entry, error) bool) {
		for e, err := range entries {
			if err == nil && e.Turn != turn {
				continue
			}
			if !yield(e, err) || e.Kind == transcript.Ended {
				return
			}
		}
	}
}

// transcript reads an agent's entries, wherever they are.
func (s *Service) transcript(ctx context.Context, p Principal, id string, span supervisor.Span) (entrySeq, error) {
	host, err := s.Agents.HostOf(ctx, id)
	if err != nil {
		return nil, err
	}
	if p.mayTravel() && s.Hosts.IsOther(host) {
		return s.remoteLogs(ctx, p, Ref{id}, span)
	}
	return s.Agents.Logs(ctx, id, span)
}

// remotePoll is how often another host is asked for more of a transcript that is being followed.
const remotePoll = 200 * time.Millisecond

// remoteLogs reads page by page, because the relay carries no streams.
func (s *Service) remoteLogs(ctx context.Context, p Principal, agent Ref, span supervisor.Span) (entrySeq, error) {
	page, err := readLogPage.Do(ctx, s, p, logPageQuery{agent, span.From, span.Tail})
	if err != nil {
		return nil, err
	}
	return func(yield func(transcript.Entry, error) bool) {
		from := span.From
		for len(page) > 0 || span.Follow {
			for _, e := range page {
				from = e.Next
				if !yield(e, nil) {
					return
				}
			}
			if len(page) == 0 {
				time.Sleep(remotePoll)
			}
			page, err = readLogPage.Do(ctx, s, p, logPageQuery{Ref: agent, From: from})
			if err != nil {
				if ctx.Err() == nil {
					yield(transcript.Entry{}, err)
				}
				return
			}
		}
	}, nil
}

type logPageQuery struct {
	Ref
	From int64 `json:"from"`
	Tail int   `json:"tail"`
}

var readLogPage = declare(Op[logPageQuery, []transcript.Entry]{
	name:    "readLogPage",
	summary: "Read a page of a transcript on its host.",
	access:  ownerOnly,
	host:    hostOfAgent[logPageQuery],
	run:     (*Service).readLogPage,
})

func (s *Service) readLogPage(ctx context.Context, _ Principal, in logPageQuery) ([]transcript.Entry, error) {
	const maxEntries, maxBytes = 4096, 1 << 20
	entries, err := s.Agents.Logs(ctx, in.ID, supervisor.Span{From: in.From, Tail: in.Tail})
	if err != nil {
		return nil, err
	}
	var page []transcript.Entry
	for e, err := range entries {
		if err != nil {
			return nil, err
		}
		page = append(page, e)
		if len(page) == maxEntries || e.Next-page[0].Offset > maxBytes {
			break
		}
	}
	return page, nil
}

// Events gives each change to an agent from now on, until ctx ends or the
// daemon stops, or the reader falls too far behind. It has subscribed when it returns.
var Events = declare(Op[None, iter.Seq2[supervisor.Event, error]]{
	name:    "events",
	summary: "Hear of each change to an agent, without content.",
	access:  ownerAndAgents,
	run:     (*Service).events,
})

func (s *Service) events(ctx context.Context, p Principal, _ None) (iter.Seq2[supervisor.Event, error], error) {
	events := s.Agents.Subscribe(ctx)
	return func(yield func(supervisor.Event, error) bool) {
		seen := map[string]bool{} // an agent that was deleted cannot be looked up
		for e := range events {
			if !p.isOwner() && !seen[e.Agent] {
				if !s.seesAgent(ctx, p, e.Agent) {
					continue
				}
				seen[e.Agent] = true
			}
			if !yield(e, nil) {
				return
			}
		}
	}, nil
}
