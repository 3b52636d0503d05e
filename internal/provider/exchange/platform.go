package exchange

import (
	"io"
	"net/http"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A Platform is a host that serves a dialect in a way of its own, as the clouds
// do. The dialect writes and reads what it would at its maker's, and the
// platform changes the address, the envelope and the framing. The provider's
// [Credential] does the signing.
type Platform interface {
	// URL returns where t is posted, or false if the host lacks t.Op. Usual is
	// where the dialect's maker would have it under the same base.
	URL(base, usual string, t *wire.Target) (string, bool)
	// Wrap puts a request into the host's envelope. What the host does not serve
	// it takes out with a note, or refuses. It must not change the body's bytes in place.
	Wrap(t *wire.Target, m *Message) *wire.Failure
	// Events returns a streamed answer as the dialect's server-sent events.
	Events(resp *http.Response) io.Reader
	// Answer returns a buffered answer as the dialect's own.
	Answer(t *wire.Target, body []byte) []byte
}

// A Message is a request's headers and body.
type Message struct {
	Header http.Header
	Body   [][]byte
	// Notes lists what the platform took out.
	Notes llm.Notes
}

// Unchanged is the platform that does all as the dialect's maker does. Embed it in one that differs in part.
type Unchanged struct{}

// URL implements [Platform].
func (Unchanged) URL(_, usual string, _ *wire.Target) (string, bool) { return usual, true }

// Wrap implements [Platform].
func (Unchanged) Wrap(*wire.Target, *Message) *wire.Failure { return nil }

// Events implements [Platform].
func (Unchanged) Events(resp *http.Response) io.Reader { return resp.Body }

// Answer implements [Platform].
func (Unchanged) Answer(_ *wire.Target, body []byte) []byte { return body }
