package gateway

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

func TestAttribution(t *testing.T) {
	const claudeCode = `,"metadata":{"user_id":"{\"device_id\":\"d\",\"account_uuid\":\"acc\",\"session_id\":\"s1\"}"}`
	long := strings.Repeat("x", 129)
	for name, c := range map[string]struct {
		dialect llm.Dialect
		extra   string
		header  http.Header
		want    string
	}{
		"nothing":                {llm.Chat, "", nil, "||"},
		"Chat":                   {llm.Chat, `,"user":"ann@é.org","session_id":"s1"`, nil, "ann@é.org|s1|"},
		"a null user":            {llm.Chat, `,"user":null`, nil, "||"},
		"a user that is no text": {llm.Chat, `,"user":17`, nil, "||"},
		"the newer field wins":   {llm.Responses, `,"safety_identifier":"new","user":"old"`, nil, "new||"},
		"Codex":                  {llm.Responses, "", http.Header{"Session-Id": {"s1"}}, "|s1|"},
		"Anthropic":              {llm.Anthropic, `,"metadata":{"user_id":"ann"}`, nil, "ann||"},
		"Claude Code":            {llm.Anthropic, claudeCode, nil, "acc|s1|"},
		"too long":               {llm.Chat, `,"user":"` + long + `"`, nil, "sha256:0ec9eb33e74510bcdd1f2ea55206e82f||"},
		"headers beat the field": {llm.Chat, `,"user":"old"`, http.Header{"Finis-User": {"new"}}, "new||"},
		"Gemini, by headers": {
			llm.Gemini, "", http.Header{"Finis-User": {"ann"}, "Finis-Session": {"s1"}, "Finis-Tags": {"Env=ci", "a=b"}},
			`ann|s1|{"a":"b","env":"ci"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, provider := newRig(t), &canned{status: http.StatusBadRequest, body: "{}"}
			r.route("m", c.dialect, provider)
			path, body := ask{dialect: c.dialect, model: "m", extra: c.extra}.wire()
			req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+path, strings.NewReader(body)))
			maps.Copy(req.Header, c.header)
			req.Header.Set("Authorization", "Bearer "+r.secret)
			resp := must(http.DefaultClient.Do(req))
			defer resp.Body.Close()
			must(io.Copy(io.Discard, resp.Body))

			record := must(r.opts.Records.Call(t.Context(), resp.Header.Get(wire.HeaderCallID)))
			if got := record.User + "|" + record.Session + "|" + record.Tags.Encode(); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if sent := fmt.Sprint(provider.headers); len(provider.headers) != 1 || strings.Contains(sent, "Finis-") {
				t.Errorf("the provider got %s", sent)
			}
		})
	}
}

func TestAKeyCanReadItsOwnBalance(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Chat, &canned{status: http.StatusBadRequest, body: "{}"})
	expiry := time.Date(2099, 1, 2, 3, 4, 5, 0, time.UTC)
	company := must(r.opts.Keys.CreateTeam(t.Context(), keys.Account{Name: "company", ExpiresAt: expiry, TPM: 5}))
	pay := must(r.opts.Keys.CreateTeam(t.Context(), keys.Account{Name: "pay", Parent: company.ID, Budget: new(9 * money.Dollar)}))
	r.useKey(keys.Key{Name: "alice", Parent: pay.ID, Budget: new(money.Dollar)})
	hold := r.opts.Ledger.NewHold(r.key, &ledger.Call{Cost: new(money.Cent)})
	if err := hold.Settle(); err != nil {
		t.Fatal(err)
	}
	const want = `{"name":"alice","budget":{"limit_usd":"1","spent_usd":"0.01","held_usd":"0"},"period":"life",` +
		`"expires_at":"2099-01-02T03:04:05Z","teams":[` +
		`{"name":"pay","budget":{"limit_usd":"9","spent_usd":"0.01","held_usd":"0"},"period":"life"},` +
		`{"name":"company","budget":{"limit_usd":null,"spent_usd":"0.01","held_usd":"0"},"period":"life","tpm":5}]}`
	if p := r.send(http.MethodGet, "/v1/key", ""); strings.TrimSpace(p.body) != want {
		t.Errorf("got %d %s", p.status, p.body)
	}

	t.Run("a team's limit on tokens", func(t *testing.T) {
		p := r.ask(ask{dialect: llm.Chat, model: "m", extra: `,"stop":"` + strings.Repeat("many words ", 20) + `"`})
		e := p.record.Ending
		if p.status != http.StatusTooManyRequests || e.Code != end.TokensPerMinute || e.Next != end.Fix ||
			!strings.Contains(p.body, `team \"company\"`) || p.record.Team != "pay" {
			t.Errorf("got %d %s, recorded as %+v", p.status, p.body, p.record)
		}
	})
	t.Run("an expired key", func(t *testing.T) {
		must(r.opts.Keys.SetLimits(t.Context(), "alice", func(k *keys.Key) { k.ExpiresAt = expiry.AddDate(-80, 0, 0) }))
		p := r.send(http.MethodGet, "/v1/key", "")
		if p.status != http.StatusUnauthorized || !strings.Contains(p.body, "key_expired") || !strings.Contains(p.body, "2019-01-02") {
			t.Errorf("got %d %s", p.status, p.body)
		}
	})
}
