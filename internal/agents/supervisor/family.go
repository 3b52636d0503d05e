package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
)

// Limits bound trees of agents. A zero stands for the default.
type Limits struct {
	// Depth counts levels, the topmost agent's too (5).
	Depth int
	// Children counts one agent's children that are not archived (256).
	Children int
	// Running counts agents in a turn, less those with a descendant in one (256).
	// Turns beyond it wait.
	Running int
	// IdleProcesses counts the processes that are kept between turns (32, and at most Running).
	IdleProcesses int
	// NoticeTurns counts the turns that a parent's children may wake it for, since a person last prompted it (100).
	NoticeTurns int
	// OwnRetries is how long an agent on its own login may retry a passing failure by itself (an hour).
	OwnRetries time.Duration
}

func (l Limits) filled() Limits {
	l.Depth = cmp.Or(l.Depth, 5)
	l.Children = cmp.Or(l.Children, 256)
	l.Running = cmp.Or(l.Running, 256)
	l.IdleProcesses = cmp.Or(l.IdleProcesses, min(32, l.Running))
	l.NoticeTurns = cmp.Or(l.NoticeTurns, 100)
	l.OwnRetries = cmp.Or(l.OwnRetries, time.Hour)
	return l
}

// ancestors lists the agents above r, from the top.
func (r *agentRecord) ancestors() []string {
	ids := strings.Split(strings.Trim(r.Lineage, "/"), "/")
	return ids[:len(ids)-1]
}

// parent returns the agent under which a child is to be made. For no agent it
// returns the root of all trees.
func (s *Supervisor) parent(ctx context.Context, id string) (*agentRecord, error) {
	if id == "" {
		return &agentRecord{Lineage: "/"}, nil
	}
	p, err := s.store.agent(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case p.Host != s.cfg.Host: // only its own daemon can tell it of a child
		return nil, fmt.Errorf("%w, %s", ErrElsewhere, p.Host)
	case p.Archived:
		return nil, fmt.Errorf("%w: %s is archived", ErrRefused, id)
	case len(p.ancestors())+1 >= s.cfg.Limits.Depth:
		return nil, fmt.Errorf("%w: agents may be nested %d deep (limits.agent_depth), so %s can have no children",
			ErrRefused, s.cfg.Limits.Depth, id)
	}
	return p, nil
}

// create stores a new agent, unless its parent has too many children.
func (s *Supervisor) create(tx *sqldb.Tx, rec, parent *agentRecord) error {
	if rec.Parent != "" {
		var id string
		var children int
		// The lock keeps two children from both taking the last place.
		if err := tx.Query(`SELECT id FROM agents WHERE id = ? FOR UPDATE`, parent.ID).Scan(&id); err != nil {
			return err
		}
		if err := tx.Query(`SELECT COUNT(*) FROM agents WHERE `+childOf, parent.Lineage).Scan(&children); err != nil {
			return err
		}
		if children >= s.cfg.Limits.Children {
			return fmt.Errorf("%w: %s has %d children, which is the limit (limits.agent_children); archive one",
				ErrRefused, id, children)
		}
	}
	return putAgent(tx, rec)
}

// childOf matches the children, other than archived ones, of the agent whose lineage is its argument.
const childOf = `archived = 0 AND lineage = ? || id || '/'`

// hasLiveChild reports whether one of an agent's children has a turn that will end by itself, or once it is answered.
func (s store) hasLiveChild(ctx context.Context, lineage string) (bool, error) {
	ids, err := s.strings(ctx, `SELECT id FROM agents WHERE attention IN (?, ?, ?) AND `+childOf+` LIMIT 1`,
		rankAsking, rankWaiting, rankWorking, lineage)
	return len(ids) > 0, err
}
