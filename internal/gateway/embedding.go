package gateway

import (
	"context"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/operation"
	"github.com/finis/finis/internal/provider/wire"
)

// A geminiEmbedding answers a request for embeddings in OpenAI's form from a provider that speaks Gemini's.
type geminiEmbedding struct {
	relay
	back *operation.GeminiEmbeddings
}

func newGeminiEmbedding(in *request, out *output, r *route.Route, target *wire.Target) (*geminiEmbedding, error) {
	target.Op = wire.Embed
	if !r.Upstream.Serves(target) {
		return nil, wire.Unsupported("model", "the route's provider has no embeddings")
	}
	const perInput = 2048 * 512 // the most that the wrapping of all inputs adds
	size := in.facts.Size + min(perInput, 128*in.facts.Size)
	if failure := in.memory.add(attemptPart, size); failure != nil {
		return nil, failure
	}
	g := &geminiEmbedding{relay: newRelay(in, out, r.Upstream, target)}
	g.rewritten = true
	g.written = bufpool.Get(int(in.facts.Size))
	var err error
	g.written.B, g.back, err = operation.EmbeddingsForGemini(g.written.B, in.json(), target.Model.Name)
	if err != nil {
		g.release()
		return nil, err
	}
	g.request.Body = [][]byte{g.written.B}
	return g, nil
}

func (g *geminiEmbedding) sentFacts() wire.Facts { return g.in.facts }

// fetch writes the answer at once, since only that shows whether it is whole.
func (g *geminiEmbedding) fetch(ctx context.Context) *exchange.Result {
	res := g.send(ctx, nil)
	if !res.Answered {
		return res
	}
	buf := g.out.buffer()
	var whole bool
	buf.B, whole = g.back.AppendAnswer(buf.B, res.Body.B, g.in.facts.Model, res.Usage.Prompt())
	if !whole {
		res.Ending = wire.Broken(end.MalformedResponse)
		res.Answered = false
	}
	return res
}

func (g *geminiEmbedding) canSay(o *wire.Outcome) bool { return o.Answered }

func (g *geminiEmbedding) finish(*exchange.Result, *wire.Closing) []byte { return g.out.buffer().B }
