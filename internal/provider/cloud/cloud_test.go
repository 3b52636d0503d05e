package cloud

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// These tests have API keys and no network. Signing in is tested end to end, against stand-ins.

// A trip is one request to a cloud, and the answer that it is to get.
type trip struct {
	cloud    string
	settings Settings
	dialect  llm.Dialect
	base     string

	model  string
	op     wire.Operation
	verb   string
	stream bool
	header http.Header
	body   string
	answer io.Reader

	sent     *http.Request
	sentBody string
}

func (tr *trip) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	tr.sent = req
	tr.sentBody = string(body)
	answer := cmp.Or[io.Reader](tr.answer, strings.NewReader("{}"))
	return &http.Response{
		StatusCode:    http.StatusOK,
		Header:        http.Header{},
		Body:          io.NopCloser(answer),
		ContentLength: -1,
	}, err
}

func (*trip) Unstreamed()                 {}
func (*trip) Frame(sse.Frame, wire.Stage) {}
func (*trip) Flush() error                { return nil }

func (tr *trip) run(t testing.TB) *exchange.Result {
	p := exchange.Provider{Name: "cloud", Dialect: tr.dialect, BaseURL: tr.base, Key: "made-up", Transport: tr}
	if _, err := Configure(&p, tr.cloud, tr.settings, func(string) string { return "" }); err != nil {
		t.Fatal(err)
	}
	u, err := exchange.NewUpstream(p)
	if err != nil {
		t.Fatal(err)
	}
	u = u.For(tr.model)
	target := &wire.Target{Model: &llm.Model{Name: tr.model}, Op: tr.op, Verb: tr.verb, Stream: tr.stream}
	if !u.Serves(target) {
		return nil
	}
	body := []byte(cmp.Or(tr.body, `{"messages":[]}`))
	lent := bytes.Clone(body)
	res := u.Do(
		t.Context(),
		&exchange.Request{Target: target, Body: [][]byte{lent}, Forwarded: tr.header},
		&wire.Reading{},
		tr,
	)
	if !bytes.Equal(lent, body) {
		t.Error("the body was changed in place, where the next route would find it")
	}
	if target.Notes != nil {
		t.Error("the target was written to")
	}
	return res
}

var (
	inOhio   = Settings{Region: "us-east-2"}
	inGlobal = Settings{Project: "acme"}
)

func TestAddresses(t *testing.T) {
	const (
		runtime = "https://bedrock-runtime.us-east-2.amazonaws.com"
		mantle  = "https://bedrock-mantle.us-east-2.api.aws"
		global  = "https://aiplatform.googleapis.com"
		azure   = "https://acme.openai.azure.com/openai"
	)
	dated := Settings{APIVersion: "2024-10-21"}
	for want, tr := range map[string]trip{
		runtime + "/model/us.amazon.nova-pro-v1%3A0/converse": {
			cloud: Bedrock, settings: inOhio, model: "us.amazon.nova-pro-v1:0",
		},
		runtime + "/model/arn%3Aaws%3Aprofile%2Fabc/converse-stream": {
			cloud: Bedrock, settings: inOhio, model: "arn:aws:profile/abc", stream: true,
		},
		runtime + "/model/us.anthropic.claude-x/invoke": {
			cloud: Bedrock, settings: inOhio, model: "us.anthropic.claude-x",
		},
		runtime + "/model/anthropic.claude-x/count-tokens": {
			cloud: Bedrock, settings: inOhio, model: "us.anthropic.claude-x", op: wire.Count,
		},
		runtime + "/model/anthropic.claude-x/converse": {
			cloud: Bedrock, settings: inOhio, model: "anthropic.claude-x", dialect: llm.Converse,
		},
		runtime + "/openai/v1/chat/completions": {
			cloud: Bedrock, settings: inOhio, model: "m", dialect: llm.Chat, base: runtime,
		},
		mantle + "/v1/chat/completions": {
			cloud: Bedrock, settings: inOhio, model: "openai.gpt-oss-20b", dialect: llm.Chat,
		},
		mantle + "/openai/v1/responses": {
			cloud: Bedrock, settings: inOhio, model: "openai.gpt-5.4", dialect: llm.Responses,
		},
		"https://proxy.invalid/aws/model/m/converse": {
			cloud: Bedrock, settings: inOhio, model: "m", base: "https://proxy.invalid/aws/",
		},

		global + "/v1beta1/projects/acme/locations/global/publishers/google/models/" +
			"gemini-x:streamGenerateContent?alt=sse": {
			cloud: Vertex, settings: inGlobal, model: "gemini-x", stream: true,
		},
		global + "/v1beta1/publishers/google/models/gemini-x:generateContent": {cloud: Vertex, model: "gemini-x"},
		global + "/v1/projects/acme/locations/global/endpoints/openapi/chat/completions": {
			cloud: Vertex, settings: inGlobal, model: "meta/llama", dialect: llm.Chat,
		},
		"https://us-east5-aiplatform.googleapis.com/v1/projects/acme/locations/us-east5/publishers/anthropic/" +
			"models/claude-x@1:rawPredict": {
			cloud: Vertex, settings: Settings{Project: "acme", Region: "US-East5"}, model: "claude-x@1",
		},
		"https://aiplatform.eu.rep.googleapis.com/v1/projects/acme/locations/eu/publishers/anthropic/models/" +
			"count-tokens:rawPredict": {
			cloud: Vertex, settings: Settings{Project: "acme", Region: "eu"}, model: "claude-x", op: wire.Count,
		},

		azure + "/v1/responses": {cloud: Azure, base: azure + "/v1", model: "prod"},
		azure + "/deployments/prod/chat/completions?api-version=2024-10-21": {
			cloud: Azure, settings: dated, base: azure + "/v1", model: "prod",
		},
		azure + "/responses?api-version=2024-10-21": {
			cloud: Azure, base: azure + "/v1?api-version=2024-10-21", model: "prod", dialect: llm.Responses,
		},
		"https://acme.services.ai.azure.com/anthropic/v1/messages": {
			cloud: Azure, settings: dated, base: azure + "/v1", model: "Claude-prod",
		},
	} {
		t.Run(want, func(t *testing.T) {
			if tr.run(t) == nil || tr.sent.URL.String() != want {
				t.Errorf("sent %+v", tr.sent)
			}
		})
	}
}

func TestAModelsNameCannotLeaveItsPath(t *testing.T) {
	for _, tr := range []trip{
		{cloud: Bedrock, settings: inOhio, model: ".."},
		{cloud: Bedrock, settings: inOhio, model: "claude/../../guardrail"},
		{cloud: Vertex, settings: inGlobal, model: "claude/../../x"},
		{cloud: Vertex, settings: inGlobal, model: "../x"},
		{
			cloud: Azure, settings: Settings{APIVersion: "2024-10-21"}, base: "https://azure.invalid/openai/v1",
			model: "..",
		},
	} {
		if tr.run(t) != nil {
			t.Errorf("%s was sent to %s", tr.model, tr.sent.URL)
		}
	}
}

func TestEnvelopes(t *testing.T) {
	const (
		hello     = `"messages":[{"role":"user","content":"Hi"}]`
		onBedrock = `,"anthropic_version":"bedrock-2023-05-31"}`
		search    = `{"type":"web_search_20250305","name":"web_search"}`
	)
	bedrock := func(body string) trip { return trip{cloud: Bedrock, settings: inOhio, model: "claude", body: body} }
	vertex := func(model, body string) trip {
		return trip{cloud: Vertex, settings: inGlobal, model: model, body: body}
	}
	with := func(tr trip, change func(*trip)) trip {
		change(&tr)
		return tr
	}
	for _, c := range []struct {
		name string
		trip
		want, notes, refused string
	}{
		{
			name: "the model and the stream go in the address",
			trip: bedrock(`{"model":"m","stream":true,` + hello + `}`), want: `{` + hello + onBedrock,
		},
		{
			name: "betas that Bedrock knows go in the body",
			trip: with(bedrock(`{`+hello+`}`), func(tr *trip) {
				tr.header = http.Header{betaHeader: {"oauth-2025-04-20, effort-2025-11-24", advancedTools},
					versionHeader: {"2026-10-21"}}
			}),
			want: `{` + hello + `,"anthropic_version":"2026-10-21","anthropic_beta":["effort-2025-11-24","` +
				toolSearch + `"]}`,
			notes: "[{dropped beta.oauth}]",
		},
		{
			name: "what only saves or speeds is dropped",
			trip: bedrock(`{"speed":"fast","context_management":{"edits":[{"type":"clear_thinking_20251015"}]},` +
				hello +
				`,"system":[{"cache_control":{"type":"ephemeral","scope":"global"}}]}`),
			want:  `{` + hello + `,"system":[{"cache_control":{"type":"ephemeral"}}]` + onBedrock,
			notes: "[{dropped speed} {dropped context_management} {dropped cache_control.scope}]",
		},
		{
			name:  "compaction stays",
			trip:  bedrock(`{"context_management":{"edits":[{"type":"clear_x"},{"type":"compact_1"}]},` + hello + `}`),
			want:  `{"context_management":{"edits":[{"type":"compact_1"}]},` + hello + onBedrock,
			notes: "[{dropped context_management.edits}]",
		},
		{
			name: "automatic caching becomes a marker",
			trip: bedrock(`{` + hello + `,"cache_control":{"type":"ephemeral"}}`),
			want: `{"messages":[{"role":"user","content":[{"type":"text","text":"Hi",` +
				`"cache_control":{"type":"ephemeral"}}]}]` + onBedrock,
			notes: "[{emulated cache_control}]",
		},
		{
			name: "a search beside other tools is dropped",
			trip: bedrock(`{"tools":[` + search + `,{"name":"own"}],` + hello + `}`),
			want: `{"tools":[{"name":"own"}],` + hello + onBedrock, notes: "[{dropped tools.web_search}]",
		},
		{
			name: "a search alone is refused", trip: bedrock(`{"tools":[` + search + `],` + hello + `}`),
			refused: "tools.web_search",
		},
		{
			name: "a place to run is not passed over", trip: bedrock(`{"inference_geo":"us",` + hello + `}`),
			refused: "inference_geo",
		},
		{
			name: "media by URL is refused", refused: "messages",
			trip: bedrock(`{"messages":[{"content":[{"type":"tool_result","content":[{"source":{"type":"url"}}]}]}]}`),
		},
		{
			name: "Vertex keeps the stream and the search",
			trip: vertex("claude", `{"model":"m","stream":true,"tools":[`+search+`],`+hello+`}`),
			want: `{"stream":true,"tools":[` + search + `],` + hello + `,"anthropic_version":"vertex-2023-10-16"}`,
		},
		{
			name: "an older Gemini gets roles and no ids",
			trip: vertex("gemini-2.5-pro",
				`{"contents":[{"parts":[{"function_response":{"id":"1","response":{"id":2}}}]}],"serviceTier":"flex"}`),
			want: `{"contents":[{"role":"user","parts":[{"function_response":{"response":{"id":2}}}]}]}`,
		},
		{
			name: "a count is not nested",
			trip: with(vertex("gemini-3", `{"generateContentRequest":{"model":"m","contents":[]}}`),
				func(tr *trip) { tr.op = wire.Count }),
			want: `{"contents":[]}`,
		},
		{
			name: "embeddings are predictions",
			trip: with(vertex("gemini-embedding-001",
				`{"requests":[{"content":{"parts":[{"text":"a"}]},"outputDimensionality":2}]}`),
				func(tr *trip) { tr.op = wire.Embed }),
			want: `{"instances":[{"content":"a"}],"parameters":{"outputDimensionality":2}}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			res := c.run(t)
			if c.refused != "" {
				if c.sent != nil || res.Ending.Param != c.refused {
					t.Errorf("got %v, and sent %s", res.Ending, c.sentBody)
				}
				return
			}
			if notes := fmt.Sprint(res.Notes); c.sentBody != c.want || notes != cmp.Or(c.notes, "[]") {
				t.Errorf("sent %s with %s\nwant %s with %s", c.sentBody, notes, c.want, c.notes)
			}
		})
	}
}

func FuzzAnEnvelopeKeepsABodyValid(f *testing.F) {
	f.Add(
		`{"model":"m","cache_control":{},"messages":[{"content":[{"type":"text"}]}],"tools":[{"type":"web_fetch"},{}]}`,
	)
	f.Add(
		` {"context_management":{"edits":[{"type":"compact_1"},1]},"system":[{"cache_control":{"scope":1}}],` +
			`"stream":true} `,
	)
	f.Add(`{"contents":[{},{"parts":{"functionCall":{"id":1}}}],"model":1,"requests":{"content":{}}}`)
	f.Add(
		`{"cache_control":{},"messages":[{"content":"a"}],"messages":[{"content":[{"type":"a",` +
			`"cache_control":null}]}]}`,
	)
	f.Fuzz(func(t *testing.T, body string) {
		if jsonx.Check([]byte(body)) != nil || !strings.HasPrefix(strings.TrimSpace(body), "{") {
			return // the scan has refused it
		}
		for _, tr := range []trip{
			{cloud: Bedrock, settings: inOhio, model: "claude"},
			{cloud: Vertex, settings: inGlobal, model: "claude", op: wire.Count},
			{cloud: Vertex, settings: inGlobal, model: "gemini-2"},
			{cloud: Vertex, settings: inGlobal, model: "gemini-2", op: wire.Count},
			{cloud: Vertex, settings: inGlobal, model: "gemini-2", op: wire.Embed},
		} {
			tr.body = body
			tr.run(t)
			if tr.sent != nil && jsonx.Check([]byte(tr.sentBody)) != nil {
				t.Errorf("%s %s got %s", tr.cloud, tr.model, tr.sentBody)
			}
		}
	})
}
