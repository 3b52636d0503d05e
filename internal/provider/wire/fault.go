package wire

import (
	"bytes"
	"cmp"
	"regexp"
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

	// Quota names the quotas that were exceeded, or where a limit comes from.
	Quota      string
	Moderated  bool
	RetryDelay time.Duration
	ResetsAt   time.Time
	// Stated is the ending that a finis gateway gave.
	Stated end.Ending
}

// ParseFault reads an error body, or the error member of one. A body that is
// not JSON is taken for a message.
func ParseFault(body []byte) Fault {
	var f Fault
	r := jsonx.Read(body)
	if f.read(r, 0); r.End() != nil && f.Message == "" {
		f.Message = string(body)
	}
	return f
}

// Native is the provider's most exact machine code, whichever path it had.
func (f *Fault) Native() string { return cmp.Or(f.Detail, f.Code, f.State, f.Type) }

func (f *Fault) read(r *jsonx.Reader, depth int) {
	const deepest = 6
	switch kind := r.Kind(); {
	case depth > deepest:
	case kind == jx.String:
		f.Message += r.String()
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

func (f *Fault) member(r *jsonx.Reader, name []byte, depth int) {
	switch string(name) {
	case "error", "details", "detail", "metadata", "violations", "message", "raw", "msg":
		f.read(r, depth+1)
	case "type":
		if t := Word(r.Word()); t != "error" && t != "response.failed" { // those name the envelope
			f.Type = cmp.Or(f.Type, t)
		}
	case "code":
		f.codeOrStatus(r, &f.Code)
	case "status", "status_code":
		f.codeOrStatus(r, &f.State)
	case "error_code", "reason":
		f.Detail = cmp.Or(f.Detail, Word(r.Word()))
	case "param", "field":
		f.Param = cmp.Or(f.Param, Word(r.Word()))
	case "fieldViolations":
		for range r.Array() {
			f.Param = cmp.Or(f.Param, Word(jsonx.Read(jsonx.Member(r.Raw(), "field")).Word()))
		}
	case "quotaId", "limit_source":
		f.Quota += Word(r.Word()) + " "
	case "reasons", "flagged_input":
		f.Moderated = true
	case "retryDelay":
		f.RetryDelay, _ = time.ParseDuration(r.String())
	case "resets_at":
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
		*code = cmp.Or(*code, Word(raw))
	}
}

// leadingPath matches the parameter path with which Anthropic and Google begin
// a message. Only known roots count, so that no other word can pass for one.
var leadingPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\* GenerateContentRequest\.)?((?:messages|system|tools|tool_choice|max_tokens|model|metadata|` +
		`stop_sequences|stream|temperature|top_p|top_k|thinking|output_config|context_management|service_tier|contents|generation_config|` +
		`system_instruction|tool_config)(?:\.[a-z_0-9]+|\[\d+\])*): `)
})

func (f *Fault) param() string {
	if m := leadingPath().FindStringSubmatch(f.Message); f.Param == "" && m != nil {
		return Word([]byte(m[1]))
	}
	return f.Param
}
