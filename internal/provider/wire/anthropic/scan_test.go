package anthropic

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

func TestPathsAndHeaders(t *testing.T) {
	d := Dialect{}
	for _, base := range []string{"http://acme.test/x", "http://acme.test/x/v1/"} {
		url, _ := d.URL(base, &wire.Target{Op: wire.Count})
		same(t, url, "http://acme.test/x/v1/messages/count_tokens")
	}
	_, embeds := d.URL("http://acme.test", &wire.Target{Op: wire.Embed})
	e, ok, _ := d.Match("/v1/messages/count_tokens", "beta=true")
	same(t, [3]any{embeds, e.Op, ok}, [3]any{false, wire.Count, true})

	h := http.Header{}
	d.Forward(h, http.Header{"Anthropic-Beta": {"a", "b"}, "X-Api-Key": {"caller"}, "Authorization": {"Bearer caller"}})
	d.Authorize(h, "route")
	same(t, h, http.Header{"Anthropic-Beta": {"a", "b"}, "X-Api-Key": {"route"}, "Anthropic-Version": {"2023-06-01"}})
}

func TestScanFacts(t *testing.T) {
	picture := strings.Repeat("A", 1<<20)
	f := scan(t,
		`{"model":"m","stream":true,"max_tokens":1e2,"stop_sequences":["a","b"],"speed":"fast","tools":[{"name":"f"}],
		"messages":[{"content":[{"content":[{"source":{"data":"`+picture+
			`","media_type":"image/png","type":"base64"},"type":"image"}],
		"cache_control":{"ttl":"1h","type":"ephemeral"},"type":"tool_result"}],"role":"user"}]}`).Facts()
	same(t, []any{f.Model, f.Stream, f.Ceiling, f.Stops, f.Tier, f.Tools, f.LongCache, f.HasHiddenInput},
		[]any{"m", true, int64(100), int64(2), "fast", true, true, false})
	if n := f.InputTokens(); n < 1600 || n > 2000 {
		t.Errorf("a picture counts as %d tokens", n)
	}
	for _, member := range []string{
		`"tools":[{"type":"web_search_20250305"}]`, `"mcp_servers":[{}]`, `"thread":"t"`,
		`"messages":[{"content":[{"source":{"type":"url"},"type":"document"}]}]`,
	} {
		f := scan(t, `{"model":"m",`+member+`}`).Facts()
		same(t, f.HasHiddenInput || f.ToolLoop.Runs(), true)
	}
	same(t, scan(t, `{"model":"m","container":"c"}`).Facts().Container.ID, "c")
}

func TestConversation(t *testing.T) {
	of := func(rest string) uint32 { return scan(t, `{"model":"m",`+rest+`}`).Facts().Conversation() }
	const hello = `"messages":[{"role":"user","content":"hello"}]`
	same(t, of(hello),
		of(`"messages":[{"role":"user","content":[{"type":"text","text":"hello"}]},{"role":"user","content":"more"}]`))
	if of(hello) == 0 || of(hello+`,"metadata":{"user_id":"a"}`) == of(hello+`,"metadata":{"user_id":"b"}`) {
		t.Error("conversations are not told apart")
	}
}

func TestScanRefuses(t *testing.T) {
	for body, param := range map[string]string{
		`{}`: "model", `{"model":1}`: "model", `{"model":"a","model":"b"}`: "model", `[]`: "", `{"model":"m"`: "",
		`{"model":"m","max_tokens":-1}`: "max_tokens", `{"model":"m","max_tokens":"9"}`: "max_tokens",
		`{"model":"m","max_tokens":1.5}`: "max_tokens", `{"model":"m","stream":"yes"}`: "stream",
	} {
		_, err := Dialect{}.Scan(wire.Endpoint{}, []byte(body))
		same(t, refusedParam(t, err), param)
	}
}

func TestSpliceCeiling(t *testing.T) {
	for _, c := range []struct {
		ceiling         int64
		in, want, notes string
	}{
		{9, `{ "model" : "alias", "new": [1.0] }`, `{"max_tokens":9, "model" : "m", "new": [1.0] }`, ""},
		{9, `{"model":"m","max_tokens":null,"thinking":null}`, `{"model":"m","max_tokens":9,"thinking":null}`, ""},
		{9, `{"model":"m","max_tokens":0}`, `{"model":"m","max_tokens":0}`, ""},
		{ // interleaved thinking may exceed a ceiling that the caller chose
			2000, `{"model":"m","max_tokens":2000,"thinking":{"budget_tokens":9000}}`,
			`{"model":"m","max_tokens":2000,"thinking":{"budget_tokens":9000}}`, "",
		},
		{
			4000, `{"model":"m","max_tokens":32000,"thinking":{"budget_tokens":31999}}`,
			`{"model":"m","max_tokens":4000,"thinking":{"budget_tokens":3000}}`, "clamped thinking.budget_tokens",
		},
		{
			1024, `{"model":"m","max_tokens":32000,"thinking":{"budget_tokens":31999}}`,
			`{"model":"m","max_tokens":1024,"thinking":{"type":"disabled"}}`, "dropped thinking",
		},
	} {
		to := target(c.ceiling)
		same(t, string(splice(t, c.in, to)), c.want)
		same(t, noteList(to.Notes), c.notes)
	}
}

var statefulBody = `{"model":"m","messages":[{"role":"user","content":"hi"},
	{"role":"assistant","content":[{"type":"thinking","thinking":"hmm","signature":""},{"type":"thinking","thinking":"bare"}]},
	{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"ours"},{"type":"redacted_thinking","data":"theirs"},
		{"type":"thinking","thinking":"x","signature":"` + wire.Seal{Provider: "other"}.String() +
	`"},{"type":"redacted_thinking","data":"ours"},
		{"type":"tool_use","id":"` + wire.Seal{}.Pack("a") + `","input":{"id":"kept"}}]},
	{"role":"user","content":[{"type":"tool_result","tool_use_id":"` + wire.Seal{}.Pack("a") + `"}]}]}`

func TestSpliceDropsForeignThinking(t *testing.T) {
	to := target(0)
	to.Foreign = func(state []byte) bool { return bytes.HasSuffix(state, []byte("theirs")) }
	sameJSON(t, splice(t, statefulBody, to), `{"model":"m","messages":[{"role":"user","content":"hi"},
		{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"ours"},{"type":"redacted_thinking","data":"ours"},
			{"type":"tool_use","id":"a","input":{"id":"kept"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}]}`)
	same(t, noteList(to.Notes), "state_dropped messages")
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(statefulBody))
	f.Add([]byte(agentBody))
	f.Add([]byte(`{"model":"x","max_tokens":9000,"thinking":{"type":"enabled","budget_tokens":8000},"messages":[{"role":"user","content":"a"}],
		"output_config":{"format":{"schema":{"properties":{"a":{"oneOf":[{"minimum":1}]}}}}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		in, err := Dialect{}.Scan(wire.Endpoint{}, body)
		if err != nil {
			refusedParam(t, err)
			return
		}
		scan(t, string(splice(t, string(body), target(2000))))
		parsed, err := in.Parse()
		if err == nil {
			body, err = Dialect{}.AppendRequest(nil, &parsed.Request, target(2000))
		}
		if err != nil {
			refusedParam(t, err)
		} else if err := jsonx.Check(body); err != nil {
			t.Fatalf("%v: %s", err, body)
		}
	})
}
