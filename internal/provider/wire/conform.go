package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/llm"
)

// A Conformer is a dialect that can edit a whole request to suit a model's traits. The request may be a caller's own
// or one that finis wrote. Each edit keeps the meaning, and leaves a note on t.
type Conformer interface {
	Conform(request *jsonx.Fields, t *Target)
}

// Settings are the choices in a request that a model's traits may rule out. A scan gathers them, so that a request
// which suits its model passes through without a second reading.
type Settings struct {
	Effort llm.Effort
	// Thinking is the form in which a Messages or Gemini request asks for reasoning, or [llm.NoReasoning] for none.
	Thinking llm.ReasoningStyle
	// Sampling is a checksum of the temperature, top_p and top_k, or zero if none is set.
	Sampling uint32
	// OldCeilingName is set if a Chat request has max_tokens.
	OldCeilingName bool
}

// AddSampling takes the raw value of a temperature, top_p or top_k. Every model takes a value of one.
func (s *Settings) AddSampling(value []byte) {
	if string(value) != "null" && string(value) != "1" {
		s.Sampling = crc32.Update(s.Sampling, castagnoli, value)
	}
}

// ReadEffort returns the level of effort that a word names in any letter case, or nothing.
func ReadEffort(word []byte) llm.Effort {
	for _, e := range allEfforts {
		if bytes.EqualFold(word, []byte(e)) {
			return e
		}
	}
	return ""
}

// Reasons says whether the settings turn reasoning on or off.
func (s *Settings) Reasons() Switch {
	switch s.Thinking {
	case "":
		return SwitchOf(s.Effort)
	case llm.NoReasoning:
		return Off
	}
	return On
}

func (s *Settings) clashWith(t *llm.Traits) bool {
	switch {
	case t.FixedSampling && s.Sampling != 0:
		return true
	case t.MaxCompletionTokens && t.Reasoning != llm.NoReasoning && s.OldCeilingName:
		return true
	case t.Reasoning == llm.NoReasoning:
		return s.Reasons() != Unset
	case s.Effort != NearestEffort(s.Effort, t):
		return true
	case s.Thinking == llm.NoReasoning:
		return AlwaysReasons(t)
	case s.Thinking == llm.ByBudget:
		return t.Reasoning == llm.ByEffort && !t.AlsoByBudget
	}
	return s.Thinking == llm.ByEffort && t.Reasoning == llm.ByBudget
}

// editsAnyRequest reports whether a model has traits that the writers of requests leave to a [Conformer].
func editsAnyRequest(t *llm.Traits) bool {
	ofMessages := t.NoDeveloperRole || t.PrefillPrefix || t.TextContent || t.SignedCalls || WantsSystemFirst(t)
	ofToolChoice := t.NoNamedTool || t.ForcedToolStopsReasoning
	return ofMessages || ofToolChoice || len(t.RejectedFields) > 0
}

// ConformSpliced makes a request that passes through obey t's traits.
func ConformSpliced(c Conformer, pieces [][]byte, asked *Settings, t *Target) [][]byte {
	traits := &t.Model.Traits
	writerKnows := traits.ReasoningContent || traits.ShortCallIDs || traits.LegacyMaxTokens ||
		traits.NoStreamOptions || traits.NoPastReasoning
	needsEdits := writerKnows || editsAnyRequest(traits) || asked.clashWith(traits)
	if !needsEdits || t.Op == Embed {
		return pieces
	}
	body := pieces[0]
	if len(pieces) > 1 {
		body = bytes.Join(pieces, nil)
	}
	if edited, changed := conform(c, body, t); changed {
		return [][]byte{edited}
	}
	return pieces
}

// ConformWritten does the same for a request that p has just written.
func ConformWritten(p Provider, body []byte, t *Target) (edited []byte, changed bool) {
	if c, ok := p.(Conformer); ok && editsAnyRequest(&t.Model.Traits) {
		return conform(c, body, t)
	}
	return body, false
}

func conform(c Conformer, body []byte, t *Target) (edited []byte, changed bool) {
	request := jsonx.Split(body)
	before := slices.Clone(request)
	c.Conform(&request, t)
	for _, path := range t.Model.Traits.RejectedFields {
		t.Drop(&request, path)
	}
	same := func(a, b jsonx.Field) bool { return a.Name == b.Name && bytes.Equal(a.Value, b.Value) }
	if slices.EqualFunc(request, before, same) {
		return body, false
	}
	return request.JSON(), true
}

// Drop takes the field at a path out of a request, with a note. A path passes through arrays.
func (t *Target) Drop(request *jsonx.Fields, path string) {
	if dropPath(request, path) {
		t.Notes.Add(llm.Dropped, path)
	}
}

func dropPath(object *jsonx.Fields, path string) (dropped bool) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		return object.Delete(name)
	}
	value := object.Get(name)
	leaf := rest[strings.LastIndexByte(rest, '.')+1:]
	if !bytes.Contains(value, []byte(leaf)) {
		return false
	}
	if jsonx.KindOf(value) == jx.Object {
		inner := jsonx.Split(value)
		if !dropPath(&inner, rest) {
			return false
		}
		object.SetObject(name, inner)
		return true
	}
	elements, _ := jsonx.Objects(value)
	for i := range elements {
		dropped = dropPath(&elements[i], rest) || dropped
	}
	if dropped {
		object.Set(name, jsonx.JoinObjects(elements))
	}
	return dropped
}

// DropSampling takes out of a request the sampling settings, under these names, if t's model has them fixed.
func (t *Target) DropSampling(request *jsonx.Fields, paths ...string) {
	if t.Model.Traits.FixedSampling {
		for _, path := range paths {
			t.Drop(request, path)
		}
	}
}

// FitEffort brings the level in an object's field among those that t's model takes. Param names it in the note.
func (t *Target) FitEffort(object *jsonx.Fields, field, param string) (changed bool) {
	asked := ReadEffort([]byte(object.Text(field)))
	nearest := NearestEffort(asked, &t.Model.Traits)
	if nearest == asked {
		return false
	}
	object.SetText(field, string(nearest))
	t.Notes.Add(llm.Clamped, param)
	return true
}

// NearestEffort returns the level that a model takes in the place of the one that was asked for. Of two that are as
// near, it is the one that thinks more.
func NearestEffort(asked llm.Effort, t *llm.Traits) llm.Effort {
	if asked == "" || len(t.Efforts) == 0 || slices.Contains(t.Efforts, asked) {
		return asked
	}
	distance := func(e llm.Effort) int {
		if e == llm.EffortNone { // a request for some reasoning never gets none, if there is a choice
			return 2 * len(allEfforts)
		}
		d := 2 * (slices.Index(allEfforts, e) - slices.Index(allEfforts, asked))
		return max(d-1, -d)
	}
	return slices.MinFunc(t.Efforts, func(a, b llm.Effort) int { return distance(a) - distance(b) })
}

// AlwaysReasons reports whether a model's reasoning cannot be turned off.
func AlwaysReasons(t *llm.Traits) bool { return NearestEffort(llm.EffortNone, t) != llm.EffortNone }

// WantsSystemFirst reports whether a model takes no system text after the start of a conversation.
func WantsSystemFirst(t *llm.Traits) bool {
	return t.SystemFirst || t.AlternatingRoles || t.NoSystemRole
}

// TextOf returns the text of a message's content in either of OpenAI's dialects, and whether it has nothing else.
func TextOf(content []byte) (text string, onlyText bool) {
	if content == nil || jsonx.KindOf(content) == jx.String {
		return jsonx.Read(content).String(), true
	}
	parts, onlyText := jsonx.Objects(content)
	texts := make([]string, len(parts))
	for i, part := range parts {
		onlyText = onlyText && part.Get("text") != nil
		texts[i] = part.Text("text")
	}
	return strings.Join(texts, "\n\n"), onlyText
}

// SkipValidator is the signature that Google documents for a call that Gemini did not make.
const SkipValidator = "skip_thought_signature_validator"

// Digest returns so many hexadecimal digits that depend only on s.
func Digest(s string, length int) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])[:length]
}

// ShortCallID returns an id of nine letters or digits, as Mistral demands. One that has that form stays.
func ShortCallID(id string) string {
	const length = 9
	if len(id) == length && IsName(id, length) && !strings.ContainsAny(id, "_-") {
		return id
	}
	return Digest(id, length)
}
