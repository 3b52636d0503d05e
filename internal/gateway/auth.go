package gateway

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/provider/wire"
)

// keyHeaders are where the dialects' SDKs put a key.
var keyHeaders = [...]string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"}

// authenticate returns the key that a request carries.
func (g *Gateway) authenticate(ctx context.Context, h http.Header) (*keys.Key, *wire.Failure) {
	key, err := g.opts.Keys.Authenticate(ctx, findSecret(h))
	switch {
	case err == nil:
		return key, nil
	case errors.Is(err, keys.ErrExpired):
		return nil, ownFailure(end.Auth, end.KeyExpired, err.Error())
	case errors.Is(err, keys.ErrInvalid):
		return nil, ownFailure(end.Auth, end.InvalidKey, "make one with: finis keys create NAME")
	default:
		g.opts.Log.Error("cannot check a key", "error", err)
		return nil, ownFailure(end.Error, end.InternalAuthority, "")
	}
}

// findSecret returns the first value that looks like a finis key. An agent may
// send a credential of its own in another header.
func findSecret(h http.Header) string {
	for _, name := range keyHeaders {
		values := h[name]
		if len(values) == 0 {
			continue
		}
		afterScheme := values[0][strings.LastIndexByte(values[0], ' ')+1:]
		if strings.HasPrefix(afterScheme, keys.Prefix) {
			return afterScheme
		}
	}
	return ""
}
