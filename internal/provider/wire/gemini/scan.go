package gemini

import (
	"bytes"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// inbound is a scanned request. Its slices refer to the body.
type inbound struct {
	facts wire.Facts
	op    wire.Operation
	body  []byte

	config, ceiling []byte // generationConfig and its maxOutputTokens, as written
	thinkingBudget  []byte
	models          [][]byte // every model's name in the body
	signed, suspect bool     // a part has a signature; one of them is [wire.Suspect]

	r       jsonx.Reader
	failure error
}

// Scan implements [wire.Caller].
func (Dialect) Scan(e wire.Endpoint, body []byte) (wire.Inbound, error) {
	in := &inbound{op: e.Op, body: body, facts: wire.Facts{
		Model: e.Model, Stream: e.Stream, WantsUsage: true, Size: int64(len(body)),
		CeilingParam: "generationConfig.maxOutputTokens", StopParam: "generationConfig.stopSequences",
	}}
	in.r.Reset(body)
	in.scanRequest(true)
	if err := wire.Syntax(&in.r); err != nil {
		return nil, err
	}
	if in.failure != nil {
		return nil, in.failure
	}
	return in, nil
}

// Facts implements [wire.Inbound].
func (in *inbound) Facts() *wire.Facts { return &in.facts }

var priced = []string{
	"model", "generationConfig", "generation_config", "serviceTier", "service_tier",
	"maxOutputTokens", "max_output_tokens", "candidateCount", "candidate_count",
}

// scanRequest reads the body, or a request that a count or a batch wraps.
func (in *inbound) scanRequest(outer bool) {
	r := &in.r
	if outer && r.Null() {
		in.failure = wire.Malformed("", "a JSON object was expected")
	}
	for name := range wire.Members(r, priced, &in.failure) {
		name = camel(name)
		if string(name) == "generationConfig" {
			in.scanConfig(r.Raw())
			continue
		}
		if r.Null() {
			continue
		}
		switch string(name) {
		case "model":
			in.models = append(in.models, r.Raw())
		case "generateContentRequest", "requests":
			if outer && in.op != wire.Generate {
				for range repeated(r) {
					in.scanRequest(false)
				}
			}
		case "systemInstruction":
			in.scanContent(false)
		case "contents", "content":
			for i := range repeated(r) {
				in.scanContent(i == 0)
			}
		case "tools":
			in.scanTools()
		case "cachedContent", "continuationToken":
			in.facts.HasHiddenInput = in.facts.HasHiddenInput || len(r.Word()) > 0
		case "serviceTier":
			in.facts.Tier = tierOf(r.Word())
		}
	}
}

func (in *inbound) scanConfig(raw []byte) {
	in.config = raw
	r := jsonx.Read(raw)
	for name := range wire.Members(r, priced, &in.failure) {
		switch string(camel(name)) {
		case "maxOutputTokens":
			in.ceiling = r.Raw()
			in.facts.Ceiling = in.count(in.ceiling, in.facts.CeilingParam)
		case "candidateCount":
			in.facts.Choices = in.count(r.Raw(), "generationConfig.candidateCount")
		case "thinkingConfig":
			for name := range fields(r) {
				if string(name) == "thinkingBudget" {
					in.thinkingBudget = r.Raw()
				} else if string(name) == "thinkingLevel" {
					in.facts.Settings.Effort = wire.ReadEffort(r.Word())
					in.facts.Settings.Thinking = llm.ByEffort
				}
			}
		case "temperature", "topP", "topK":
			in.facts.Settings.AddSampling(r.Raw())
		case "responseModalities":
			in.facts.AudioOutput = true
		case "stopSequences":
			for range repeated(r) {
				in.facts.Stops++
			}
		}
	}
}

func (in *inbound) count(raw []byte, param string) int64 {
	var r jsonx.Reader
	r.Reset(raw)
	n := r.Int()
	if _, wrong := r.Mismatch(); wrong || n < 0 {
		in.failure = wire.Malformed(param, "a whole number that is not negative was expected")
	}
	return n
}

func (in *inbound) scanTools() {
	for range repeated(&in.r) {
		for name := range fields(&in.r) {
			in.facts.Tools = true
			if string(name) != "functionDeclarations" {
				in.facts.BuiltInTools++
				in.facts.ToolLoop.Uncapped = in.facts.ToolLoop.Uncapped || string(name) != "computerUse"
			}
		}
	}
}

func (in *inbound) scanContent(opening bool) {
	for name := range in.r.Object() {
		if string(name) == "parts" {
			for range repeated(&in.r) {
				in.scanPart(opening)
			}
		}
	}
}

func (in *inbound) scanPart(opening bool) {
	r := &in.r
	for name := range fields(r) {
		switch string(name) {
		case "text":
			if opening {
				in.facts.Opening(r.Raw())
			}
		case "inlineData", "fileData":
			in.scanMedia()
		case "functionResponse":
			in.scanContent(false)
		case "thoughtSignature":
			in.signed = true
			in.suspect = wire.Suspect(r.Word()) || in.suspect
		}
	}
}

func (in *inbound) scanMedia() {
	kind, size := wire.Document, 0
	for name := range fields(&in.r) {
		switch string(name) {
		case "mimeType":
			kind = wire.KindOf(string(bytes.ToLower(in.r.Word())))
		case "data":
			size = len(in.r.Raw())
		}
	}
	in.facts.AddMedia(kind, size)
}

// tierOf reads a serviceTier, or Vertex's trafficType.
func tierOf(word []byte) string {
	switch string(word) {
	case "", "unspecified", "TRAFFIC_TYPE_UNSPECIFIED":
		return ""
	case "standard", "ON_DEMAND":
		return "standard"
	case "flex", "ON_DEMAND_FLEX":
		return "flex"
	case "priority", "ON_DEMAND_PRIORITY":
		return "priority"
	}
	return wire.SafeToken(bytes.ToLower(word))
}
