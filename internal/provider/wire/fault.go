package wire

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/go-faster/jx"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
)

// A Fault is what a provider's error body says. Compatible servers mix the
// dialects' envelopes freely, so one reader takes them all.
type Fault struct {
	// Codes, from the most exact to the least; see [Fault.Native].
	Detail, Code, State, Type string
	// Status is an HTTP status that the body gives.
	Status int
	Param  string
	// Message is free text. It may be matched, and never kept.
	Message string

	// WebPage is set if the body is HTML, and so not the provider's own.
	WebPage bool
	// Locations are the paths of the fields that failed validation, at servers built on Pydantic.
	Locations []string
	// PromptTokens and Window are llama.cpp's counts for a prompt that does not fit.
	PromptTokens, Window int64
	// Quota names the quotas that were exceeded, or where a limit comes from.
	Quota      string
	Moderated  bool
	RetryDelay time.Duration
	ResetsAt   time.Time
	ResetsIn   time.Duration
	// Stated is the ending that a finis gateway gave.
	Stated end.Ending

	// Diagnosis is filled in by [Fault.Ending].
	Diagnosis Diagnosis
}

// ParseFault reads an error body, or the error member of one. A body that is
// not JSON is taken for a message.
func ParseFault(body []byte) Fault {
	var f Fault
	r := jsonx.Read(body)
	f.read(r, 0)
	if r.End() != nil && f.Message == "" {
		f.Message = string(body)
		f.WebPage = isWebPage(body)
	}
	return f
}

// Native is the provider's most exact machine code, whichever path it had.
func (f *Fault) Native() string { return cmp.Or(f.Detail, f.Code, f.State, f.Type) }

func (f *Fault) read(r *jsonx.Reader, depth int) {
	const deepest = 10
	switch kind := r.Kind(); {
	case depth > deepest:
	case kind == jx.String:
		f.addText(r.String(), depth)
	case kind == jx.Array:
		for range r.Array() {
			f.read(r, depth+1)
		}
	case kind == jx.Object:
		for name := range r.Object() {
			f.member(r, name, depth)
		}
	}
}

// addText takes a piece of the message. A router such as OpenRouter gives its provider's whole error as a string.
func (f *Fault) addText(text string, depth int) {
	if strings.HasPrefix(text, "{") && jsonx.Check([]byte(text)) == nil {
		before := len(f.Message)
		f.read(jsonx.Read([]byte(text)), depth+1)
		if len(f.Message) > before {
			return
		}
	}
	if f.Message != "" {
		f.Message += " "
	}
	f.Message += text
}

// addLocation reads a path such as ["body", "messages", 2, "name"].
func (f *Fault) addLocation(r *jsonx.Reader) {
	const most = 64
	var steps []string
	for range r.Array() {
		steps = append(steps, string(bytes.Trim(r.Raw(), `"`)))
	}
	path := strings.TrimPrefix(strings.Join(steps, "."), "body.")
	if len(f.Locations) < most {
		f.Locations = append(f.Locations, SafeToken([]byte(path)))
	}
}

func (f *Fault) member(r *jsonx.Reader, name []byte, depth int) {
	switch string(name) {
	case "error", "details", "detail", "metadata", "violations", "message", "raw", "msg", "headers",
		"base_resp", "status_msg":
		f.read(r, depth+1)
	case "type":
		if t := SafeToken(r.Word()); t != "error" && t != "response.failed" { // those name the envelope
			f.Type = cmp.Or(f.Type, t)
		}
	case "code":
		f.codeOrStatus(r, &f.Code)
	case "status", "status_code":
		f.codeOrStatus(r, &f.State)
	case "error_code", "reason":
		f.Detail = cmp.Or(f.Detail, SafeToken(r.Word()))
	case "param", "field":
		f.Param = cmp.Or(f.Param, SafeToken(r.Word()))
	case "fieldViolations":
		for range r.Array() {
			f.Param = cmp.Or(f.Param, SafeToken(jsonx.Read(jsonx.Member(r.Raw(), "field")).Word()))
		}
	case "quotaId", "limit_source":
		f.Quota += SafeToken(r.Word()) + " "
	case "reasons", "flagged_input":
		f.Moderated = true
	case "retryDelay":
		f.RetryDelay, _ = time.ParseDuration(r.String())
	case "loc":
		f.addLocation(r)
	case "n_prompt_tokens":
		f.PromptTokens = ReadCount(r)
	case "n_ctx":
		f.Window = ReadCount(r)
	case "resets_in_seconds":
		f.ResetsIn = parseCount(string(r.Raw()), time.Second)
	case "resets_at", "X-RateLimit-Reset":
		f.ResetsAt = parseInstant(string(bytes.Trim(r.Raw(), `"`)))
	case "finis":
		f.Stated = readEnding(r.Raw())
	}
}

func (f *Fault) codeOrStatus(r *jsonx.Reader, code *string) {
	raw := bytes.Trim(r.Raw(), `"`)
	if n := jsonx.Read(raw).Int(); n >= 400 && n < 600 {
		f.Status = int(n)
	} else if string(raw) != "null" {
		*code = cmp.Or(*code, SafeToken(raw))
	}
}

// leadingPath matches the parameter path with which Anthropic and Google begin
// a message. Only known roots count, so that no other word can pass for one.
var leadingPath = sync.OnceValue(func() *regexp.Regexp {
	const roots = `messages|system|tools|tool_choice|max_tokens|model|metadata|stop_sequences|stream|temperature|` +
		`top_p|top_k|thinking|output_config|context_management|service_tier|contents|generation_config|` +
		`system_instruction|tool_config`
	return regexp.MustCompile(`^(?:\* GenerateContentRequest\.)?((?:` + roots + `)(?:\.[a-z_0-9]+|\[\d+\])*): `)
})

func (f *Fault) param() string {
	if m := leadingPath().FindStringSubmatch(f.Message); f.Param == "" && m != nil {
		return SafeToken([]byte(m[1]))
	}
	if f.Param == "" && len(f.Locations) > 0 {
		return f.Locations[0]
	}
	return f.Param
}
