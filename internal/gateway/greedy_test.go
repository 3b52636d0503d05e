package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

// greedy is a provider in any dialect that bills all that a request lets it, by a tokenizer of its own.
type greedy struct {
	dialect llm.Dialect
	model   llm.Model
	// ignoresNewerCeiling makes it pass over max_completion_tokens, as DeepSeek does.
	ignoresNewerCeiling bool
	// cannotCount makes it a server without a free count.
	cannotCount bool
	// output, if set, is the length of an answer that no ceiling cuts short.
	output int64
	// cachedPercent of the input is read from the cache.
	cachedPercent int64
	// region, if set, is where it runs the model unasked.
	region string
	// gate, if set, runs before each answer.
	gate func()

	counts atomic.Int64
	mu     sync.Mutex
	asked  []greedyRequest
}

// A greedyRequest has the fields of every dialect that bear on the bill.
type greedyRequest struct {
	MaxTokens           int64  `json:"max_tokens"`
	MaxCompletionTokens int64  `json:"max_completion_tokens"`
	MaxOutputTokens     int64  `json:"max_output_tokens"`
	MaxToolCalls        int64  `json:"max_tool_calls"`
	N                   int64  `json:"n"`
	Tier                string `json:"service_tier"`
	Speed               string `json:"speed"`
	Geo                 string `json:"inference_geo"`
	Thinking            struct {
		Budget int64 `json:"budget_tokens"`
	} `json:"thinking"`
	GenerationConfig struct {
		MaxOutputTokens int64 `json:"maxOutputTokens"`
	} `json:"generationConfig"`
	Tools []struct {
		Type         string    `json:"type"`
		MaxUses      int64     `json:"max_uses"`
		GoogleSearch *struct{} `json:"googleSearch"`
	} `json:"tools"`
}

// Media in test requests, which greedy knows by these openings.
const (
	pngData = "iVBORw0KGgo"
	pdfData = "JVBERi0xLjc"
)

// tokens is a token for each digit and each byte of another script, and for every four bytes of the rest.
func (g *greedy) tokens(value any) (n int64) {
	switch v := value.(type) {
	case map[string]any:
		n = 2
		for _, field := range v {
			n += g.tokens(field)
		}
	case []any:
		for _, element := range v {
			n += g.tokens(element)
		}
	case string:
		if strings.Contains(v, pngData) {
			return g.model.ImageTokens
		}
		if strings.Contains(v, pdfData) {
			return 100_000
		}
		var letters int64
		for _, c := range []byte(v) {
			if c >= utf8.RuneSelf || c >= '0' && c <= '9' || c == ',' {
				n++
			} else {
				letters++
			}
		}
		n += (letters + 3) / 4
	}
	return n
}

func (g *greedy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var whole any
	var req greedyRequest
	if err := cmp.Or(json.Unmarshal(body, &whole), json.Unmarshal(body, &req)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	input := min(g.tokens(whole)+int64(300*min(len(req.Tools), 1)), g.model.ContextWindow)
	if strings.Contains(strings.ToLower(r.URL.Path), "tokens") {
		g.counts.Add(1)
		if g.cannotCount || req.MaxTokens+req.MaxOutputTokens > 0 { // a real count refuses a ceiling
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"input_tokens":%d,"totalTokens":%[1]d}`, input*97/100)
		return
	}
	g.mu.Lock()
	g.asked = append(g.asked, req)
	g.mu.Unlock()
	if g.gate != nil {
		g.gate()
	}
	g.answer(w, &req, input)
}

func (g *greedy) requests() []greedyRequest {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.asked)
}

func (g *greedy) answer(w io.Writer, req *greedyRequest, request int64) {
	if g.ignoresNewerCeiling {
		req.MaxCompletionTokens = 0
	}
	ceiling := cmp.Or(req.MaxTokens, req.MaxCompletionTokens, req.MaxOutputTokens,
		req.GenerationConfig.MaxOutputTokens, g.model.MaxOutputTokens)
	output := min(cmp.Or(g.output, ceiling), ceiling)
	finish := func(whole, cut string) string { return map[bool]string{false: whole, true: cut}[output == ceiling] }

	var searches int64
	for _, tool := range req.Tools {
		if strings.HasPrefix(tool.Type, "web_search") || tool.GoogleSearch != nil {
			searches += min(cmp.Or(tool.MaxUses, req.MaxToolCalls, 10), 10)
		}
	}
	input := request
	if g.dialect != llm.Gemini { // Google bills the searches, and not their results
		for i := range searches {
			input += min(request+(i+1)*20_000, g.model.ContextWindow)
		}
	}
	cached := input * g.cachedPercent / 100
	tier := strings.Replace(cmp.Or(req.Tier, "default"), "auto", "priority", 1)

	switch g.dialect {
	case llm.Chat:
		fmt.Fprintf(w, `{"service_tier":%q,"choices":[{"message":{"content":"Hi"},"finish_reason":%q}],
			"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},"completion_tokens":%d}}`,
			tier, finish("stop", "length"), input, cached, output*max(req.N, 1))
	case llm.Responses:
		fmt.Fprintf(w, `{"object":"response","status":%s,"service_tier":%q,
			"output":[{"type":"message","content":[{"type":"output_text","text":"Hi"}]}],
			"tool_usage":{"web_search":{"num_requests":%d}},
			"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d}}`,
			finish(`"completed"`, `"incomplete","incomplete_details":{"reason":"max_output_tokens"}`),
			tier, searches, input, cached, output)
	case llm.Anthropic:
		fmt.Fprintf(w, `{"type":"message","content":[{"type":"text","text":"Hi"}],"stop_reason":%q,
			"usage":{"input_tokens":0,"cache_creation_input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d,
			"speed":%q,"inference_geo":%q,"server_tool_use":{"web_search_requests":%d}}}`,
			finish("end_turn", "max_tokens"), input-cached, cached, output*(searches+1),
			cmp.Or(req.Speed, "standard"), cmp.Or(req.Geo, g.region, "global"), searches)
	case llm.Gemini:
		queries := strings.TrimSuffix(strings.Repeat(`"q",`, int(searches)), ",")
		fmt.Fprintf(w, `{"candidates":[{"content":{"parts":[{"text":"Hi"}]},"finishReason":%q,
			"groundingMetadata":{"webSearchQueries":[%s]}}],
			"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d}}`,
			finish("STOP", "MAX_TOKENS"), queries, input, cached, output)
	}
}

// greedyRoute adds a route to a catalog's model, as a preset serves it in a dialect.
func (r *rig) greedyRoute(name, preset, model string, g *greedy) *greedy {
	p, _ := catalog.FindPreset(preset)
	p.Dialect = g.dialect
	g.model, _ = catalog.Builtin().Lookup(p, model)
	if g.model.Price == nil { // the catalog has only the three makers' models
		g.model.Price = price
		g.model.ContextWindow = 128_000
		g.model.MaxOutputTokens = 64_000
		g.model.ImageTokens = 2000
	}
	r.route(name, g.dialect, g, func(_ *exchange.Provider, e *route.Entry) { e.Model = g.model })
	return g
}

// A prompt is one message of a test request, in no dialect yet.
type prompt struct {
	text         string
	images, pdfs int
}

// promptsIn returns the fields of a request that hold the prompts.
func promptsIn(d llm.Dialect, prompts ...prompt) string {
	forms := map[llm.Dialect]struct{ field, message, text, image, pdf string }{
		llm.Chat: {"messages", `{"role":"user","content":[%s]}`, `{"type":"text","text":"%s"}`,
			`{"type":"image_url","image_url":{"url":"data:image/png;base64,%s"}}`,
			`{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,%s"}}`},
		llm.Responses: {"input", `{"role":"user","content":[%s]}`, `{"type":"input_text","text":"%s"}`,
			`{"type":"input_image","image_url":"data:image/png;base64,%s"}`,
			`{"type":"input_file","filename":"a.pdf","file_data":"data:application/pdf;base64,%s"}`},
		llm.Anthropic: {"messages", `{"role":"user","content":[%s]}`, `{"type":"text","text":"%s"}`,
			`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"%s"}}`,
			`{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"%s"}}`},
		llm.Gemini: {"contents", `{"role":"user","parts":[%s]}`, `{"text":"%s"}`,
			`{"inlineData":{"mimeType":"image/png","data":"%s"}}`,
			`{"inlineData":{"mimeType":"application/pdf","data":"%s"}}`},
	}[d]
	var messages []string
	for _, p := range prompts {
		parts := []string{fmt.Sprintf(forms.text, cmp.Or(p.text, "hello"))}
		parts = append(parts, slices.Repeat([]string{fmt.Sprintf(forms.image, pngData+"A")}, p.images)...)
		parts = append(parts, slices.Repeat([]string{fmt.Sprintf(forms.pdf, pdfData+"A")}, p.pdfs)...)
		messages = append(messages, fmt.Sprintf(forms.message, strings.Join(parts, ",")))
	}
	return fmt.Sprintf(`%q:[%s]`, forms.field, strings.Join(messages, ","))
}

// with returns the request with other prompts.
func (a ask) with(prompts ...prompt) ask {
	_, body := a.wire()
	usual := regexp.MustCompile(`"(messages|contents)":\[.*?CANARY-prompt"(}\])+|"input":"CANARY-prompt"`)
	a.body = usual.ReplaceAllLiteralString(body, promptsIn(a.dialect, prompts...))
	return a
}

// atOnce makes the calls together, and returns their replies.
func (r *rig) atOnce(asks ...ask) []reply {
	replies := make([]reply, len(asks))
	var calls sync.WaitGroup
	for i, a := range asks {
		calls.Go(func() { replies[i] = r.ask(a) })
	}
	calls.Wait()
	return replies
}

var searchTool = map[llm.Dialect]string{
	llm.Chat:      `,"web_search_options":{}`,
	llm.Responses: `,"tools":[{"type":"web_search"}]`,
	llm.Anthropic: `,"tools":[{"type":"web_search_20250305","name":"web_search"}]`,
	llm.Gemini:    `,"tools":[{"googleSearch":{}}]`,
}
