package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

// listed is the built-in catalog as one preset sees it.
type listed struct{ catalog.Preset }

func (l listed) Lookup(_, model string) (llm.Model, bool) {
	return catalog.Builtin().Lookup(l.Preset, model)
}

func (listed) List(string) []llm.Model { return nil }

func TestWhatIsNotTextIsCharged(t *testing.T) {
	const (
		thousands = `"input_tokens":1000,"output_tokens":1000`
		unwritten = `"input_tokens":1000,"output_tokens":0`
		said      = `{"type":"message","content":[{"text":"Hi"}]}`
		hi        = `{"type":"text","text":"Hi"}`
	)
	message := func(content, usage string) string {
		return `{"type":"message","content":[` + content + `],"stop_reason":"end_turn","usage":{` + usage + `}}`
	}
	refusal := func(category string) string {
		return `{"type":"message","content":[],"usage":{` + unwritten + `},"stop_reason":"refusal","stop_details":{"category":` + category + `}}`
	}
	advised := func(model string) string {
		return message(hi, thousands+`,"iterations":[{"type":"message",`+thousands+`},{"type":"advisor_message","model":"`+model+`",`+thousands+`}]`)
	}
	fellBack := func(category, declined string) string {
		return message(`{"type":"fallback","trigger":{"type":"refusal","category":"`+category+`"}},`+hi, thousands+`,"iterations":[`+
			`{"type":"message","model":"claude-fable-5",`+declined+`},{"type":"fallback_message","model":"claude-opus-4-8",`+thousands+`}]`)
	}
	response := func(output, more string) string {
		return `{"object":"response","status":"completed","output":[` + cmp.Or(output, said) + `],"usage":{` + thousands + `}` + more + `}`
	}
	completion := func(usage string) string {
		return `{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1000,"completion_tokens":1000,` + usage + `}}`
	}
	candidate := func(grounding, usage string) string {
		return `{"candidates":[{"content":{"parts":[{"text":"Hi"}]},"finishReason":"STOP","groundingMetadata":{` + grounding + `}}],` +
			`"usageMetadata":{"promptTokenCount":1000,"candidatesTokenCount":1000` + usage + `}}`
	}
	const drawn = `{"type":"image_generation_call","id":"i"}`
	for name, c := range map[string]struct{ route, extra, answer, want string }{
		"fast": {"anthropic/claude-opus-5-6", `,"speed":"fast"`, message(hi, thousands+`,"speed":"fast"`), "0.048 reported"},
		"region": {
			"anthropic/claude-opus-5-6", "", message(hi, thousands+`,"inference_geo":"us","server_tool_use":{"web_search_requests":1}`),
			"0.0364 reported extra_charge=region",
		},
		"advisor":         {"anthropic/claude-sonnet-5", "", advised("claude-opus-5"), "0.042 reported extra_charge=claude-opus-5"},
		"unknown advisor": {"anthropic/claude-sonnet-5", "", advised("claude-next"), "0.072 estimated extra_charge=claude-next"},
		"free decline":    {"anthropic/claude-fable-5", "", fellBack("cyber", unwritten), "0.03 reported extra_charge=claude-opus-4-8"},
		"billed decline":  {"anthropic/claude-fable-5", "", fellBack("bio", unwritten), "0.04 reported extra_charge=claude-opus-4-8"},
		"late decline":    {"anthropic/claude-fable-5", "", fellBack("cyber", thousands), "0.09 reported extra_charge=claude-opus-4-8"},
		"free refusal":    {"anthropic/claude-fable-5", "", refusal("null"), "0 reported not_billed=refusal"},
		"new refusal":     {"anthropic/claude-fable-5", "", refusal(`"other"`), "0.01 reported"},
		"code execution": {
			"anthropic/claude-sonnet-5", `,"tools":[{"type":"code_execution_20250825"}]`, message(hi, thousands),
			"0.016166667 estimated extra_charge=container",
		},
		"file search": {
			"openai/gpt-6-sol", "", response(`{"type":"file_search_call","id":"a"},{"type":"file_search_call","id":"b"}`, ""),
			"0.017 reported extra_charge=file_search",
		},
		"containers": {
			"openai/gpt-6-sol", `,"tools":[{"container":{"type":"auto","memory_limit":"4g"},"type":"code_interpreter"},` +
				`{"type":"shell","environment":{"type":"container_reference"}},{"type":"shell","environment":{"type":"local"}}]`,
			response("", ""), "0.162 estimated extra_charge=container",
		},
		"image": {
			"openai/gpt-6-sol", "", response(drawn, `,"tool_usage":{"image_gen":{`+thousands+`,"input_tokens_details":{"image_tokens":500}}}`),
			"0.0485 reported extra_charge=image_generation",
		},
		"uncounted image": {"openai/gpt-6-sol", "", response(drawn, ""), "0.252 estimated extra_charge=image_generation"},
		"unstated tier":   {"openai/gpt-6-sol", `,"service_tier":"priority"`, response("", ""), "0.024 estimated extra_charge=tier"},
		"tier not given":  {"openai/gpt-6-sol", `,"service_tier":"priority"`, response("", `,"service_tier":"default"`), "0.012 reported"},
		"12-hour cache": {
			"openai/gpt-6-sol", "", strings.Replace(response("", ""), thousands,
				thousands+`,"input_tokens_details":{"cache_write_tokens":1000,"cache_write_tokens_details":{"ttl_12h_tokens":1000}}`, 1),
			"0.015 reported",
		},
		"speech": {
			"/gpt-audio", "", completion(`"prompt_tokens_details":{"audio_tokens":600},"completion_tokens_details":{"audio_tokens":900}`),
			"0.0788 reported extra_charge=audio",
		},
		"OpenRouter": {"openrouter/a/b", "", completion(`"cost":1.13e-05,"cost_details":{"upstream_inference_cost":1}`), "0.0000113 reported cost_stated"},
		"own key": {
			"openrouter/a/b", "", completion(`"cost":0.05,"is_byok":true,"cost_details":{"upstream_inference_cost":1}`), "1.05 reported cost_stated",
		},
		"xAI":              {"xai/grok", "", completion(`"cost_in_usd_ticks":1487000`), "0.0001487 reported cost_stated"},
		"a stranger's sum": {"/gpt-4o", "", completion(`"cost":7`), "0.0125 reported"},
		"audio": {
			"google/gemini-3-flash-preview", "", candidate("", `,"cachedContentTokenCount":200,"cacheTokensDetails":[{"modality":"AUDIO","tokenCount":200}],`+
				`"promptTokensDetails":[{"modality":"TEXT","tokenCount":400},{"tokenCount":600,"modality":"AUDIO"}]`),
			"0.00362 reported extra_charge=audio",
		},
		"priority":        {"google/gemini-3.8-flash", "", candidate("", `,"serviceTier":"priority"`), "0.0162 reported"},
		"queries":         {"google/gemini-3.8-flash", "", candidate(`"webSearchQueries":["a",""],"imageSearchQueries":["b"]`, ""), "0.037 reported"},
		"grounded prompt": {"google/gemini-2.5-flash-lite", "", candidate(`"webSearchQueries":["a","b"]`, ""), "0.0355 reported"},
	} {
		t.Run(name, func(t *testing.T) {
			provider, model, _ := strings.Cut(c.route, "/")
			preset, _ := catalog.FindPreset(provider)
			preset.Dialect = cmp.Or(preset.Dialect, llm.Chat)
			r := newRig(t)
			r.spec.Directory = listed{preset}
			r.route("m", preset.Dialect, &canned{body: c.answer}, func(_ *exchange.Provider, e *route.Entry) {
				e.Model, _ = catalog.Builtin().Lookup(preset, model)
			})
			p := r.ask(ask{dialect: preset.Dialect, model: "m", ceiling: 4000, extra: c.extra})
			expect(t, "charge", strings.TrimSpace(fmt.Sprint(p.record.Cost, " ", p.record.Usage.Source, " ", p.header.Get("Finis-Notes"))), c.want)
		})
	}
}

func TestAContainerIsHeldFor(t *testing.T) {
	r := newRig(t)
	r.useBudget("1")
	r.route("m", llm.Responses, &canned{})
	p := r.ask(ask{dialect: llm.Responses, model: "m", extra: `,"tools":[{"type":"code_interpreter","container":{"memory_limit":"64g"}}]`})
	expect(t, "code", p.record.Ending.Code, end.BudgetSpent)
}

func TestTextInPlaceOfAStream(t *testing.T) {
	r := newRig(t).once()
	for i, c := range []struct {
		body string
		want end.Reason
	}{
		{"OK", end.Error}, {"Welcome to nginx!\n\nSee: the manual\n", end.Error}, {"\n<html>\n\n</html>", end.Error},
		{"", end.Disconnected}, {": waiting\nretry: 5\n\nda", end.Disconnected},
	} {
		for _, d := range llm.Dialects() {
			model := fmt.Sprint(d, i)
			r.route(model, d, &canned{body: c.body})
			e := r.ask(ask{dialect: llm.Chat, model: model, stream: true}).record.Ending
			if e.Reason != c.want || (e.Code == end.WrongDialect) != (c.want == end.Error) {
				t.Errorf("%s, %q: %+v", d, c.body, e)
			}
		}
	}
}

func TestLlamaCppIsAskedForItsWindow(t *testing.T) {
	r := newRig(t)
	for total, want := range map[int]end.Reason{512: end.ContextWindow, 256: end.EndTurn, 300: end.EndTurn} {
		props, mux := &canned{body: `{"default_generation_settings":{"n_ctx":512}}`}, http.NewServeMux()
		mux.Handle("GET /props", props)
		mux.Handle("/", &canned{
			header: http.Header{"Server": {"llama.cpp"}},
			body:   fmt.Sprintf(`{"object":"response","status":"completed","output":[],"usage":{"input_tokens":%d,"output_tokens":9}}`, total-9),
		})
		r.route(fmt.Sprint(total), llm.Responses, mux)
		expect(t, "reason", r.ask(ask{dialect: llm.Responses, model: fmt.Sprint(total)}).reason, want)
		expect(t, "asked", len(props.got()) > 0, total != 300)
	}
}
