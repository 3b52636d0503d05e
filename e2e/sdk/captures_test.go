package sdk

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
)

// What a capture holds is decided by its own dialect's SDK, with no finis between.
func TestEverySDKReadsEveryCaptureAlike(t *testing.T) {
	captures := testenv.Captures(t)
	if !daemon.Offline(t) {
		return
	}
	var playing atomic.Pointer[testenv.Capture]
	provider := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		c := playing.Load()
		if w.Header().Set("Content-Type", "application/json"); c.Stream {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		w.WriteHeader(c.Status)
		_, _ = w.Write(c.Body)
	}))
	d := daemon.Start(t, daemon.EveryDialect(provider.URL))
	key := d.Key(t, "sdk")
	for _, c := range captures {
		playing.Store(&c)
		want := callers[c.Dialect](t.Context(), question{url: provider.URL, key: "made-up", model: "recorded", stream: c.Stream})
		for _, caller := range llm.Dialects() {
			got := callers[caller](t.Context(), question{url: d.URL, key: key, model: "on-" + string(c.Dialect) + "/recorded", stream: c.Stream})
			want := want
			if c.Dialect == llm.Chat && caller != llm.Chat {
				want = withoutTags(want)
			}
			showsReasoning := caller != llm.Gemini // which gets it only if it asks
			if c.Dialect == llm.Chat && want.Thought != "" && showsReasoning && got.Thought != want.Thought {
				t.Errorf("%s to %s, the reasoning: %s", c.File, caller, cmp.Diff(want.Thought, got.Thought))
			}
			if diff := compare(want, got); diff != "" {
				t.Errorf("%s to %s: %s", c.File, caller, diff)
			}
		}
	}
}

// withoutTags is a Chat answer for a caller of another dialect, to whom the text in <think> tags is reasoning.
func withoutTags(s seen) seen {
	if tagged, found := strings.CutPrefix(s.Text, "<think>"); found {
		thought, text, _ := strings.Cut(tagged, "</think>")
		s.Thought = thought
		s.Text = strings.TrimLeft(text, " \t\r\n")
	}
	return s
}

func compare(want, got seen) string {
	if (want.Err == nil) != (got.Err == nil) {
		return cmp.Diff(errorText(want.Err), errorText(got.Err))
	}
	if want.Err != nil {
		return cmp.Diff(want.Text, got.Text)
	}
	// Some servers give no finish value, and finis never makes one up.
	if finished := slices.Contains(successes, got.Finish); finished != slices.Contains(successes, want.Finish) {
		return cmp.Diff(want.Finish, got.Finish)
	}
	if want.Usage == (usage{}) { // finis then gives its estimate
		got.Usage = usage{}
	}
	want.Finish, got.Finish = "", ""
	want.Thought, got.Thought = "", "" // not every SDK shows it
	return cmp.Diff(want, got)
}

func errorText(err error) string {
	if err == nil {
		return "no error"
	}
	return err.Error()
}
