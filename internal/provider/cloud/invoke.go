package cloud

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/converse"
	"github.com/finis/finis/llm"
)

func useInvoke(p *exchange.Provider) {
	p.Dialect = llm.Anthropic
	p.Platform = invokeAPI{}
	if p.KeyHeader == "" {
		p.KeyHeader = "Authorization"
		p.KeyPrefix = "Bearer "
	}
}

// invokeAPI is InvokeModel, where Bedrock serves Claude in Anthropic's dialect.
type invokeAPI struct{}

func (invokeAPI) URL(base, _ string, t *wire.Target) (string, bool) {
	switch {
	case t.Op == wire.Count: // which knows models, and no inference profiles
		return converse.ModelURL(base, catalog.WithoutGeography(t.Model.Name), "count-tokens")
	case t.Op != wire.Generate:
		return "", false
	case t.Stream:
		return converse.ModelURL(base, t.Model.Name, "invoke-with-response-stream")
	}
	return converse.ModelURL(base, t.Model.Name, "invoke")
}

func (invokeAPI) Wrap(t *wire.Target, m *exchange.Message) *wire.Failure {
	e := newClaudeEnvelope(&claudeOnBedrock, m)
	if refusal := e.fit("model", "stream"); refusal != nil {
		return refusal
	}
	if betas := e.takeBetas(); len(betas) > 0 {
		e.add("anthropic_beta", jsonx.Append(nil, func(w *jsonx.Writer) {
			w.Arr(func(*jx.Encoder) {
				for _, beta := range betas {
					w.Str(beta)
				}
			})
		}))
	}
	if t.Op != wire.Count {
		m.Body = e.pieces()
		return nil
	}
	// Bedrock counts the body of a real call, which has a ceiling above any thinking budget.
	if jsonx.Member(e.body, "max_tokens") == nil {
		budget := wire.CountIn(jsonx.Read(jsonx.Member(e.body, "thinking")), "budget_tokens", 0)
		e.add("max_tokens", strconv.AppendInt(nil, budget+1, 10))
	}
	encoded := base64.StdEncoding.AppendEncode(nil, bytes.Join(e.pieces(), nil))
	m.Body = [][]byte{[]byte(`{"input":{"invokeModel":{"body":"`), encoded, []byte(`"}}}`)}
	return nil
}

func (invokeAPI) Events(resp *http.Response) io.Reader { return reframe(resp, new(chunkOpener).open) }

func (invokeAPI) Answer(t *wire.Target, body []byte) []byte {
	if guardrailIntervened(body) {
		return asRefusal(body)
	}
	if t.Op != wire.Count {
		return body
	}
	count := jsonx.Member(body, "inputTokens")
	if count == nil {
		return body
	}
	return jsonx.AppendObject(nil, func(w *jsonx.Writer) { w.PutRaw("input_tokens", count) })
}

// A chunkOpener has the [eventWriter] for InvokeModel, which wraps each of Anthropic's events in base64.
type chunkOpener struct {
	// held is the event with the stop reason. It waits for the stream's last one,
	// so that a stream that breaks or fails between the two is never taken for whole.
	held    []byte
	blocked bool
}

func (o *chunkOpener) open(dst []byte, name string, payload []byte) ([]byte, error) {
	if name != "chunk" {
		return dst, nil
	}
	event, err := base64.StdEncoding.AppendDecode(nil, jsonx.Read(jsonx.Member(payload, "bytes")).Word())
	if err != nil || jsonx.Check(event) != nil {
		return dst, errMalformed
	}
	o.blocked = o.blocked || guardrailIntervened(event)
	kind := typeOf(event)
	if kind == "message_delta" && jsonx.Read(stopReason(event)).String() != "" {
		o.held = event
		return dst, nil
	}
	if kind == "message_stop" && o.held != nil {
		if o.blocked {
			o.held = asRefusal(o.held)
		}
		dst, err = passEvent(dst, "message_delta", o.held)
		if err != nil {
			return dst, err
		}
	}
	return passEvent(dst, kind, event)
}

// guardrailIntervened reports whether a guardrail put its own text in the place of the model's.
// InvokeModel says so beside the answer, and leaves the stop reason at end_turn.
func guardrailIntervened(answer []byte) bool {
	const intervened = `"INTERVENED"`
	return bytes.Contains(answer, []byte(intervened)) &&
		string(jsonx.Member(answer, "amazon-bedrock-guardrailAction")) == intervened
}

// stopReason returns that of a whole answer, or of a stream's message_delta.
func stopReason(answer []byte) []byte {
	if delta := jsonx.Member(answer, "delta"); delta != nil {
		answer = delta
	}
	return jsonx.Member(answer, "stop_reason")
}

func asRefusal(answer []byte) []byte {
	reason := stopReason(answer)
	if reason == nil {
		return answer
	}
	patch := jsonx.NewPatch(answer)
	patch.Replace(reason, []byte(`"refusal"`))
	return patch.Append(nil)
}
