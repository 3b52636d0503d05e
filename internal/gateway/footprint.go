package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/memory"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// How long a call waits for memory. An answer waits longer, since it is paid for. Tests shorten these.
var (
	requestMemoryWait = 10 * time.Second
	answerMemoryWait  = time.Minute
)

// A part is one of the things for which a call needs memory.
type part int

const (
	bodyPart     part = iota // the caller's body, until no other route can be tried
	attemptPart              // what one attempt makes of that body
	answerPart               // the buffers of the provider's answer, and what is decoded from them
	gatheredPart             // what a stream has to keep until its end
	partCount
)

// A footprint is the memory that one call has of the gateway's allowance.
type footprint struct {
	ctx       context.Context
	allowance *memory.Allowance
	lease     memory.Lease
	parts     [partCount]int64
}

// resize sets a part's size. It is called before the memory is allocated, and
// after it is dropped. Only growing can wait or fail.
func (f *footprint) resize(p part, size int64) *wire.Failure {
	change := size - f.parts[p]
	switch {
	case change < 0:
		f.lease.Shrink(-change)
	case change > 0:
		wait := requestMemoryWait
		if p >= answerPart {
			wait = answerMemoryWait
		}
		if err := f.lease.Grow(f.ctx, change, wait); err != nil {
			return f.explain(err, p)
		}
	}
	f.parts[p] = size
	return nil
}

// add makes a part larger.
func (f *footprint) add(p part, more int64) *wire.Failure { return f.resize(p, f.parts[p]+more) }

// move counts one part's memory as another's.
func (f *footprint) move(from, to part) {
	f.parts[to] += f.parts[from]
	f.parts[from] = 0
}

// drop gives back the parts, to which nothing may refer any more.
func (f *footprint) drop(parts ...part) {
	var sum int64
	for _, p := range parts {
		sum += f.parts[p]
		f.parts[p] = 0
	}
	if sum > 0 {
		f.lease.Shrink(sum)
	}
}

func (f *footprint) explain(err error, p part) *wire.Failure {
	allowance := fmt.Sprintf("the gateway's allowance of %d MiB for bodies and answers", f.allowance.Size()>>20)
	tooLarge := "it needs more memory than one call can have of " + allowance + "; give finis more memory"
	switch {
	case errors.Is(err, memory.ErrBusy):
		busy := ownFailure(end.Overloaded, end.GatewayBusy, "other calls are using "+allowance)
		busy.Ending.RetryAfterMS = time.Second.Milliseconds()
		return busy
	case !errors.Is(err, memory.ErrTooLarge):
		return &wire.Failure{Ending: exchange.Cause(f.ctx)}
	case p >= answerPart:
		return ownFailure(end.Error, end.ResponseTooLarge, tooLarge)
	}
	return wire.Refuse(end.RequestTooLarge, "", tooLarge)
}

// largeBody is the size from which a request is looked at more closely before memory is spent on it.
const largeBody = 1 << 20

// decodedSize bounds the memory for decoding a body and writing it in another
// dialect. That grows with the number of its values: a message of one letter takes hundreds of bytes.
func decodedSize(body []byte) int64 {
	const copies, perValue = 3, 160
	size := copies * int64(len(body))
	if len(body) < largeBody/4 {
		return size // what its values add is gone again before another call gets a turn
	}
	return size + perValue*countValues(jsonx.Read(body))
}

func countValues(r *jsonx.Reader) int64 {
	count := int64(1)
	switch r.Kind() {
	case jx.Object:
		for range r.Object() {
			count += countValues(r)
		}
	case jx.Array:
		for range r.Array() {
			count += countValues(r)
		}
	}
	return count
}
