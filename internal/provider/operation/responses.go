package operation

import (
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/responses"
)

// compaction is the codec that has a Responses provider shorten a conversation. Its request is that of a response.
type compaction struct{}

var compacted = shape{result: "output"}

// Scan implements [wire.Codec].
func (compaction) Scan(e wire.Endpoint, _ string, body []byte) (wire.Inbound, error) {
	in, err := responses.Dialect{}.Scan(e, body)
	if err != nil {
		return nil, err
	}
	facts := in.Facts()
	facts.OpenOutput = true
	facts.ToolLoop = wire.ToolLoop{} // the tools are only read
	facts.Container = wire.Container{}
	return in, nil
}

// NewDecoder implements [wire.Codec].
func (compaction) NewDecoder(r *wire.Reading) wire.Decoder { return &decoder{shape: &compacted, to: r} }

// onStored returns an operation on a stored response. Result is the field that its answer has.
func onStored(name, method, path, result string) wire.Operation {
	return wire.Operation{
		Name: name, Free: true, Method: method, Path: path, Codec: &stored{shape{result: result, quoted: true}},
	}
}

// stored is the codec of a request that has no body, and names a stored response in its path.
type stored struct{ answer shape }

// Scan implements [wire.Codec]. The facts have no model: only the record of the response says which it was.
func (*stored) Scan(e wire.Endpoint, _ string, _ []byte) (wire.Inbound, error) {
	id, _, _ := strings.Cut(e.Verb, "?")
	return &bodiless{wire.Facts{WantsUsage: true, Previous: wire.Previous{ID: id}}}, nil
}

// NewDecoder implements [wire.Codec].
func (s *stored) NewDecoder(r *wire.Reading) wire.Decoder { return &decoder{shape: &s.answer, to: r} }

type bodiless struct{ facts wire.Facts }

func (b *bodiless) Facts() *wire.Facts                  { return &b.facts }
func (*bodiless) Splice(*wire.Target) ([][]byte, error) { return nil, nil }
func (*bodiless) Parse() (*wire.Parsed, error)          { return nil, errNotTranslated() }
