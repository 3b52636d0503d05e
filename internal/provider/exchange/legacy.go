package exchange

import (
	"context"
	"net/http"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
)

// An Exchange holds the arguments of [Upstream.Do].
type Exchange struct {
	Upstream    *Upstream
	Target      *wire.Target
	Body        [][]byte
	Forwarded   http.Header
	InputTokens int64
	Reading     wire.Reading
	Sink        Sink
}

// Do calls [Upstream.Do].
func (x *Exchange) Do(ctx context.Context) *Result {
	req := Request{Target: x.Target, Body: x.Body, Forwarded: x.Forwarded, InputTokens: x.InputTokens}
	x.Body = nil
	return x.Upstream.Do(ctx, &req, &x.Reading, x.Sink)
}

// EndLoan does nothing: the body is free from the first frame on.
func (x *Exchange) EndLoan() {}

// Abandon calls [Abandon].
func (x *Exchange) Abandon(why end.Ending) wire.Outcome {
	return Abandon(&Request{Target: x.Target, InputTokens: x.InputTokens}, &x.Reading, why)
}
