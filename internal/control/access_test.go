package control

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// A rule says who gets through to an operation with one input. It repeats the
// declaration on purpose, so that a mistake in either shows.
type rule struct {
	op string
	// input is JSON. $child is an agent, $turn its turn and $call its call.
	input string
	// allowed names the credentials, beside the owner's, that are let through.
	allowed string
}

// The credentials are the keys of [world.credentials].
const (
	noOther   = ""
	family    = "parent full-parent"
	anyAgent  = family + " stranger"
	fullAgent = "full-parent"
)

var rules = []rule{
	{"run", `{"kind": "quits", "prompt": "hi"}`, anyAgent},
	{"run", `{"kind": "quits", "prompt": "hi", "env": ["A=b"]}`, noOther},
	{"send", `{"id": "$child", "prompt": "hi"}`, family},
	{"send", `{"id": "$child", "prompt": "hi", "env": ["A=b"]}`, noOther},
	{"resume", `{"id": "$child"}`, family},
	{"resume", `{"id": "$child", "budget_usd": "5"}`, noOther},
	{"resume", `{"id": "$child", "env": ["A=b"]}`, noOther},
	{"stop", `{"id": "$child"}`, family},
	{"reloadAgent", `{"id": "$child"}`, family},
	{"rewind", `{"id": "$child"}`, family},
	{"permit", `{"id": "$child", "decision": "deny"}`, family},
	{"permit", `{"id": "$child", "decision": "allow"}`, fullAgent},
	{"permit", `{"id": "$child", "decision": "always"}`, fullAgent},
	{"archive", `{"id": "$spare"}`, family},

	{"listAgents", `{}`, anyAgent},
	{"agentKinds", `{}`, anyAgent},
	{"events", `{}`, anyAgent},
	{"roster", `{"Limit": 5}`, noOther},
	{"inspectAgent", `{"id": "$child"}`, family},
	{"readRequests", `{"id": "$child"}`, family},
	{"firstPrompt", `{"id": "$child"}`, family},
	{"story", `{"id": "$child", "Limit": 5}`, family},
	{"getTurn", `{"id": "$turn"}`, family},
	{"wait", `{"id": "$turn"}`, family},
	{"poll", `{"id": "$turn"}`, family},
	{"why", `{"id": "$turn"}`, family},
	{"logs", `{"id": "$child"}`, family},
	{"readLogPage", `{"id": "$child"}`, noOther},

	{"createKey", `{"name": "new"}`, noOther},
	{"setKey", `{"name": "caller", "rpm": 5}`, noOther},
	{"listKeys", `{}`, noOther},
	{"callerKeys", `{"Limit": 5}`, noOther},
	{"keyBudget", `{"name": "caller"}`, noOther},
	{"revokeKey", `{"name": "caller"}`, noOther},
	{"askKey", `{}`, noOther},

	{"listCalls", `{}`, noOther},
	{"getCall", `{"id": "$call"}`, family},
	{"why", `{"id": "$call"}`, family},
	{"usage", `{}`, noOther},
	{"rank", `{"Of": "key", "Top": 1}`, noOther},

	{"createSchedule", `{"name": "daily", "every_ms": 86400000, "to": "$child", "prompt": "hi"}`, noOther},
	{"listSchedules", `{}`, noOther},
	{"inspectSchedule", `{"id": "daily"}`, noOther},
	{"pauseSchedule", `{"id": "daily"}`, noOther},
	{"resumeSchedule", `{"id": "daily"}`, noOther},
	{"runSchedule", `{"id": "daily"}`, noOther},
	{"deleteSchedule", `{"id": "daily"}`, noOther},

	{"listDeliveries", `{}`, noOther},
	{"retryDeliveries", `{}`, noOther},
	{"clearDeliveries", `{}`, noOther},
	{"listModels", `{}`, noOther},
	{"updateModels", `{}`, noOther},
	{"createLink", `{}`, noOther},
	{"reload", `{}`, noOther},
	{"shutdown", `{}`, noOther},
}

func TestEveryOperationHasARule(t *testing.T) {
	for name := range operations {
		if !slices.ContainsFunc(rules, func(r rule) bool { return r.op == name }) {
			t.Errorf("add a rule for the operation %q to access_test.go", name)
		}
	}
}

// refused reports whether a caller was kept out, or told that its target does not exist.
func refused(err error) bool {
	return err != nil && slices.Contains([]Kind{Forbidden, NotFound}, AsError(err).Kind)
}

func TestEveryOperationAgainstEveryCredential(t *testing.T) {
	w := newWorld(t)
	for _, r := range rules {
		t.Run(r.op+" "+r.input, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			allowed := append(strings.Fields(r.allowed), "owner")
			// Those who must be refused go first, while the input's target still exists.
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(w.credentials)), func(name string) bool {
				return slices.Contains(allowed, name)
			})
			for _, name := range append(names, allowed...) {
				input := jsontext.Value(w.expand(r.input))
				_, err := operations[r.op].doJSON(ctx, w.Service, w.credentials[name], input)
				switch {
				case err != nil && AsError(err).Kind == Internal:
					t.Errorf("%s: %v", name, err)
				case slices.Contains(allowed, name) && refused(err):
					t.Errorf("%s is refused: %v", name, err)
				case !slices.Contains(allowed, name) && !refused(err):
					t.Errorf("%s is let through, and gets %v", name, err)
				}
			}
		})
	}
}

func TestOnlyTheOwnersTokenIsTheOwners(t *testing.T) {
	w := newWorld(t)
	for _, token := range []string{"", "owner-toke", "owner-token ", w.gatewayKey, "finisagent_unknown"} {
		p, err := w.Authenticate(t.Context(), token)
		if err == nil || AsError(err).Kind != Unauthenticated || p != (Principal{}) {
			t.Errorf("%q gives %+v, %v", token, p, err)
		}
	}
}

// otherHost records what is sent to it, and has a second service carry that out.
type otherHost struct {
	SoleHost
	service *Service
	asked   []string
}

func (*otherHost) IsOther(string) bool { return true }

func (h *otherHost) Ask(ctx context.Context, _ string, request []byte) ([]byte, error) {
	h.asked = append(h.asked, string(request))
	return h.service.HandleRemote(ctx, request), nil
}

func TestARequestTravelsOnceAndWithoutItsShell(t *testing.T) {
	w := newWorld(t)
	there := &otherHost{service: w.Service}
	w.Hosts = there
	front := &Service{Mode: GatewayOnly, Agents: w.Agents, Hosts: there}
	message := Message{Ref: Ref{w.expand("$child")}, Prompt: "hi", Shell: Shell{Env: []string{"SECRET=1"}}}

	queued, err := Send.Do(t.Context(), front, Owner(), message)
	if err != nil || queued.Agent != message.ID {
		t.Fatalf("got %+v, %v", queued, err)
	}
	if len(there.asked) != 1 || strings.Contains(there.asked[0], "SECRET") {
		t.Errorf("the other host was asked %q", there.asked)
	}
	response := w.HandleRemote(t.Context(), []byte(`{"op": "createKey", "in": {"name": "remote"}}`))
	if !strings.Contains(string(response), `"error"`) {
		t.Errorf("an operation that does not travel was carried out: %s", response)
	}
}

func TestAModeRefusesWhatItCannotDo(t *testing.T) {
	for name, c := range map[string]struct {
		mode        Mode
		run, reload bool
	}{
		"offline":      {mode: Offline},
		"gateway only": {mode: GatewayOnly, reload: true},
		"supervising":  {mode: Supervising, reload: true, run: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Service{Mode: c.mode, Daemon: idleDaemon{}}
			if _, err := Reload.Do(t.Context(), s, Owner(), None{}); (err == nil) != c.reload {
				t.Errorf("reload gives %v", err)
			}
			if Run.Available(s, Owner()) != c.run {
				t.Errorf("run is available: %v", !c.run)
			}
		})
	}
}
