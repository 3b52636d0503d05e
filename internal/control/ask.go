package control

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"

	"github.com/finis/finis/internal/billing/keys"
)

const askKeyFile = "ask.key"

// AskKey returns the gateway key under which the owner's own questions are
// recorded. It is made on first use, and again if it was revoked.
var AskKey = declare(Op[None, NewKey]{
	name:    "askKey",
	summary: "Get the gateway key that `finis ask` uses.",
	access:  ownerOnly,
	run:     (*Service).askKey,
})

func (s *Service) askKey(ctx context.Context, _ Principal, _ None) (NewKey, error) {
	stored, _ := os.ReadFile(s.Home.Path(askKeyFile)) // what cannot be read is replaced
	secret := string(stored)
	key, err := s.Keys.Authenticate(ctx, secret)
	if errors.Is(err, keys.ErrInvalid) {
		key, secret, err = s.Keys.Create(ctx, keys.Key{Name: "ask"})
		if errors.Is(err, keys.ErrExists) { // the user's own, or another replica's
			key, secret, err = s.Keys.Create(ctx, keys.Key{Name: "ask-" + strings.ToLower(rand.Text()[:6])})
		}
		if err == nil {
			err = s.Home.WriteFile(askKeyFile, []byte(secret))
		}
	}
	if err != nil {
		return NewKey{}, err
	}
	return NewKey{key.Name, secret}, nil
}
