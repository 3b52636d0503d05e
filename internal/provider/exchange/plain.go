package exchange

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/base/bufpool"
)

const (
	maxIdle     = 1024
	idleTimeout = 90 * time.Second
	maxHead     = 1 << 20
)

// plainConns posts to one host that speaks HTTP without TLS, as model servers
// on a private network do. It stands in for [http.Transport], which keeps two
// goroutines on every connection and copies a body through a small buffer: with
// many streams open, that was a third of the gateway's memory. Here the caller's
// goroutine writes the body where it lies, and net/http still parses the answer.
type plainConns struct {
	dialer  net.Dialer
	address string

	mu     sync.Mutex
	idle   []*plainConn // oldest first
	reaper *time.Timer  // running while any is idle
}

type plainKey struct {
	address string
	connect time.Duration
}

// plains outlives a reload, like transports.
var plains sync.Map

// plainFor returns nil if base needs TLS or a proxy.
func plainFor(base *url.URL, connect time.Duration) *plainConns {
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: base}); base.Scheme != "http" || proxy != nil || err != nil || !canProbe {
		return nil
	}
	address := net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), "80"))
	p, _ := plains.LoadOrStore(plainKey{address, connect}, &plainConns{dialer: net.Dialer{Timeout: connect}, address: address})
	return p.(*plainConns)
}

type plainConn struct {
	net.Conn
	limit io.LimitedReader // bounds an answer's head
	in    *bufio.Reader
	since time.Time
}

// get returns an idle connection that the server has not closed, or a new one.
func (p *plainConns) get(ctx context.Context) (*plainConn, error) {
	for c := p.pop(); c != nil; c = p.pop() {
		if isQuiet(c.Conn) {
			return c, nil
		}
		c.Close()
	}
	conn, err := p.dialer.DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	c := &plainConn{Conn: conn, limit: io.LimitedReader{R: conn}}
	c.in = bufio.NewReader(&c.limit)
	return c, nil
}

func (p *plainConns) pop() (c *plainConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle); n > 0 {
		c = p.idle[n-1]
		p.idle = slices.Delete(p.idle, n-1, n)
	}
	return c
}

func (p *plainConns) put(c *plainConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) >= maxIdle {
		c.Close()
		return
	}
	if c.since, p.idle = time.Now(), append(p.idle, c); p.reaper == nil {
		p.reaper = time.AfterFunc(idleTimeout, p.reap)
	}
}

func (p *plainConns) reap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *plainConn) bool {
		old := time.Since(c.since) >= idleTimeout
		if old {
			c.Close()
		}
		return old
	})
	if p.reaper = nil; len(p.idle) > 0 {
		p.reaper = time.AfterFunc(idleTimeout/10, p.reap)
	}
}

// post sends a request on c, which it owns from then on.
func (p *plainConns) post(ctx context.Context, c *plainConn, to *url.URL, h http.Header, body [][]byte, size int64) (*http.Response, error) {
	b := &plainBody{conns: p, conn: c, stop: context.AfterFunc(ctx, func() { c.Close() })}
	// A server may answer and close before it has read everything, so its answer outranks a failed write.
	writeErr := writeRequest(c.Conn, to, h, body, size)
	c.limit.N = maxHead
	resp, err := http.ReadResponse(c.in, nil)
	for err == nil && resp.StatusCode < http.StatusOK {
		resp, err = http.ReadResponse(c.in, nil)
	}
	if err != nil {
		b.Close()
		return nil, cmp.Or(writeErr, err)
	}
	c.limit.N = math.MaxInt64
	b.Reader, b.reusable, resp.Body = resp.Body, writeErr == nil && !resp.Close, b
	return resp, nil
}

func writeRequest(conn net.Conn, to *url.URL, h http.Header, body [][]byte, size int64) error {
	buf := bufpool.Get(2 * smallBody)
	defer buf.Release()
	head := bytes.NewBuffer(buf.B)
	for _, s := range [...]string{"POST ", to.RequestURI(), " HTTP/1.1\r\nHost: ", to.Host, "\r\nContent-Length: ", strconv.FormatInt(size, 10), "\r\n"} {
		head.WriteString(s)
	}
	if err := h.WriteSubset(head, framing); err != nil {
		return err
	}
	head.WriteString("\r\n")
	// The head goes in a plain Write, which the race detector takes to order a test and its server.
	pieces := net.Buffers(body)
	if size <= smallBody {
		_, _ = pieces.WriteTo(head) // a buffer takes every write
	}
	if _, err := conn.Write(head.Bytes()); err != nil || len(pieces) == 0 {
		return err
	}
	_, err := pieces.WriteTo(conn)
	return err
}

// framing lists the headers that a configuration cannot set.
var framing = map[string]bool{"Host": true, "Content-Length": true, "Transfer-Encoding": true}

// A plainBody gives its connection back if it was read to its end.
type plainBody struct {
	io.Reader
	conns         *plainConns
	conn          *plainConn
	stop          func() bool
	reusable      bool
	ended, closed atomic.Bool // Close may come from another goroutine, to end a Read
}

func (b *plainBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.ended.Store(err == io.EOF)
	return n, err
}

func (b *plainBody) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	if b.stop() && b.reusable && b.ended.Load() && b.conn.in.Buffered() == 0 {
		b.conns.put(b.conn)
		return nil
	}
	return b.conn.Close()
}
