package automation

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/finis/finis/internal/testenv"
)

func TestThePhoneNotice(t *testing.T) {
	testenv.System(t, "jq")
	testenv.System(t, "curl")
	type notice struct{ Topic, Title, Message, Click, Token string }
	notices := make(chan notice, 1)
	ntfy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n := notice{Token: r.Header.Get("Authorization")}
		check(json.NewDecoder(r.Body).Decode(&n))
		notices <- n
	}))
	defer ntfy.Close()
	hook := fmt.Sprintf("public_url: https://finis.example/\nhooks: [{on: turn_ended, command: [%q, %q]}]",
		example("ntfy.sh"), ntfy.URL+"/night")
	r := newRig(t, hook, "PATH=/usr/bin:/bin", "NTFY_TOKEN=made-up")
	q := r.run(r.owner(), "exit 1")
	r.settle()
	got := <-notices
	// The name that was made from the prompt stays out of it.
	want := notice{"night", q.Agent, got.Message, "https://finis.example/agents/" + q.Agent, "Bearer made-up"}
	if got != want || !strings.Contains(got.Message, "resend") {
		t.Errorf("the phone got %+v", got)
	}
}
