package chat

import (
	"slices"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// Conform implements [wire.Conformer].
func (Dialect) Conform(request *jsonx.Fields, t *wire.Target) {
	traits := &t.Model.Traits
	respellCeiling(request, t)
	t.DropSampling(request, "temperature", "top_p", "top_k")
	if traits.NoStreamOptions {
		t.Drop(request, "stream_options")
	}
	if traits.Reasoning == llm.NoReasoning {
		t.Drop(request, "reasoning_effort")
		t.Drop(request, "reasoning")
	}
	t.FitEffort(request, "reasoning_effort", "reasoning_effort")
	conformToolChoice(request, t)

	messages, ok := jsonx.Objects(request.Get("messages"))
	if !ok || len(messages) == 0 {
		return
	}
	c := conversation{messages: messages, target: t}
	c.conform()
	if c.changed {
		request.Set("messages", jsonx.JoinObjects(c.messages))
	}
}

// respellCeiling gives the ceiling the one name that the server obeys.
func respellCeiling(request *jsonx.Fields, t *wire.Target) {
	taken := ceilingNames[maxTokens]
	other := ceilingNames[maxCompletionTokens]
	switch traits := &t.Model.Traits; {
	case traits.LegacyMaxTokens:
	case traits.MaxCompletionTokens && traits.Reasoning != llm.NoReasoning:
		taken, other = other, taken
	default:
		return
	}
	if request.Get(other) != nil && request.Get(taken) == nil {
		request.Rename(other, taken)
		t.Notes.Add(llm.Renamed, other)
	}
	t.Drop(request, other)
}

// conformToolChoice keeps a required call required, on a server that takes that only in some forms.
func conformToolChoice(request *jsonx.Fields, t *wire.Target) {
	name := jsonx.Split(jsonx.Member(request.Get("tool_choice"), "function")).Text("name")
	if name == "" && request.Text("tool_choice") != "required" {
		return
	}
	if t.Model.Traits.ForcedToolStopsReasoning {
		request.Delete("reasoning_effort")
		request.Set("thinking", []byte(`{"type":"disabled"}`)) // DeepSeek, Kimi, GLM
		request.Set("enable_thinking", []byte("false"))        // Qwen
		t.Notes.Add(llm.Dropped, "thinking")
	}
	if t.Model.Traits.NoNamedTool && name != "" {
		tools := slices.DeleteFunc(jsonx.Elements(request.Get("tools")), func(tool []byte) bool {
			return jsonx.Split(jsonx.Member(tool, "function")).Text("name") != name
		})
		request.Set("tools", jsonx.JoinArray(tools))
		request.SetText("tool_choice", "required")
		t.Notes.Add(llm.Emulated, "tool_choice")
	}
}

// A conversation is a request's messages, as they are being edited.
type conversation struct {
	messages []jsonx.Fields
	target   *wire.Target
	changed  bool
}

func (c *conversation) note(code llm.NoteCode, param string) {
	c.changed = true
	c.target.Notes.Add(code, param)
}

func (c *conversation) conform() {
	traits := &c.target.Model.Traits
	if traits.NoDeveloperRole || wire.WantsSystemFirst(traits) {
		c.renameDeveloper()
	}
	if wire.WantsSystemFirst(traits) {
		c.keepSystemFirst(traits.NoSystemRole)
	}
	if traits.AlternatingRoles || traits.NoSystemRole {
		c.alternate()
	}
	if traits.ReasoningContent {
		c.addReasoningContent()
	}
	if traits.ShortCallIDs {
		c.shortenCallIDs()
	}
	if traits.TextContent {
		c.flattenContent()
	}
	if traits.SignedCalls {
		c.signCalls()
	}
	last := &c.messages[len(c.messages)-1]
	if traits.PrefillPrefix && last.Text("role") == "assistant" && last.Get("prefix") == nil {
		last.Set("prefix", []byte("true"))
		c.note(llm.Emulated, "messages.prefix")
	}
}

func (c *conversation) renameDeveloper() {
	for i := range c.messages {
		if c.messages[i].Text("role") == "developer" {
			c.messages[i].SetText("role", "system")
			c.note(llm.Renamed, "messages.role")
		}
	}
}

// keepSystemFirst joins the system messages at the start, and gives later ones to the user. They stay where they
// are, so that a longer conversation still begins with the bytes of a shorter one.
func (c *conversation) keepSystemFirst(evenTheFirst bool) {
	var kept []jsonx.Fields
	for _, m := range c.messages {
		switch {
		case m.Text("role") != "system", len(kept) == 0 && !evenTheFirst:
			kept = append(kept, m)
			continue
		case len(kept) == 1 && kept[0].Text("role") == "system":
			kept[0].Set("content", joinContent(kept[0].Get("content"), m.Get("content")))
		default:
			m.SetText("role", "user")
			kept = append(kept, m)
		}
		c.note(llm.SystemMoved, "messages")
	}
	c.messages = kept
}

// alternate joins messages in a row from one side, and puts a short one from the other side where a template needs
// it: between a tool's result and the user, and before an assistant that speaks first.
func (c *conversation) alternate() {
	var kept []jsonx.Fields
	previous := "system"
	for _, m := range c.messages {
		role := m.Text("role")
		switch {
		case role == previous && (role == "user" || role == "assistant" && kept[len(kept)-1].Get("tool_calls") == nil):
			m.Set("content", joinContent(kept[len(kept)-1].Get("content"), m.Get("content")))
			kept = kept[:len(kept)-1]
			c.note(llm.Emulated, "messages.role")
		case role == "user" && previous == "tool":
			kept = append(kept, filler("assistant", "I have the results."))
			c.note(llm.Emulated, "messages.role")
		case role == "assistant" && previous == "system":
			kept = append(kept, filler("user", "Begin."))
			c.note(llm.Emulated, "messages.role")
		}
		kept = append(kept, m)
		previous = role
	}
	c.messages = kept
}

func filler(role, text string) (m jsonx.Fields) {
	m.SetText("role", role)
	m.SetText("content", text)
	return m
}

// joinContent joins two messages' contents, each of which is a string, a list of parts or nothing.
func joinContent(a, b []byte) []byte {
	switch {
	case isBlank(a) && b != nil:
		return b
	case isBlank(a):
		return []byte(`""`)
	case isBlank(b):
		return a
	case jsonx.KindOf(a) == jx.String && jsonx.KindOf(b) == jx.String:
		return slices.Concat(a[:len(a)-1], []byte(`\n\n`), b[1:])
	}
	return jsonx.JoinArray(slices.Concat(contentParts(a), contentParts(b)))
}

func contentParts(content []byte) [][]byte {
	if jsonx.KindOf(content) == jx.String {
		return [][]byte{slices.Concat([]byte(`{"type":"text","text":`), content, []byte("}"))}
	}
	return jsonx.Elements(content)
}

// addReasoningContent serves a caller that keeps reasoning under another name, or not at all.
func (c *conversation) addReasoningContent() {
	for i := range c.messages {
		m := &c.messages[i]
		if m.Text("role") != "assistant" || !isBlank(m.Get("reasoning_content")) {
			continue
		}
		reasoning := m.Text("reasoning")
		if reasoning == "" && m.Get("tool_calls") != nil {
			reasoning = noReasoning
		}
		if reasoning != "" || m.Get("reasoning_content") == nil {
			m.SetText("reasoning_content", reasoning)
			c.note(llm.Emulated, "messages.reasoning_content")
		}
	}
}

// flattenContent writes as a string each content that is absent, or a list of nothing but texts.
func (c *conversation) flattenContent() {
	for i := range c.messages {
		m := &c.messages[i]
		if content := m.Get("content"); jsonx.KindOf(content) != jx.String {
			if text, onlyText := wire.TextOf(content); onlyText {
				m.SetText("content", text)
				c.note(llm.Emulated, "messages.content")
			}
		}
	}
}

// signCalls serves a caller that does not keep Google's signatures. Only a message's first call needs one.
func (c *conversation) signCalls() {
	for i := range c.messages {
		m := &c.messages[i]
		calls, _ := jsonx.Objects(m.Get("tool_calls"))
		if len(calls) > 0 && calls[0].Get("extra_content") == nil && m.Get("reasoning_details") == nil {
			calls[0].Set("extra_content", []byte(`{"google":{"thought_signature":"`+wire.SkipValidator+`"}}`))
			m.Set("tool_calls", jsonx.JoinObjects(calls))
			c.note(llm.Emulated, "thought_signature")
		}
	}
}

func (c *conversation) shortenCallIDs() {
	for i := range c.messages {
		m := &c.messages[i]
		c.shorten(m, "tool_call_id")
		calls, _ := jsonx.Objects(m.Get("tool_calls"))
		for j := range calls {
			c.shorten(&calls[j], "id")
		}
		if len(calls) > 0 {
			m.Set("tool_calls", jsonx.JoinObjects(calls))
		}
	}
}

func (c *conversation) shorten(object *jsonx.Fields, field string) {
	if id := object.Text(field); id != "" && wire.ShortCallID(id) != id {
		object.SetText(field, wire.ShortCallID(id))
		c.note(llm.Renamed, "tool_calls.id")
	}
}
