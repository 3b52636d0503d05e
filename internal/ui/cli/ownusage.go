package cli

import (
	"cmp"
	"strings"

	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
)

func usageLines(billed []usage.Row, own []control.UsageLine) []control.UsageLine {
	lines := make([]control.UsageLine, len(billed))
	for i, row := range billed {
		lines[i].Row = row
	}
	return append(lines, own...)
}

// showUsage keeps what was billed apart from the turns on agents' own logins.
func (s *session) showUsage(by []usage.Dimension, billed []usage.Row, own []control.UsageLine) error {
	return present(s, usageLines(billed, own), func([]control.UsageLine) {
		if len(billed) > 0 {
			s.usageTable(by, billed)
		}
		if len(billed) > 0 && len(own) > 0 {
			s.out.line()
		}
		if len(own) > 0 {
			s.ownUsageTable(by, own)
		}
	})
}

func (s *session) ownUsageTable(by []usage.Dimension, lines []control.UsageLine) {
	s.out.line(bold.of("On agents' own logins, at list price. None of this was billed through finis."))
	t := newTable()
	for _, d := range by {
		t.headings = append(t.headings, strings.ToUpper(string(d)))
	}
	t.headings = append(t.headings, ">TURNS", ">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ">LIST PRICE")
	var unpriced int64
	for _, line := range lines {
		var cells []span
		for _, d := range by {
			cell := label(line.Row, d)
			cells = append(cells, cell.style.of(cmp.Or(clip(cell.text), nothing.text)))
		}
		u := line.Usage
		for _, n := range []int64{line.Turns, u.Input, u.CacheRead, u.CacheWrite, u.Output} {
			cells = append(cells, plain.of(count(n)))
		}
		t.add(append(cells, cost(line.ListPrice))...)
		unpriced += line.UnpricedTurns
	}
	s.out.table(t)
	if unpriced > 0 {
		s.out.line(dim.f("Turns with no list price, which that leaves out: %s.", count(unpriced)))
	}
}
