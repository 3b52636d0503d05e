package main

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"os"
	"sync"
)

// startFloor runs this program again as the floor: the least that a gateway
// written on net/http can cost.
func (b *bench) startFloor(ctx context.Context) (*gateway, error) {
	s, err := b.newSite()
	if err != nil {
		return nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s.env = append(s.env, roleVariable+"="+roleFloor)
	g, err := s.serve(ctx, "/readyz", program, s.addr, b.mockURL)
	if err != nil {
		return nil, err
	}
	g.verbatim = true
	return g, nil
}

// A floor reads a request's body, sends it on and copies the answer back. It parses nothing.
type floor struct {
	provider  string
	transport *http.Transport
}

func serveFloor(addr, provider string) error {
	transport := &http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 1 << 16, DisableCompression: true}
	mux := http.NewServeMux()
	mux.Handle("POST /", floor{provider, transport})
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	return http.ListenAndServe(addr, mux)
}

var (
	requestBodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	copyBuffers   = sync.Pool{New: func() any { return new([32 << 10]byte) }}
)

func (f floor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	resp, err := f.send(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer resp.Body.Close()
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	buf := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buf)
	_, _ = io.CopyBuffer(flushWriter{w}, resp.Body, buf[:]) // the load generator notices a lost answer
}

func (f floor) send(r *http.Request) (*http.Response, error) {
	body := requestBodies.Get().(*bytes.Buffer)
	defer requestBodies.Put(body) // the mock answers only once it has read all of it
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil {
		return nil, err
	}
	out, err := http.NewRequestWithContext(
		r.Context(),
		r.Method,
		f.provider+r.RequestURI,
		bytes.NewReader(body.Bytes()),
	)
	if err != nil {
		return nil, err
	}
	out.Header = r.Header
	return f.transport.RoundTrip(out)
}

type flushWriter struct{ w http.ResponseWriter }

func (f flushWriter) Write(p []byte) (int, error) {
	defer f.w.(http.Flusher).Flush()
	return f.w.Write(p)
}
