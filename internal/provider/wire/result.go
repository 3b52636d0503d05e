package wire

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

// ResultText reads a tool's result that is a string. A long one, as most of an
// agent's request is, stays as it was written, for [llm.ToolResult].Quoted.
func ResultText(r *jsonx.Reader) (text string, quoted []byte) {
	const long = 512
	if r.Kind() != jx.String {
		return r.String(), nil
	}
	raw := r.Raw()
	// No escape has one of these letters, so the text is not blank.
	if len(raw) >= long && bytes.ContainsAny(raw, "ilos") {
		return "", raw
	}
	return jsonx.Read(raw).String(), nil
}

// Unquoted returns r with its text in Parts.
func Unquoted(r *llm.ToolResult) *llm.ToolResult {
	if r.Quoted == nil {
		return r
	}
	return &llm.ToolResult{
		CallID: r.CallID, IsError: r.IsError, Parts: []llm.Part{llm.Text(jsonx.Read(r.Quoted).String())},
	}
}
