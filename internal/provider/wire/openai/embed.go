package openai

import (
	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// EmbeddingsPath is where both dialects' providers take a [wire.Embed].
const EmbeddingsPath = "/embeddings"

type embedding struct {
	facts       wire.Facts
	body, model []byte
}

// ScanEmbeddings is [wire.Caller.Scan] for a [wire.Embed]. The body passes
// through to a provider of either dialect.
func ScanEmbeddings(body []byte) (wire.Inbound, error) {
	in := &embedding{body: body, facts: wire.Facts{Size: int64(len(body)), WantsUsage: true, CeilingParam: "max_tokens"}}
	r := jsonx.Read(body)
	var failure error
	for name := range wire.Members(r, []string{"model"}, &failure) {
		if string(name) == "model" {
			in.model = r.Raw()
		}
	}
	if err := wire.Syntax(r); err != nil {
		return nil, err
	}
	if failure == nil {
		in.facts.Model, failure = ModelName(in.model)
	}
	if failure != nil {
		return nil, failure
	}
	return in, nil
}

// ModelName reads the raw value of a request's model member, which may be nil.
func ModelName(raw []byte) (string, error) {
	var r jsonx.Reader
	r.Reset(raw)
	if kind := r.Kind(); raw != nil && kind != jx.String && kind != jx.Null {
		return "", wire.Malformed("model", "this member must be a string")
	}
	if name := r.Word(); len(name) > 0 {
		return string(name), nil
	}
	return "", wire.Malformed("model", "the request must name a model")
}

func (in *embedding) Facts() *wire.Facts { return &in.facts }

func (in *embedding) Splice(t *wire.Target) ([][]byte, error) {
	p := jsonx.NewPatch(in.body)
	p.Replace(in.model, jsonx.AppendString(nil, t.Model.Name))
	return p.Pieces(), nil
}

func (in *embedding) Parse() (*wire.Parsed, error) {
	return nil, wire.Unsupported("model", "embeddings need a route that speaks one of OpenAI's dialects")
}

type embeddingsDecoder struct{ to *wire.Reading }

// NewEmbeddingsDecoder returns the decoder of the answer to a [wire.Embed].
func NewEmbeddingsDecoder(r *wire.Reading) wire.Decoder { return embeddingsDecoder{r} }

func (d embeddingsDecoder) Frame(f sse.Frame) error { return d.Body(f.Data) }

func (d embeddingsDecoder) Body(body []byte) error {
	r := jsonx.Read(body)
	for name := range r.Object() {
		switch string(name) {
		case "data":
			if r.Kind() == jx.Array {
				d.to.Recognize()
				d.to.Finish(end.EndTurn, nil)
			}
		case "usage":
			ReadUsage(r, d.to)
			u := &d.to.Usage // some servers give only a total, and all of it is input
			u.Input, u.Output, u.Reasoning = u.Input+u.Output, 0, 0
		case "error":
			if !r.Null() {
				d.to.Fail(body)
			}
		}
	}
	return r.End()
}
