package operation

import (
	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/openai"
)

type embeddings struct{}

type embedding struct {
	facts       wire.Facts
	body, model []byte
}

// Scan implements [wire.Codec].
func (embeddings) Scan(_ wire.Endpoint, _ string, body []byte) (wire.Inbound, error) {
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
		in.facts.Model, failure = openai.ModelName(in.model)
	}
	if failure != nil {
		return nil, failure
	}
	return in, nil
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

// NewDecoder implements [wire.Codec].
func (embeddings) NewDecoder(r *wire.Reading) wire.Decoder { return embeddingsDecoder{r} }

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
			openai.ReadUsage(r, d.to)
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
