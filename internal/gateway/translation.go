package gateway

import (
	"cmp"
	"context"
	"strings"

	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/translate"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A translation answers from a provider of another dialect than the caller's.
type translation struct {
	relay
	rewriter *rewriter
	// facts describe the request as the provider gets it.
	facts wire.Facts
}

func newTranslation(in *request, out *output, r *route.Route, target *wire.Target) (*translation, error) {
	parsed, err := in.parse()
	if err != nil {
		return nil, err
	}
	for _, n := range parsed.Notes {
		target.Notes.Add(n.Code, n.Param)
	}
	t := &translation{relay: newRelay(in, out, r.Upstream, target)}
	t.written = bufpool.Get(int(in.facts.Size + in.facts.Size/8))
	body, mapper, err := translate.Request(t.written.B, &parsed.Request, r.Upstream.Wire, target)
	if err != nil {
		t.release()
		return nil, err
	}
	t.written.B = body
	t.request.Body = [][]byte{body}
	t.rewriter = newRewriter(&t.relay, parsed.Replier, mapper)
	t.facts = in.facts.Translated()
	// The decoded request is garbage from here on.
	if failure := in.memory.resize(attemptPart, int64(cap(body))); failure != nil {
		t.release()
		return nil, failure
	}
	if err := t.addParams(r.Params); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

func (t *translation) sentFacts() wire.Facts { return t.facts }

func (t *translation) fetch(ctx context.Context) *exchange.Result {
	res := t.send(ctx, t)
	t.rewriter.conclude(&res.Outcome)
	return res
}

// Unstreamed implements [exchange.Sink]. The rewriter takes a plain body as it takes a stream.
func (t *translation) Unstreamed() {}

// Frame implements [exchange.Sink]. The rewriter has had the frame's content already.
func (t *translation) Frame(sse.Frame, wire.Stage) { t.commitOnContent() }

func (t *translation) canSay(o *wire.Outcome) bool { return wire.Answered(t.in.dialect, o) }

func (t *translation) finish(_ *exchange.Result, closing *wire.Closing) []byte {
	closing.Stop = t.reading.Stop
	return t.rewriter.close(closing)
}

// A rewriter writes an answer in the caller's dialect as it is read.
type rewriter struct {
	mapper *translate.ResponseMapper
	writer translate.Writer
	// stop is the stop sequence that finis matched itself, if any.
	stop string
}

// newRewriter makes the rewriter the listener of r's reading.
func newRewriter(r *relay, replier wire.Replier, mapper *translate.ResponseMapper) *rewriter {
	target := r.request.Target
	head := wire.Head{
		ID:      strings.TrimPrefix(r.in.id.String(), ledger.IDPrefix),
		Model:   r.in.facts.Model,
		Created: r.in.receivedAt.Unix(),
	}
	w := &rewriter{mapper: mapper}
	w.writer = translate.Writer{
		Encoder: translate.NewEncoder(replier, head, target.Stream),
		Carrier: r.in.dialect.Carrier(),
		Origin:  wire.Seal{Provider: target.Provider, Dialect: r.upstream.Dialect},
		Out:     r.out.buffer,
		Usage:   r.usageSoFar,
	}
	r.rewritten = true
	mapper.Listen(&r.reading, &w.writer)
	return w
}

// conclude writes the text that was held back in case it began a stop sequence.
func (w *rewriter) conclude(o *wire.Outcome) {
	w.stop = w.mapper.Finish(o)
	if len(o.Cut) > 0 {
		o.Notes.Add(llm.ToolCallWithheld, "")
	}
}

// close ends the answer, and returns all of it that has not been sent.
func (w *rewriter) close(closing *wire.Closing) []byte {
	closing.Stop = cmp.Or(w.stop, closing.Stop)
	w.writer.Close(closing)
	return w.writer.Out().B
}
