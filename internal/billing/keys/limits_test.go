package keys

import (
	"errors"
	"testing"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/money"
)

func TestSetLimits(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		s, ctx := NewStore(db), t.Context()
		_, secret, err := s.Create(ctx, Key{Name: "ci", Budget: new(money.Cent), Period: Day, RPM: 5})
		_, _, agentErr := s.Create(ctx, Key{Name: "agent", Agent: "agent"})
		_, cacheErr := s.Authenticate(ctx, secret)
		raise := func(k *Key) { k.Budget = new(money.Dollar) }
		_, setErr := s.SetLimits(ctx, "ci", raise)
		if err := errors.Join(err, agentErr, cacheErr, setErr); err != nil {
			t.Fatal(err)
		}
		if k, err := s.Authenticate(ctx, secret); err != nil || *k.Budget != money.Dollar || k.Period != Day || k.RPM != 5 {
			t.Errorf("got %+v, %v", k, err)
		}
		for name, want := range map[string]error{"agent": ErrBadKey, "nobody": ErrNotFound} {
			if _, err := s.SetLimits(ctx, name, raise); !errors.Is(err, want) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestDescendantsSeeAnAgentsNewBudget(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		s, ctx := NewStore(db), t.Context()
		var parent int64
		var secret string
		for _, name := range []string{"root", "child", "grandchild"} {
			k, made, err := s.Create(ctx, Key{Name: name, Agent: name, Parent: parent, Budget: new(money.Dollar)})
			if err != nil {
				t.Fatal(err)
			}
			parent, secret = k.ID, made
		}
		_, err := s.Authenticate(ctx, secret)
		if err := errors.Join(err, s.SetBudget(ctx, "root", money.Cent)); err != nil {
			t.Fatal(err)
		}
		k, err := s.Authenticate(ctx, secret)
		if err != nil {
			t.Fatal(err)
		}
		if got := *k.Above().Above().Budget; got != money.Cent {
			t.Errorf("the grandchild is held to a root budget of %v", got)
		}
	})
}
