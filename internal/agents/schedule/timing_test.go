package schedule

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func at(text string) time.Time { return must(time.Parse("2006-01-02 15:04Z07", text)).UTC() }

func TestDueTimes(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, from, want string }{
		{"skipped", "30 2 * * *", "Europe/Berlin", "2027-03-27 12:00Z", "03-28 03:00+02 03-29 02:30+02"},
		{"all skipped", "*/20 2 * * *", "America/New_York", "2027-03-14 00:00Z", "03-14 03:00-04 03-15 02:00-04"},
		{"repeated", "30 1 * * *", "America/New_York", "2027-11-07 00:00Z", "11-07 01:30-04 11-08 01:30-05"},
		{"hourly, repeated", "@Hourly", "Europe/Berlin", "2027-10-30 23:30Z", "10-31 02:00+02 10-31 03:00+01"},
		{"no midnight", "@daily", "America/Santiago", "2027-09-04 12:00Z", "09-05 01:00-03 09-06 00:00-03"},
		{"no such day", "0 9 * * *", "Pacific/Apia", "2011-12-29 20:00Z", "12-31 00:00+14 12-31 09:00+14"},
		{"day or weekday", "0 0 13 * FRI", "UTC", "2027-01-07 00:00Z", "01-08 00:00Z 01-13 00:00Z 01-15 00:00Z"},
		{"Sunday as 7", "0 0 * * 7", "UTC", "2027-01-02 00:00Z", "01-03 00:00Z"},
		{"eight years on", "0 0 29 feb *", "UTC", "2096-03-01 00:00Z", "02-29 00:00Z"},
		{"a far leap year's end", "0 12 * * *", "Europe/Berlin", "2040-12-30 12:00Z", "12-31 12:00+01 01-01 12:00+01"},
	} {
		times, now, got := must(parseCron(c.cron, c.zone)), at(c.from), ""
		for len(got) < len(c.want) {
			now = times.next(now)
			got += now.In(must(time.LoadLocation(c.zone))).Format(" 01-02 15:04Z07")
		}
		if got[1:] != c.want {
			t.Errorf("%s: got%s, want %s", c.name, got, c.want)
		}
	}
}

// The model watches a clock minute by minute, and fires when it passes a
// matching reading that it has never reached before.
func TestDueTimesMatchAWatchedClock(t *testing.T) {
	zones := []string{
		"Europe/Berlin", "Europe/Dublin", "America/New_York", "America/Santiago", "America/Havana",
		"Australia/Lord_Howe", "Antarctica/Troll", "Pacific/Chatham", "Africa/Casablanca", "America/Nuuk",
	}
	list := func(numbers []int) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
	}
	rapid.Check(t, func(t *rapid.T) {
		place := must(time.LoadLocation(rapid.SampledFrom(zones).Draw(t, "zone")))
		minutes := rapid.SliceOfN(rapid.IntRange(0, 59), 1, 5).Draw(t, "minutes")
		hours := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 2, 3, 4, 12, 23}), 1, 6).Draw(t, "hours")
		times := must(parseCron(list(minutes)+" "+list(hours)+" * * *", place.String()))
		_, change := at("2020-01-05 00:00Z").AddDate(0, rapid.IntRange(0, 300).Draw(t, "month"), 0).In(place).ZoneBounds()
		if change.IsZero() { // the zone has given up changing
			return
		}
		reading := func(t time.Time) time.Time {
			t = t.In(place)
			return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
		}
		start, stop := change.UTC().Truncate(time.Minute).Add(-26*time.Hour), change.Add(50*time.Hour)
		var want []time.Time
		for now, reached := start, reading(start); now.Before(stop); now = now.Add(time.Minute) {
			fires := false
			for shown := reading(now); reached.Before(shown); {
				reached = reached.Add(time.Minute)
				fires = fires || slices.Contains(minutes, reached.Minute()) && slices.Contains(hours, reached.Hour())
			}
			if fires {
				want = append(want, now)
			}
		}
		for i, due := range want[1:] {
			if got := times.next(want[i]); !got.Equal(due) {
				t.Fatalf("after %v comes %v, want %v", want[i], got, due)
			}
		}
		// A restart near the change finds the same times.
		now := change.Add(time.Duration(rapid.IntRange(-7200, 7200).Draw(t, "restart")) * time.Second)
		i := slices.IndexFunc(want, now.Before)
		if got := times.next(now); !got.Equal(want[i]) {
			t.Fatalf("after %v comes %v, want %v", now, got, want[i])
		}
		if last, before := times.passed(want[0], want[i]); !last.Equal(want[i]) || before != int64(i) {
			t.Fatalf("passed %v and %d before it, want %v and %d", last, before, want[i], i)
		}
	})
}

func TestAnIntervalDoesNotDrift(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start, ms := at("2027-03-27 12:00Z"), rapid.Int64Range(1000, MaxEvery.Milliseconds()).Draw(t, "every")
		times, every := must(Timing{EveryMS: ms}.timetable(start)), time.Duration(ms)*time.Millisecond
		first := times.next(start)
		now := first.Add(time.Duration(rapid.Int64Range(0, int64(MaxEvery)).Draw(t, "later")))
		last, before := times.passed(first, now)
		if next := times.next(now); last.After(now) || !next.After(now) || next.Sub(last) != every || last.Sub(start) != time.Duration(before+1)*every {
			t.Fatalf("at %v: last %v, %d before it, next %v", now, last, before, next)
		}
	})
}

func FuzzCron(f *testing.F) {
	for _, line := range []string{"*/5 1-3 * jan-mar mon,fri", "@weekly", "0 0 30 2 *", "22-2/3 ? 31 * 7", "TZ= 1 1 1 1"} {
		f.Add(line, uint32(1806195600))
	}
	f.Fuzz(func(t *testing.T, line string, seconds uint32) {
		if times, err := parseCron(line, "Europe/Berlin"); err == nil {
			now := time.Unix(int64(seconds), 0)
			if next := times.next(now); !next.IsZero() && !next.After(now) {
				t.Fatalf("after %v comes %v", now, next)
			}
		}
	})
}

func BenchmarkAYearOfMissedMinutes(b *testing.B) {
	times := must(parseCron("* * * * *", "Europe/Berlin"))
	for b.Loop() {
		times.passed(at("2027-01-01 00:00Z"), at("2028-01-01 00:00Z"))
	}
}
