package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/money"
)

// A notice is a row of notices: a child's turn that has ended, or that waits for
// the answer to Ask. It is committed with that fact, and deleted once the parent
// has been handed it. It stands alone, since the child may be deleted first.
type notice struct {
	Kind string    `json:"kind"`
	Turn childTurn `json:"turn"`
	Ask  *ask      `json:"ask,omitzero"`
}

// A childTurn is what a parent is told of a turn.
type childTurn struct {
	ID        string      `json:"id"`
	Agent     string      `json:"agent"`
	Ending    end.Ending  `json:"ending,omitzero"`
	Check     *turn.Check `json:"check,omitzero"`
	Cost      *money.USD  `json:"cost_usd"`
	EndedAt   time.Time   `json:"ended_at,omitzero"`
	ResumedAs string      `json:"resumed_as,omitzero"`
	ResumesAt time.Time   `json:"resumes_at,omitzero"`
	// Its last message lies between these in the child's transcript. TextAt is zero if it never began.
	TextAt int64 `json:"text_at,omitzero"`
	EndAt  int64 `json:"end_at,omitzero"`
}

func endingNotice(child *agentRecord, t *turnRecord) notice {
	return notice{Kind: child.Kind, Turn: childTurn{
		ID: t.ID, Agent: t.Agent, Ending: *t.ending(), Check: t.Check, Cost: t.Cost, EndedAt: t.EndedAt,
		ResumedAs: t.ResumedAs, ResumesAt: t.ResumesAt, TextAt: t.TextAt, EndAt: t.EndAt,
	}}
}

func (n notice) subject() string {
	if n.Ask != nil {
		return n.Ask.ID
	}
	return n.Turn.ID
}

// putNotice addresses n to child's parent, if it has one that is not archived.
func putNotice(tx *sqldb.Tx, child *agentRecord, n notice) error {
	if child.Parent == "" {
		return nil
	}
	record, err := encode(n)
	tx.Queue(`INSERT INTO notices (subject, parent, record)
		SELECT ?, id, ? FROM agents WHERE id = ? AND archived = 0 ON CONFLICT (subject) DO NOTHING`,
		n.subject(), record, child.Parent)
	return err
}

// dropNotices deletes those with the subjects given, or all of an archived parent's.
func dropNotices(tx *sqldb.Tx, parent *agentRecord, subjects []string) {
	if parent.Archived {
		tx.Queue(`DELETE FROM notices WHERE parent = ?`, parent.ID)
		return
	}
	for _, subject := range subjects {
		tx.Queue(`DELETE FROM notices WHERE subject = ? AND parent = ?`, subject, parent.ID)
	}
}

func (s store) notices(ctx context.Context, parent string, limit int) (all []notice, err error) {
	rows := s.db.Query(ctx, `SELECT record FROM notices WHERE parent = ? ORDER BY seq LIMIT ?`, parent, limit)
	err = rows.Each(func(r sqldb.Row) error {
		var record []byte
		if err := r.Scan(&record); err != nil {
			return err
		}
		all = append(all, notice{})
		return json.Unmarshal(record, &all[len(all)-1])
	})
	return all, err
}

// stands reports whether n is still true: a request may have had its answer.
func (s store) stands(ctx context.Context, n notice) (bool, error) {
	if n.Ask == nil {
		return true, nil
	}
	child, err := s.agents(ctx, `id = ?`, n.Turn.Agent)
	return len(child) == 1 && slices.ContainsFunc(child[0].Asks, func(k ask) bool { return k.ID == n.Ask.ID }), err
}
