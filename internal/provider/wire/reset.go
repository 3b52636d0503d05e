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

var regainAccess = regexp.MustCompile(`regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC`)

// addTimes sets the delay or the reset time that the provider reported.
func (f *Fault) addTimes(e *end.Ending, h http.Header, now time.Time) {
	delay := retryAfter(h, now)
	switch e.Reason {
	case end.UsageLimit:
		// Gemini's retryDelay is left out: it is seconds long even for a daily quota.
		e.ResetsAt = cmp.Or(f.ResetsAt, parseInstant(h.Get("Anthropic-Ratelimit-Unified-Reset")), parseInstant(h.Get("X-Ratelimit-Reset")))
		if m := regainAccess.FindStringSubmatch(f.Message); m != nil && e.ResetsAt.IsZero() {
			e.ResetsAt, _ = time.Parse("2006-01-02 at 15:04", m[1])
		}
		if f.RetryDelay > 2*time.Minute {
			delay = cmp.Or(delay, f.RetryDelay)
		}
		if e.ResetsAt.IsZero() && delay > 0 {
			e.ResetsAt = now.Add(delay + time.Second - 1).Truncate(time.Second)
		}
	case end.RateLimit, end.Overloaded, end.Timeout, end.Error:
		if delay = cmp.Or(delay, f.RetryDelay); delay <= 0 && e.Reason == end.RateLimit {
			delay = cmp.Or(refill(h, now), spokenDelay(f.Message))
		}
		e.RetryAfterMS = max((delay + time.Millisecond - 1).Milliseconds(), 0)
	}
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

var tryAgainIn = regexp.MustCompile(`(?:try again|retry) in ((?:[\d.]+(?:ms|[hms]))+)\b`)

// spokenDelay reads the delay from a message, the only place that has it inside a stream.
func spokenDelay(message string) (d time.Duration) {
	if m := tryAgainIn.FindStringSubmatch(message); m != nil {
		d, _ = time.ParseDuration(m[1])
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
