package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/internal/ui/format"
)

// positive reads a flag's whole number. Zero is refused, since it could mean
// both none and no limit.
func positive(to *int) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
		if *to = int(n); err != nil || n == 0 {
			return errors.New("must be a whole number above zero")
		}
		return nil
	}
}

// moment reads a flag's time.
func moment(to *time.Time) func(string) error {
	return func(text string) (err error) {
		*to, err = parseMoment(text, time.Now())
		return err
	}
}

// parseMoment reads how long ago something was, or a date or time in now's zone.
func parseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	midnight := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	switch text {
	case "today":
		return midnight, nil
	case "yesterday":
		return midnight.AddDate(0, 0, -1), nil
	}
	if ago, err := format.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("write it like 90m, 7d, today, 2027-01-02 or '2027-01-02 15:04'")
}

// once reads a flag that takes one value, where keeping only the last would
// mislead. An empty one, as from a variable that is not set, must not mean none.
func once(to *string) func(string) error {
	return func(text string) error {
		switch {
		case *to != "":
			return errors.New("may be given only once")
		case strings.TrimSpace(text) == "":
			return errors.New("is empty; give a value, or leave the flag out")
		}
		*to = text
		return nil
	}
}
