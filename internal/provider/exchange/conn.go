package exchange

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http/httptrace"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// signOfLifeTimeout is how long an HTTP/2 connection that was idle may stay
// silent once it has a request. A live server answers at least the ping in that time.
const signOfLifeTimeout = 2 * pingAfter

// silenceStep is the unit in which that silence is counted, so that a pause of this process counts as
// one step however long it is. A single deadline would pass meanwhile, with the ping unsent or the
// answer unread, and requests that the provider has served would be sent and billed again.
const silenceStep = time.Second

// A watchedConn notices whether the other end is still there. A NAT or a load
// balancer may forget an idle connection without telling either side.
type watchedConn struct {
	net.Conn
	reads atomic.Int64 // that brought bytes

	// Only HTTP/2's writes are batched. Over HTTP/1.1, net/http needs to know at once that nothing was written.
	isHTTP2 atomic.Bool
	batch   batchWriter

	mu        sync.Mutex   // keeps the read deadline and stepsLeft together
	stepsLeft atomic.Int64 // of the wait for a sign of life; zero if there is no wait
}

func newWatchedConn(conn net.Conn) *watchedConn {
	return &watchedConn{Conn: conn, batch: batchWriter{to: conn}}
}

func (c *watchedConn) Write(p []byte) (int, error) {
	if c.isHTTP2.Load() {
		return c.batch.Write(p)
	}
	return c.Conn.Write(p)
}

func (c *watchedConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if n > 0 {
			c.reads.Add(1)
			if c.stepsLeft.Load() > 0 {
				c.waitSteps(0)
			}
			return n, err
		}
		left := c.stepsLeft.Load() - 1
		if left <= 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		c.waitSteps(left)
	}
}

// awaitSignOfLife breaks the connection unless bytes come within signOfLifeTimeout.
func (c *watchedConn) awaitSignOfLife() { c.waitSteps(int64(signOfLifeTimeout / silenceStep)) }

// waitSteps begins the first of so many steps of waiting. Zero ends the wait.
func (c *watchedConn) waitSteps(steps int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var deadline time.Time
	if steps > 0 {
		deadline = time.Now().Add(silenceStep)
	}
	c.stepsLeft.Store(steps)
	_ = c.SetReadDeadline(deadline) // it fails only on a connection that is closed already
}

// A connInUse is a connection as one request found it.
type connInUse struct {
	since time.Time
	// pooled is nil for a new connection, and for one of another transport's.
	pooled      *watchedConn
	readsBefore int64
	http2       bool
}

func useConn(info httptrace.GotConnInfo) *connInUse {
	use := &connInUse{since: time.Now()}
	if !info.Reused {
		return use
	}
	use.pooled = findWatched(info.Conn)
	if use.pooled == nil {
		return use
	}
	use.readsBefore = use.pooled.reads.Load()
	if secure, ok := info.Conn.(*tls.Conn); ok {
		use.http2 = secure.ConnectionState().NegotiatedProtocol == "h2"
	}
	use.pooled.isHTTP2.Store(use.http2)
	if use.http2 && info.WasIdle {
		use.pooled.awaitSignOfLife()
	}
	return use
}

// findWatched looks under TLS, of which a proxy may add a second layer.
func findWatched(conn net.Conn) *watchedConn {
	if secure, ok := conn.(*tls.Conn); ok {
		return findWatched(secure.NetConn())
	}
	watched, _ := conn.(*watchedConn)
	return watched
}

// wasDead reports whether a request failed because its connection had died in
// the pool, or was just being closed there.
func (c *connInUse) wasDead(err error) bool {
	if c.pooled == nil {
		return false
	}
	quick := time.Since(c.since) < billableAfter
	if !c.http2 { // without pings, a provider that is at work is as silent as a dead one
		return quick
	}
	silent := c.pooled.reads.Load() == c.readsBefore
	_, broken := errors.AsType[*net.OpError](err)
	closed := broken || errors.Is(err, io.ErrUnexpectedEOF) // unlike a reset of the one stream
	return silent || quick && closed
}
