package cli

import (
	"encoding/csv"
	"iter"
	"strconv"

	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
)

var errTwoFormats = control.Errorf(control.Invalid, "choose --csv or --json, not both")

func csvNumbers(numbers ...int64) []string {
	cells := make([]string, len(numbers))
	for i, n := range numbers {
		cells[i] = strconv.FormatInt(n, 10)
	}
	return cells
}

// usageCSV has the list price of turns on agents' own logins in a column of its own, so that cost_usd sums to the bill.
func (s *session) usageCSV(by []usage.Dimension, lines []control.UsageLine) error {
	var head []string
	for _, d := range by {
		head = append(head, string(d))
	}
	records := [][]string{append(head,
		"calls", "unpriced_calls", "estimated_calls", "input", "cache_read", "cache_write", "output", "reasoning",
		"cost_usd", "cut_off_usd", "broken_usd", "abandoned_usd", "cache_saved_usd",
		"own_login", "turns", "unpriced_turns", "list_price_usd")}
	for _, r := range lines {
		var record []string
		for _, d := range by {
			record = append(record, csvText(label(r.Row, d).text))
		}
		u := r.Usage
		record = append(record, csvNumbers(r.Calls, r.Unpriced, r.Estimated)...)
		record = append(record, csvNumbers(u.Input, u.CacheRead, u.CacheWrite, u.Output, u.Reasoning)...)
		for _, amount := range []money.USD{r.Cost, r.Waste.CutOff, r.Waste.Broken, r.Waste.Abandoned, r.CacheSaved} {
			record = append(record, amount.String())
		}
		record = append(record, strconv.FormatBool(r.OwnLogin))
		record = append(record, csvNumbers(r.Turns, r.UnpricedTurns)...)
		var listPrice money.USD
		if r.ListPrice != nil {
			listPrice = *r.ListPrice
		}
		records = append(records, append(record, listPrice.String()))
	}
	return csv.NewWriter(s.out.w).WriteAll(records)
}

var callColumns = []string{
	"id", "started_at", "key", "team", "agent", "user", "session", "tags", "model", "provider", "request_id",
	"reason", "code", "usage_source", "attempts", "duration_ms",
	"input", "cache_read", "cache_write", "output", "reasoning", "priced", "cost_usd",
}

// callsCSV writes each page as it comes, so that a month's export need not fit in memory.
func (s *session) callsCSV(pages iter.Seq2[[]*ledger.Call, error]) error {
	out := csv.NewWriter(s.out.w)
	records := [][]string{callColumns}
	for page, err := range pages {
		if err != nil {
			return err
		}
		for _, c := range page {
			records = append(records, callRecord(c))
		}
		if err := out.WriteAll(records); err != nil {
			return err
		}
		records = nil
	}
	return nil
}

// callRecord has the last attempt's provider. Its cost is the part that is known, so that the column sums to usage's.
func callRecord(c *ledger.Call) []string {
	var last ledger.Attempt
	if len(c.Attempts) > 0 {
		last = c.Attempts[len(c.Attempts)-1]
	}
	record := []string{c.ID.String(), c.StartedAt.UTC().Format("2006-01-02T15:04:05.000Z")}
	for _, text := range []string{
		c.Key, c.Team, c.Agent, c.User, c.Session, format.Tags(c.Tags), c.Model, last.Provider, last.RequestID,
		string(c.Ending.Reason), string(c.Ending.Code), c.Usage.Source.String(),
	} {
		record = append(record, csvText(text))
	}
	u := c.Usage
	record = append(record, csvNumbers(int64(len(c.Attempts)), c.DurationMS)...)
	record = append(record, csvNumbers(u.Input, u.CacheRead, u.CacheWrite, u.Output, u.Reasoning)...)
	return append(record, strconv.FormatBool(c.Cost != nil), c.Charge().String())
}
