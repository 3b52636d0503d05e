package keys

import (
	"fmt"
	"strings"
	"time"
)

// A Period is how long a budget lasts before it starts again. Periods begin at
// midnight UTC, and weeks on Monday. The empty Period means [Life].
type Period string

// The periods.
const (
	Life  Period = "life"
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
)

// ParsePeriod reads a period's name, in any letter case.
func ParsePeriod(s string) (Period, error) {
	switch p := Period(strings.ToLower(strings.TrimSpace(s))); p {
	case "":
		return Life, nil
	case Life, Day, Week, Month:
		return p, nil
	}
	return "", fmt.Errorf("unknown period %q: use day, week, month or life", s)
}

// Span returns when the period around t begins and ends. For [Life] both are zero.
func (p Period) Span(t time.Time) (start, end time.Time) {
	const day = 24 * time.Hour
	t = t.UTC()
	switch p {
	case Day:
		start = t.Truncate(day)
		return start, start.Add(day)
	case Week:
		start = t.Truncate(7 * day) // the zero time was a Monday
		return start, start.Add(7 * day)
	case Month:
		start = time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)
		return start, start.AddDate(0, 1, 0)
	}
	return start, end
}
