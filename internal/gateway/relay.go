package gateway

import (
	"context"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// maxPreamble is how much of a stream is held back for a failover. A Responses
// stream begins by repeating the request's tools, twice.
const maxPreamble = 1 << 20

// A relay is what [passThrough] and [translation] share: one request to a
// provider, whose answer goes to the caller once it has content.
type relay struct {
	in       *request
	out      *output
	upstream *exchange.Upstream
	request  exchange.Request
	reading  wire.Reading
	// written holds the request's body if finis wrote it, and is nil if that is the caller's own.
	written *bufpool.Buffer
}

func newRelay(in *request, out *output, upstream *exchange.Upstream, target *wire.Target) relay {
	request := exchange.Request{Target: target, InputTokens: in.facts.InputTokens()}
	return relay{in: in, out: out, upstream: upstream, request: request}
}

func (r *relay) send(ctx context.Context, sink exchange.Sink) *exchange.Result {
	if r.request.Target.Stream {
		r.out.startKeepAlives()
	}
	return r.upstream.Do(ctx, &r.request, &r.reading, sink)
}

// commitOnContent ends the chance of a failover once the model has written
// something. The request is of no more use then, and a stream may last for minutes.
func (r *relay) commitOnContent() {
	if r.out.committed {
		return
	}
	if r.reading.HasContent() || r.out.buffered() > maxPreamble {
		r.release()
		r.in.release()
		r.out.commit(r.request.Target.Notes)
	}
}

// Flush implements [exchange.Sink].
func (r *relay) Flush() error {
	if !r.out.committed {
		return nil
	}
	return r.out.flush()
}

func (r *relay) abandon(why end.Ending) wire.Outcome {
	return exchange.Abandon(&r.request, &r.reading, why)
}

func (r *relay) release() {
	r.request.Body = nil
	r.written.Release()
	r.written = nil
}

// usageSoFar is the provider's count, or an estimate of the input until there is one.
func (r *relay) usageSoFar() llm.Usage {
	if r.reading.Usage.Prompt() > 0 {
		return r.reading.Usage
	}
	return llm.Usage{Input: r.request.InputTokens, Source: llm.Estimated}
}
