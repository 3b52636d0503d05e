package gateway

import (
	"context"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// maxPreamble is how much of a stream is held back for a failover. A Responses
// stream begins by repeating the request's tools, twice.
const maxPreamble = 1 << 20

// maxPreambleAge is how long it is held back while the provider shows that it is alive. Some
// agents count keep-alives only after a stream's first event, and give up after five minutes without.
var maxPreambleAge = 2 * time.Minute

// A relay is what [passThrough] and [translation] share: one request to a
// provider, whose answer goes to the caller once it has content.
type relay struct {
	in       *request
	out      *output
	upstream *exchange.Upstream
	request  exchange.Request
	reading  wire.Reading
	sentAt   time.Time
	// written holds the request's body if finis wrote it, and is nil if that is the caller's own.
	written *bufpool.Buffer
	// rewritten is set if the answer is written anew, which takes more memory than passing it on.
	rewritten bool
	// heldBack is the size of the frames that wait for the call's end.
	heldBack int
}

func newRelay(in *request, out *output, upstream *exchange.Upstream, target *wire.Target) relay {
	request := exchange.Request{Target: target, InputTokens: in.facts.InputTokens()}
	return relay{in: in, out: out, upstream: upstream, request: request}
}

func (r *relay) send(ctx context.Context, sink exchange.Sink) *exchange.Result {
	if r.request.Target.Stream {
		r.out.startKeepAlives()
	}
	r.sentAt = time.Now()
	r.request.Memory = r
	r.request.HeaderSink = r
	r.Header(nil) // an earlier attempt's says nothing of this one
	return r.upstream.Do(ctx, &r.request, &r.reading, sink)
}

// Resize implements [exchange.Memory].
func (r *relay) Resize(buffers, unread int) error {
	copies := 1 // the decoder unescapes the text
	switch {
	case r.rewritten:
		copies = 5 // and it is gathered, and escaped again, in buffers that grow by steps
	case r.request.Target.Stream:
		copies = 2 // and the frame is copied to the output
	case r.request.Target.Op.Codec != nil:
		copies = 0
	}
	return r.lease(answerPart, int64(buffers+copies*unread))
}

// leaseGathered covers what a stream keeps until its end. That is little for most, and nothing is leased then.
func (r *relay) leaseGathered() error {
	const unleased = 256 << 10
	text, calls := r.reading.Size()
	size := int64(r.heldBack+r.out.buffered()) + 2*calls
	if r.rewritten {
		size += 6 * (text + calls) // a Responses stream ends by saying it all again, four times
	}
	if size <= max(r.in.memory.parts[gatheredPart], unleased) {
		return nil
	}
	return r.lease(gatheredPart, size+size/4)
}

func (r *relay) lease(p part, size int64) error {
	if failure := r.in.memory.resize(p, size); failure != nil {
		return exchange.Interrupt{Ending: failure.Ending}
	}
	return nil
}

// commitOnContent ends the chance of a failover once the model has written
// something. The request is of no more use then, and a stream may last for minutes.
func (r *relay) commitOnContent() {
	if r.out.committed {
		return
	}
	if r.reading.HasContent() || r.out.buffered() > maxPreamble || time.Since(r.sentAt) > maxPreambleAge {
		r.release()
		r.in.release()
		r.out.commit(r.request.Target.NotesWith(r.reading.Notes))
	}
}

// Flush implements [exchange.Sink].
func (r *relay) Flush() error {
	if err := r.leaseGathered(); err != nil {
		return err
	}
	if !r.out.committed {
		return nil
	}
	return r.out.flush()
}

func (r *relay) relayed() *relay { return r }

func (r *relay) abandon(why end.Ending) wire.Outcome {
	return exchange.Abandon(&r.request, &r.reading, why)
}

func (r *relay) release() {
	r.request.Body = nil
	r.written.Release()
	r.written = nil
	r.in.memory.drop(attemptPart)
}

// usageSoFar is the provider's count, or an estimate of the input until there is one.
func (r *relay) usageSoFar() llm.Usage {
	if r.reading.Usage.Prompt() > 0 {
		return r.reading.Usage
	}
	return llm.Usage{Input: r.request.InputTokens, Source: llm.Estimated}
}
