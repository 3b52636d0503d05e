package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/llm"
)

func filterFlags(cmd *cobra.Command, f *control.Filter) {
	flags := cmd.Flags()
	flags.Func("reason", "only calls that ended for this `reason`, or in this group", once(&f.Reason))
	flags.Func("group", "only this `group`: finished, cut_off, stopped, failed or unknown", once(&f.Group))
	flags.Func("key", "only the calls of the key with this `name`", once(&f.Key))
	flags.Func("model", "only calls that asked for the model by this `name`", once(&f.Model))
	flags.Func("since", "only calls from this `time` on: 90m, 7d, today, 2027-01-02, '2027-01-02 15:04'", moment(&f.Since))
	flags.Func("until", "only calls before this `time`", moment(&f.Until))
}

func (s *session) calls() *cobra.Command {
	var filter control.Filter
	limit := control.DefaultPage
	cmd := s.withJSON(s.command(&cobra.Command{
		Use:   "calls",
		Short: "List calls and how each ended, newest first",
		Example: `  finis calls
  finis calls --reason cut_off --since 24h
  finis calls --key ci --limit 1000 --json`,
	}, func(ctx context.Context, _ []string) error {
		c, err := s.connect(ctx)
		if err != nil {
			return err
		}
		var all []*ledger.Call
		for q := (control.CallQuery{Filter: filter}); len(all) < limit; q.Before = all[len(all)-1].ID {
			q.Limit = min(limit-len(all), control.MaxPage)
			page, err := api.ListCalls.Call(ctx, c, q)
			if err != nil {
				return err
			}
			if all = append(all, page...); len(page) < q.Limit {
				break
			}
		}
		if len(all) == 0 && !s.asJSON {
			s.sayNoCalls(ctx, c, filter)
			return nil
		}
		return present(s, all, s.showCalls)
	}))
	filterFlags(cmd, &filter)
	cmd.Flags().FuncP("limit", "n", "list at most `N` calls (default 20)", positive(&limit))
	return cmd
}

// sayNoCalls keeps a misspelt key from passing for one that spent nothing.
func (s *session) sayNoCalls(ctx context.Context, c *api.Client, f control.Filter) {
	s.out.say("No calls.")
	if name := strings.TrimSpace(f.Key); name != "" && !keys.IsSecret(name) {
		if names := keyNames(ctx, c); len(names) > 0 && !slices.Contains(names, name) {
			s.out.line(dim.f("No key in use is named %.60q%s", name, suggest.Hint(name, names)))
		}
	}
}

func (s *session) showCalls(calls []*ledger.Call) {
	t, now := newTable("CALL", "STARTED", "KEY", "MODEL", ">IN", ">OUT", ">COST", ">TOOK", "ENDING", ""), time.Now()
	for _, c := range calls {
		t.add(dim.of(c.ID.String()), plain.of(when(c.StartedAt, now)), plain.of(clip(c.Key)), plain.of(clip(c.Model)),
			tokens(c.Usage, c.Usage.Prompt()), tokens(c.Usage, c.Usage.Output), cost(c.Cost), plain.of(took(c.DurationMS)),
			reason(c.Ending.Reason), dim.of(string(c.Ending.Code)))
	}
	s.out.table(t)
}

// tokens shows one of u's counts, marked if it is an estimate.
func tokens(u llm.Usage, n int64) span {
	switch u.Source {
	case llm.Absent:
		return nothing
	case llm.Estimated:
		return plain.of("~" + count(n))
	}
	return plain.of(count(n))
}
