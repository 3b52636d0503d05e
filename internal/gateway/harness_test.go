package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/gateway/stored"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/provider/wire/dialects"
	"github.com/finis/finis/internal/provider/wire/wiretest"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

var price = &llm.Price{Rates: llm.Rates{Input: 2e9, Output: 10e9, CacheRead: 0.2e9, CacheWrite: 2.5e9, CacheWriteLong: 4e9}}

const providerKey = "sk-CANARY-provider-key"

// A rig is a gateway on a real socket, with a real ledger. It and its providers speak TLS and HTTP/2.
type rig struct {
	*Gateway
	t        *testing.T
	url      string
	plainURL string // HTTP/1.1 without TLS, as local programs use
	dbFile   string
	key      *keys.Key
	secret   string
	log      lockedBuffer
	spec     route.Spec
	closeDB  func() error
}

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRig(t *testing.T, observers ...Observer) *rig {
	r := &rig{t: t, dbFile: dbtest.SQLite(t)}
	db := dbtest.Open(t, r.dbFile)
	l := must(ledger.Open(t.Context(), db))
	r.closeDB, r.spec = db.Close, route.Spec{Models: map[string][]route.Entry{}}
	SimSpec(&r.spec)
	objects := stored.New(db, slog.New(slog.DiscardHandler))
	r.Gateway = New(Options{
		Stored: objects,
		Keys:   keys.NewStore(db), Ledger: l, Records: usage.NewReader(db),
		Routes: must(route.New(r.spec)), MaxBody: 8 << 20,
		Log: slog.New(slog.NewTextHandler(&r.log, nil)), Observers: observers,
	})
	srv, plain := tlstest.Start(t, r.Gateway), tlstest.Start(t, r.Gateway, tlstest.Plain)
	t.Cleanup(func() {
		r.Stop()
		objects.Close()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Second)
		defer cancel()
		_ = l.Close(ctx)
	})
	r.url = srv.URL
	r.plainURL = plain.URL
	r.useKey(keys.Key{Name: "test"})
	return r
}

func (r *rig) useKey(k keys.Key) {
	var err error
	if r.key, r.secret, err = r.opts.Keys.Create(r.t.Context(), k); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) useBudget(usd string) {
	r.useKey(keys.Key{Name: "budget" + usd, Budget: new(must(money.Parse(usd)))})
}

// A tweak changes a route before it is added.
type tweak func(*exchange.Provider, *route.Entry)

// route adds a route to the model, on a provider of its own.
func (r *rig) route(model string, d llm.Dialect, h http.Handler, tweaks ...tweak) {
	srv := tlstest.Start(r.t, h)
	p := exchange.Provider{Name: fmt.Sprint("p", len(r.spec.Providers)), Dialect: d, BaseURL: srv.URL, Key: providerKey}
	e := route.Entry{Provider: p.Name, Model: llm.Model{Name: "small", MaxOutputTokens: 4000, Price: price}}
	for _, tweak := range tweaks {
		tweak(&p, &e)
	}
	r.spec.Providers, r.spec.Models[model] = append(r.spec.Providers, p), append(r.spec.Models[model], e)
	r.reload()
}

func (r *rig) reload() { r.SetRoutes(must(route.New(r.spec))) }

// once turns retries off.
func (r *rig) once() *rig {
	r.spec.Attempts = 1
	r.reload()
	return r
}

// An ask is a request in some dialect.
type ask struct {
	dialect llm.Dialect
	model   string
	stream  bool
	ceiling int64
	// extra is more top-level members, each with its leading comma.
	extra string
	// body, if set, is sent as it is.
	body string
}

func (a ask) String() string { return fmt.Sprintf("%s,stream=%v", a.dialect, a.stream) }

func (a ask) wire() (path, body string) {
	ceiling := func(format string) string {
		if a.ceiling == 0 {
			return ""
		}
		return fmt.Sprintf(format, a.ceiling)
	}
	head := fmt.Sprintf(`{"model":%q,"stream":%v`, a.model, a.stream)
	const messages = `,"messages":[{"role":"user","content":"CANARY-prompt"}]`
	switch a.dialect {
	case llm.Chat:
		if a.stream {
			head += `,"stream_options":{"include_usage":true}`
		}
		path, body = "/v1/chat/completions", head+messages+ceiling(`,"max_tokens":%d`)
	case llm.Responses:
		path, body = "/v1/responses", head+`,"input":"CANARY-prompt"`+ceiling(`,"max_output_tokens":%d`)
	case llm.Anthropic:
		path, body = "/v1/messages", head+messages+ceiling(`,"max_tokens":%d`)
	case llm.Gemini:
		path = "/v1beta/models/" + a.model + map[bool]string{false: ":generateContent", true: ":streamGenerateContent?alt=sse"}[a.stream]
		body = `{"contents":[{"role":"user","parts":[{"text":"CANARY-prompt"}]}]` + ceiling(`,"generationConfig":{"maxOutputTokens":%d}`)
	}
	if a.body != "" {
		return path, a.body
	}
	return path, body + a.extra + "}"
}

// everyAsk is each dialect, buffered and streamed.
func everyAsk(model string) (all []ask) {
	for _, d := range llm.Dialects() {
		all = append(all, ask{dialect: d, model: model}, ask{dialect: d, model: model, stream: true})
	}
	return all
}

// A reply is what a caller got, and what the ledger says of it.
type reply struct {
	status int
	header http.Header
	reason end.Reason
	body   string
	// seen is the answer as a client of the caller's dialect reads it.
	seen   wiretest.Answer
	record *ledger.Call
}

func (p reply) text() string { return llm.Message{Parts: p.seen.Parts}.Text() }

func (r *rig) start(ctx context.Context, method, path, body string) (*http.Response, error) {
	req := must(http.NewRequestWithContext(ctx, method, r.url+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+r.secret)
	return http.DefaultClient.Do(req)
}

func (r *rig) send(method, path, body string) reply {
	r.t.Helper()
	resp, err := r.start(r.t.Context(), method, path, body)
	if err != nil {
		r.t.Error(err)
		return reply{}
	}
	defer resp.Body.Close()
	p := reply{status: resp.StatusCode, header: resp.Header, body: string(must(io.ReadAll(resp.Body)))}
	p.reason = end.Reason(resp.Header.Get(wire.HeaderReason) + resp.Trailer.Get(wire.HeaderReason))
	p.record, _ = r.opts.Records.Call(r.t.Context(), resp.Header.Get(wire.HeaderCallID))
	return p
}

// ask also checks what must hold of every call: that the header, the body and the record agree.
func (r *rig) ask(a ask) reply {
	r.t.Helper()
	path, body := a.wire()
	p := r.send(http.MethodPost, path, body)
	if p.status == http.StatusOK {
		p.seen = wiretest.Read(dialects.Named(a.dialect), wiretest.Target(a.stream), []byte(p.body))
	} else {
		fault := wire.ParseFault([]byte(p.body))
		p.seen.Ending = fault.Stated
	}
	if p.record == nil || p.record.Ending.Reason != p.reason || p.seen.Ending.Reason != p.reason {
		r.t.Errorf("%v: the header says %q, the body %q, the record %+v\n%.2000s", a, p.reason, p.seen.Ending.Reason, p.record, p.body)
		r.t.FailNow()
	}
	return p
}

// await returns the newest record once there are n.
func (r *rig) await(n int) *ledger.Call {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if calls := must(r.opts.Records.Calls(r.t.Context(), usage.Filter{}, 0, n+1)); len(calls) == n {
			return calls[0]
		}
	}
	r.t.Fatalf("there never were %d records", n)
	return nil
}

func (r *rig) budget() ledger.Budget { return must(r.opts.Records.Budgets(r.t.Context(), r.key))[0] }

// canned answers every request alike, and keeps the requests.
type canned struct {
	status int
	header http.Header
	body   string
	// chunk, if set, is how many bytes are flushed at a time.
	chunk int
	// then runs after the body has been sent.
	then func(*http.Request)

	mu       sync.Mutex
	requests []string
	headers  []http.Header
}

func (c *canned) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	c.requests, c.headers = append(c.requests, string(body)), append(c.headers, r.Header)
	c.mu.Unlock()
	for name, values := range c.header {
		w.Header()[name] = values
	}
	if c.status != 0 {
		w.WriteHeader(c.status)
	}
	for rest := c.body; rest != ""; {
		n := len(rest)
		if c.chunk > 0 {
			n = min(n, c.chunk)
		}
		_, _ = io.WriteString(w, rest[:n])
		_ = http.NewResponseController(w).Flush()
		rest = rest[n:]
	}
	if c.then != nil {
		c.then(r)
	}
}

func (c *canned) got() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

func hang(r *http.Request) { <-r.Context().Done() }
func reset(*http.Request)  { panic(http.ErrAbortHandler) }

// events frames each line as an event, named by its type as Anthropic and Responses do.
func events(lines ...string) (stream string) {
	for _, line := range lines {
		if rest, typed := strings.CutPrefix(line, `{"type":"`); typed {
			stream += "event: " + rest[:strings.IndexByte(rest, '"')] + "\n"
		}
		stream += "data: " + line + "\n\n"
	}
	return stream
}

const (
	messageStart = `{"type":"message_start","message":{"type":"message","id":"m","role":"assistant","content":[],"usage":{"input_tokens":20,"output_tokens":1}}}`
	created      = `{"type":"response.created","response":{"id":"r","object":"response","status":"in_progress","output":[]}}`
	chatAnswer   = `{"choices":[{"index":0,"message":{"role":"assistant","content":"CANARY-answer"},"finish_reason":"stop"}],"usage":{"prompt_tokens":0,"completion_tokens":1000,"total_tokens":1000}}`
)

func chatText(s string) string {
	return `{"choices":[{"index":0,"delta":{"content":"` + s + `"}}]}`
}

// unfinished is a stream that has said "Step one", and has not ended.
var unfinished = map[llm.Dialect]string{
	llm.Chat: events(chatText("Step "), chatText("one")),
	llm.Responses: events(created, `{"type":"response.output_text.delta","output_index":0,"delta":"Step "}`,
		`{"type":"response.output_text.delta","output_index":0,"delta":"one"}`),
	llm.Anthropic: events(messageStart, `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Step one"}}`),
	llm.Gemini: events(`{"candidates":[{"content":{"role":"model","parts":[{"text":"Step one"}]}}]}`),
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func expectIn(t *testing.T, text string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		absent, ok := strings.CutPrefix(piece, "!")
		if strings.Contains(text, absent) == ok {
			t.Errorf("want %s in:\n%.3000s", piece, text)
		}
	}
}
