package supervised

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
)

// The flags are variables too, since only those reach the offline run.
const (
	allVar    = "FINIS_TEST_ALL"
	updateVar = "FINIS_TEST_UPDATE"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	flag.BoolFunc("all", "run every cell of the matrix", func(string) error { return os.Setenv(allVar, "1") })
	flag.BoolFunc("update", "rewrite the generated parts of the manual", func(string) error { return os.Setenv(updateVar, "1") })
	daemon.Main(m)
}

// refused stands for the ending of a turn that finis would not touch.
const refused end.Reason = "refused"

func TestMatrix(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	slots := make(chan struct{}, 2)
	for _, gateway := range []bool{true, false} {
		for _, p := range programs {
			t.Run(p.name+","+tableName(gateway), func(t *testing.T) {
				t.Parallel()
				slots <- struct{}{}
				t.Cleanup(func() { <-slots })
				column(t, newStage(t, p, gateway))
			})
		}
	}
}

func column(t *testing.T, s *stage) {
	for _, sc := range scenarios {
		if !sc.quick && os.Getenv(allVar) == "" || sc.truth == end.Budget && !s.gateway {
			continue
		}
		t.Run(sc.name, func(t *testing.T) {
			o := sc.play(t, s)
			got, want := said(o.Ending), string(sc.truth)
			if i := limitOf(s, sc); i >= 0 {
				want = limits[i].gives
			}
			if got != want {
				t.Errorf("it ended %s, want %s: %.300s", got, want, o.Detail)
			}
			if t.Failed() {
				t.Fatalf("%s%s", s.Run(t, "why", s.agent).Stdout, s.Run(t, "calls", "-n", "5").Stdout)
			}
		})
	}
}

// said is an ending in a few words. A usage limit is whole only with its reset.
func said(e end.Ending) string {
	switch {
	case e.Reason != end.UsageLimit:
	case e.ResetsAt.IsZero():
		return "usage_limit, no reset"
	case e.ResetsAt.Sub(reset).Abs() > time.Minute:
		return "usage_limit, wrong reset"
	}
	return string(e.Reason)
}

func limitOf(s *stage, sc scenario) int {
	return slices.IndexFunc(limits, func(l limit) bool {
		return l.program == s.name && slices.Contains(strings.Split(l.scenario, ", "), sc.name) && (l.gateway || !s.gateway)
	})
}
