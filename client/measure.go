package client

import (
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// measure gathers of a request what the gateway scans from a body.
func measure(req *llm.Request) *wire.Facts {
	f := &wire.Facts{
		Ceiling: req.MaxTokens, CeilingParam: "max_tokens",
		Stops: int64(len(req.Stop)), StopParam: "stop",
	}
	for _, t := range req.Tools {
		f.Size += int64(len(t.Name) + len(t.Description) + len(t.Schema))
	}
	for _, m := range req.Messages {
		measureParts(f, m.Parts)
	}
	return f
}

func measureParts(f *wire.Facts, parts []llm.Part) {
	const framing = 16
	for _, p := range parts {
		f.Size += int64(framing + len(p.Text))
		switch {
		case p.Media != nil:
			f.Size += int64(len(p.Media.Base64))
			f.AddMedia(wire.KindOf(p.Media.Type), len(p.Media.Base64))
		case p.Call != nil:
			f.Size += int64(len(p.Call.Name) + len(p.Call.Args))
		case p.Result != nil:
			f.Size += int64(len(p.Result.Quoted))
			measureParts(f, p.Result.Parts)
		}
	}
}
