// Package mock is the provider behind every gateway. It runs in a process of its own, which takes
// scripts on standard input and acknowledges each on standard output.
package mock

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/bench/internal/wire"
)

// DeepEvery is how often a request or answer is also parsed in full.
const DeepEvery = 16

// A Script says what the mock expects and answers until the next script, which also hurries
// the open streams to their end.
type Script struct {
	Dialect wire.Dialect
	Expect  wire.Manifest
	Answer  wire.Answer
	Stream  bool
	Delay   time.Duration // before the answer
	Gap     time.Duration // between tokens; zero sends the answer in one write
}

// An Ack reports on the script that was replaced.
type Ack struct {
	Protocol string // of its first request
	Fault    string // why a request was refused, if one was
}

// play is a script in progress.
type play struct {
	Script
	pieces   [][]byte
	replaced chan struct{}
	requests atomic.Int64

	mu  sync.Mutex
	ack Ack
}

func newPlay(s Script) *play {
	p := &play{Script: s, replaced: make(chan struct{})}
	if !s.Stream {
		p.pieces = [][]byte{[]byte(s.Answer.Buffered())}
		return p
	}
	for _, piece := range s.Dialect.Stream(s.Answer) {
		p.pieces = append(p.pieces, []byte(piece))
	}
	if s.Gap == 0 {
		p.pieces = [][]byte{bytes.Join(p.pieces, nil)}
	}
	return p
}

// Serve listens on addr until scripts ends. With a certFile it speaks TLS and HTTP/2, and writes its certificate there.
func Serve(addr, certFile string, scripts io.Reader, acks io.Writer) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	var current atomic.Pointer[play]
	current.Store(newPlay(Script{}))
	server := &httptest.Server{Listener: corkListener{listener}, Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().serve(w, r) }),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, corkKey{}, corkOf(c))
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateIdle {
				corkOf(c).uncork()
			}
		},
	}}
	if certFile == "" {
		server.Start()
	} else {
		server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		server.StartTLS()
		cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		if err := os.WriteFile(certFile, cert, 0o644); err != nil {
			return err
		}
	}
	for in := json.NewDecoder(scripts); ; {
		var s Script
		if err := in.Decode(&s); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := json.NewEncoder(acks).Encode(current.Swap(newPlay(s)).finish()); err != nil {
			return err
		}
	}
}

func (p *play) finish() Ack {
	close(p.replaced)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ack
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (p *play) admit(r *http.Request, deep bool) error {
	path, _, _ := strings.Cut(p.Dialect.Path(p.Dialect.Model()), "?")
	if r.URL.Path != path {
		return errors.New("the request came to " + r.URL.Path + ", not " + path)
	}
	body := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil {
		return err
	}
	return p.Expect.Check(body.Bytes(), deep)
}

func (p *play) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost { // some gateways ask for a list of models
		http.NotFound(w, r)
		return
	}
	n := p.requests.Add(1)
	err := p.admit(r, n%DeepEvery == 1)
	p.mu.Lock()
	if n == 1 {
		p.ack.Protocol = r.Proto
	}
	if err != nil && p.ack.Fault == "" {
		p.ack.Fault = err.Error()
	}
	p.mu.Unlock()
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	time.Sleep(p.Delay)
	w.Header().Set("Content-Type", "application/json")
	if p.Stream {
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	}
	if p.Gap > 0 {
		p.pace(w)
		return
	}
	if r.ProtoMajor == 1 {
		r.Context().Value(corkKey{}).(*corkConn).cork()
	}
	_, _ = w.Write(p.pieces[0]) // the load generator notices a lost answer
}

func (p *play) pace(w http.ResponseWriter) {
	tick := time.NewTicker(p.Gap)
	defer tick.Stop()
	for i, piece := range p.pieces {
		if _, err := w.Write(piece); err != nil || i == len(p.pieces)-1 {
			return
		}
		select {
		case <-p.replaced:
			continue
		default:
			w.(http.Flusher).Flush()
		}
		select {
		case <-tick.C:
		case <-p.replaced:
		}
	}
}
