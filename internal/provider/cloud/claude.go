package cloud

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A claudeHost is what a cloud serves of Anthropic's API.
type claudeHost struct {
	// version is the host's name for the API's version 2023-06-01.
	version string
	// betas are those that it knows, without their dates. It refuses a request that names any other.
	betas []string
	// missingTools are the tools that Anthropic would run, and the host does not.
	missingTools []string
}

// cloudBetas are those that Claude Code sends to both clouds, or that LiteLLM's table lists for both.
var cloudBetas = []string{
	"claude-code", "compact", "computer-use", "context-1m", "dangerous-tool-use", "effort", "interleaved-thinking",
	"per-turn-control", "thinking-binding-controls", "thinking-display-updates", "thinking-token-count",
	"tool-search-tool",
}

var (
	claudeOnBedrock = claudeHost{
		version: "bedrock-2023-05-31",
		betas: append(slices.Clip(cloudBetas), "fine-grained-tool-streaming", "mid-conversation-output-config",
			"mid-conversation-tool-changes", "output-128k", "token-efficient-tools", "tool-examples"),
		missingTools: []string{"advisor", "code_execution", "web_fetch", "web_search"},
	}
	claudeOnVertex = claudeHost{
		version:      "vertex-2023-10-16",
		betas:        append(slices.Clip(cloudBetas), "web-search"),
		missingTools: []string{"advisor", "code_execution", "web_fetch"},
	}
)

const (
	versionHeader = "Anthropic-Version"
	betaHeader    = "Anthropic-Beta"
	// The clouds have the tool search of Anthropic's advanced tool use as a beta of its own.
	advancedTools = "advanced-tool-use-2025-11-20"
	toolSearch    = "tool-search-tool-2025-10-19"
)

// A claudeEnvelope turns a request for Anthropic into one for a cloud.
type claudeEnvelope struct {
	host    *claudeHost
	message *exchange.Message
	body    []byte
	patch   jsonx.Patch
	added   []byte // members, each after a comma
	refusal *wire.Failure
}

func newClaudeEnvelope(host *claudeHost, m *exchange.Message) *claudeEnvelope {
	body := bytes.TrimSpace(whole(m.Body))
	return &claudeEnvelope{host: host, message: m, body: body, patch: jsonx.NewPatch(body)}
}

// whole returns a body in one piece, which must not be changed.
func whole(pieces [][]byte) []byte {
	if len(pieces) == 1 {
		return pieces[0]
	}
	return bytes.Join(pieces, nil)
}

func (e *claudeEnvelope) add(name string, value []byte) {
	e.added = jsonx.AppendString(append(e.added, ','), name)
	e.added = append(append(e.added, ':'), value...)
}

// pieces returns the new body, with the added members at its end.
func (e *claudeEnvelope) pieces() [][]byte {
	closingBrace := e.body[len(e.body)-1:]
	patch := e.patch
	patch.Replace(closingBrace, append(e.added, '}'))
	return patch.Pieces()
}

func (e *claudeEnvelope) dropped(param string) { e.message.Notes.Add(llm.Dropped, param) }

func (e *claudeEnvelope) refuse(param, why string) {
	if e.refusal == nil {
		e.refusal = wire.Unsupported(param, why)
	}
}

// fit moves the version into the body, and takes out what the host does not
// serve, with the members that its address carries instead.
func (e *claudeEnvelope) fit(inAddress ...string) *wire.Failure {
	var messages, automaticCache []byte
	kept := e.patch.Remove(e.body, func(name, value []byte) bool {
		member := string(name)
		switch member {
		case "anthropic_version", "anthropic_beta": // the headers say these
			return true
		case "messages":
			messages = value
		case "cache_control":
			automaticCache = value
			return true
		}
		return slices.Contains(inAddress, member) || e.lacks(member, value)
	})
	if kept == 0 {
		return wire.Malformed("messages", "the conversation is empty")
	}
	if bytes.Contains(messages, []byte(`"source"`)) {
		e.refuseLinkedMedia(messages)
	}
	if jsonx.Read(automaticCache).Kind() == jx.Object {
		e.markLastBlock(messages, automaticCache)
	}
	version := e.message.Header.Get(versionHeader)
	if version == "2023-06-01" {
		version = e.host.version
	}
	e.message.Header.Del(versionHeader)
	e.add("anthropic_version", jsonx.AppendString(nil, version))
	return e.refusal
}

// lacks reports whether a member must go. It may trim one that stays.
func (e *claudeEnvelope) lacks(member string, value []byte) bool {
	given := string(value) != "null" && string(value) != "[]"
	switch member {
	case "system":
		e.dropCacheScopes(value)
	case "tools":
		e.dropMissingTools(value)
	case "context_management":
		return e.keepOnlyCompaction(value)
	case "service_tier", "speed", "fallbacks", "diagnostics":
		e.dropped(member)
		return true
	case "container", "mcp_servers":
		if given {
			e.refuse(member, "only Anthropic's own API serves it")
		}
		return true
	case "inference_geo":
		if given && string(value) != `"global"` {
			e.refuse(member, "in a cloud, the provider's region or the model's id says where it runs")
		}
		return true
	}
	return false
}

func typeOf(object []byte) string { return jsonx.Read(jsonx.Member(object, "type")).String() }

func isArray(value []byte) bool { return jsonx.Read(value).Kind() == jx.Array }

// keepOnlyCompaction reports whether nothing is left. Edits that clear old turns only save tokens.
func (e *claudeEnvelope) keepOnlyCompaction(management []byte) bool {
	edits := jsonx.Member(management, "edits")
	if !isArray(edits) || !bytes.Contains(edits, []byte(`"compact_`)) {
		e.dropped("context_management")
		return true
	}
	e.patch.Remove(edits, func(_, edit []byte) bool {
		clears := !strings.HasPrefix(typeOf(edit), "compact_")
		if clears {
			e.dropped("context_management.edits")
		}
		return clears
	})
	return false
}

func (e *claudeEnvelope) dropCacheScopes(system []byte) {
	if !bytes.Contains(system, []byte(`"scope"`)) {
		return
	}
	blocks := jsonx.Read(system)
	for range blocks.Array() {
		if marker := jsonx.Member(blocks.Raw(), "cache_control"); jsonx.Member(marker, "scope") != nil {
			e.patch.Remove(marker, func(name, _ []byte) bool { return string(name) == "scope" })
			e.dropped("cache_control.scope")
		}
	}
}

// dropMissingTools refuses a request that is for such a tool alone: the model's guess would pass for its result.
func (e *claudeEnvelope) dropMissingTools(tools []byte) {
	if !isArray(tools) {
		return
	}
	var missing []string
	kept := e.patch.Remove(tools, func(_, tool []byte) bool {
		kind := typeOf(tool)
		at := slices.IndexFunc(e.host.missingTools, func(name string) bool { return strings.HasPrefix(kind, name) })
		if at >= 0 {
			missing = append(missing, e.host.missingTools[at])
		}
		return at >= 0
	})
	for _, name := range missing {
		forced := jsonx.Read(jsonx.Member(jsonx.Member(e.body, "tool_choice"), "name")).String() == name
		if kept == 0 || forced {
			e.refuse("tools."+name, "this cloud does not run that tool")
		}
		e.dropped("tools." + name)
	}
}

// refuseLinkedMedia looks in messages, in their blocks, and in those of a tool's result.
func (e *claudeEnvelope) refuseLinkedMedia(list []byte) {
	const deepest = 3
	var search func(r *jsonx.Reader, depth int)
	search = func(r *jsonx.Reader, depth int) {
		for range r.Array() {
			for name := range r.Object() {
				switch {
				case string(name) == "content" && depth < deepest && r.Kind() == jx.Array:
					search(r, depth+1)
				case string(name) == "source" && slices.Contains([]string{"url", "file"}, typeOf(r.Raw())):
					e.refuse("messages", "this route takes media inline, not by URL or as a stored file")
				}
			}
		}
	}
	search(jsonx.Read(list), 1)
}

// markLastBlock does what Anthropic's automatic caching would: it puts the marker on the conversation's last block.
func (e *claudeEnvelope) markLastBlock(messages, marker []byte) {
	content := jsonx.Member(lastOf(messages), "content")
	block := lastOf(content)
	switch {
	case jsonx.Read(content).Kind() == jx.String:
		e.patch.Replace(content, slices.Concat(
			[]byte(`[{"type":"text","text":`), content, []byte(`,"cache_control":`), marker, []byte(`}]`)))
	case typeOf(block) == "" || strings.HasSuffix(typeOf(block), "thinking"):
		e.dropped("cache_control")
		return
	default:
		e.patch.Set(block, "cache_control", jsonx.Member(block, "cache_control"), marker)
	}
	e.message.Notes.Add(llm.Emulated, "cache_control")
}

func lastOf(array []byte) (last []byte) {
	r := jsonx.Read(array)
	for range r.Array() {
		last = r.Raw()
	}
	return last
}

// takeBetas removes the header that names betas, and returns those that the host knows.
func (e *claudeEnvelope) takeBetas() (known []string) {
	asked := strings.Join(e.message.Header.Values(betaHeader), ",")
	e.message.Header.Del(betaHeader)
	for beta := range strings.FieldsFuncSeq(asked, func(c rune) bool { return c == ',' || c == ' ' }) {
		if beta == advancedTools {
			beta = toolSearch
		}
		undated, _, _ := strings.Cut(beta, "-20")
		switch {
		case !slices.Contains(e.host.betas, undated):
			e.dropped("beta." + wire.SafeToken([]byte(undated)))
		case !slices.Contains(known, beta):
			known = append(known, beta)
		}
	}
	return known
}
