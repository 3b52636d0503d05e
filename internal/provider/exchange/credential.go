package exchange

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// fetchTimeout bounds a key's command, or a cloud's sign-in.
	fetchTimeout = 30 * time.Second
	// renewAhead is how long before it expires a secret is renewed, and
	// renewInterval the least time between two tries at that.
	renewAhead    = 5 * time.Minute
	renewInterval = 10 * time.Second
	// expiryMargin keeps a secret from expiring on its way to the provider.
	expiryMargin = 10 * time.Second
)

// A Secret is what a provider accepts for a while: a key, a token, or a signing key.
type Secret struct {
	// Values are its secret parts, which are kept out of all that a caller
	// sees. Unless Sign is set, the first goes where [Provider.Key] would.
	Values []string
	// Sign adds the secret to a request that is otherwise complete.
	Sign func(req *http.Request, body [][]byte) error
	// Expires is zero if that is unknown.
	Expires time.Time
	// StaleOn403 is set if the provider may answer 403, not 401, once the secret has lapsed.
	StaleOn403 bool
}

func (s *Secret) rejectedBy(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden && s.StaleOn403
}

func (s *Secret) expiresWithin(d time.Duration) bool {
	return !s.Expires.IsZero() && time.Until(s.Expires) < d
}

// A Credential is a source of secrets. It fetches one when the first call needs
// it, and another ahead of that one's expiry or when the provider rejects it.
// Calls share each fetch.
type Credential struct {
	fetch func(context.Context) (Secret, error)

	mu        sync.Mutex
	current   *Secret
	running   *fetching
	lastFetch time.Time
}

// A fetching is one run of a credential's fetch. Its result is set once done is closed.
type fetching struct {
	done   chan struct{}
	secret *Secret
	err    error
}

// NewCredential returns a credential that calls fetch, never twice at once. An
// error of fetch's ends the attempt as auth, unless it holds an [Interrupt].
func NewCredential(fetch func(context.Context) (Secret, error)) *Credential {
	return &Credential{fetch: fetch}
}

// RereadKey returns the credential of a key that may change, as one in a file does.
func RereadKey(read func(context.Context) (string, error)) *Credential {
	return NewCredential(func(ctx context.Context) (Secret, error) {
		key, err := read(ctx)
		if err != nil {
			return Secret{}, err
		}
		key = strings.TrimSpace(key)
		return Secret{Values: []string{key}}, checkKey(key)
	})
}

func checkKey(key string) error {
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errors.New("the key holds a character that cannot go in a header")
	}
	return nil
}

// A CredentialError says that a credential gave no secret, so that nothing was sent.
type CredentialError struct{ Err error }

func (e *CredentialError) Error() string { return "no credentials: " + e.Err.Error() }

// Unwrap returns Err.
func (e *CredentialError) Unwrap() error { return e.Err }

// get returns a secret that has not expired.
func (c *Credential) get(ctx context.Context) (*Secret, error) {
	secret, f := c.currentOrFetching()
	if secret != nil {
		return secret, nil
	}
	select {
	case <-f.done:
		return f.secret, f.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// currentOrFetching returns a secret that can be used, or else the fetch to wait for.
func (c *Credential) currentOrFetching() (*Secret, *fetching) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || c.current.expiresWithin(expiryMargin) {
		return nil, c.startFetch()
	}
	if c.current.expiresWithin(renewAhead) && time.Since(c.lastFetch) >= renewInterval {
		c.startFetch()
	}
	return c.current, nil
}

// startFetch is called with mu held. The fetch has a context of its own, so
// that the caller who began it can leave without failing the others.
func (c *Credential) startFetch() *fetching {
	if c.running != nil {
		return c.running
	}
	f := &fetching{done: make(chan struct{})}
	c.running = f
	c.lastFetch = time.Now()
	go func() {
		defer close(f.done)
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		secret, err := c.fetch(ctx)

		c.mu.Lock()
		defer c.mu.Unlock()
		c.running = nil
		if err != nil {
			f.err = &CredentialError{err}
			return
		}
		f.secret = &secret
		c.current = &secret
	}()
	return f
}

// renew replaces a secret that the provider rejected, and reports whether the new one differs.
func (c *Credential) renew(ctx context.Context, rejected *Secret) bool {
	c.mu.Lock()
	if c.current == rejected { // or else another call has replaced it already
		c.current = nil
	}
	c.mu.Unlock()
	fresh, err := c.get(ctx)
	return err == nil && !slices.Equal(fresh.Values, rejected.Values)
}

// sign adds the provider's credential to req, if it has one, and returns the secret that it used.
func (u *Upstream) sign(req *http.Request, body [][]byte) (*Secret, error) {
	if u.Credential == nil {
		return nil, nil
	}
	secret, err := u.Credential.get(req.Context())
	if err != nil {
		return nil, err
	}
	req.Header = req.Header.Clone()
	if secret.Sign == nil {
		u.setKey(req.Header, secret.Values[0])
		return secret, nil
	}
	if err := secret.Sign(req, body); err != nil {
		return nil, &CredentialError{err}
	}
	return secret, nil
}
