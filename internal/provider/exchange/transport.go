package exchange

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

// streamWindow is how much of an answer may wait in memory while its call does not read. Go's default is 4 MiB.
const streamWindow = 512 << 10

const (
	maxIdleConns    = 1024
	idleConnTimeout = 90 * time.Second
	// pingAfter is the silence after which an HTTP/2 connection is pinged. A lost
	// ping closes it only after net/http's 15 s, so that a stream outlives a short outage.
	pingAfter = 3 * time.Second
)

// transportKey is all that one provider's transport can differ in from another's.
type transportKey struct {
	connectTimeout       time.Duration
	host, proxy, rootCAs string
}

// transports are shared, so that connections outlive a reload.
var transports sync.Map

func sharedTransport(p *Provider, host string) (*http.Transport, error) {
	key := transportKey{connectTimeout: p.Timeouts.Connect, host: host, rootCAs: string(p.RootCAs)}
	if p.Proxy != nil {
		key.proxy = p.Proxy.String()
	}
	t, ok := transports.Load(key)
	if !ok {
		fresh, err := newTransport(p)
		if err != nil {
			return nil, err
		}
		t, _ = transports.LoadOrStore(key, fresh)
	}
	return t.(*http.Transport), nil
}

func newTransport(p *Provider) (*http.Transport, error) {
	dialer := &net.Dialer{Timeout: p.Timeouts.Connect}
	t := &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return newWatchedConn(conn), nil
		},
		TLSHandshakeTimeout: p.Timeouts.Connect,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, MaxReceiveBufferPerStream: streamWindow},
		DisableCompression:  true,
		MaxIdleConnsPerHost: maxIdleConns,
		IdleConnTimeout:     idleConnTimeout,
	}
	if p.Proxy != nil {
		t.Proxy = http.ProxyURL(p.Proxy)
	}
	if len(p.RootCAs) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(p.RootCAs) {
			return nil, errors.New("its certificate authority holds no certificate in PEM form")
		}
		t.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return t, nil
}
