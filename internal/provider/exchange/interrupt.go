package exchange

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
)

// An Interrupt ends an exchange with its ending, as a context's cause or a sink's error.
type Interrupt struct{ Ending end.Ending }

func (i Interrupt) Error() string { return i.Ending.Summary }

// HungUp is the ending of a call whose caller left.
var HungUp = end.New(end.User, end.FromCaller)

var errHungUp, errTooLarge error = Interrupt{HungUp}, Interrupt{wire.Broken(end.ResponseTooLarge)}

// asInterrupt takes a sink's error for a hang-up, unless it says more.
func asInterrupt(err error) error {
	if _, ok := errors.AsType[Interrupt](err); ok {
		return err
	}
	return errHungUp
}

// Cause returns the ending for a context that is done.
func Cause(ctx context.Context) end.Ending {
	if i, ok := errors.AsType[Interrupt](context.Cause(ctx)); ok {
		return i.Ending
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return end.New(end.Timeout, end.FromCaller)
	}
	return HungUp
}

// interruption returns the ending for an error in mid-answer, and its cause.
func interruption(ctx context.Context, err error) (end.Ending, error) {
	if i, ok := errors.AsType[Interrupt](err); ok {
		return i.Ending, nil
	}
	if ctx.Err() != nil {
		return Cause(ctx), context.Cause(ctx)
	}
	return end.New(end.Disconnected, end.FromFinis), err
}

// working is how long a provider must have had a request before a broken
// connection is taken for lost work, and not for one that was closing anyway.
const working = 2 * time.Second

// unanswered sets the result of a request that got no headers.
func (x *Exchange) unanswered(ctx context.Context, err error, res *Result) {
	res.Ending, res.Err = interruption(ctx, err)
	if x.connected.Load() && (ctx.Err() != nil || time.Since(x.started) >= working) {
		res.Outcome = x.outcome(res.Ending, nil) // the provider may bill it
	} else if ctx.Err() == nil {
		res.Ending = unreachable(err)
	}
}

func unreachable(err error) end.Ending {
	e := end.Ending{Reason: end.Unreachable, Source: end.FromFinis}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		e.Code = end.BadCertificate
	} else if n, ok := errors.AsType[net.Error](err); ok && n.Timeout() {
		e.Code = end.ConnectTimeout
	}
	return e.Fill()
}

// Failure returns the result as an error for the caller.
func (r *Result) Failure(u *Upstream) *wire.Failure {
	f := &wire.Failure{Ending: r.Ending, Relayed: r.Relayed, Dialect: u.Dialect}
	if r.Status >= 300 {
		f.Status = r.Status
	}
	return f
}
