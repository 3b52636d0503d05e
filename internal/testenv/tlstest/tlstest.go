// Package tlstest starts test servers that speak TLS and HTTP/2, as hosted
// providers do, and that can have the faults of such connections.
//
// A test process that has started one trusts these servers, and no others, so the
// code under test reaches them through its own transport.
package tlstest

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

// certificate returns the one that httptest gives every server.
var certificate = sync.OnceValue(func() *x509.Certificate {
	srv := httptest.NewTLSServer(nil)
	defer srv.Close()
	return srv.Certificate()
})

// trust puts that certificate in the place of the system's roots.
var trust = sync.OnceValue(func() error {
	if err := os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",x509usefallbackroots=1"); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate())
	x509.SetFallbackRoots(roots)
	return nil
})

// CertFile returns a file with the servers' certificate, for the SSL_CERT_FILE of another process.
func CertFile(t testing.TB) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, CertPEM(), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// CertPEM returns the servers' certificate.
func CertPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate().Raw})
}

// A Server is a running test server.
type Server struct {
	*httptest.Server
	listener *listener
}

// An Option adjusts a server before it starts.
type Option func(*httptest.Server)

// MaxStreams allows n requests at once on each connection.
func MaxStreams(n int) Option {
	return func(s *httptest.Server) { s.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: n} }
}

// Plain makes the server speak HTTP/1.1 without TLS, as one on a private network does.
func Plain(s *httptest.Server) { s.EnableHTTP2 = false }

// Start starts a server, which is closed when the test ends.
func Start(t testing.TB, h http.Handler, options ...Option) *Server {
	t.Helper()
	if err := trust(); err != nil {
		t.Fatal(err)
	}
	s := &Server{Server: httptest.NewUnstartedServer(h)}
	s.listener = &listener{Listener: s.Listener}
	s.Listener = s.listener
	s.Config.ErrorLog = log.New(io.Discard, "", 0) // it would report each connection that a fault breaks
	s.EnableHTTP2 = true
	for _, option := range options {
		option(s.Server)
	}
	if s.EnableHTTP2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// GoAway makes the server send a routine GOAWAY with this answer. Call it before the first write.
func GoAway(w http.ResponseWriter) { w.Header().Set("Connection", "close") }

// Connections counts those that were ever accepted.
func (s *Server) Connections() int {
	s.listener.mu.Lock()
	defer s.listener.mu.Unlock()
	return len(s.listener.conns)
}

// DropConnectionsSilently loses all that is sent on the open connections from
// now on, in both directions, as a NAT does that has forgotten them.
func (s *Server) DropConnectionsSilently() {
	s.listener.mu.Lock()
	defer s.listener.mu.Unlock()
	for _, c := range s.listener.conns {
		c.dropped.Store(true)
	}
}

type listener struct {
	net.Listener
	mu    sync.Mutex
	conns []*conn
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = append(l.conns, c)
	return c, nil
}

type conn struct {
	net.Conn
	dropped atomic.Bool
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !c.dropped.Load() {
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if c.dropped.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
