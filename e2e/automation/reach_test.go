package automation

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

func (r rig) request(token, method, path, body string) (status int, answer string) {
	req := must(http.NewRequestWithContext(r.t.Context(), method, r.URL+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	defer res.Body.Close()
	return res.StatusCode, string(must(io.ReadAll(res.Body)))
}

// The OpenAPI document gives the operations, so that a new one is tried too.
func TestATokenReachesOnlyItsOwnTree(t *testing.T) {
	r := newRig(t, "")
	root, rootToken := r.agent(r.owner())
	self, token := r.agent(api.Remote(r.URL, rootToken))
	child, _ := r.agent(api.Remote(r.URL, token))
	sibling, stranger := r.run(api.Remote(r.URL, rootToken), "say secret\nhang"), r.run(r.owner(), "say secret\nhang")
	outside := []string{root, r.inspect(root).Turns[0].ID, sibling.Agent, sibling.Turn, stranger.Agent, stranger.Turn}

	var doc struct {
		Paths   map[string]map[string]json.RawMessage
		Servers []struct{ URL string }
	}
	check(json.Unmarshal(must(api.OpenAPI()), &doc))
	bodies := map[string]string{"send": `{"prompt":"hi"}`, "permit": `{"decision":"deny"}`, "schedules": `{"prompt":"hi","every_ms":1000,"to":"` + stranger.Agent + `"}`}
	wildcard, tried := regexp.MustCompile(`\{\w+\}`), 0
	for path, methods := range doc.Paths {
		if path = api.Prefix + strings.TrimPrefix(path, api.Prefix); strings.HasSuffix(path, "/events") {
			continue
		}
		body := bodies[path[strings.LastIndex(path, "/")+1:]]
		for method := range methods {
			for _, id := range outside {
				status, answer := r.request(token, strings.ToUpper(method), wildcard.ReplaceAllString(path, id), body)
				named := wildcard.MatchString(path)
				switch tried++; {
				case named && status != http.StatusNotFound && status != http.StatusForbidden:
					t.Errorf("%s %s for %s: %d %s", method, path, id, status, answer)
				case status == http.StatusOK && (method != "get" || strings.Contains(answer, `"id":"`+id)):
					t.Errorf("%s %s: %s", method, path, answer)
				}
			}
		}
	}
	t.Logf("%d requests", tried)

	mine := api.Remote(r.URL, token)
	events := must(api.Events.Open(t.Context(), mine, control.None{}))
	for _, q := range []control.Queued{sibling, stranger} {
		if in := r.inspect(q.Agent); len(in.Turns) != 1 || in.Ending != nil || in.Archived {
			t.Errorf("it was reached: %+v", in)
		}
		must(api.Stop.Call(t.Context(), r.owner(), control.Ref{ID: q.Agent}))
	}
	busy := must(api.Send.Call(t.Context(), mine, control.Message{Ref: control.Ref{ID: child}, Prompt: "hang"}))
	daemon.Until(t, "the child to run", func() bool { return r.inspect(child).State == supervisor.Running })
	must(api.Stop.Call(t.Context(), mine, control.Ref{ID: child}))
	for e, err := range events {
		if must(e, err).Agent != self && e.Agent != child {
			t.Errorf("it heard %+v", e)
		}
		if e.Turn == busy.Turn && e.Ending != nil {
			if e.Ending.Reason != end.User || e.Ending.By != self {
				t.Errorf("its own child ended %+v", e.Ending)
			}
			break
		}
	}
	var seen []string
	for _, a := range must(api.ListAgents.Call(t.Context(), mine, control.AgentQuery{All: true})) {
		seen = append(seen, a.ID)
	}
	if len(seen) != 2 || !slices.Contains(seen, self) || !slices.Contains(seen, child) {
		t.Errorf("it lists %q", seen)
	}
}
