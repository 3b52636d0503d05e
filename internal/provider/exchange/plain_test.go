package exchange

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/llm"
)

const answer = `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]}`

// eachTransport runs test over plain HTTP and over TLS with HTTP/2, which must behave alike.
func eachTransport(t *testing.T, h http.HandlerFunc, test func(t *testing.T, srv *httptest.Server, post func(size int) Result, conns *atomic.Int32)) {
	for _, secure := range []bool{false, true} {
		t.Run(fmt.Sprint("tls=", secure), func(t *testing.T) {
			var conns atomic.Int32
			srv := httptest.NewUnstartedServer(h)
			srv.Config.ConnState = func(_ net.Conn, s http.ConnState) {
				if s == http.StateNew {
					conns.Add(1)
				}
			}
			p := Provider{Name: "acme", Dialect: llm.Chat}
			if srv.EnableHTTP2 = secure; secure {
				srv.StartTLS()
				p.Transport = srv.Client().Transport
			} else {
				srv.Start()
			}
			defer srv.Close()
			p.BaseURL = srv.URL
			u, err := NewUpstream(p)
			if err != nil {
				t.Fatal(err)
			}
			test(t, srv, func(size int) Result {
				x := Exchange{Upstream: u, Target: wiretest.Target(false), Body: [][]byte{{'"'}, bytes.Repeat([]byte{'a'}, size), {'"'}}}
				return *x.Do(t.Context())
			}, &conns)
		})
	}
}

func TestConnectionsAreReusedUntilTheServerClosesThem(t *testing.T) {
	eachTransport(t, func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n == r.ContentLength {
			w.WriteHeader(http.StatusEarlyHints)
			fmt.Fprint(w, answer)
		}
	}, func(t *testing.T, srv *httptest.Server, post func(int) Result, conns *atomic.Int32) {
		for _, size := range []int{1, 5 << 20, 5000} {
			if res := post(size); res.Ending.Reason != end.EndTurn || conns.Load() != 1 {
				t.Fatalf("size %d: %v (%v) on %d connections", size, res.Ending, res.Err, conns.Load())
			}
		}
		if srv.TLS == nil {
			srv.CloseClientConnections()
			if res := post(1); res.Ending.Reason != end.EndTurn {
				t.Errorf("after the server closed: %v (%v)", res.Ending, res.Err)
			}
		}
	})
}

func TestARefusalIsHeardBeforeTheBodyIsSent(t *testing.T) {
	eachTransport(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) },
		func(t *testing.T, _ *httptest.Server, post func(int) Result, _ *atomic.Int32) {
			if res := post(32 << 20); res.Status != http.StatusRequestEntityTooLarge || res.Usage.Source != llm.Absent {
				t.Errorf("got %d %v (%v)", res.Status, res.Ending, res.Err)
			}
		})
}

func TestARedirectIsNotFollowedWithTheKey(t *testing.T) {
	eachTransport(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	},
		func(t *testing.T, _ *httptest.Server, post func(int) Result, _ *atomic.Int32) {
			if res := post(1); res.Status != http.StatusTemporaryRedirect || res.Ending.Reason != end.Error {
				t.Errorf("got %d %v", res.Status, res.Ending)
			}
		})
}
