package supervisor

import (
	"errors"
	"testing"

	"github.com/finis/finis/internal/base/sqldb"
)

func TestARunThatACrashCutShortIsTakenBack(t *testing.T) {
	r := newRig(t)
	kept := r.start(Spec{}, "say hello")
	unprompted := &agentRecord{ID: newID(AgentPrefix), State: Idle, Host: r.cfg.Host}
	try(r.store.db.Write(r.ctx, func(tx *sqldb.Tx) error { return putAgent(tx, unprompted) }))
	r.Close()
	r = open(t, r.cfg)
	if all := must(r.List(r.ctx, Filter{})); len(all) != 1 || all[0].ID != kept.Agent {
		t.Errorf("left %+v", all)
	}

	refused := errors.New("refused")
	_, err := r.Send(r.ctx, kept.Agent, Prompt{Text: "say more", With: func(*sqldb.Tx, Turn) error { return refused }})
	if turns := r.inspect(kept).Turns; !errors.Is(err, refused) || len(turns) != 1 {
		t.Errorf("%v, with %d turns", err, len(turns))
	}
}
