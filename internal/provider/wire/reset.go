package wire

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
)

// addTimes sets the delay or the reset time that the provider reported.
func (f *Fault) addTimes(e *end.Ending, h http.Header, now time.Time) {
	switch e.Reason {
	case end.UsageLimit:
		e.ResetsAt = f.resetTime(h, now)
	case end.RateLimit, end.Overloaded, end.Timeout, end.Error:
		delay := cmp.Or(retryAfter(h, now), f.RetryDelay)
		if delay <= 0 && e.Reason == end.RateLimit {
			delay = cmp.Or(refill(h, now), spokenDelay(f.Message))
		}
		e.RetryAfterMS = max((delay + time.Millisecond - 1).Milliseconds(), 0)
	}
}

// resetTime returns when a spent quota is renewed, or zero if the provider does not say.
func (f *Fault) resetTime(h http.Header, now time.Time) time.Time {
	at := cmp.Or(
		f.ResetsAt,
		parseInstant(h.Get("Anthropic-Ratelimit-Unified-Reset")),
		parseInstant(h.Get("X-Ratelimit-Reset")),
		spokenInstant(f.Message),
	)
	if !at.IsZero() {
		return at
	}
	inBody := cmp.Or(f.ResetsIn, f.RetryDelay, spokenDelay(f.Message))
	if isGoogle := f.RetryDelay > 0 || f.Quota != ""; isGoogle && inBody <= 2*time.Minute {
		inBody = 0 // it asks for a few seconds even when the day's quota is spent
	}
	if delay := cmp.Or(retryAfter(h, now), inBody); delay > 0 {
		return now.Add(delay + time.Second - 1).Truncate(time.Second)
	}
	return time.Time{}
}

var instantPatterns = compileLazily(
	`regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC`,
	`(?i)resets? (?:at|on) (\d{4}-\d\d-\d\dT\d\d:\d\d:[\d.]+(?:Z|[+-]\d\d:\d\d))`,
	`(?i)resets? (?:at|on) (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC`,
	`(?:Your limit will reset at|限额将在) (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)`,
)

// instantForms says how to read the time that each of instantPatterns finds.
var instantForms = [...]struct {
	layout string
	zone   *time.Location
}{
	{"2006-01-02 at 15:04", time.UTC},
	{time.RFC3339, time.UTC},
	{time.DateTime, time.UTC},
	{time.DateTime, time.FixedZone("Beijing", 8*60*60)}, // Z.ai names no zone
}

// spokenInstant reads a reset time from a message.
func spokenInstant(message string) time.Time {
	for i, pattern := range instantPatterns() {
		if match := pattern.FindStringSubmatch(message); match != nil {
			// zero if it is no date
			at, _ := time.ParseInLocation(instantForms[i].layout, match[1], instantForms[i].zone)
			return at
		}
	}
	return time.Time{}
}

func retryAfter(h http.Header, now time.Time) time.Duration {
	if d := parseCount(h.Get("Retry-After-Ms"), time.Millisecond); d > 0 {
		return d
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(at.Sub(now), 0)
	}
	return parseCount(h.Get("Retry-After"), time.Second)
}

// refill returns the time until every exhausted allowance is refilled.
func refill(h http.Header, now time.Time) (longest time.Duration) {
	wait := func(remaining, reset string) {
		if h.Get(remaining) != "0" {
			return
		}
		value := h.Get(reset)
		d, err := time.ParseDuration(value)
		if at := parseInstant(value); !at.IsZero() {
			d = at.Sub(now)
		} else if err != nil {
			d = parseCount(value, time.Second)
		}
		longest = max(longest, d)
	}
	wait("X-Ratelimit-Remaining", "X-Ratelimit-Reset")
	for _, kind := range [...]string{"requests", "tokens", "project-tokens", "input-tokens", "output-tokens"} {
		wait("X-Ratelimit-Remaining-"+kind, "X-Ratelimit-Reset-"+kind)
		wait("Anthropic-Ratelimit-"+kind+"-Remaining", "Anthropic-Ratelimit-"+kind+"-Reset")
	}
	return longest
}

var (
	tryAgainIn = regexp.MustCompile(
		`(?i)(?:(?:try again|retry|resets?) (?:in|after)|wait) ((?:[\d.]+ ?[a-z]+,? ?){1,4})`)
	amount = regexp.MustCompile(`(?i)([\d.]+) ?(ms|milli|[dhms])`)
	units  = map[string]time.Duration{
		"ms": time.Millisecond, "milli": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour,
		"d": 24 * time.Hour,
	}
)

// spokenDelay reads a delay such as "7m12.5s" or "2 hours 5 minutes" from a message, the only place that has it
// inside a stream.
func spokenDelay(message string) (d time.Duration) {
	match := tryAgainIn.FindStringSubmatch(message)
	if match == nil {
		return 0
	}
	for _, part := range amount.FindAllStringSubmatch(match[1], -1) {
		d += parseCount(part[1], units[strings.ToLower(part[2])])
	}
	return d
}

func parseCount(s string, unit time.Duration) time.Duration {
	const longest = 366 * 24 * time.Hour
	n, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if err != nil || math.IsNaN(n) || n <= 0 {
		return 0
	}
	return time.Duration(min(n*float64(unit), float64(longest)))
}

// parseInstant reads RFC 3339, Unix seconds or Unix milliseconds.
func parseInstant(s string) time.Time {
	if at, err := time.Parse(time.RFC3339, s); err == nil {
		return at
	}
	switch n, _ := strconv.ParseFloat(s, 64); {
	case n >= 1e9 && n < 1e10:
		return time.Unix(int64(n), 0)
	case n >= 1e12 && n < 1e13:
		return time.UnixMilli(int64(n))
	}
	return time.Time{}
}
