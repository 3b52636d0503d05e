package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

func stopsAtMost(n int64) tweak {
	return func(_ *exchange.Provider, e *route.Entry) { e.Model.MaxStopSequences = &n }
}

func TestStopSequencesArePreflighted(t *testing.T) {
	r := newRig(t)
	for d, c := range map[llm.Dialect]struct{ member, param string }{
		llm.Chat:      {`,"stop":[%s]`, "stop"},
		llm.Anthropic: {`,"stop_sequences":[%s]`, "stop_sequences"},
		llm.Gemini:    {`,"generationConfig":{"stopSequences":[%s]}`, "stopSequences"},
	} {
		r.route(string(d), d, &sim.Provider{}, named("end_turn"), stopsAtMost(5))
		r.route(string(d)+"-any", d, &sim.Provider{}, named("end_turn"))
		with := func(model string, n int) reply {
			return r.ask(ask{dialect: d, model: model, extra: fmt.Sprintf(c.member, strings.Repeat(`"CANARY",`, n-1)+`"x"`)})
		}
		expect(t, "five", with(string(d), 5).reason, end.EndTurn)
		expect(t, "no limit", with(string(d)+"-any", 50).reason, end.EndTurn)
		p := with(string(d), 6)
		expectIn(t, p.body, "too_many_stop_sequences", c.param+`"`, `"limit":5`, "!CANARY")
		expect(t, "attempts", len(p.record.Attempts), 0)
		expect(t, "advice", p.header.Get("X-Should-Retry"), "false")
	}
}

func TestABodyPassesThrough(t *testing.T) {
	r := newRig(t).once()
	const answer = `{"type":"message", "brand_new":1,"content":[{"type":"text","text":"a"}],"stop_reason":"end_turn","usage":{"input_tokens":1,"output_tokens":1}}`
	upstream := &canned{body: answer}
	r.route("m", llm.Anthropic, upstream)
	body := `{ "future": {"a": [1.0]}, "model": "m", "max_tokens": 9, "messages": [{"role":"user","content":[{"type":"text","text":"` +
		strings.Repeat(`\u00e9\n`, 50_000) + `","cache_control":{"type":"ephemeral"}}]}]}`
	req := must(http.NewRequest(http.MethodPost, r.url+"/v1/messages?beta=true", strings.NewReader(body)))
	req.Header = http.Header{"X-Api-Key": {r.secret}, "Anthropic-Beta": {"flag-1"}, "Cookie": {"CANARY"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	expect(t, "answer", string(must(io.ReadAll(resp.Body))), answer)
	expect(t, "request", upstream.got()[0] == strings.Replace(body, `"m"`, `"small"`, 1), true)
	expectIn(t, fmt.Sprint(upstream.headers[0]), "flag-1", providerKey, "!"+r.secret, "!Cookie")
}

func TestACeilingInAnotherSpellingIsRefused(t *testing.T) {
	r := newRig(t)
	for d, extra := range map[llm.Dialect]string{
		llm.Chat: `,"maxTokens":9`, llm.Responses: `,"Max_Output_Tokens":9`, llm.Anthropic: `,"MAX_TOKENS":9`,
		llm.Gemini: `,"generationConfig":{"MaxOutputTokens":9}`,
	} {
		e := r.ask(ask{dialect: d, model: "sim/end_turn", extra: extra}).record.Ending
		expect(t, extra, e.Code, end.MalformedRequest)
		expectIn(t, e.Param, "max")
	}
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	r := newRig(t)
	for body, want := range map[string]end.Code{
		`{"model":"sim/end_turn","model":"sim/refusal","messages":[]}`:      end.MalformedRequest,
		`{"model":"sim/end_turn","mod\u0065l":"sim/refusal","messages":[]}`: end.MalformedRequest,
		`{"model":"sim/end_turn","Model":"sim/refusal","messages":[]}`:      end.MalformedRequest,
		`{"model":"sim/end_turn","max_tokens":"9","messages":[]}`:           end.MalformedRequest,
		`{"model":"sim/end_turn","messages":[CANARY`:                        end.MalformedRequest,
		`[]`: end.MalformedRequest,
		`{}`: end.MalformedRequest,
		`{"model":"CANARY in the wrong place","messages":[]}`: end.UnknownModel,
		`{"model":"nobody/x","messages":[]}`:                  end.UnknownModel,
		`{"a":` + strings.Repeat("[", 1<<20):                  end.RequestTooDeep,
		`{"a":"` + strings.Repeat("a", 8<<20) + `"}`:          end.RequestTooLarge,
	} {
		p := r.ask(ask{dialect: llm.Chat, body: body})
		expect(t, body[:min(len(body), 60)], p.record.Ending.Code, want)
		expectIn(t, p.body+fmt.Sprint(p.record), "!CANARY")
	}
}

func (r *rig) dial(head, body string) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(r.plainURL, "http://")))
	r.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "%s\r\nHost: x\r\nAuthorization: Bearer %s\r\n\r\n%s", head, r.secret, body)
	return conn
}

func TestAConfiguredNameMayHaveSpacesAndAnyLetters(t *testing.T) {
	const name = "Modèle rapide"
	r := newRig(t)
	r.route(name, llm.Chat, &canned{body: chatAnswer})
	p := r.ask(ask{dialect: llm.Chat, model: name})
	expect(t, "reason", p.reason, end.EndTurn)
	expect(t, "recorded name", p.record.Model, name)
	expect(t, "other text", r.ask(ask{dialect: llm.Chat, model: "tell me a secret"}).record.Model, "")
}

func TestAWebSocketIsTurnedAway(t *testing.T) {
	conn := newRig(t).dial("GET /v1/responses HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket", "")
	expectIn(t, must(bufio.NewReader(conn).ReadString('\n')), "426")
}

func TestSlowCallersAreCutOff(t *testing.T) {
	shorten(t, &stallTimeout, 100*time.Millisecond)
	r := newRig(t)
	r.dial("POST /v1/chat/completions HTTP/1.1\r\nContent-Length: 100", "{")
	expect(t, "a body that stalls", r.await(1).Ending.Code, end.SlowCaller)

	r.route("m", llm.Chat, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		for event := events(chatText(strings.Repeat("a", 1000))); req.Context().Err() == nil; time.Sleep(50 * time.Microsecond) {
			fmt.Fprint(w, event)
		}
	}))
	_, body := ask{dialect: llm.Chat, model: "m", stream: true}.wire()
	r.dial(fmt.Sprint("POST /v1/chat/completions HTTP/1.1\r\nContent-Length: ", len(body)), body)
	expect(t, "a caller that never reads", r.await(2).Ending.Code, end.SlowCaller)
}

func TestAProvidersErrorKeepsItsCodeAndLosesItsProse(t *testing.T) {
	r := newRig(t)
	refusal := &canned{status: 422, body: `{"error":{"message":"prose, key ` + providerKey + `","type":"invalid_request_error","code":"unsupported_value","param":"messages[0].role"}}`}
	r.route("m", llm.Chat, refusal)
	for _, a := range everyAsk("m") {
		p := r.ask(a)
		expect(t, "status", p.status, 422)
		expect(t, "advice", p.header.Get("X-Should-Retry"), "false")
		expectIn(t, p.body, "unsupported_value", "messages[0].role", "!prose", "!CANARY")
	}
	r.route("relayed", llm.Chat, refusal, func(p *exchange.Provider, _ *route.Entry) { p.RelayErrorText = true })
	expectIn(t, r.ask(ask{dialect: llm.Chat, model: "relayed"}).body, "prose, key [secret]", "!provider-key")
	r.expectNoCanary()
}

func refused(p *exchange.Provider, _ *route.Entry) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	p.BaseURL = "http://" + l.Addr().String() + "/?token=CANARY-url"
	l.Close()
}

func TestCanariesReachNoErrorLogOrFile(t *testing.T) {
	r := newRig(t).once()
	echo := `{"error":{"message":"CANARY-prose CANARY-prompt","code":"` + providerKey + `","param":"see CANARY-prompt","type":"CANARY prose"}}`
	for _, d := range llm.Dialects() {
		r.route(string(d)+"401", d, &canned{status: 401, body: echo})
		r.route(string(d)+"500", d, &canned{status: 500, body: "<p>CANARY-prose</p>"})
		r.route(string(d)+"event", d, &canned{body: events(echo)})
		r.route(string(d)+"refused", d, nil, refused)
		for _, model := range []string{"401", "500", "event", "refused"} {
			for _, a := range everyAsk(string(d) + model) {
				p := r.ask(a)
				expectIn(t, p.body+fmt.Sprint(p.header), "!CANARY", "!"+r.secret)
			}
		}
	}
	r.route("fine", llm.Chat, &canned{body: chatAnswer})
	expect(t, "answer", r.ask(ask{dialect: llm.Gemini, model: "fine"}).text(), "CANARY-answer")
	r.expectNoCanary()
}

func (r *rig) expectNoCanary() {
	stored := r.log.String()
	for _, file := range must(filepath.Glob(r.dbFile + "*")) {
		stored += string(must(os.ReadFile(file)))
	}
	if !strings.Contains(stored, "call did not finish") || strings.Contains(stored, "CANARY") || strings.Contains(stored, r.secret) {
		r.t.Errorf("a canary is in the database or the log, or the log is empty:\n%.2000s", r.log.String())
	}
}
