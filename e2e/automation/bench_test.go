package automation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

// BenchmarkNotice times the way from a child's ending to its idle parent's
// prompt, while so many other agents are in a turn. The parent's first word is
// the proof that it has the prompt.
func BenchmarkNotice(b *testing.B) {
	for _, agents := range []int{20, 200} {
		b.Run(fmt.Sprint("agents=", agents), func(b *testing.B) {
			r := newRig(b, "")
			parent, token := r.agent(r.owner())
			as := api.Remote(r.URL, token)
			child, _ := r.agent(as)
			for range agents {
				r.run(as, "hang")
			}
			daemon.Until(b, "all to run at once", func() bool {
				return len(slices.DeleteFunc(r.list(), func(a supervisor.Agent) bool { return a.State != supervisor.Running })) == agents
			})
			ctx, owner := b.Context(), r.owner()
			events := make(chan supervisor.Event, 64)
			all := must(api.Events.Open(ctx, owner, control.None{}))
			go func() {
				for e := range all {
					if e.Agent == parent && e.Kind == supervisor.TurnEnded {
						events <- e
					}
				}
			}()
			var took []time.Duration
			for b.Loop() {
				q := must(api.Send.Call(ctx, owner, control.Message{Ref: control.Ref{ID: child}, Prompt: "hi"}))
				told := <-events
				ended := must(api.GetTurn.Call(ctx, owner, control.Ref{ID: q.Turn})).EndedAt
				for e, err := range must(api.Logs.Open(ctx, owner, control.LogQuery{Subject: control.Subject{ID: told.Turn}})) {
					if must(e, err).Kind == transcript.Text {
						took = append(took, e.Time.Sub(ended.Truncate(time.Millisecond))) // as a transcript keeps its times
						break
					}
				}
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*95/100].Seconds()*1000, "p95-ms")
		})
	}
}
