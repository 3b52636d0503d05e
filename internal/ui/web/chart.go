package web

import (
	"fmt"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
)

// A chart is stacked bars in a box of 100 by 100, which the page stretches.
type chart struct {
	Top, Middle int64
	Layers      []layer
	Bars        []bar
	BarWidth    string
	Ticks       []tick
}

// A layer is one group's part of every bar, as a path.
type layer struct {
	Group end.Group
	Path  string
}

type bar struct{ X, Title string }

type tick struct{ X, Label string }

const (
	maxTicks = 6
	barGap   = 0.14 // of a bar's room, on each side
	// thinnest keeps one failure among thousands in sight.
	thinnest = 0.7
)

func draw(p period, now time.Time, rows []usage.Row) chart {
	start := p.start(now).Truncate(p.bar)
	tallies := make([]tally, p.bars())
	var most int64
	for _, r := range rows {
		// Another host's clock may be ahead.
		t := &tallies[min(max(int(r.Start.Sub(start)/p.bar), 0), p.bars()-1)]
		t.add(r)
		most = max(most, t.calls)
	}
	room := 100 / float64(p.bars())
	c := chart{Top: roundUp(most), BarWidth: fmt.Sprintf("%.2f", room)}
	c.Middle = c.Top / 2
	paths := make([]strings.Builder, len(end.Groups()))
	for i, t := range tallies {
		at := start.Add(time.Duration(i) * p.bar)
		label := at.Format("15:04")
		if p.Daily() {
			label = at.UTC().Format("Jan 2")
		}
		title, x, y := label+": "+format.Counted(t.calls, "call")+", "+cost(t.Cost()), float64(i)*room, 100.0
		for j, g := range end.Groups() {
			if n := t.groups[g]; n > 0 {
				height := max(100*float64(n)/float64(c.Top), thinnest)
				fmt.Fprintf(&paths[j], "M%.2f %.2fv%.2fh%.2fv%.2fz", x+barGap*room, y, -height, (1-2*barGap)*room, height)
				y -= height
				title += "\n" + words(g) + ": " + format.Count(n)
			}
		}
		c.Bars = append(c.Bars, bar{fmt.Sprintf("%.2f", x), title})
		if every := max(p.bars()/maxTicks, 1); i%every == every/2 {
			c.Ticks = append(c.Ticks, tick{fmt.Sprintf("%.2f%%", x+room/2), label})
		}
	}
	for j, g := range end.Groups() {
		c.Layers = append(c.Layers, layer{g, paths[j].String()})
	}
	return c
}

// roundUp returns an even, round number that is at least n.
func roundUp(n int64) int64 {
	unit := int64(2)
	for unit*10 < n {
		unit *= 10
	}
	return max((n+unit-1)/unit, 1) * unit
}

// A meter is a budget as widths out of 100.
type meter struct{ Spent, Held float64 }

func meterOf(b ledger.Budget) meter {
	share := func(amount money.USD) float64 { return min(100*float64(amount)/float64(max(*b.Limit, 1)), 100) }
	return meter{share(b.Spent), share(b.Held)}
}
