package home

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// The daemon holds ownerLock for its whole life. It holds liveLock only while
// it listens at the address in urlFile, so a file that a dead daemon left, whose
// port may now be a stranger's, is never believed.
const (
	ownerLock = "daemon.lock"
	liveLock  = "daemon.live"
	urlFile   = "daemon.url"
)

// configFile lets commands use the last daemon's database while none runs.
const configFile = "daemon.config"

// publicFile has the address that lasts: with TLS, the port in urlFile changes at each start.
const publicFile = "daemon.public"

const poll = 10 * time.Millisecond

// A Claim is one daemon's ownership of a home.
type Claim struct {
	// Token is the owner's token.
	Token string
	// First is set if no daemon has announced itself in this home before.
	First bool

	home        Home
	owner, live *flock.Flock
}

// Claim creates the home if need be and takes it for this process.
func (h Home) Claim(ctx context.Context) (*Claim, error) {
	if err := h.Create(); err != nil {
		return nil, err
	}
	c := &Claim{home: h, owner: flock.New(h.Path(ownerLock)), live: flock.New(h.Path(liveLock))}
	patience := 3 * time.Second // a command may have borrowed the home
	if live, _ := h.held(liveLock); live {
		patience = poll
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := c.owner.TryLockContext(ctx, poll); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf(
			"another finis is already running on %s; stop it with `finis shutdown`, or set another FINIS_HOME",
			h,
		)
	} else if err != nil {
		return nil, fmt.Errorf("lock FINIS_HOME: %w", err)
	}
	_, err := os.Stat(h.Path(urlFile))
	c.First = err != nil
	c.Token, err = h.token(tokenFile, "finis-owner-")
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// Borrow runs f while no daemon can start, unless one owns the home already.
func (h Home) Borrow(f func() error) error {
	lock := flock.New(h.Path(ownerLock))
	defer lock.Close()
	if ok, err := lock.TryLock(); !ok {
		return err
	}
	return f()
}

// LastConfig returns the configuration that the last daemon served, or the usual one.
func (h Home) LastConfig() string {
	if file, err := os.ReadFile(h.Path(configFile)); err == nil {
		if _, err := os.Stat(string(file)); err == nil {
			return string(file)
		}
	}
	return h.Config()
}

// Announce tells commands where they reach the daemon, where other programs do,
// and the absolute path of its configuration.
func (c *Claim) Announce(url, publicURL, config string) error {
	for name, text := range map[string]string{urlFile: url + "\n", publicFile: publicURL, configFile: config} {
		if err := c.home.WriteFile(name, []byte(text)); err != nil {
			return err
		}
	}
	return c.live.Lock()
}

// Withdraw undoes Announce. Call it before the listener closes.
func (c *Claim) Withdraw() { _ = c.live.Close() }

// Release gives up the home. The end of the process does as much.
func (c *Claim) Release() {
	c.Withdraw()
	_ = c.owner.Close()
}

// A Daemon is where a running finis is, and the token that it takes.
type Daemon struct {
	URL, Token string
	// Home is set if the daemon was found through its home.
	Home Home
}

// PublicURL is the address to give to other programs.
func (d Daemon) PublicURL() string {
	if d.Home == "" {
		return d.URL
	}
	url, _ := os.ReadFile(d.Home.Path(publicFile)) // the daemon's own will do
	return cmp.Or(string(url), d.URL)
}

// ErrNoDaemon means that no daemon is serving the home.
var ErrNoDaemon = errors.New("finis is not running; start it with `finis serve`")

// FindDaemon returns the daemon at FINIS_URL, or else the one that serves the
// home. The home's token goes only to the home's own daemon.
func FindDaemon(getenv func(string) string) (Daemon, error) {
	d := Daemon{
		URL:   strings.TrimRight(strings.TrimSpace(getenv("FINIS_URL")), "/"),
		Token: strings.TrimSpace(getenv("FINIS_TOKEN")),
	}
	switch {
	case d.URL == "":
	case !strings.HasPrefix(d.URL, "http://") && !strings.HasPrefix(d.URL, "https://"):
		return d, errors.New("FINIS_URL must start with http:// or https://")
	case d.Token == "":
		return d, errors.New("FINIS_URL needs FINIS_TOKEN; the owner's is the file `token` in the daemon's FINIS_HOME")
	default:
		return d, nil
	}
	h, err := Find(getenv)
	if err != nil {
		return d, err
	}
	if live, err := h.held(liveLock); !live {
		return d, cmp.Or(err, ErrNoDaemon)
	}
	url, err := os.ReadFile(h.Path(urlFile))
	if err == nil && d.Token == "" {
		d.Token, err = h.readToken(tokenFile)
	}
	d.URL, d.Home = strings.TrimSpace(string(url)), h
	return d, err
}

// WaitFree returns once no daemon owns the home, or a new one serves it. Call
// it after the old one has withdrawn.
func (h Home) WaitFree(ctx context.Context) error {
	for {
		owned, err := h.held(ownerLock)
		if live, _ := h.held(liveLock); !owned || live {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(poll):
		}
	}
}

func (h Home) held(name string) (bool, error) {
	lock := flock.New(h.Path(name), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free && err == nil, err
}
