package control

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A rule says who gets through to an operation with one input. It repeats the
// declaration on purpose, so that a mistake in either shows.
type rule struct {
	op string
	// input is JSON. $child is an agent, $turn its turn and $call its call, and $outside is a call of
	// outer-ops. $who is the credential's name.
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

	// The tree of teams is in [world.addAccounts].
	allTeamsAdmin = "admin"
	allTeams      = "admin viewer"
	payAdmins     = "admin pay-admin"
	payTokens     = "admin viewer pay-admin pay-viewer"
	anyAdmin      = "admin pay-admin ops-admin"
	anyToken      = payTokens + " ops-admin ops-viewer"
)

var rules = []rule{
	{"run", `{"kind": "quits", "prompt": "hi"}`, anyAgent},
	{"run", `{"kind": "quits", "prompt": "hi", "env": ["A=b"]}`, noOther},
	{"run", `{"kind": "quits", "prompt": "hi", "args": ["-v"]}`, fullAgent + " stranger"},
	{"run", `{"kind": "quits", "prompt": "hi", "session": "s1"}`, fullAgent + " stranger"},
	{"run", `{"kind": "quits", "prompt": "hi", "images": ["/a.png"]}`, fullAgent + " stranger"},
	{"attach", `{"id": "$child", "lock": "/none"}`, noOther},
	{"send", `{"id": "$child", "prompt": "hi", "images": ["/a.png"]}`, fullAgent},
	{"run", `{"kind": "quits", "prompt": "hi", "team": "pay"}`, noOther},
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
	{"archive", `{"id": "$spare", "discard": true}`, fullAgent},
	{"rewind", `{"id": "$child", "files": true}`, fullAgent},
	{"merge", `{"id": "$child"}`, fullAgent},
	{"merge", `{"id": "$child", "env": ["A=b"]}`, noOther},
	{"diff", `{"id": "$child"}`, family},
	{"run", `{"kind": "quits", "prompt": "hi", "worktree": true, "setup": "true"}`, fullAgent + " stranger"},

	{"listAgents", `{}`, anyAgent},
	{"agentKinds", `{}`, anyAgent},
	{"listPlans", `{}`, anyAgent},
	{"events", `{}`, anyAgent},
	{"roster", `{"Limit": 5}`, noOther},
	{"inspectAgent", `{"id": "$child"}`, family},
	{"readRequests", `{"id": "$child"}`, family},
	{"findAgent", `{"id": "$child"}`, family},
	{"firstPrompt", `{"id": "$child"}`, family},
	{"story", `{"id": "$child", "Limit": 5}`, family},
	{"getTurn", `{"id": "$turn"}`, family},
	{"wait", `{"id": "$turn"}`, family},
	{"poll", `{"id": "$turn"}`, family},
	{"why", `{"id": "$turn"}`, family},
	{"logs", `{"id": "$child"}`, family},
	{"readLogPage", `{"id": "$child"}`, noOther},

	{"createKey", `{"name": "new-$who"}`, anyAdmin},
	{"createKey", `{"name": "fraud-$who", "team": "fraud"}`, payAdmins},
	{"createKey", `{"name": "corp-$who", "team": "outer-corp"}`, allTeamsAdmin},
	{"setKey", `{"name": "alice", "rpm": 5}`, payAdmins},
	{"setKey", `{"name": "alice", "team": "fraud"}`, payAdmins},
	{"setKey", `{"name": "moved-$who", "team": "outer-ops"}`, allTeamsAdmin},
	{"setKey", `{"name": "moved-$who", "remove": ["team"]}`, allTeamsAdmin},
	{"setKey", `{"name": "outer-loose", "rpm": 5}`, allTeamsAdmin},
	{"setKey", `{"name": "drifter", "team": "pay"}`, allTeamsAdmin},
	{"rotateKey", `{"name": "alice", "grace_ms": 1000}`, payAdmins},
	{"rotateKey", `{"name": "outer-loose"}`, allTeamsAdmin},
	{"rotateKey", `{"name": "$child"}`, noOther},
	{"getKey", `{"name": "alice"}`, payTokens},
	{"getKey", `{"name": "outer-loose"}`, allTeams},
	{"getKey", `{"name": "$child"}`, noOther},
	{"listKeys", `{}`, anyToken},
	{"callerKeys", `{"Limit": 99}`, anyToken},
	{"callerKeys", `{"Limit": 99, "Team": "fraud"}`, payTokens},
	{"keyBudget", `{"name": "alice"}`, noOther},
	{"revokeKey", `{"name": "spare-$who"}`, payAdmins},
	{"revokeKey", `{"name": "$child"}`, noOther},
	{"askKey", `{}`, noOther},

	{"createTeam", `{"name": "new-$who"}`, anyAdmin},
	{"createTeam", `{"name": "corp-$who", "team": "outer-corp"}`, allTeamsAdmin},
	{"setTeam", `{"name": "fraud", "budget_usd": "9"}`, payAdmins},
	{"setTeam", `{"name": "spare-viewer", "remove": ["team"]}`, allTeamsAdmin},
	{"setTeam", `{"name": "pay", "budget_usd": "99"}`, allTeamsAdmin},
	{"setTeam", `{"name": "pay", "period": "day"}`, allTeamsAdmin},
	{"setTeam", `{"name": "pay", "remove": ["rpm"]}`, allTeamsAdmin},
	{"setTeam", `{"name": "pay", "team": "outer-corp"}`, allTeamsAdmin},
	{"getTeam", `{"name": "pay"}`, payTokens},
	{"getTeam", `{"name": "outer-corp"}`, allTeams},
	{"listTeams", `{}`, anyToken},
	{"teamIsEmpty", `{"name": "spare-$who"}`, payAdmins},
	{"teamIsEmpty", `{"name": "pay"}`, allTeamsAdmin},
	{"deleteTeam", `{"name": "spare-$who"}`, payAdmins},
	{"deleteTeam", `{"name": "pay"}`, allTeamsAdmin}, // which then hears that it is not empty

	{"createToken", `{"name": "new", "role": "viewer", "team": "pay"}`, noOther},
	{"listTokens", `{}`, noOther},
	{"revokeToken", `{"name": "new"}`, noOther},
	{"audit", `{"limit": 999}`, anyToken},
	{"audit", `{"team": "fraud"}`, payTokens},

	{"listCalls", `{}`, anyToken},
	{"listCalls", `{"key": "outer-key"}`, anyToken},
	{"listCalls", `{"team": "pay"}`, payTokens},
	{"getSaid", `{"id": "$call"}`, noOther},
	{"getCall", `{"id": "$call"}`, family + " " + payTokens},
	{"getCall", `{"id": "$outside"}`, allTeams + " ops-admin ops-viewer"},
	{"why", `{"id": "$call"}`, family + " " + payTokens},
	{"why", `{"id": "$outside"}`, allTeams + " ops-admin ops-viewer"},
	{"usage", `{"by": ["key", "team", "model", "provider", "user", "session", "tag:project"]}`, anyToken},
	{"usage", `{"by": ["user"], "top": 9, "key": "outer-key"}`, anyToken},
	{"usage", `{"team": "outer-corp"}`, allTeams},
	{"countNeedy", `{}`, noOther},
	{"rank", `{"Of": "key", "Top": 9}`, anyToken},
	{"rank", `{"Of": "tag:project", "Top": 9}`, anyToken},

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
	{"ownUsage", `{}`, noOther},
	{"updateModels", `{}`, noOther},
	{"createLink", `{}`, anyToken},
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
			allowed := append(strings.Fields(r.allowed), "owner")
			// Those who must be refused go first, while the input's target still exists.
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(w.credentials)), func(name string) bool {
				return slices.Contains(allowed, name)
			})
			for _, name := range append(names, allowed...) {
				w.try(t, r, name, slices.Contains(allowed, name))
			}
		})
	}
}

// try has one credential call an operation, and checks what it learns and what it changes.
func (w *world) try(t *testing.T, r rule, name string, allowed bool) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	input := strings.ReplaceAll(w.expand(r.input), "$who", name)
	before := w.lastChange()
	out, err := operations[r.op].doJSON(ctx, w.Service, w.credentials[name], jsontext.Value(input))
	switch {
	case err != nil && AsError(err).Kind == Internal:
		t.Errorf("%s: %v", name, err)
	case allowed && refused(err):
		t.Errorf("%s is refused: %v", name, err)
	case !allowed && !refused(err):
		t.Errorf("%s is let through, and gets %v", name, err)
	case (!allowed || strings.HasSuffix(name, "viewer")) && w.lastChange() != before:
		t.Errorf("%s has made a change", name)
	}

	if !strings.HasPrefix(name, "pay-") {
		return
	}
	text, _ := json.Marshal(out) // a stream has no text
	for _, outside := range regexp.MustCompile(`outer-\w+`).FindAllString(fmt.Sprintf("%s %v", text, err), -1) {
		if !strings.Contains(input, outside) {
			t.Errorf("%s learns of %s from %s, %v", name, outside, text, err)
		}
	}
}

func TestOnlyTheOwnersTokenIsTheOwners(t *testing.T) {
	w := newWorld(t)
	others := []string{"", "owner-toke", "owner-token ", w.gatewayKey, "finisagent_unknown", "finistoken_unknown"}
	for _, token := range others {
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
