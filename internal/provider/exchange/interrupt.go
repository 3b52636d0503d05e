package exchange

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
)

// An Interrupt ends an exchange with its ending, as a context's cause or a sink's error.
type Interrupt struct {
	Ending end.Ending
	// Err, if set, is the cause, for [Result.Err].
	Err error
}

func (i Interrupt) Error() string { return i.Ending.Summary }

// HungUp is the ending of a call whose caller left.
var HungUp = end.New(end.User, end.FromCaller)

var (
	errHungUp   error = Interrupt{Ending: HungUp}
	errTooLarge error = Interrupt{Ending: wire.Broken(end.ResponseTooLarge)}
)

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
		return i.Ending, i.Err
	}
	if ctx.Err() != nil {
		return Cause(ctx), context.Cause(ctx)
	}
	return end.New(end.Disconnected, end.FromFinis), err
}

// notSent returns the ending of a request that the provider did not get.
func notSent(err error) end.Ending {
	if i, ok := errors.AsType[Interrupt](err); ok {
		return i.Ending
	}
	if _, ok := errors.AsType[*CredentialError](err); ok {
		return end.Ending{Reason: end.Auth, Source: end.FromFinis, Code: end.NoCredentials}.Fill()
	}
	e := end.Ending{Reason: end.Unreachable, Source: end.FromFinis}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		e.Code = end.BadCertificate
	} else if n, ok := errors.AsType[net.Error](err); ok && n.Timeout() {
		e.Code = end.ConnectTimeout
	}
	return e.Fill()
}
