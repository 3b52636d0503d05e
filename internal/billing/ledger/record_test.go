package ledger

import (
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func isStored(f reflect.StructField) bool {
	return f.IsExported() && (f.Tag.Get("json") != "-" || f.Name == "KeyID" || f.Name == "TeamPath")
}

// populate sets v's exported fields by reflection, so that one which the codec lacks fails the test.
func populate(t *rapid.T, v reflect.Value) {
	if v.Type() == reflect.TypeFor[time.Time]() {
		v.Set(reflect.ValueOf(time.UnixMilli(rapid.Int64Range(1, 1<<42).Draw(t, "ms")).UTC()))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if isStored(field) && rapid.Bool().Draw(t, field.Name) {
				populate(t, value)
			}
		}
		if e, ok := v.Addr().Interface().(*end.Ending); ok {
			if e.Group = ""; e.Reason != "" {
				e.Group = e.Reason.Group()
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(t, v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		populate(t, v.Index(rapid.IntRange(0, 1).Draw(t, "index")))
	case reflect.Map:
		v.Set(reflect.ValueOf(Tags{"env": "ci", "project": rapid.StringMatching(`[a-zé"]{1,9}`).Draw(t, "tag")}))
	case reflect.String:
		v.SetString(rapid.StringMatching("[a-zé ]{0,9}").Draw(t, "text"))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Uint8:
		v.SetUint(1)
	default:
		v.SetInt(rapid.Int64().Draw(t, "number"))
	}
}

func TestRecordKeepsEveryField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := new(Call)
		populate(t, reflect.ValueOf(want).Elem())
		got, err := readRecord(appendRecord(nil, want))
		must(t, err)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Call{})); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestTablesKeepEveryField(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *sqldb.DB) {
		l := observer(db)
		var id ID
		rapid.Check(t, func(t *rapid.T) {
			want := new(Call)
			populate(t, reflect.ValueOf(want).Elem())
			id++
			want.ID = id
			if len(want.Attempts) > 0 && rapid.Bool().Draw(t, "one plain attempt") {
				a := want.Attempts[0]
				a.Ending, a.Usage = want.Ending, want.Usage
				a.Cost = want.Cost
				want.Attempts = []Attempt{a}
			}
			store(t, db, want)
			if diff := cmp.Diff(want, record(t, l, id), cmpopts.IgnoreUnexported(Call{})); diff != "" {
				t.Fatal(diff)
			}
		})
	})
}

func sample() *Call {
	done := end.Ending{Reason: end.EndTurn, Source: end.FromProvider, Native: "end_turn"}.Fill()
	usage := llm.Usage{Input: 10, CacheRead: 2000, CacheWrite: 1000, Output: 100, Source: llm.Reported}
	return &Call{
		ID: 0xabc, Key: "ci", Model: "fast", Dialect: llm.Chat, StartedAt: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), DurationMS: 412,
		Ending: done, Usage: usage, Cost: new(money.USD(3_920_000)), Notes: llm.Notes{{Code: llm.MaxTokensClamped, Param: "max_tokens"}},
		Attempts: []Attempt{{Provider: "acme", Model: "acme-small", Status: 200, Ending: done, Usage: usage}},
	}
}

func TestRecordAsJSON(t *testing.T) {
	const (
		ending = `"ending":{"reason":"end_turn","group":"finished","next":"none","summary":"Finished","source":"provider","native":"end_turn"},`
		usage  = `"usage":{"input":10,"cache_read":2000,"cache_write":1000,"output":100,"reasoning":0,"source":"reported"},`
		want   = `{"id":"call_0000000000000abc","key":"ci","model":"fast","dialect":"chat","started_at":"2027-01-02T03:04:05Z","duration_ms":412,` +
			ending + usage + `"cost_usd":"0.00392","notes":[{"code":"max_tokens_clamped","param":"max_tokens"}],` +
			`"attempts":[{"provider":"acme","model":"acme-small","status":200,"duration_ms":0,` + ending + usage + `"cost_usd":null}]}`
	)
	c, err := readRecord(appendRecord(nil, sample()))
	must(t, err)
	if got, err := json.Marshal(c); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(appendRecord(nil, sample()))
	f.Fuzz(func(t *testing.T, b []byte) {
		c, err := readRecord(b)
		if err != nil {
			return
		}
		if again, err := readRecord(appendRecord(nil, c)); err != nil || again.ID != c.ID || amount(again.Cost) != amount(c.Cost) {
			t.Errorf("%+v came back as %+v, %v", c, again, err)
		}
	})
}

func TestIDText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := ID(rapid.Int64Min(0).Draw(t, "a")), ID(rapid.Int64Min(0).Draw(t, "b"))
		if got, err := ParseID(a.String()); err != nil || got != a || (a < b) != (a.String() < b.String()) {
			t.Fatalf("%v came back as %v, %v", a, got, err)
		}
		prefix := a.String()[:rapid.IntRange(len(IDPrefix)+1, len(a.String())).Draw(t, "length")]
		first, last, err := ParsePrefix(prefix)
		if err != nil || a < first || a > last || (first <= b && b <= last) != strings.HasPrefix(b.String(), prefix) {
			t.Fatalf("%s is %v to %v, %v", prefix, first, last, err)
		}
	})
	for _, bad := range []string{"", "call_", "call_12", "call_8000000000000000", "call_-000000000000001", "call_00000000000000001", "turn_1"} {
		if id, err := ParseID(bad); err == nil {
			t.Errorf("%q read as %v", bad, id)
		}
	}
}

// A call allocates nothing of its own: what is counted here is its share of a commit's.
func TestAllocations(t *testing.T) {
	const callers, each, most = 32, 64, 8
	db := dbtest.Open(t, dbtest.SQLite(t))
	l, k := start(t, db, calm(time.Now)), newKey(t, db, keys.Key{Name: "ci", Budget: new(1000 * money.Dollar)})
	perCall := testing.AllocsPerRun(2, func() { // on one core
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				call := newCaller(l)
				for range each {
					if err := call(k, nil); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
	}) / (callers * each)
	if perCall > most {
		t.Errorf("%.1f allocations a call, want at most %d", perCall, most)
	}
}
