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
