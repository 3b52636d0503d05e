package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

// defaultTop is how many keys or agents a table has. JSON and CSV have all.
const defaultTop = 20

func (s *session) usage() *cobra.Command {
	var q control.UsageQuery
	var asCSV bool
	var cmd *cobra.Command
	cmd = s.withJSON(s.command(&cobra.Command{
		Use:   "usage",
		Short: "Sum calls, tokens and cost",
		Example: `  finis usage
  finis usage --by key,reason --since 7d
  finis usage --by day --csv > usage.csv`,
	}, func(ctx context.Context, _ []string) error {
		if asCSV && s.asJSON {
			return control.Errorf(control.Invalid, "choose --csv or --json, not both")
		}
		by, err := q.Dimensions()
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("top") && !asCSV && !s.asJSON && len(by) == 1 && (by[0] == usage.ByKey || by[0] == usage.ByAgent) {
			q.Top = defaultTop
		}
		c, err := s.connect(ctx)
		if err != nil {
			return err
		}
		rows, err := api.Usage.Call(ctx, c, q)
		switch {
		case err != nil:
			return err
		case asCSV:
			return s.usageCSV(by, rows)
		case len(rows) == 0 && !s.asJSON:
			s.sayNoCalls(ctx, c, q.Filter)
			return nil
		}
		return present(s, rows, func(rows []usage.Row) { s.usageTable(by, rows) })
	}))
	filterFlags(cmd, &q.Filter)
	cmd.Flags().StringSliceVar(&q.By, "by", []string{"model"}, "group by these `fields`: model, key, reason, group, agent, day or hour (UTC)")
	cmd.Flags().IntVar(&q.Top, "top", 0, "list the `N` dearest and sum the rest, or all for 0 (a table of keys or agents has 20)")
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
	case usage.ByKey:
		return plain.of(r.Key)
	case usage.ByModel:
		return plain.of(r.Model)
	case usage.ByAgent:
		return plain.of(r.Agent)
	case usage.ByDay:
		return plain.of(r.Start.UTC().Format(time.DateOnly))
	}
	return plain.of(r.Start.UTC().Format(time.RFC3339))
}

func (s *session) usageTable(by []usage.Dimension, rows []usage.Row) {
	t := newTable()
	for _, d := range by {
		t.headings = append(t.headings, strings.ToUpper(string(d)))
	}
	t.headings = append(t.headings, ">CALLS", ">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ">COST")
	add := func(cells []span, st style, sum ledger.Totals) {
		for _, n := range []int64{sum.Calls, sum.Usage.Input, sum.Usage.CacheRead, sum.Usage.CacheWrite, sum.Usage.Output} {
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
		total.Calls, total.Unpriced, total.Estimated = total.Calls+r.Calls, total.Unpriced+r.Unpriced, total.Estimated+r.Estimated
		total.Usage, total.Cost = total.Usage.Add(r.Usage), total.Cost.Add(r.Cost)
	}
	if len(rows) > 1 {
		add(slices.Concat([]span{bold.of("total")}, make([]span, len(by)-1)), bold, total)
	}
	s.out.table(t)
	if rows[len(rows)-1].Others {
		s.out.line(dim.of("These are the dearest; --top 0 lists all."))
	}
	if total.Unpriced > 0 {
		s.out.line(dim.f("Calls with no price, which the cost leaves out: %s.", count(total.Unpriced)))
	}
	if total.Estimated > 0 {
		s.out.line(dim.f("Calls whose usage is estimated: %s.", count(total.Estimated)))
	}
}

func (s *session) usageCSV(by []usage.Dimension, rows []usage.Row) error {
	var head []string
	for _, d := range by {
		head = append(head, string(d))
	}
	records := [][]string{append(head,
		"calls", "unpriced_calls", "estimated_calls", "input", "cache_read", "cache_write", "output", "reasoning", "cost_usd")}
	for _, r := range rows {
		var record []string
		for _, d := range by {
			record = append(record, csvText(label(r, d).text))
		}
		u := r.Usage
		for _, n := range []int64{r.Calls, r.Unpriced, r.Estimated, u.Input, u.CacheRead, u.CacheWrite, u.Output, u.Reasoning} {
			record = append(record, strconv.FormatInt(n, 10))
		}
		records = append(records, append(record, r.Cost.String()))
	}
	return csv.NewWriter(s.out.w).WriteAll(records)
}
