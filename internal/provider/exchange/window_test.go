package exchange

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/testenv/tlstest"
)

func TestAFullWindowIsNoticedBehindAProxy(t *testing.T) {
	for _, c := range []struct {
		name, props string
		status      int
		want        end.Reason
		asked       int64
	}{
		{"llama.cpp", `{"default_generation_settings":{"n_ctx":512}}`, http.StatusOK, end.ContextWindow, 3},
		{"another server is asked once", "", http.StatusNotFound, end.EndTurn, 1},
		{"a server that is busy is asked again", "", http.StatusServiceUnavailable, end.EndTurn, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			var asked atomic.Int64
			srv := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Server", "nginx")
				if r.URL.Path == "/props" {
					asked.Add(1)
					w.WriteHeader(c.status)
					fmt.Fprint(w, c.props)
					return
				}
				fmt.Fprint(w, `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}],`+
					`"usage":{"prompt_tokens":400,"completion_tokens":112}}`)
			}))
			u := open(t, Provider{BaseURL: srv.URL})
			for range 3 {
				if res := post(t, u, 1); res.Ending.Reason != c.want {
					t.Errorf("got %v", res.Ending)
				}
			}
			if asked.Load() != c.asked {
				t.Errorf("asked %d times", asked.Load())
			}
		})
	}
}
