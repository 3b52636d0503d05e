package gateway

import (
	"context"
	"net/http"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A passThrough answers from a provider that speaks the caller's dialect. Both
// bodies keep their bytes, but for the few that finis must change.
type passThrough struct {
	relay
	// facts are the request's, with the route's params.
	facts wire.Facts
	// tail is the stream from its finish value on, held back until the call has settled.
	tail []sse.Frame
	// restream is set if the provider answered a request for a stream with one plain body.
	restream *rewriter
	callIDs  usedCallIDs
}

func newPassThrough(
	in *request, inbound wire.Inbound, facts wire.Facts,
	out *output, upstream *exchange.Upstream, target *wire.Target, owners *route.Owners,
) (*passThrough, error) {
	restricted := in.key.Budgeted() || in.key.HasModelList()
	if param := facts.OtherModels; param != "" && restricted && target.Op == wire.Generate {
		return nil, wire.Unsupported(param, "fallbacks, the advisor tool and image generation run other models, "+
			"which a key with a budget or a list of models may not")
	}
	target.Verb = in.endpoint.Verb
	if !upstream.Serves(target) {
		return nil, wire.Unsupported("model", "the route's dialect lacks this operation")
	}
	p := &passThrough{relay: newRelay(in, out, upstream, target), facts: facts}
	if owners != nil {
		target.Foreign = owners.Foreign
		p.reading.Listener = signatureClaims{owners}
	}
	body, err := inbound.Splice(target)
	if err != nil {
		return nil, err
	}
	p.request.Body = body
	p.callIDs = usedCallIDs{in.facts.CallIDs}
	p.request.Forwarded = http.Header{}
	in.dialect.Forward(p.request.Forwarded, in.http.Header)
	if facts.ContentType != "" {
		p.request.Forwarded.Set("Content-Type", facts.ContentType)
	}
	return p, nil
}

func (p *passThrough) sentFacts() wire.Facts { return p.facts }

func (p *passThrough) fetch(ctx context.Context) *exchange.Result {
	res := p.send(ctx, p)
	if p.restream != nil {
		p.restream.conclude(&res.Outcome)
	}
	return res
}

// Unstreamed implements [exchange.Sink]. The caller expects events, so the body
// is written out as a translated answer is.
func (p *passThrough) Unstreamed() {
	parsed, err := p.in.parse()
	if err != nil { // there is no writing an answer to a request that finis cannot decode
		p.reading.Foreign()
		return
	}
	p.restream = newRewriter(&p.relay, parsed.Replier, &translate.ResponseMapper{})
}

// Frame implements [exchange.Sink].
func (p *passThrough) Frame(f sse.Frame, stage wire.Stage) {
	if p.restream == nil {
		p.forward(p.callIDs.inFrame(f), stage)
	}
	p.commitOnContent()
}

func (p *passThrough) forward(f sse.Frame, stage wire.Stage) {
	if p.in.dialect.Name() == llm.Gemini {
		f.CRLF = true // like the keep-alives: Google's SDK cannot mix line ends
	}
	if stage == wire.Tail {
		p.tail = append(p.tail, f.Clone())
		p.heldBack += 2 * len(f.Data) // it is copied once more on its way out
		return
	}
	// Content after a tail means that one choice has finished, and another goes on.
	buf := p.out.buffer()
	for _, held := range p.tail {
		buf.B = held.Append(buf.B)
	}
	p.tail = p.tail[:0]
	p.heldBack = 0
	buf.B = f.Append(buf.B)
}

func (p *passThrough) canSay(o *wire.Outcome) bool {
	if p.restream != nil {
		return wire.Answered(p.in.dialect, o)
	}
	return o.Answered
}

func (p *passThrough) finish(res *exchange.Result, closing *wire.Closing) []byte {
	closing.Stop = p.reading.Stop
	p.out.rawType = p.reading.RawType
	if res.Body != nil {
		res.Body.B = p.callIDs.inBody(res.Body.B)
	}
	switch {
	case p.restream != nil:
		return p.restream.close(closing)
	case p.request.Target.Stream:
		buf := p.out.buffer()
		buf.B = p.in.dialect.AppendTail(buf.B, p.tail, closing)
		return buf.B
	case closing.Amend:
		buf := p.out.buffer()
		buf.B = p.in.dialect.AppendAmended(buf.B, res.Body.B, closing)
		return buf.B
	}
	return res.Body.B
}

// signatureClaims is the [wire.Listener] that remembers which provider made the signatures that pass through.
type signatureClaims struct{ owners *route.Owners }

func (signatureClaims) Text([]byte)         {}
func (signatureClaims) Reasoning([]byte)    {}
func (signatureClaims) Other(string)        {}
func (c signatureClaims) State(data []byte) { c.owners.Claim(data) }

func (c signatureClaims) Call(call *wire.Call) {
	if call.State != "" {
		c.owners.Claim([]byte(call.State))
	}
}
