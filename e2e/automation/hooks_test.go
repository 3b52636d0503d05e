package automation

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/observe/hooks"
	"github.com/finis/finis/internal/testenv"
)

func TestHooksHearOfRequestsAndEndings(t *testing.T) {
	requests := make(chan *http.Request, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		req.Body = io.NopCloser(strings.NewReader(string(must(io.ReadAll(req.Body)))))
		requests <- req
	}))
	defer webhook.Close()
	r := newRig(t, fmt.Sprintf(`hooks:
  - {on: [needs_input, turn_ended], groups: [stopped], command: %s}
  - {on: turn_ended, url: %q}
  - {on: turn_ended, command: [sh, -c, 'env >environment; exit 7']}
  - {on: turn_ended, command: [sleep, "600"]}
`, recorder, webhook.URL), "OPENAI_API_KEY=made-up", "CODEX_API_KEY=made-up")
	finished := r.wait(r.run(r.owner(), "hi").Turn)
	signer := must(standardwebhooks.NewWebhook(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(r.Home, "webhook.secret")))))))
	req := <-requests
	var e hooks.Event
	if body := must(io.ReadAll(req.Body)); signer.Verify(body, req.Header) != nil || json.Unmarshal(body, &e) != nil || e.Turn != finished.Turn {
		t.Errorf("the webhook got %s with %v", body, req.Header)
	}

	q := r.run(r.owner(), "ask")
	daemon.Until(t, "the request's event", func() bool { return len(r.recorded()) == 1 })
	r.Run(t, "stop", q.Agent)
	daemon.Until(t, "the stop's event", func() bool { return len(r.recorded()) == 2 })
	if got := r.recorded(); got[0].Event != "needs_input" || got[0].Request == "" || got[1].Turn != q.Turn || got[1].Ending.Reason != end.User {
		t.Errorf("the command got %+v", got)
	}
	daemon.Until(t, "the failure to show", func() bool { return strings.Contains(r.Run(t, "hooks").Stdout, "exit status 7") })
	daemon.Until(t, "the environment", func() bool {
		env := string(must(os.ReadFile(filepath.Join(r.Home, "environment"))))
		if strings.Contains(env, "made-up") {
			t.Fatal("a hook got a provider's key")
		}
		return strings.Contains(env, "FINIS_HOME=")
	})
}

func TestABudgetIsAnnouncedOnce(t *testing.T) {
	r := newRig(t, "hooks: [{on: [budget_low, budget_reached], command: "+recorder+"}]\n"+
		"models: {costly: {routes: [{provider: sim, model: end_turn, price: {input: 0, output: 100000}}]}}")
	key := r.Key(t, "ci", "--budget", "1.5", "--period", "month")
	call := func() string {
		const body = `{"model":"costly","max_tokens":7,"messages":[{"role":"user","content":"Hello"}]}`
		_, answer := r.request(key, http.MethodPost, "/v1/chat/completions", body)
		return answer
	}
	call() // $0.70 each
	call()
	daemon.Until(t, "the low budget to be announced", func() bool { return len(r.recorded()) > 0 })
	for range 2 {
		for range 3 {
			if answer := call(); !strings.Contains(answer, "budget_spent") {
				t.Fatal(answer)
			}
		}
		r.settle()
		r.Stop(os.Kill)
		r.Serve(t)
	}
	got := r.recorded()
	if len(got) != 2 || got[0].Event != "budget_low" || got[0].Key != "ci" ||
		got[1].Key != "ci" || got[1].Ending.Reason != end.Budget || got[1].Budget.ResetsAt.IsZero() {
		t.Errorf("got %+v", got)
	}
}

func example(name string) string { return must(filepath.Abs("../../examples/hooks/" + name)) }

func TestTheDesktopNotice(t *testing.T) {
	testenv.System(t, "jq")
	bin := t.TempDir()
	check(os.WriteFile(filepath.Join(bin, "notify-send"), []byte("#!/bin/sh\nprintf '%s\\n' \"$@\" >shown\n"), 0o700))
	r := newRig(t, fmt.Sprintf("hooks: [{on: turn_ended, command: [%q]}]", example("notify.sh")), "PATH="+bin+":/usr/bin:/bin")
	q := r.run(r.owner(), "exit 1")
	r.settle()
	if shown := string(must(os.ReadFile(filepath.Join(r.Home, "shown")))); !strings.Contains(shown, q.Agent) || !strings.Contains(shown, "resend") {
		t.Errorf("it showed %q", shown)
	}
}
