package exchange

import (
	"errors"
	"net"
	"net/http/httptrace"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// A pausedConn belongs to a process that does not run for a while, at its first read.
type pausedConn struct {
	net.Conn
	pause time.Duration
}

func (c *pausedConn) Read(p []byte) (int, error) {
	time.Sleep(c.pause)
	c.pause = 0
	return c.Conn.Read(p)
}

func TestOnlySilenceThatFinisWasAwakeForBreaksAConnection(t *testing.T) {
	const never = time.Hour
	for _, c := range []struct {
		name            string
		pause, answerAt time.Duration
		wantDead        bool
	}{
		{name: "silent", answerAt: never, wantDead: true},
		{name: "silent after a pause too", pause: time.Minute, answerAt: never, wantDead: true},
		{name: "answered in time", answerAt: signOfLifeTimeout - time.Millisecond},
		{name: "answered during a pause", pause: time.Minute, answerAt: time.Millisecond},
		{name: "answered the ping that a pause held up", pause: time.Minute, answerAt: time.Minute + pingAfter},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, server := net.Pipe()
				defer client.Close()
				answer := time.AfterFunc(c.answerAt, func() { _, _ = server.Write([]byte{1}) })
				defer answer.Stop()
				conn := &watchedConn{Conn: &pausedConn{client, c.pause}}
				use := useConn(httptrace.GotConnInfo{Conn: conn, Reused: true})
				use.http2 = true
				conn.awaitSignOfLife()
				_, err := conn.Read(make([]byte, 1))
				isDead := errors.Is(err, os.ErrDeadlineExceeded) && use.wasDead(err)
				if took := time.Since(use.since); isDead != c.wantDead || took > c.pause+signOfLifeTimeout {
					t.Errorf("after %v, the read gave %v", took, err)
				}
			})
		})
	}
}
