package dbtest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Fault is what a [Proxy] does to the bytes that a client sends.
type Fault int32

// The faults.
const (
	Healthy    Fault = iota
	Down             // connections are closed
	Hung             // bytes vanish, and connections stay open
	Far              // each round trip takes 20 ms
	LoseCommit       // the next commit of a write is cut before the server gets it; then Down
	LoseAnswer       // the server gets the next commit of a write, and its answer is cut; then Down
)

// A Proxy stands between one client and the test's PostgreSQL, to break the way there.
type Proxy struct {
	// URL reaches the same database through the proxy.
	URL   string
	fault atomic.Int32
	sends atomic.Int64
}

// NewProxy returns a healthy proxy to source, which [Postgres] returned.
func NewProxy(t testing.TB, source string) *Proxy {
	t.Helper()
	u, err := url.Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	server := u.Host
	// This mode sends each statement's text, so that a commit can be seen.
	u.Host, u.RawQuery = listener.Addr().String(), u.RawQuery+"&default_query_exec_mode=exec"
	p := &Proxy{URL: u.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, server)
		}
	}()
	return p
}

// Set changes the fault.
func (p *Proxy) Set(f Fault) { p.fault.Store(int32(f)) }

// Sends counts the times that clients have sent something. For small messages, those are the round trips.
func (p *Proxy) Sends() int64 { return p.sends.Load() }

func (p *Proxy) relay(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	var answers sync.WaitGroup
	answers.Go(func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	})
	for buf := make([]byte, 1<<20); ; {
		n, err := client.Read(buf)
		p.sends.Add(1)
		fault := Fault(p.fault.Load())
		commit := bytes.Contains(buf[:n], []byte("COMMIT\x00")) && bytes.Contains(buf[:n], []byte("INSERT"))
		switch {
		case err != nil || fault == Down:
			return
		case fault == Far:
			time.Sleep(20 * time.Millisecond)
		case fault == Hung:
			_, _ = io.Copy(io.Discard, client)
			return
		case fault == LoseCommit && commit:
			p.Set(Down)
			return
		case fault == LoseAnswer && commit:
			p.Set(Down)
			_ = client.Close()
			_, _ = server.Write(buf[:n])
			answers.Wait() // until the answer has come, and found nobody
			return
		}
		if _, err := server.Write(buf[:n]); err != nil {
			return
		}
	}
}
