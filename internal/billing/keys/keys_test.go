package keys

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/money"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func create(t *testing.T, s *Store, k Key) (*Key, string) {
	t.Helper()
	key, secret, err := s.Create(t.Context(), k)
	if err != nil {
		t.Fatal(err)
	}
	return key, secret
}

func expect(t *testing.T, s *Store, secret string, want error) *Key {
	t.Helper()
	k, err := s.Authenticate(t.Context(), secret)
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
	return k
}

// age makes the store's copy as old as a wait of d would.
func age(s *Store, d time.Duration) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.cache.readAt = s.cache.readAt.Add(-d)
}

func TestLifeOfAKey(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		here, there := NewStore(db), NewStore(db)
		parent, first := create(t, here, Key{Name: "ci", Budget: new(money.Dollar), Period: "Week", Models: []string{"a*", "b"}, RPM: 2, Concurrent: 3})
		if k := expect(t, there, first, nil); k.ID != parent.ID || *k.Budget != money.Dollar || k.Period != Week || k.RPM != 2 || k.Concurrent != 3 || !k.Allows("b") || k.Allows("c") {
			t.Errorf("got %+v", k)
		}
		_, childSecret := create(t, here, Key{Name: "child", Parent: parent.ID, Agent: "agent_1"})
		expect(t, there, childSecret, nil)
		if _, _, err := here.Create(t.Context(), Key{Name: "ci"}); !errors.Is(err, ErrExists) {
			t.Errorf("the same name again: %v", err)
		}

		second, err := here.Rotate(t.Context(), "ci")
		if err != nil {
			t.Fatal(err)
		}
		expect(t, here, first, ErrInvalid)
		expect(t, here, second, nil)
		expect(t, there, second, nil)
		if err := here.Revoke(t.Context(), "ci"); err != nil {
			t.Fatal(err)
		}
		expect(t, here, second, ErrInvalid)
		age(there, 2*time.Second)
		expect(t, there, second, ErrInvalid)
		if err := here.Revoke(t.Context(), "ci"); !errors.Is(err, ErrNotFound) {
			t.Errorf("revoked twice: %v", err)
		}

		if child := expect(t, NewStore(db), childSecret, nil); !child.Budgeted() || child.Above().ID != parent.ID {
			t.Errorf("the child lost its parent's budget: %+v", child)
		}
		create(t, here, Key{Name: "ci"})
		if list, err := here.List(t.Context()); err != nil || len(list) != 2 || !list[0].Budgeted() || list[1].Budgeted() {
			t.Errorf("got %v, %v", list, err)
		}
	})
}

func TestBadSettings(t *testing.T) {
	s := NewStore(dbtest.Open(t, dbtest.SQLite(t)))
	for _, k := range []Key{
		{}, {Name: " a"}, {Name: "a\x1b[2J"}, {Name: strings.Repeat("a", MaxName+1)}, {Name: "a", Period: Day},
		{Name: "a", Period: "year", Budget: new(money.Cent)}, {Name: "a", RPM: -1}, {Name: "a", Models: []string{""}},
	} {
		if _, _, err := s.Create(t.Context(), k); !errors.Is(err, ErrBadKey) {
			t.Errorf("%+v: %v", k, err)
		}
	}
	if _, _, err := s.Create(t.Context(), Key{Name: "a", Parent: 9}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing parent: %v", err)
	}
}

func TestOnlyTheHashIsStored(t *testing.T) {
	path := dbtest.SQLite(t)
	_, secret := create(t, NewStore(dbtest.Open(t, path)), Key{Name: "canary"})
	files, _ := filepath.Glob(path + "*")
	var all string
	for _, file := range files {
		b, _ := os.ReadFile(file)
		all += string(b)
	}
	if !strings.Contains(all, "canary") || strings.Contains(all, strings.TrimPrefix(secret, Prefix)) {
		t.Error("the files lack the key, or hold its secret")
	}
}

func TestDatabaseFailure(t *testing.T) {
	db := dbtest.Open(t, dbtest.SQLite(t))
	s := NewStore(db)
	_, secret := create(t, s, Key{Name: "ci"})
	expect(t, s, secret, nil)
	_ = db.Close()
	age(s, time.Minute)
	expect(t, s, secret, nil)
	expect(t, s, "sk-other", ErrInvalid)
	unknown, _ := newSecret()
	if _, err := s.Authenticate(t.Context(), unknown); err == nil || errors.Is(err, ErrInvalid) {
		t.Errorf("an unknown key with no database: %v", err)
	}
}

func TestBadKeysShareReads(t *testing.T) {
	const callers, each = 50, 4
	s := NewStore(dbtest.Open(t, dbtest.SQLite(t)))
	var reads sync.Map
	var wg sync.WaitGroup
	began := time.Now()
	for range callers {
		wg.Go(func() {
			for range each {
				secret, _ := newSecret()
				if _, err := s.Authenticate(t.Context(), secret); !errors.Is(err, ErrInvalid) {
					t.Error(err)
				}
				s.cache.mu.Lock()
				reads.Store(s.cache.triedAt, true)
				s.cache.mu.Unlock()
			}
		})
	}
	wg.Wait()
	n := 0
	for range reads.Range {
		n++
	}
	if most := int(time.Since(began)/refreshGap) + 1; n > most {
		t.Errorf("%d reads, want at most %d", n, most)
	}
}

func TestAuthenticateDoesNotAllocate(t *testing.T) {
	s := NewStore(dbtest.Open(t, dbtest.SQLite(t)))
	_, secret := create(t, s, Key{Name: "ci", Models: []string{"claude-*"}})
	ctx := t.Context()
	if n := testing.AllocsPerRun(10_000, func() {
		if k, err := s.Authenticate(ctx, secret); err != nil || !k.Allows("claude-x") {
			t.Fatal(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestMatchAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[aé/*?\[]{0,5}`).Draw(t, "pattern"), rapid.StringMatching(`[aé/\[]{0,5}`).Draw(t, "name")
		re := strings.NewReplacer("*", ".*", "?", ".", "[", `\[`).Replace(pattern)
		if want := regexp.MustCompile("^" + re + "$").MatchString(name); match(pattern, name) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func TestPeriods(t *testing.T) {
	at := time.Date(2028, 2, 28, 1, 0, 0, 0, time.FixedZone("", 2*3600)) // still Sunday in UTC
	for p, want := range map[Period]string{
		Life: "0001-01-01 0001-01-01", Day: "2028-02-27 2028-02-28", Week: "2028-02-21 2028-02-28", Month: "2028-02-01 2028-03-01",
	} {
		if start, end := p.Span(at); start.Format(time.DateOnly)+" "+end.Format(time.DateOnly) != want {
			t.Errorf("%s: %v to %v", p, start, end)
		}
	}
}
