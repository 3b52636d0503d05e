package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/llm"
)

// Default timeouts. The long ones only catch a provider that has hung: a model
// may think in silence for many minutes.
const (
	defaultConnect    = 5 * time.Second
	defaultFirstByte  = time.Minute
	defaultFirstToken = 30 * time.Minute
	defaultIdle       = 10 * time.Minute
)

// maxCachedURLs bounds a cache whose keys callers choose, by their model names.
const maxCachedURLs = 1024

// An Upstream is a provider that is ready to be called. It is safe for concurrent use.
type Upstream struct {
	Provider
	Wire wire.Provider

	host   string
	pool   *http.Transport // Transport, unless that is another's
	header http.Header     // complete, for a request that forwards none; never changed

	claude *Upstream // nil unless the provider has ForClaude

	// lacksProps is set once the server has shown that it is not llama.cpp.
	lacksProps atomic.Bool

	mu   sync.Mutex
	urls map[endpoint]*url.URL
}

// An endpoint is all of a target that its URL depends on.
type endpoint struct {
	op          wire.Operation
	stream      bool
	verb, model string
}

// NewUpstream checks p and fills in its defaults.
func NewUpstream(p Provider) (*Upstream, error) {
	u, err := newUpstream(p)
	if err == nil && p.ForClaude != nil {
		twin := p
		twin.ForClaude = nil
		p.ForClaude(&twin)
		u.claude, err = newUpstream(twin)
	}
	if err != nil {
		return nil, fmt.Errorf("provider %s: %w", p.Name, err)
	}
	return u, nil
}

func newUpstream(p Provider) (*Upstream, error) {
	dialect := dialects.ForProvider(p.Dialect)
	if dialect == nil {
		return nil, fmt.Errorf("unknown dialect %q", p.Dialect)
	}
	if p.Dialect == llm.Converse && p.Platform == nil {
		return nil, errors.New("the dialect converse needs the preset bedrock")
	}
	base, err := url.Parse(p.BaseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("the base URL must begin with http:// or https:// and a host")
	}
	p.Key = strings.TrimSpace(p.Key)
	if err := checkKey(p.Key); err != nil {
		return nil, err
	}
	p.Timeouts = p.Timeouts.withDefaults(dialect.Limits())
	u := &Upstream{Provider: p, Wire: dialect, host: base.Host, urls: map[endpoint]*url.URL{}}
	if p.Transport == nil {
		u.pool, err = sharedTransport(&p, base.Host)
		if err != nil {
			return nil, err
		}
		u.Transport = u.pool
	}
	u.header = u.addOwnHeaders(http.Header{})
	return u, nil
}

func (t Timeouts) withDefaults(limits wire.Limits) Timeouts {
	t.Connect = cmp.Or(t.Connect, defaultConnect)
	t.FirstToken = cmp.Or(t.FirstToken, defaultFirstToken)
	t.Idle = cmp.Or(t.Idle, defaultIdle)
	if limits.Preamble {
		t.FirstByte = cmp.Or(t.FirstByte, defaultFirstByte)
	} else { // such a provider may send no headers until the model has thought
		t.FirstByte = cmp.Or(t.FirstByte, t.FirstToken)
	}
	return t
}

var (
	jsonType  = []string{"application/json"}
	userAgent = []string{"finis"}
)

// addOwnHeaders adds the provider's own headers to those that a caller forwards.
func (u *Upstream) addOwnHeaders(h http.Header) http.Header {
	if h["Content-Type"] == nil {
		h["Content-Type"] = jsonType
	}
	h["User-Agent"] = userAgent
	for name, values := range u.Header {
		h[http.CanonicalHeaderKey(name)] = values
	}
	u.setKey(h, u.Key)
	return h
}

// setKey also sets the other headers that the dialect demands.
func (u *Upstream) setKey(h http.Header, key string) {
	if u.KeyHeader == "" || key == "" {
		u.Wire.Authorize(h, key)
		return
	}
	u.Wire.Authorize(h, "")
	h.Set(u.KeyHeader, u.KeyPrefix+key)
}

// For returns the form of the provider that serves a model, given by its own name or that of one that it is like.
func (u *Upstream) For(model string) *Upstream {
	if u.claude != nil && catalog.IsClaude(model) {
		return u.claude
	}
	return u
}

// Host returns the base URL's host, with its port if it names one.
func (u *Upstream) Host() string { return u.host }

// Serves reports whether the provider has t's operation.
func (u *Upstream) Serves(t *wire.Target) bool { return u.url(t) != nil }

// url returns where t is posted, or nil. The result is shared.
func (u *Upstream) url(t *wire.Target) *url.URL {
	key := endpoint{t.Op, t.Stream, t.Verb, t.Model.Name}
	u.mu.Lock()
	defer u.mu.Unlock()
	to, ok := u.urls[key]
	if !ok {
		if len(u.urls) >= maxCachedURLs {
			clear(u.urls)
		}
		to = u.buildURL(t)
		u.urls[key] = to
	}
	return to
}

func (u *Upstream) buildURL(t *wire.Target) *url.URL {
	base, query, _ := strings.Cut(u.BaseURL, "?")
	raw, ok := u.Wire.URL(base, t)
	if ok && u.Platform != nil {
		raw, ok = u.Platform.URL(base, raw, t)
	}
	if !ok {
		return nil
	}
	to, err := url.Parse(raw)
	if err != nil {
		return nil
	}
	if query != "" {
		to.RawQuery = strings.TrimPrefix(to.RawQuery+"&"+query, "&")
	}
	return to
}

// get makes a GET request with the provider's headers and credential.
func (u *Upstream) get(ctx context.Context, address string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header = u.header
	if _, err := u.sign(req, nil); err != nil {
		return nil, err
	}
	return u.Transport.RoundTrip(req)
}
