package cli

import (
	"context"
	"iter"
	"math"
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
	flags.Func("team", "only calls under the team with this `name`", once(&f.Team))
	flags.Func("provider", "only calls that went to the provider with this `name`", once(&f.Provider))
	flags.Func("user", "only calls whose request named this `user`", once(&f.User))
	flags.Func("session", "only calls of the session with this `id`", once(&f.Session))
	flags.Func("tag", "only calls with this tag, as `NAME=VALUE`; may be given several times", func(text string) error {
		f.Tags = append(f.Tags, text)
		_, _, err := ledger.ParseTag(text) // an empty one must not pass for no filter
		return err
	})
	flags.Func(
		"since",
		"only calls from this `time` on: 90m, 7d, today, 2027-01-02, '2027-01-02 15:04'",
		moment(&f.Since),
	)
	flags.Func("until", "only calls before this `time`", moment(&f.Until))
}

func (s *session) calls() *cobra.Command {
	var filter control.Filter
	var asCSV bool
	limit := control.DefaultPage
	var cmd *cobra.Command
	cmd = s.withJSON(s.command(&cobra.Command{
		Use:   "calls",
		Short: "List calls and how each ended, newest first",
		Example: `  finis calls
  finis calls --reason cut_off --since 24h
  finis calls --key ci --limit 1000 --json
  finis calls --team pay --tag project=atlas --since 30d --csv > calls.csv`,
	}, func(ctx context.Context, _ []string) error {
		if asCSV && s.asJSON {
			return errTwoFormats
		}
		c, err := s.connect(ctx)
		if err != nil {
			return err
		}
		if asCSV && !cmd.Flags().Changed("limit") {
			limit = math.MaxInt // an export that stopped at 20 would pass for the whole
		}
		pages := callPages(ctx, c, filter, limit)
		if asCSV {
			return s.callsCSV(pages)
		}
		var all []*ledger.Call
		for page, err := range pages {
			if err != nil {
				return err
			}
			all = append(all, page...)
		}
		if len(all) == 0 && !s.asJSON {
			s.sayNoCalls(ctx, c, filter)
			return nil
		}
		return present(s, all, s.showCalls)
	}))
	filterFlags(cmd, &filter)
	cmd.Flags().FuncP("limit", "n", "list at most `N` calls (default 20, and all for CSV)", positive(&limit))
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

// callPages reads up to limit calls, a page at a time. An error is the last item.
func callPages(ctx context.Context, c *api.Client, f control.Filter, limit int) iter.Seq2[[]*ledger.Call, error] {
	return func(yield func([]*ledger.Call, error) bool) {
		q := control.CallQuery{Filter: f}
		for left := limit; left > 0; left -= q.Limit {
			q.Limit = min(left, control.MaxPage)
			page, err := api.ListCalls.Call(ctx, c, q)
			if !yield(page, err) || len(page) < q.Limit {
				return
			}
			q.Before = page[len(page)-1].ID
		}
	}
}

// sayNoCalls keeps a misspelt key or team from passing for one that spent nothing.
func (s *session) sayNoCalls(ctx context.Context, c *api.Client, f control.Filter) {
	s.out.say("No calls.")
	hint := func(kind, name string, list func(context.Context, *api.Client) []string) {
		if name == "" || keys.IsSecret(name) {
			return
		}
		if names := list(ctx, c); len(names) > 0 && !slices.Contains(names, name) {
			s.out.line(dim.f("No %s in use is named %.60q%s", kind, name, suggest.Hint(name, names)))
		}
	}
	hint("key", strings.TrimSpace(f.Key), keyNames)
	hint("team", strings.TrimSpace(f.Team), teamNames)
}

func (s *session) showCalls(calls []*ledger.Call) {
	t, now := newTable("CALL", "STARTED", "KEY", "MODEL", ">IN", ">OUT", ">COST", ">TOOK", "ENDING", ""), time.Now()
	for _, c := range calls {
		t.add(
			dim.of(c.ID.String()),
			plain.of(when(c.StartedAt, now)),
			plain.of(clip(c.Key)),
			plain.of(clip(c.Model)),
			tokens(
				c.Usage,
				c.Usage.Prompt(),
			),
			tokens(c.Usage, c.Usage.Output),
			cost(c.Cost),
			plain.of(took(c.DurationMS)),
			reason(c.Ending.Reason),
			dim.of(string(c.Ending.Code)),
		)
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
