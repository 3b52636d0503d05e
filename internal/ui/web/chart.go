package web

import (
	"fmt"
	"sort"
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

// A bar is one hour, day or month.
type bar struct {
	tally
	X, Label string
}

type tick struct{ X, Label string }

const (
	maxTicks = 5
	barGap   = 0.14 // of a bar's room, on each side
	// thinnest keeps one failure among thousands in sight.
	thinnest = 0.7
)

func draw(p period, now time.Time, rows []usage.Row) chart {
	var c chart
	firstCall := now
	for _, r := range rows {
		if r.Start.Before(firstCall) {
			firstCall = r.Start
		}
	}
	starts := p.bars(now, firstCall)
	c.Bars = make([]bar, len(starts))
	var most int64
	for _, r := range rows {
		// Another host's clock may be ahead, and then its calls count in the last bar.
		i := sort.Search(len(starts), func(i int) bool { return starts[i].After(r.Start) })
		b := &c.Bars[max(i-1, 0)]
		b.add(r)
		most = max(most, b.Calls)
	}
	c.Top = roundUp(most)
	c.Middle = c.Top / 2

	room := 100 / float64(len(starts))
	c.BarWidth = fmt.Sprintf("%.2f", room)
	every := (len(starts) + maxTicks - 1) / maxTicks
	for i, start := range starts {
		x := float64(i) * room
		c.Bars[i].X = fmt.Sprintf("%.2f", x)
		c.Bars[i].Label = start.Format(p.layout)
		if i%every == every/2 {
			c.Ticks = append(c.Ticks, tick{fmt.Sprintf("%.2f%%", x+room/2), c.Bars[i].Label})
		}
	}
	c.Layers = stack(c.Bars, c.Top)
	return c
}

// stack draws each group's part of every bar, one group above the other.
func stack(bars []bar, top int64) (layers []layer) {
	room := 100 / float64(len(bars))
	filled := make([]float64, len(bars))
	for _, g := range end.Groups() {
		var path strings.Builder
		for i, b := range bars {
			if b.groups[g] == 0 {
				continue
			}
			height := max(100*float64(b.groups[g])/float64(top), thinnest)
			x, y := (float64(i)+barGap)*room, 100-filled[i]
			fmt.Fprintf(&path, "M%.2f %.2fv%.2fh%.2fv%.2fz", x, y, -height, (1-2*barGap)*room, height)
			filled[i] += height
		}
		layers = append(layers, layer{g, path.String()})
	}
	return layers
}

// Title is what pointing at the bar shows.
func (b bar) Title() string {
	title := b.Label + ": " + format.Counted(b.Calls, "call") + ", " + cost(b.Spend())
	for _, g := range end.Groups() {
		if n := b.groups[g]; n > 0 {
			title += "\n" + words(g) + ": " + format.Count(n)
		}
	}
	return title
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

// IsLow holds from the share at which the hook budget_low fires.
func (m meter) IsLow() bool { return m.Spent >= 80 }

func meterOf(b ledger.Budget) meter {
	share := func(amount money.USD) float64 { return min(100*float64(amount)/float64(max(*b.Limit, 1)), 100) }
	return meter{share(b.Spent), share(b.Held)}
}
