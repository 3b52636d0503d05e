package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

// defaultTop is how many rows a table by one of manyNames has. JSON and CSV have all.
const defaultTop = 20

var manyNames = []usage.Dimension{usage.ByKey, usage.ByAgent, usage.ByUser, usage.BySession}

func (s *session) usage() *cobra.Command {
	var q control.UsageQuery
	var asCSV bool
	var cmd *cobra.Command
	cmd = s.withJSON(s.command(&cobra.Command{
		Use:   "usage",
		Short: "Sum calls, tokens, cost and waste",
		Example: `  finis usage
  finis usage --by key,reason --since 7d
  finis usage --by team,month
  finis usage --by tag:project --team pay
  finis usage --by day --csv > usage.csv`,
	}, func(ctx context.Context, _ []string) error {
		if asCSV && s.asJSON {
			return errTwoFormats
		}
		by, err := q.Dimensions()
		if err != nil {
			return err
		}
		isTable := !asCSV && !s.asJSON
		if isTable && !cmd.Flags().Changed("top") && len(by) == 1 && slices.Contains(manyNames, by[0]) {
			q.Top = defaultTop
		}
		c, err := s.connect(ctx)
		if err != nil {
			return err
		}
		rows, err := api.Usage.Call(ctx, c, q)
		var own []control.UsageLine
		if err == nil {
			own, err = api.OwnUsage.Call(ctx, c, q)
			if err != nil && control.AsError(err).Kind == control.Forbidden { // only the owner sees agents
				err = nil
			}
		}
		switch {
		case err != nil:
			return err
		case asCSV:
			return s.usageCSV(by, usageLines(rows, own))
		case len(rows)+len(own) == 0 && !s.asJSON:
			s.sayNoCalls(ctx, c, q.Filter)
			return nil
		}
		return s.showUsage(by, rows, own)
	}))
	filterFlags(cmd, &q.Filter)
	cmd.Flags().StringSliceVar(&q.By, "by", []string{"model"}, "group by these `fields`: model, provider, key, team, "+
		"agent, user, session, tag:NAME, reason, group, and hour, day or month (UTC)")
	cmd.Flags().IntVar(&q.Top, "top", 0, "list the `N` most expensive and sum the rest, or all for 0 "+
		"(a table of keys, agents, users or sessions has 20)")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

func label(r usage.Row, d usage.Dimension) span {
	if r.Others {
		return dim.of("(others)")
	}
	switch d {
	case usage.ByReason:
		return reason(r.Reason)
	case usage.ByGroup:
		return groupStyle(r.Group).of(string(r.Group))
	case usage.ByMonth:
		return plain.of(r.Start.UTC().Format("2006-01"))
	case usage.ByDay:
		return plain.of(r.Start.UTC().Format(time.DateOnly))
	case usage.ByHour:
		return plain.of(r.Start.UTC().Format(time.RFC3339))
	}
	return plain.of(r.Name(d))
}

func (s *session) usageTable(by []usage.Dimension, rows []usage.Row) {
	t := newTable()
	for _, d := range by {
		t.headings = append(t.headings, strings.ToUpper(string(d)))
	}
	t.headings = append(t.headings, ">CALLS", ">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ">COST")
	add := func(cells []span, st style, sum ledger.Totals) {
		counts := []int64{sum.Calls, sum.Usage.Input, sum.Usage.CacheRead, sum.Usage.CacheWrite, sum.Usage.Output}
		for _, n := range counts {
			cells = append(cells, st.of(count(n)))
		}
		if sum.Unpriced > 0 && sum.Cost == 0 {
			t.add(append(cells, cost(nil))...)
		} else {
			t.add(append(cells, st.of(sum.Cost.Display()))...)
		}
	}
	var total ledger.Totals
	for _, r := range rows {
		var cells []span
		for _, d := range by {
			cell := label(r, d)
			cells = append(cells, cell.style.of(cmp.Or(clip(cell.text), nothing.text)))
		}
		add(cells, plain, r.Totals)
		total = total.Plus(r.Totals)
	}
	if len(rows) > 1 {
		add(slices.Concat([]span{bold.of("total")}, make([]span, len(by)-1)), bold, total)
	}
	s.out.table(t)
	if rows[len(rows)-1].Others {
		s.out.line(dim.of("These are the most expensive; --top 0 lists all."))
	}
	if w := total.Waste; w.Total() > 0 {
		s.out.line(dim.f("Spent on answers that were not whole: %s (%s cut off, %s broken, %s abandoned).",
			w.Total().Display(), w.CutOff.Display(), w.Broken.Display(), w.Abandoned.Display()))
	}
	switch saved := total.CacheSaved; {
	case saved > 0:
		s.out.line(dim.f("The cache saved %s.", saved.Display()))
	case saved < 0:
		s.out.line(dim.f("Writing to the cache cost %s more than reading from it saved.", (-saved).Display()))
	}
	if total.Unpriced > 0 {
		s.out.line(dim.f("Calls with no price, which the cost leaves out: %s.", count(total.Unpriced)))
	}
	if total.Estimated > 0 {
		s.out.line(dim.f("Calls whose usage is estimated: %s.", count(total.Estimated)))
	}
}
