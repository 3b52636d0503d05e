package faults

import (
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/billing/usage"
)

// None of these is a fault of the provider's, so none may cost a call a second
// attempt, the dearer route or an estimate.
func TestGoAwaysStreamLimitsAndDeadConnections(t *testing.T) {
	r := newRig(t, true, "")
	r.key("team", "--budget", "1000000")
	busy := func() {
		before := r.stories.count()
		stop := r.load(4*streamLimit, func() *story { return &story{ceiling: 16} }, "team")
		daemon.Until(t, "several GOAWAYs", func() bool { return r.stories.count() > before+10*goAwayEvery })
		stop()
	}
	busy()
	connections := r.provider.Connections()
	r.probe(r.replicas[0], "team") // so that one is in the pool
	r.provider.DropConnectionsSilently()
	s := r.probe(r.replicas[0], "team")
	t.Logf("%d connections so far; the call on a dead one took %v", connections, s.until.Sub(s.from))
	busy()
	r.audit()

	records, err := usage.NewReader(r.db).Calls(t.Context(), usage.Filter{}, 0, r.stories.count())
	r.check(err)
	if len(records) != r.stories.count() {
		t.Errorf("%d records of %d calls", len(records), r.stories.count())
	}
	for _, c := range records {
		if len(c.Attempts) != 1 || c.Attempts[0].Status != 200 {
			t.Errorf("%s has the attempts %+v", c.ID, c.Attempts)
		}
	}
}
