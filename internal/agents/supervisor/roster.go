package supervisor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/transcript"
)

// A Listed is an agent in a tree.
type Listed struct {
	Agent
	Depth int
}

// Roster returns limit agents in the order of [Supervisor.List], either the
// archived or the others, and the agent with, if that is set. Their ancestors
// are added, and each family stands where its neediest member would.
func (s *Supervisor) Roster(ctx context.Context, archived bool, skip, limit int, with string) (
	list []Listed, more bool, err error,
) {
	page, err := s.store.agents(ctx, `archived = ? ORDER BY attention, updated_at DESC, id LIMIT ? OFFSET ?`,
		flag(archived), limit+1, skip)
	if err != nil {
		return nil, false, err
	}
	page, more = page[:min(len(page), limit)], len(page) > limit
	known := map[string]*agentRecord{}
	for _, r := range page {
		known[r.ID] = r
	}
	find := func(id string) *agentRecord {
		if known[id] == nil {
			known[id], _ = s.store.agent(ctx, id) // it may have been deleted
		}
		return known[id]
	}
	if with != "" && known[with] == nil && find(with) != nil {
		page = append(page, known[with])
	}
	children := map[string][]*agentRecord{}
	for _, r := range page {
		parent := ""
		for id := range strings.SplitSeq(strings.Trim(r.Lineage, "/"), "/") {
			if a := find(id); a != nil {
				if !slices.Contains(children[parent], a) {
					children[parent] = append(children[parent], a)
				}
				parent = id
			}
		}
	}
	review, err := s.reviewOf(ctx, page...)
	if err != nil {
		return nil, false, err
	}
	var walk func(parent string, depth int)
	walk = func(parent string, depth int) {
		for _, r := range children[parent] {
			a := review.complete(s.agentView(r))
			if a.State == NeedsInput {
				s.addWords(&a, r)
			}
			list = append(list, Listed{a, depth})
			walk(r.ID, depth+1)
		}
	}
	walk("", 0)
	return list, more, nil
}

// Kinds returns the names by which agents can be run.
func (s *Supervisor) Kinds() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.cfg.Kinds))
}

// Transcripts returns this host's transcripts, for reading.
func (s *Supervisor) Transcripts() *transcript.Store { return s.logs }
