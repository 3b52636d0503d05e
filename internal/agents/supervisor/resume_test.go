package supervisor

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/money"
)

func TestResumeFollowsAnAutomaticStep(t *testing.T) {
	r := newRig(t)
	first := r.start(Spec{Auto: true}, `error {"code":-32003,"data":{"resetsAt":"`+inAnHour()+`"}}`)
	step := r.ends(first, end.UsageLimit).ResumedAs
	if got := must(r.Resume(r.ctx, first.Agent, Resumption{By: end.Owner})); got.ID != step || len(r.inspect(first).Turns) != 2 {
		t.Errorf("resumed as %s, not %s", got.ID, step)
	}
	if _, err := r.Resume(r.ctx, first.Agent, Resumption{Budget: new(money.Dollar)}); !errors.Is(err, ErrRefused) {
		t.Errorf("a budget without the gateway: %v", err)
	}
}

func inAnHour() string { return time.Now().Add(time.Hour).Format(time.RFC3339) }

func TestGivingUpAProcessIsNoUpdate(t *testing.T) {
	r := newRig(t)
	turn := r.start(Spec{}, "hello")
	r.ends(turn, end.EndTurn)
	before := r.inspect(turn).UpdatedAt
	if try(r.Reload(r.ctx, turn.Agent, end.Owner)); !r.inspect(turn).UpdatedAt.Equal(before) {
		t.Error("it looks as if it had done something since")
	}
}

func TestNewsThatACrashMayRepeatSaysSo(t *testing.T) {
	r := newRig(t)
	parent := r.busy(Spec{})
	child := r.start(Spec{Parent: parent.Agent}, "hi")
	r.ends(child, end.EndTurn)
	rec, handing := must(r.store.agent(r.ctx, parent.Agent)), must(r.store.turn(r.ctx, parent.ID))
	try(r.Stop(r.ctx, parent.Agent, end.Owner))
	r.Close()
	// As a crash would leave it, between the prompt and the commit after it.
	handing.ID, handing.Tells = "turn_handing", []string{child.ID}
	handing.Place, rec.Places = 2, 2
	try(r.cfg.DB.Write(r.ctx, func(tx *sqldb.Tx) error {
		putTurn(tx, handing, must(encode(handing)))
		return putAgent(tx, rec)
	}))
	r = open(t, r.cfg)
	if prompt := r.news(parent, child.ID); !strings.HasPrefix(prompt, maybeRepeated) {
		t.Error(prompt)
	}
	if prompt := r.news(parent, r.send(child, "hi").ID); strings.Contains(prompt, maybeRepeated) {
		t.Error(prompt)
	}
}
