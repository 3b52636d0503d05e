package web

import (
	"slices"
	"time"

	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
)

// A period is a stretch that ends now. Its name is what `finis usage --since` takes for the same one.
type period struct {
	Name, Label string
	// length is zero for all time.
	length time.Duration
	// bar is the unit of the chart's bars, and layout writes one's beginning.
	bar    usage.Dimension
	layout string
}

const day = 24 * time.Hour

var periods = []period{
	{"24h", "24 hours", day, usage.ByHour, "15:04"},
	{"7d", "7 days", 7 * day, usage.ByDay, "Jan 2"},
	{"30d", "30 days", 30 * day, usage.ByDay, "Jan 2"},
	{"all", "All time", 0, usage.ByMonth, "Jan 2006"},
}

// start is zero for all time.
func (p period) start(now time.Time) time.Time {
	if p.length == 0 {
		return time.Time{}
	}
	return now.Add(-p.length)
}

// Phrase completes a sentence about calls.
func (p period) Phrase() string {
	if p.length == 0 {
		return "so far"
	}
	return "in the last " + p.Label
}

// InUTC reports whether the bars are UTC's days or months. Hours are labelled in the viewer's zone.
func (p period) InUTC() bool { return p.bar != usage.ByHour }

// minMonths and maxMonths bound the chart of all time. Its first bar takes in what is older.
const minMonths, maxMonths = 6, 60

// bars returns when each bar begins. The first and the last lie partly outside the period.
func (p period) bars(now, firstCall time.Time) []time.Time {
	var starts []time.Time
	if p.bar == usage.ByMonth {
		thisMonth, _ := keys.Month.Span(now)
		for n := 0; n < maxMonths && (n < minMonths || starts[n-1].After(firstCall)); n++ {
			starts = append(starts, thisMonth.AddDate(0, -n, 0))
		}
		slices.Reverse(starts)
		return starts
	}
	width := time.Hour
	if p.InUTC() {
		width = day
		now = now.UTC()
	}
	for at := p.start(now).Truncate(width); !at.After(now); at = at.Add(width) {
		starts = append(starts, at)
	}
	return starts
}
