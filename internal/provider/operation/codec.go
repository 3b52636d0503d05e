package operation

import (
	"cmp"

	"github.com/finis/finis/internal/provider/wire"
)

// A codec is a [wire.Codec] for an operation whose request is a flat form, in JSON or multipart.
type codec struct {
	// defaultModel is for a request that names none. If it is empty, one must.
	defaultModel string
	// measure, if set, adds to the facts what the request can cost. Without it, that is a token for each byte.
	measure func(*form, *wire.Facts) error
	answer  shape
}

// Scan implements [wire.Codec].
func (c *codec) Scan(e wire.Endpoint, contentType string, body []byte) (wire.Inbound, error) {
	f, err := readForm(contentType, body)
	if err != nil {
		return nil, err
	}
	model, err := f.text("model")
	if err != nil {
		return nil, err
	}
	in := &inbound{form: f}
	in.facts = wire.Facts{
		Model:        cmp.Or(e.Model, model, c.defaultModel),
		WantsUsage:   true,
		CeilingParam: "max_tokens",
		ContentType:  f.contentType,
		Size:         int64(len(body)),
	}
	if in.facts.Model == "" {
		return nil, wire.Malformed("model", "the request must name a model")
	}
	if c.measure != nil {
		err = c.measure(f, &in.facts)
	}
	return in, err
}

// NewDecoder implements [wire.Codec].
func (c *codec) NewDecoder(r *wire.Reading) wire.Decoder { return &decoder{shape: &c.answer, to: r} }

type inbound struct {
	facts wire.Facts
	form  *form
}

func (in *inbound) Facts() *wire.Facts { return &in.facts }

func (in *inbound) Splice(t *wire.Target) ([][]byte, error) {
	return in.form.withModel(t.Model.Name), nil
}

func (in *inbound) Parse() (*wire.Parsed, error) { return nil, errNotTranslated() }

func errNotTranslated() error {
	return wire.Unsupported("model", "this endpoint needs a route that speaks one of OpenAI's dialects")
}
