package chat

import (
	"cmp"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A composer writes one request. It keeps its first failure and writes on.
type composer struct {
	*jsonx.Writer
	target  *wire.Target
	failure error
}

// AppendRequest implements [wire.Provider].
func (Dialect) AppendRequest(dst []byte, req *llm.Request, t *wire.Target) ([]byte, error) {
	c := composer{target: t}
	out := jsonx.Append(dst, func(w *jsonx.Writer) {
		c.Writer = w
		w.Object(func() {
			c.settings(req)
			c.tools(req)
			c.format(req.Format)
			c.caching(req)
			w.PutArray("messages", func() { c.messages(req.Messages) })
		})
	})
	if c.failure != nil {
		return dst, c.failure
	}
	return out, nil
}

func (c *composer) note(code llm.NoteCode, param string) { c.target.Notes.Add(code, param) }

func (c *composer) refuse(param, why string) {
	if c.failure == nil {
		c.failure = wire.Unsupported(param, why)
	}
}

func (c *composer) settings(req *llm.Request) {
	t := c.target
	c.Put("model", t.Model.Name)
	if t.Stream {
		c.PutBool("stream", true)
		if !t.Model.Traits.NoStreamOptions {
			c.PutRaw("stream_options", []byte(withUsage))
		}
	}
	if t.Ceiling > 0 {
		c.PutInt(ceilingNames[ceilingFor(t.Model)], t.Ceiling)
	}
	c.PutStrings("stop", req.Stop)
	c.PutFloat("temperature", req.Temperature)
	c.PutFloat("top_p", req.TopP)
	if req.TopK != nil {
		c.note(llm.Dropped, "top_k")
	}
	if req.Seed != nil {
		c.PutInt("seed", *req.Seed)
	}
	c.PutSome("reasoning_effort", string(req.Reasoning.Level()))
	if req.Reasoning.Effort == "" && req.Reasoning.BudgetTokens > 0 {
		c.note(llm.Emulated, "reasoning.budget_tokens")
	}
	if req.Reasoning.Show { // a server that shows it does so unasked
		c.note(llm.Dropped, "reasoning.summary")
	}
}

// tools writes nothing if there are none, since OpenAI then rejects the choice too.
func (c *composer) tools(req *llm.Request) {
	choice := req.ToolChoice
	if len(req.Tools) == 0 {
		if choice.Mode == llm.ToolsRequired {
			c.refuse("tool_choice", "a tool is required, and none is left that this route can call")
		}
		return
	}
	c.PutArray("tools", func() {
		for i := range req.Tools {
			c.Object(func() { c.function(func() { c.tool(&req.Tools[i]) }) })
		}
	})
	if choice.Mode == llm.ToolsRequired && choice.Name != "" {
		c.PutObject("tool_choice", func() { c.function(func() { c.Put("name", choice.Name) }) })
	} else {
		c.PutSome("tool_choice", string(choice.Mode))
	}
	if req.SerialTools {
		c.PutBool("parallel_tool_calls", false)
	}
}

func (c *composer) function(members func()) {
	c.Put("type", "function")
	c.PutObject("function", members)
}

func (c *composer) tool(t *llm.Tool) {
	schema := t.Schema
	if len(schema) == 0 { // some servers demand one
		schema = []byte(`{"type":"object","properties":{},"additionalProperties":false}`)
	}
	c.Put("name", t.Name)
	c.PutSome("description", t.Description)
	c.PutRaw("parameters", schema)
	if t.Strict {
		c.PutBool("strict", true)
	}
}

func (c *composer) format(f *llm.Format) {
	if f == nil {
		return
	}
	c.PutObject("response_format", func() {
		if len(f.Schema) == 0 {
			c.Put("type", "json_object")
			return
		}
		c.Put("type", "json_schema")
		c.PutObject("json_schema", func() {
			c.Put("name", cmp.Or(f.Name, "answer"))
			c.PutRaw("schema", f.Schema)
			if f.Strict {
				c.PutBool("strict", true)
			}
		})
	})
}

// caching sends hints only where they are known, since strict servers reject
// them and nearly all cache unasked. Claude behind a router such as OpenRouter
// does not, and takes one marker for the whole request.
func (c *composer) caching(req *llm.Request) {
	cache := wire.LongestCache(req)
	switch claude := strings.HasPrefix(c.target.Model.Name, "anthropic/"); {
	case claude && (cache != llm.NoCache || len(req.Tools) > 0):
		c.PutObject("cache_control", func() {
			c.Put("type", "ephemeral")
			if cache == llm.CacheLong {
				c.Put("ttl", string(cache))
			}
		})
		c.note(llm.CacheMarked, "cache_control")
	case cache != llm.NoCache:
		c.note(llm.Dropped, "cache_control")
	}
	switch {
	case req.CacheKey == "":
	case c.target.Model.Traits.MaxCompletionTokens && len(req.CacheKey) <= 64: // the mark of OpenAI's own servers
		c.Put("prompt_cache_key", req.CacheKey)
	default:
		c.note(llm.Dropped, "prompt_cache_key")
	}
}
