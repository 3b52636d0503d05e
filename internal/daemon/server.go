package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/internal/gateway"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/internal/ui/web"
)

const (
	headerTimeout = 20 * time.Second
	// idleTimeout is above the 90 seconds after which common clients let go, so
	// that they never send on a connection as it closes.
	idleTimeout  = 3 * time.Minute
	readyTimeout = 2 * time.Second
)

// The limits of one HTTP/2 connection.
const (
	maxStreams   = 250
	streamWindow = 256 << 10
)

// ports are the daemon's listeners. With TLS there is also a plain one on
// loopback, since a certificate seldom names the address that local programs use.
type ports struct {
	plain, secure net.Listener // secure is nil without TLS
	// url is the address that was asked for, localURL the one for commands and
	// agents, and publicURL the one to give to other programs.
	url, localURL, publicURL string
}

func (d *daemon) listen() (p ports, err error) {
	address := string(d.first.config.Listen)
	p.plain, err = net.Listen("tcp", address)
	if err != nil {
		if e, ok := errors.AsType[*net.OpError](err); ok {
			err = e.Err
		}
		return p, fmt.Errorf("cannot listen on %s: %w; choose another address with --listen", address, err)
	}
	p.url = "http://" + p.plain.Addr().String()
	if d.first.cert != nil {
		p.secure, p.url = p.plain, "https://"+p.plain.Addr().String()
		p.plain, err = net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return p, errors.Join(err, p.secure.Close())
		}
	}
	local := p.plain.Addr().(*net.TCPAddr)
	p.localURL = "http://" + local.String()
	if local.IP.IsUnspecified() {
		p.localURL = "http://127.0.0.1:" + strconv.Itoa(local.Port)
	}
	p.publicURL = p.localURL
	if p.secure != nil {
		host, _, _ := net.SplitHostPort(address)
		_, port, _ := net.SplitHostPort(p.secure.Addr().String())
		p.publicURL = "https://" + net.JoinHostPort(certifiedName(d.first.cert.Leaf, host), port)
	}
	return p, nil
}

// certifiedName returns a name for the host that is listened on which callers will accept.
func certifiedName(cert *x509.Certificate, host string) string {
	names := []string{host}
	if net.ParseIP(host).IsLoopback() {
		names = append(names, "localhost")
	}
	names = append(names, cert.DNSNames...)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	for _, name := range names {
		if !strings.Contains(name, "*") && cert.VerifyHostname(name) == nil {
			return name
		}
	}
	machine, _ := os.Hostname() // the best guess for a certificate with only wildcards
	return cmp.Or(machine, host)
}

func (p ports) serve(server *http.Server) (failed <-chan error) {
	errs := make(chan error, 2)
	if p.secure != nil {
		go func() { errs <- server.ServeTLS(p.secure, "", "") }()
	}
	go func() { errs <- server.Serve(p.plain) }()
	return errs
}

// close is for a start that failed. A server closes its own listeners.
func (p ports) close() {
	_ = p.plain.Close()
	if p.secure != nil {
		_ = p.secure.Close()
	}
}

// server has no limit on reading or writing as a whole: streams are long, and
// the gateway and the API bound slow callers themselves.
func (d *daemon) server() *http.Server {
	return &http.Server{
		Handler:           d.handler(),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		// A call that waits for memory reads nothing. What its caller sends meanwhile must not fill
		// the window of the whole connection, on which other calls' bodies are arriving.
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: maxStreams * streamWindow,
		},
		ErrorLog: slog.NewLogLogger(d.log.Handler(), slog.LevelWarn),
		TLSConfig: &tls.Config{
			NextProtos: []string{"h2", "http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				return cmp.Or(d.current.Load().cert, d.first.cert), nil
			},
		},
	}
}

func (d *daemon) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", d.ready)
	mux.Handle("GET /metrics", d.watchers.metrics(d.service))
	mux.Handle(api.Prefix+"/", api.Guard(d.hosts(), api.Handler(d.service)))
	web.Register(mux, d.service, web.Options{Hosts: d.hosts(), Demo: d.demo != nil, Stopping: d.draining.Done()})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "finis has no such path. The gateway's begin with /v1/ or /v1beta/: check the base URL.",
			http.StatusNotFound)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gateway.Serves(r.URL.Path) {
			d.gateway.ServeHTTP(w, r)
			return
		}
		if r.ContentLength != 0 {
			// The server reads a body that the handler left, and would wait on a stalled one for ever.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(headerTimeout))
		}
		mux.ServeHTTP(w, r)
	})
}

// hosts lists the names that the daemon goes by.
func (d *daemon) hosts() []string {
	listen, _, _ := net.SplitHostPort(string(d.first.config.Listen))
	hosts := slices.Concat(d.first.config.Hosts, []string{listen})
	if public, err := url.Parse(string(d.first.config.PublicURL)); err == nil && public.Host != "" {
		hosts = append(hosts, public.Hostname())
	}
	if cert := d.first.cert; cert != nil {
		hosts = append(hosts, cert.Leaf.DNSNames...)
	}
	return hosts
}

func (d *daemon) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	switch {
	case d.draining.Err() != nil:
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	case d.ledger.Ping(ctx) != nil:
		http.Error(w, "the ledger cannot be written", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ok\n")
	}
}
