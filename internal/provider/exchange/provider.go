package exchange

import (
	"net/http"
	"net/url"
	"time"

	"github.com/finis/finis/llm"
)

// A Provider is a server that speaks one dialect.
type Provider struct {
	Name    string
	Dialect llm.Dialect
	// BaseURL is as the vendor's SDK takes it. A version suffix or a slash too
	// many is forgiven.
	BaseURL string
	Key     string
	// Credential, if set, gives the key or signs each request, in place of Key.
	Credential *Credential
	// KeyHeader carries the key bare, in place of the dialect's own header, or after any KeyPrefix.
	KeyHeader, KeyPrefix string
	// Platform is nil for a host that serves the dialect as its maker does.
	Platform Platform
	// ForClaude, if set, changes a copy of the provider into the one that serves
	// Claude. Each cloud has those models in Anthropic's dialect, and the rest in another.
	ForClaude func(*Provider)
	// Cloud names the cloud whose own addresses or sign-in the provider uses, if any.
	Cloud string
	// Header is added to every request.
	Header   http.Header
	Timeouts Timeouts
	// RelayErrorText keeps the provider's own message, secrets removed, for the caller alone.
	RelayErrorText bool
	// Proxy, if set, is used in place of the environment's.
	Proxy *url.URL
	// RootCAs holds certificate authorities in PEM form, which are trusted beside the system's.
	RootCAs []byte
	// Transport, if set, replaces the network.
	Transport http.RoundTripper
}

// Timeouts bound the waits of one attempt. A zero field takes its default.
// Nothing limits how long a model may go on writing.
type Timeouts struct {
	// Connect bounds the TCP and TLS handshakes.
	Connect time.Duration
	// FirstByte bounds the wait for a stream's headers, and FirstToken the wait
	// for its first content. Each grows by its own length for every MiB of request.
	FirstByte, FirstToken time.Duration
	// Idle bounds a silence after that, or inside a buffered answer.
	Idle time.Duration
	// Buffered bounds the wait for an answer that is not streamed. It has no
	// default, since such an answer may send nothing until it is done.
	Buffered time.Duration
}
