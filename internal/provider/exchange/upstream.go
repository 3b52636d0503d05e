package exchange

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
)

// Default timeouts. The long ones only catch a provider that has hung: a model
// may think in silence for many minutes.
const (
	defaultConnect    = 5 * time.Second
	defaultFirstByte  = time.Minute
	defaultFirstToken = 30 * time.Minute
	defaultIdle       = 10 * time.Minute
)

// An Upstream is a provider that is ready to be called. It is safe for concurrent use.
type Upstream struct {
	Provider
	Wire wire.Provider

	header http.Header // complete, for a request that forwards none; never changed
	plain  *plainConns // used in place of Transport, if set

	mu   sync.Mutex
	urls map[endpoint]*url.URL
}

type endpoint struct {
	op          wire.Op
	stream      bool
	verb, model string
}

// NewUpstream checks p and fills in its defaults.
func NewUpstream(p Provider) (*Upstream, error) {
	d := dialects.Named(p.Dialect)
	if d == nil {
		return nil, fmt.Errorf("provider %s: unknown dialect %q", p.Name, p.Dialect)
	}
	base, err := url.Parse(p.BaseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("provider %s: the base URL must begin with http:// or https:// and a host", p.Name)
	}
	p.Key = strings.TrimSpace(p.Key)
	if strings.ContainsFunc(p.Key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, fmt.Errorf("provider %s: the key holds a character that cannot go in a header", p.Name)
	}
	t := &p.Timeouts
	t.Connect, t.FirstToken, t.Idle = cmp.Or(t.Connect, defaultConnect), cmp.Or(t.FirstToken, defaultFirstToken), cmp.Or(t.Idle, defaultIdle)
	if d.Limits().Preamble {
		t.FirstByte = cmp.Or(t.FirstByte, defaultFirstByte)
	} else { // such a provider may send no headers until the model has thought
		t.FirstByte = cmp.Or(t.FirstByte, t.FirstToken)
	}
	u := &Upstream{Provider: p, Wire: d, urls: map[endpoint]*url.URL{}}
	if p.Transport == nil {
		u.Transport, u.plain = transport(t.Connect), plainFor(base, t.Connect)
	}
	u.header = u.complete(http.Header{})
	return u, nil
}

// transports has one for each connect timeout, so that connections outlive a reload.
var transports sync.Map

func transport(connect time.Duration) http.RoundTripper {
	dialer := &net.Dialer{Timeout: connect}
	t, _ := transports.LoadOrStore(connect, &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dialer.DialContext,
		TLSHandshakeTimeout: connect,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		DisableCompression:  true,
		MaxIdleConnsPerHost: maxIdle,
		IdleConnTimeout:     idleTimeout,
	})
	return t.(http.RoundTripper)
}

var (
	jsonType  = []string{"application/json"}
	userAgent = []string{"finis"}
)

// complete adds the provider's own headers to those that a caller forwards.
func (u *Upstream) complete(h http.Header) http.Header {
	h["Content-Type"], h["User-Agent"] = jsonType, userAgent
	for name, values := range u.Header {
		h[http.CanonicalHeaderKey(name)] = values
	}
	if u.KeyHeader == "" {
		u.Wire.Authorize(h, u.Key)
	} else {
		u.Wire.Authorize(h, "")
		h.Set(u.KeyHeader, u.Key)
	}
	return h
}

// Serves reports whether the provider's dialect has t's operation.
func (u *Upstream) Serves(t *wire.Target) bool { return u.url(t) != nil }

func (u *Upstream) url(t *wire.Target) *url.URL {
	const most = 1024 // callers choose the model names
	key := endpoint{t.Op, t.Stream, t.Verb, t.Model.Name}
	u.mu.Lock()
	defer u.mu.Unlock()
	to, ok := u.urls[key]
	if !ok {
		base, query, _ := strings.Cut(u.BaseURL, "?")
		if raw, ok := u.Wire.URL(base, t); ok {
			to, _ = url.Parse(raw)
		}
		if to != nil && query != "" {
			to.RawQuery = strings.TrimPrefix(to.RawQuery+"&"+query, "&")
		}
		if len(u.urls) >= most {
			clear(u.urls)
		}
		u.urls[key] = to
	}
	return to
}
