package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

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
}

func (l Limits) filled() Limits {
	return Limits{cmp.Or(l.Depth, 5), cmp.Or(l.Children, 256), cmp.Or(l.Running, 256)}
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
		err := tx.Query(`SELECT COUNT(*) FROM agents WHERE archived = 0 AND lineage = ? || id || '/'`, parent.Lineage).Scan(&children)
		if err != nil {
			return err
		}
		if children >= s.cfg.Limits.Children {
			return fmt.Errorf("%w: %s has %d children, which is the limit (limits.agent_children); archive one", ErrRefused, id, children)
		}
	}
	return putAgent(tx, rec, false)
}
