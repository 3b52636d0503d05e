package wire

import (
	"cmp"
	"mime"
	"strings"

	"github.com/finis/finis/end"
)

// An Operation is what a call asks for. The zero value is [Generate]. Operations can be compared.
//
// Generate, Count and Embed are the dialects' own: each dialect matches, scans
// and decodes them in its own way. Any other has one form wherever it is served,
// and brings a [Codec] for that form. Package operation lists those.
type Operation struct {
	// Name is what a call's record calls the operation.
	Name string
	// Free is set if providers charge nothing for it.
	Free bool
	// TakesCeiling is set if a model writes text for it, under an output ceiling.
	TakesCeiling bool

	// Method and Path say where an operation with a codec is served, under a base
	// URL such as OpenAI's. In the path, {id} stands for
	// [Endpoint.Verb], which may end in a query.
	Method, Path string
	Codec        Codec
}

// The dialects' own operations.
var (
	Generate = Operation{}
	Count    = Operation{Name: "count", Free: true}
	Embed    = Operation{Name: "embed"}
)

// A Codec reads the requests and the answers of one operation. Its values must be comparable.
type Codec interface {
	// Scan is [Caller.Scan]. Its facts are what the call's hold is worked out from.
	Scan(e Endpoint, contentType string, body []byte) (Inbound, error)
	// NewDecoder returns a decoder of one answer, which reports its end and its usage to r.
	NewDecoder(r *Reading) Decoder
}

// HasCeiling reports whether the operation's output is bounded by a ceiling in tokens.
func (o Operation) HasCeiling() bool { return o == Generate || o.TakesCeiling }

// NewDecoder returns the decoder of an answer from a provider of the dialect p.
func (o Operation) NewDecoder(p Provider, r *Reading) Decoder {
	if o.Codec != nil {
		return o.Codec.NewDecoder(r)
	}
	return p.NewDecoder(o, r)
}

// Scan validates a request to e in the dialect d, and gathers its facts.
func (e Endpoint) Scan(d Caller, contentType string, body []byte) (Inbound, error) {
	if e.Op.Codec != nil {
		return e.Op.Codec.Scan(e, contentType, body)
	}
	return d.Scan(e, body)
}

// Path returns the path of t's operation, which must have a codec.
func (t *Target) Path() string {
	id, query, hasQuery := strings.Cut(t.Verb, "?")
	path := strings.Replace(t.Op.Path, "{id}", id, 1)
	if hasQuery {
		return path + "?" + query
	}
	return path
}

// A RawDecoder is a [Decoder] of answers that need not be JSON, such as audio.
type RawDecoder interface {
	// Raw reads a whole buffered answer, or reports false if that is for [Decoder.Body].
	Raw(mediaType string, body []byte) bool
}

// Raw gives a whole buffered answer to d, and reports whether d took it as one that is not JSON.
func (r *Reading) Raw(d Decoder, contentType string, body []byte) bool {
	raw, ok := d.(RawDecoder)
	if !ok {
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(contentType) // the decoder can do without one
	if !raw.Raw(mediaType, body) {
		return false
	}
	r.frames = 1
	r.done = true
	r.RawType = cmp.Or(mediaType, "application/octet-stream")
	return true
}

// Empty reports an answer that says that it is finished, and has no result.
func (r *Reading) Empty() { r.reject(end.EmptyAnswer) }
