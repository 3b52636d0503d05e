package format

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/internal/agents/schedule"
)

const day = 24 * time.Hour

// ParseDuration reads a length of time as people write it: 90s, 1h30m or 7d.
// A day is always 24 hours, so that commands and pages agree in every time zone.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	d, err := time.ParseDuration(text)
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		d = time.Duration(days) * day
	}
	if err != nil || d < 0 {
		return 0, errors.New("write it like 90s, 15m, 1h30m or 7d")
	}
	return d, nil
}

// Duration is the inverse of [ParseDuration].
func Duration(d time.Duration) string {
	if d >= day && d%day == 0 {
		return strconv.FormatInt(int64(d/day), 10) + "d"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Timing says when a schedule fires.
func Timing(t schedule.Timing) string {
	if t.Cron != "" {
		return strings.TrimSpace(t.Cron + " " + t.Zone)
	}
	return "every " + Duration(time.Duration(t.EveryMS)*time.Millisecond)
}
