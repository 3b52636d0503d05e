package wire

import "github.com/finis/finis/llm"

// HostedTools gathers the tools of a request that only its own provider can run, such as a web search.
type HostedTools struct{ first string }

// Drop leaves a hosted tool out of a request that is being translated.
func (h *HostedTools) Drop(param string, notes *llm.Notes) {
	notes.Add(llm.Dropped, param)
	if h.first == "" {
		h.first = param
	}
}

// Check refuses a request that had only hosted tools. Beside functions, such a tool is one offer among many. Alone it
// is the point of the call, as in an agent's web search, and the model's guess would come back as search results.
// A request that demands a call is refused for its tool choice instead.
func (h *HostedTools) Check(req *llm.Request) *Failure {
	if h.first == "" || len(req.Tools) > 0 || req.ToolChoice.Mode != llm.ToolsAuto {
		return nil
	}
	return Unsupported(h.first, "only a route in the caller's own dialect can run this tool, and the call has no other")
}
