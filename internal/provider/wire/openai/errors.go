package openai

import (
	"cmp"
	"strconv"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A Class is the type and the code of an error.
type Class struct{ Type, Code string }

// classes holds the words that SDKs and agents act on.
var classes = map[end.Reason]Class{
	end.ContextWindow:  {"invalid_request_error", "context_length_exceeded"},
	end.InvalidRequest: {"invalid_request_error", ""},
	end.MaxTokens:      {"invalid_request_error", ""},
	end.Refusal:        {"invalid_request_error", "invalid_prompt"},
	end.Auth:           {"authentication_error", "invalid_api_key"},
	end.RateLimit:      {"rate_limit_error", "rate_limit_exceeded"},
	end.UsageLimit:     {"insufficient_quota", "insufficient_quota"},
	end.Budget:         {"insufficient_quota", ""},
	end.Overloaded:     {"server_error", "server_is_overloaded"},
}

// planLimit is the type that OpenAI gives when a subscription is used up.
const planLimit = "usage_limit_reached"

// Classify returns the class of a failure. The code of finis's own refusal
// stays, and so does that of an OpenAI-style provider's 4xx, except that a full
// context always has the code on which agents compact.
func Classify(f *wire.Failure) Class {
	e := &f.Ending
	c := classes[e.Reason]
	_, err := strconv.Atoi(e.Native)
	named := e.Native != "" && err != nil
	kin := f.Dialect == llm.Chat || f.Dialect == llm.Responses
	switch {
	case e.Reason == end.ContextWindow:
	case e.Native == planLimit:
		c.Type = planLimit
		c.Code = planLimit
	case c.Code == "", e.Code != "", named && kin && f.Status >= 400 && f.Status < 500:
		c.Code = f.Code()
	}
	c.Type = cmp.Or(c.Type, "server_error")
	return c
}

// Status implements [wire.Caller].
func (Common) Status(f *wire.Failure) int { return f.DefaultStatus() }

// AppendError implements [wire.Caller].
func (Common) AppendError(dst []byte, f *wire.Failure) []byte {
	return jsonx.AppendObject(dst, func(w *jsonx.Writer) { PutError(w, f, Classify(f)) })
}

// PutError writes the "error" member.
func PutError(w *jsonx.Writer, f *wire.Failure, c Class) {
	w.PutObject("error", func() {
		w.Put("message", f.Message(llm.Chat))
		w.Put("type", c.Type)
		w.PutOrNull("param", f.Ending.Param)
		w.Put("code", c.Code)
		if at := f.Ending.ResetsAt; !at.IsZero() {
			w.PutInt("resets_at", at.Unix())
		}
		w.PutRaw("finis", wire.EndingJSON(f.Ending))
	})
}
