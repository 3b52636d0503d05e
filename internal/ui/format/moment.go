package format

import (
	"errors"
	"strings"
	"time"
)

// ParseMoment reads how long ago something was, or a date or time in now's zone.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	midnight := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "today":
		return midnight, nil
	case "yesterday":
		return midnight.AddDate(0, 0, -1), nil
	}
	if ago, err := ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	if t, ok := parseDate(text, now.Location()); ok {
		return t, nil
	}
	return time.Time{}, errors.New("write it like 90m, 7d, today, 2027-01-02 or '2027-01-02 15:04'")
}

// ParseExpiry reads how long something is to last, or the date or time in now's zone at which it ends.
func ParseExpiry(text string, now time.Time) (time.Time, error) {
	if life, err := ParseDuration(text); err == nil {
		return now.Add(life), nil
	}
	if t, ok := parseDate(text, now.Location()); ok {
		return t, nil
	}
	return time.Time{}, errors.New("write it like 12h, 90d, 2027-06-30 or '2027-06-30 15:04'")
}

func parseDate(text string, zone *time.Location) (time.Time, bool) {
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// Expiry says when something ends or ended. It is empty for never.
func Expiry(at, now time.Time) string {
	switch {
	case at.IsZero():
		return ""
	case at.After(now):
		return "expires " + When(at, now)
	}
	return "expired " + When(at, now)
}
