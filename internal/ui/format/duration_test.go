package format

import (
	"testing"
	"time"
)

func FuzzDurationRoundTrip(f *testing.F) {
	for _, seed := range []string{"7d", " 90D", "10m", "1h0m30s", "1h30m", "0", "65535d", "d", "-1h", "1.5d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil || d > 65535*24*time.Hour {
			return
		}
		if again, err := ParseDuration(Duration(d)); err != nil || again != d {
			t.Errorf("%q is %v, which is written %q", text, d, Duration(d))
		}
	})
}

func TestParseMoment(t *testing.T) {
	now := time.Date(2027, 1, 9, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2027-01-09 09:30", "7D ": "2027-01-02 11:00", "Today": "2027-01-08 23:00",
		"2027-01-02":       "2027-01-01 23:00",
		"2027-01-02 15:04": "2027-01-02 14:04", "2027-01-02T15:04:00Z": "2027-01-02 15:04",
		"01/02/2027": "", "7": "", "-1h": "",
	} {
		got, err := ParseMoment(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format("2006-01-02 15:04") != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
