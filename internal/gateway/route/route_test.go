package route

import (
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/llm"
)

var now = time.Unix(1_800_000_000, 0)

// table has the model "m", with a route on provider a, b, … for each weight.
func table(t *testing.T, weights ...int) (*Table, []*Route) {
	spec := Spec{Models: map[string][]Entry{}}
	for i, w := range weights {
		name := string(rune('a' + i))
		spec.Providers = append(spec.Providers, exchange.Provider{Name: name, Dialect: llm.Chat, BaseURL: "http://127.0.0.1:1"})
		spec.Models["m"] = append(spec.Models["m"], Entry{Provider: name, Weight: w, Model: llm.Model{Name: "x", Price: &llm.Price{}}})
	}
	table, err := New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return table, table.Resolve("m", llm.Chat)
}

func TestWeightsShareConversations(t *testing.T) {
	table, routes := table(t, 0, 3, 1)
	firsts := map[string]int{}
	for id := range uint64(4000) {
		c := Conversation{ID: id + 1}
		first := table.Choose(routes, c, now).Routes[0]
		if firsts[first.Provider]++; table.Choose(routes, c, now).Routes[0] != first {
			t.Fatal("a conversation moved")
		}
	}
	if firsts["a"] != 0 || firsts["c"] < 880 || firsts["c"] > 1120 {
		t.Errorf("shares = %v", firsts)
	}
}

func TestHealthFollowsTheResetAndAConversationStays(t *testing.T) {
	table, routes := table(t, 0, 0)
	first := func(c Conversation, after time.Duration) string {
		choice := table.Choose(routes, c, now.Add(after))
		choice.Served(choice.Routes[0], now.Add(after))
		return choice.Routes[0].Provider
	}
	routes[0].Report(retry.Attempt{Ending: end.Ending{Reason: end.UsageLimit, ResetsAt: now.Add(time.Minute)}}, now)
	got := first(Conversation{1, 100}, 59*time.Second) + // cooling
		first(Conversation{2, 100}, time.Minute) + // a new conversation, after the reset
		first(Conversation{1, 200}, time.Minute) + // the old one has grown, and keeps its cache
		first(Conversation{1, 300}, time.Hour) // its cache is gone
	if got != "baba" {
		t.Errorf("routes = %s", got)
	}
}

func TestWhatIsTheCallersFaultCoolsNothing(t *testing.T) {
	table, routes := table(t, 0, 0)
	for _, e := range []end.Ending{{Reason: end.ContextWindow}, {Reason: end.InvalidRequest}, {Reason: end.Refusal}, exchange.HungUp} {
		if routes[0].Report(retry.Attempt{Ending: e}, now); table.Choose(routes, Conversation{}, now).Routes[0] != routes[0] {
			t.Errorf("%s cooled the route", e.Reason)
		}
	}
}

func TestAnAliasKeepsItsFiguresToItself(t *testing.T) {
	table, _ := table(t, 0)
	if table.Resolve("m", llm.Chat)[0].Model.Price == nil || table.Resolve("a/x", llm.Chat)[0].Model.Price != nil {
		t.Error("m must be priced, and a/x unpriced")
	}
	if table.Resolve("z/x", llm.Chat) != nil {
		t.Error("z/x must be unknown")
	}
}
