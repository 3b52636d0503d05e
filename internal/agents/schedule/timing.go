package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/netresearch/go-cron"
)

// Limits on an interval.
const (
	MinEvery = time.Second
	MaxEvery = 10 * 366 * 24 * time.Hour
)

// A Timing is either a cron line in a time zone, or an interval.
type Timing struct {
	Cron    string `json:"cron,omitzero" jsonschema:"Five fields, or a word such as @daily."`
	Zone    string `json:"timezone,omitzero" jsonschema:"An IANA name. The default is the daemon's zone."`
	EveryMS int64  `json:"every_ms,omitzero"`
}

// A timetable gives due times. It is pure.
type timetable interface {
	// next returns the first due time after t, or zero if there is none.
	next(t time.Time) time.Time
	// passed returns the last due time up to now, and how many from first on came before it.
	passed(first, now time.Time) (last time.Time, before int64)
}

// Eight years can lie between two 29ths of February.
var parser = cron.MustNewParser(
	cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom,
).
	WithMaxSearchYears(9)

// timetable checks t. An interval counts from start.
func (t Timing) timetable(start time.Time) (timetable, error) {
	switch {
	case (t.Cron == "") == (t.EveryMS == 0):
		return nil, errors.New("give either a cron line or an interval")
	case t.Cron != "":
		return parseCron(t.Cron, t.Zone)
	case t.Zone != "":
		return nil, errors.New("an interval has no time zone; for a time of day, give a cron line")
	case t.EveryMS < MinEvery.Milliseconds() || t.EveryMS > MaxEvery.Milliseconds():
		return nil, errors.New("the interval must be between a second and ten years")
	}
	return interval{start, time.Duration(t.EveryMS) * time.Millisecond}, nil
}

func parseCron(line, zone string) (timetable, error) {
	place, err := time.LoadLocation(cmp.Or(zone, "Local"))
	if err != nil {
		return nil, fmt.Errorf(
			"no time zone is called %.60q; write it like Europe/Berlin or UTC, with its capitals",
			zone,
		)
	}
	line = strings.ToLower(strings.TrimSpace(line))
	switch fields := len(strings.Fields(line)); {
	case strings.Contains(line, "tz="):
		return nil, errors.New("give the time zone apart from the cron line")
	case strings.HasPrefix(line, "@every"):
		return nil, errors.New("@every is an interval; give it as one")
	case !strings.HasPrefix(line, "@") && fields != 5:
		return nil, fmt.Errorf(
			"a cron line has 5 fields (minute, hour, day, month, weekday), and %.60q has %d",
			line,
			fields,
		)
	}
	faces, err := parser.Parse(line)
	if err != nil {
		return nil, fmt.Errorf("cron line %.60q: %.200w", line, err)
	}
	return calendar{faces, place}, nil
}

type interval struct {
	start time.Time
	every time.Duration
}

func (i interval) next(t time.Time) time.Time {
	return i.start.Add((max(t.Sub(i.start), 0)/i.every + 1) * i.every)
}

func (i interval) passed(first, now time.Time) (time.Time, int64) {
	n := now.Sub(first) / i.every
	return first.Add(n * i.every), int64(n)
}

// A calendar is due when the clocks of a place first reach or pass a reading
// that matches. So readings that they skip are due once, as they jump, and
// those that they repeat only the first time. A reading is held as a time in
// UTC, where the cron library meets no daylight saving.
type calendar struct {
	readings cron.Schedule
	place    *time.Location
}

func (c calendar) next(t time.Time) time.Time {
	_, offset := t.In(c.place).Zone()
	reading := t.UTC().Add(time.Duration(offset) * time.Second)
	for {
		reading = c.readings.Next(reading)
		if reading.IsZero() {
			return reading
		}
		if at := c.reaches(reading); at.After(t) {
			return at
		}
	}
}

// reaches returns the first moment at which the clocks show reading or later.
func (c calendar) reaches(reading time.Time) time.Time {
	for from := reading.Add(-24 * time.Hour); ; { // no zone is a day ahead
		local := from.In(c.place)
		_, offset := local.Zone()
		at := reading.Add(-time.Duration(offset) * time.Second)
		if at.Before(from) {
			return from
		}
		_, until := local.ZoneBounds()
		if !until.After(from) { // it has no end, or ZoneBounds ends a far leap year a day early
			until = from.Add(48 * time.Hour)
		}
		if at.Before(until) {
			return at
		}
		from = until.UTC()
	}
}

func (c calendar) passed(first, now time.Time) (last time.Time, before int64) {
	for last = first; ; before++ {
		next := c.next(last)
		if next.IsZero() || next.After(now) {
			return last, before
		}
		last = next
	}
}
