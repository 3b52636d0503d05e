package exchange

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/net/http2"
	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
)

const answer = `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]}`

func open(t *testing.T, p Provider) *Upstream {
	t.Helper()
	p.Name = "acme"
	p.Dialect = llm.Chat
	u, err := NewUpstream(p)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// post sends a body of about size bytes, with its checksum in a header.
func post(t *testing.T, u *Upstream, size int) *Result {
	body := [][]byte{{'"'}, bytes.Repeat([]byte("abcdefg"), size/7), {'"'}}
	header := http.Header{"Checksum": {fmt.Sprint(crc32.ChecksumIEEE(bytes.Join(body, nil)))}}
	req := &Request{Target: wiretest.Target(false), Body: body, Forwarded: header, InputTokens: 4000}
	return u.Do(t.Context(), req, &wire.Reading{}, nil)
}

// answerWholeBody answers only a body that arrived as it was sent.
func answerWholeBody(w http.ResponseWriter, r *http.Request) {
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, r.Body); err != nil || fmt.Sprint(sum.Sum32()) != r.Header.Get("Checksum") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, answer)
}

func wantFinished(t *testing.T, res *Result) {
	t.Helper()
	if res.Ending.Reason != end.EndTurn {
		t.Errorf("got %v (%v)", res.Ending, res.Err)
	}
}

// eachProtocol runs test over plain HTTP and over TLS with HTTP/2, which must behave alike.
func eachProtocol(t *testing.T, h http.HandlerFunc, test func(*testing.T, *tlstest.Server, *Upstream)) {
	for name, options := range map[string][]tlstest.Option{"http2": nil, "plain": {tlstest.Plain}} {
		t.Run(name, func(t *testing.T) {
			srv := tlstest.Start(t, h, options...)
			test(t, srv, open(t, Provider{BaseURL: srv.URL}))
		})
	}
}

func TestConnectionsAreReusedUntilTheServerClosesThem(t *testing.T) {
	hinting := func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		answerWholeBody(w, r)
	}
	eachProtocol(t, hinting, func(t *testing.T, srv *tlstest.Server, u *Upstream) {
		for _, size := range []int{1, 5 << 20, 5000} {
			wantFinished(t, post(t, u, size))
		}
		if n := srv.Connections(); n != 1 {
			t.Errorf("%d connections", n)
		}
		for range 20 { // the close races with the next request
			srv.CloseClientConnections()
			wantFinished(t, post(t, u, 1))
		}
	})
}

func TestARefusalIsHeardBeforeTheBodyIsSent(t *testing.T) {
	refuse := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) }
	eachProtocol(t, refuse, func(t *testing.T, _ *tlstest.Server, u *Upstream) {
		res := post(t, u, 32<<20)
		if res.Status != http.StatusRequestEntityTooLarge || res.Usage.Source != llm.Absent {
			t.Errorf("got %d %v (%v)", res.Status, res.Ending, res.Err)
		}
	})
}

func TestARedirectIsNotFollowedWithTheKey(t *testing.T) {
	redirect := func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}
	eachProtocol(t, redirect, func(t *testing.T, _ *tlstest.Server, u *Upstream) {
		if res := post(t, u, 1); res.Status != http.StatusTemporaryRedirect || res.Ending.Reason != end.Error {
			t.Errorf("got %d %v", res.Status, res.Ending)
		}
	})
}

func TestAHealthyHTTP2ServerFailsNoRequest(t *testing.T) {
	const callers, callsEach = 32, 10
	for _, c := range []struct {
		name              string
		size, goAwayEvery int
		options           []tlstest.Option
	}{
		{name: "GOAWAYs", size: 100, goAwayEvery: 20},
		{name: "GOAWAYs with large bodies", size: 200 << 10, goAwayEvery: 20},
		{name: "8 streams", size: 100, options: []tlstest.Option{tlstest.MaxStreams(8)}},
		{name: "8 streams with large bodies", size: 200 << 10, options: []tlstest.Option{tlstest.MaxStreams(8)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var served atomic.Int64
			srv := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if n := int(served.Add(1)); c.goAwayEvery > 0 && n%c.goAwayEvery == 0 {
					tlstest.GoAway(w)
				}
				answerWholeBody(w, r)
			}), c.options...)
			u := open(t, Provider{BaseURL: srv.URL})
			wantFinished(t, post(t, u, 1))
			var wg sync.WaitGroup
			for range callers {
				wg.Go(func() {
					for range callsEach {
						wantFinished(t, post(t, u, c.size))
					}
				})
			}
			wg.Wait()
			if n := served.Load(); n != 1+callers*callsEach {
				t.Errorf("the server ran %d requests", n)
			}
		})
	}
}

func TestAConnectionThatDiedInThePoolCostsNothing(t *testing.T) {
	t.Parallel()
	var served atomic.Int64
	srv := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		answerWholeBody(w, r)
	}))
	// The timeout would come before a lost ping closes the connection.
	u := open(t, Provider{BaseURL: srv.URL, Timeouts: Timeouts{Buffered: 5 * pingAfter}})
	wantFinished(t, post(t, u, 1))
	srv.DropConnectionsSilently()
	var wg sync.WaitGroup
	for _, size := range []int{1, 5000, 2 << 20} {
		wg.Go(func() { wantFinished(t, post(t, u, size)) })
	}
	wg.Wait()
	if n := served.Load(); n != 4 {
		t.Errorf("the server ran %d requests", n)
	}
}

func TestAServerThatRefusesEveryStreamIsUnreachable(t *testing.T) {
	t.Parallel()
	refuse := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface))) // a failure shows in the next read
		frames := http2.NewFramer(conn, conn)
		for err := frames.WriteSettings(); err == nil; {
			var frame http2.Frame
			frame, err = frames.ReadFrame()
			if headers, ok := frame.(*http2.HeadersFrame); ok {
				err = frames.WriteRSTStream(headers.StreamID, http2.ErrCodeRefusedStream)
			}
		}
	}
	srv := tlstest.Start(t, nil, func(s *httptest.Server) {
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": refuse}
	})
	res := post(t, open(t, Provider{BaseURL: srv.URL, Timeouts: Timeouts{Connect: 2 * time.Second}}), 1)
	if res.Ending.Reason != end.Unreachable || res.Usage.Source != llm.Absent || !errors.Is(res.Err, errNotTaken) {
		t.Errorf("got %v with %v (%v)", res.Ending, res.Usage, res.Err)
	}
}

func TestAProviderThatThinksInSilenceIsNotAskedTwice(t *testing.T) {
	t.Parallel()
	var served atomic.Int64
	srv := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if served.Add(1) == 2 {
			time.Sleep(signOfLifeTimeout + time.Second)
		}
		answerWholeBody(w, r)
	}))
	u := open(t, Provider{BaseURL: srv.URL})
	wantFinished(t, post(t, u, 1))
	wantFinished(t, post(t, u, 1))
	if served.Load() != 2 || srv.Connections() != 1 {
		t.Errorf("%d requests on %d connections", served.Load(), srv.Connections())
	}
}

func TestEachReaderOfALoanGetsTheWholeBody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pieces [][]byte
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, smallBody), 0, 5).Draw(t, "sizes") {
			pieces = append(pieces, bytes.Repeat([]byte{byte(i)}, size))
		}
		var l loan
		l.begin(pieces)
		for range 2 {
			if err := iotest.TestReader(l.reader(), bytes.Join(pieces, nil)); err != nil {
				t.Fatal(err)
			}
		}
		late := l.reader()
		l.end()
		if _, err := io.ReadAll(late); (err != nil) != (l.size > smallBody) {
			t.Fatalf("after the loan of %d bytes ended: %v", l.size, err)
		}
	})
}
