package keys

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/money"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func createTeam(t *testing.T, s *Store, team Account) *Account {
	t.Helper()
	made, err := s.CreateTeam(t.Context(), team)
	must(t, err)
	return made
}

func TestTeamsBindTheKeysUnderThem(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		here, there := NewStore(db), NewStore(db)
		seenThere := func(secret string, want error) *Key {
			t.Helper()
			age(there, 2*time.Second)
			return expect(t, there, secret, want)
		}
		_, secret := create(t, here, Key{Name: "pay", Models: []string{"a*"}}) // a team may have the same name
		seenThere(secret, nil)
		company := createTeam(t, here, Account{Name: "company", Budget: new(money.Dollar), Models: []string{"*1"}})
		pay := createTeam(t, here, Account{Name: "pay", Parent: company.ID})
		_, err := here.SetLimits(t.Context(), "pay", func(k *Key) { k.Parent = pay.ID })
		must(t, err)

		k := seenThere(secret, nil)
		if k.Team().Name != "pay" || !k.Within(company.ID) || !k.Budgeted() || !k.Allows("a1") {
			t.Errorf("after the move: %+v", k)
		}
		if k.Forbidder("a2").ID != company.ID || k.Forbidder("b1") != k {
			t.Error("the wrong account forbids a model")
		}

		_, err = here.SetTeam(t.Context(), "company", func(a *Account) { a.TPM = 7 })
		must(t, err)
		if got := seenThere(secret, nil).Team().Above().TPM; got != 7 || k.Team().Above().TPM != 0 {
			t.Errorf("new calls see a limit of %d, or the copy that a call in flight reads has changed", got)
		}

		_, err = here.SetTeam(t.Context(), "company", func(a *Account) { a.ExpiresAt = time.Now() })
		must(t, err)
		seenThere(secret, ErrExpired)

		_, err = here.SetTeam(t.Context(), "pay", func(a *Account) { a.Parent = 0 })
		must(t, err)
		if k := seenThere(secret, nil); k.Within(company.ID) || !k.Within(pay.ID) || k.Budgeted() {
			t.Errorf("after its team left: %+v", k)
		}
		for team, want := range map[int64]int{pay.ID: 1, company.ID: 0} {
			if page, err := here.PageWithin(t.Context(), team, 0, 9); err != nil || len(page) != want {
				t.Errorf("team %d has the keys %v, %v", team, page, err)
			}
		}
	})
}

func TestTheTreeStaysATree(t *testing.T) {
	s, ctx := NewStore(dbtest.Open(t, dbtest.SQLite(t))), t.Context()
	var chain []*Account
	for parent := int64(0); len(chain) < MaxTeamDepth; parent = chain[len(chain)-1].ID {
		chain = append(chain, createTeam(t, s, Account{Name: fmt.Sprint("level", len(chain)), Parent: parent}))
	}
	deepest := chain[len(chain)-1]
	other, gone := createTeam(t, s, Account{Name: "other"}), createTeam(t, s, Account{Name: "gone"})
	key, _ := create(t, s, Key{Name: "parent", Agent: "parent", Parent: other.ID})
	create(t, s, Key{Name: "child", Agent: "child", Parent: key.ID})
	must(t, errors.Join(s.DeleteTeam(ctx, "gone"), s.Revoke(ctx, "parent")))
	move := func(name string, parent *Account) error {
		_, err := s.SetTeam(ctx, name, func(a *Account) { a.Parent = parent.ID })
		return err
	}
	_, taken := s.CreateTeam(ctx, Account{Name: "other"})
	for name, c := range map[string]struct{ got, want error }{
		"under itself":             {move("other", other), ErrBadKey},
		"under its descendant":     {move("level0", chain[3]), ErrBadKey},
		"too deep":                 {move("other", deepest), ErrBadKey},
		"its descendants too deep": {move("level0", other), ErrBadKey},
		"under a key":              {move("level0", key), ErrBadKey},
		"under a deleted team":     {move("other", gone), ErrNotFound},
		"a name that is taken":     {taken, ErrExists},
		"deleted with a team":      {s.DeleteTeam(ctx, "level0"), ErrNotEmpty},
		"deleted with an orphan":   {s.DeleteTeam(ctx, "other"), ErrNotEmpty},
	} {
		t.Run(name, func(t *testing.T) {
			if !errors.Is(c.got, c.want) {
				t.Errorf("got %v, want %v", c.got, c.want)
			}
		})
	}
}

func TestRotationWithGrace(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		s := NewStore(db)
		rotate := func(grace time.Duration) string {
			secret, err := s.RotateWithGrace(t.Context(), "ci", grace)
			must(t, err)
			return secret
		}
		key, first := create(t, s, Key{Name: "ci"})
		second, third := rotate(time.Hour), rotate(time.Hour)
		for _, secret := range []string{first, second, third} {
			if got := expect(t, s, secret, nil); got.ID != key.ID {
				t.Errorf("a secret opens %+v", got)
			}
		}
		fourth := rotate(time.Nanosecond)
		expect(t, s, first, ErrExpired)
		expect(t, s, third, ErrExpired)
		expect(t, s, fourth, nil)
		rotate(time.Hour)
		expect(t, s, third, ErrInvalid) // a longer grace revives nothing
		must(t, s.Revoke(t.Context(), "ci"))
		expect(t, s, fourth, ErrInvalid)
	})
}

func TestChangesAreLogged(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		s, ctx := NewStore(db), t.Context()
		pay := createTeam(t, s, Account{Name: "pay"})
		create(t, s, Key{Name: "outside"})
		create(t, s, Key{Name: "agent", Agent: "agent", Parent: pay.ID})
		lead := s.As("token lead")
		create(t, lead, Key{Name: "alice", Parent: pay.ID, Budget: new(50 * money.Dollar), Period: Day, RPM: 60})
		_, err := lead.SetLimits(ctx, "alice", func(k *Key) { k.Budget, k.TPM = nil, 9 })
		must(t, err)
		_, err = lead.Rotate(ctx, "alice")
		must(t, errors.Join(err, lead.Revoke(ctx, "alice")))
		for _, team := range []int64{pay.ID, 0} {
			_, err = s.SetLimits(ctx, "outside", func(k *Key) { k.Parent = team })
			must(t, err)
		}
		must(t, s.Revoke(ctx, "outside"))

		changes, err := s.Changes(ctx, pay.ID, 0, 99)
		must(t, err)
		var got []string
		for _, c := range slices.Backward(changes) {
			got = append(got, fmt.Sprintf("%s %s %s %s: %s", c.By, c.Action, c.Kind, c.Name, c.Detail))
		}
		want := []string{
			"owner created team pay: ",
			"token lead created key alice: team pay; budget $50; period day; rpm 60",
			"token lead changed key alice: budget from $50 to none; period from day to life; tpm from none to 9",
			"token lead rotated key alice: the old secret ends now",
			"token lead revoked key alice: ",
			"owner changed key outside: team from none to pay",
			"owner changed key outside: team from pay to none",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
		if older, err := s.Changes(ctx, 0, changes[5].Seq, 99); err != nil || len(older) != 2 {
			t.Errorf("before alice: %v, %v", older, err)
		}
	})
}
