package wire

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/llm"
)

// A Seal carries one provider's state through a caller of another dialect, in a
// member that the caller sends back. finis stores nothing, so any replica can open it.
type Seal struct {
	Provider string      `json:"p"`
	Dialect  llm.Dialect `json:"d"`
	// Thoughts are reasoning parts that came before the carrier.
	Thoughts []Thought `json:"t,omitzero"`
	// Call is the state of the tool call that carries the seal, or that follows it.
	Call string `json:"c,omitzero"`
}

// A Thought is a reasoning part. Its text is kept because a signature covers it.
type Thought struct {
	Text string `json:"t,omitzero"`
	Data string `json:"s,omitzero"`
	// Leads is set if it came before all else in its message.
	Leads bool `json:"l,omitzero"`
}

// A Carrier is the place in which a dialect's callers keep and return state.
type Carrier uint8

// The carriers.
const (
	InReasoning Carrier = iota // on each reasoning part
	InCallID                   // nowhere, so it is packed into a tool call's id
	OnCall                     // on a tool call
)

// sealMark is whole base64, as Gemini's SDKs demand of a signature.
const (
	sealMark = "finisS01"
	idMark   = "__" + sealMark
)

// String returns the seal as standard base64.
func (s Seal) String() string { return sealMark + base64.StdEncoding.EncodeToString(s.marshal()) }

// Pack returns a call's id with the seal inside, still made of letters, digits, _ and -.
func (s Seal) Pack(id string) string {
	return id + idMark + base64.RawURLEncoding.EncodeToString(s.marshal())
}

func (s Seal) marshal() []byte {
	b, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true)) // cannot fail: it holds only strings
	return b
}

var toURLAlphabet = strings.NewReplacer("+", "-", "/", "_", "=", "")

// Open reads what [Seal.String] wrote, in either base64 alphabet, since SDKs re-encode it.
func Open(sealed string) (s Seal, ok bool) {
	text, ok := strings.CutPrefix(sealed, sealMark)
	if !ok {
		return Seal{}, false
	}
	b, err := base64.RawURLEncoding.DecodeString(toURLAlphabet.Replace(text))
	if err != nil || json.Unmarshal(b, &s) != nil {
		return Seal{}, false
	}
	return s, true
}

// Unpack splits what [Seal.Pack] wrote. Sealed is empty for a plain id.
func Unpack(id string) (bare, sealed string) {
	if at := strings.Index(id, idMark); at >= 0 {
		return id[:at], id[at+len("__"):]
	}
	return id, ""
}

// BareID returns a call's id without its seal, and whether it had one.
func BareID(id []byte) (bare []byte, packed bool) {
	bare, _, packed = bytes.Cut(id, []byte(idMark))
	return bare, packed
}

// Suspect reports whether a signature must be left out of any body that passes
// through: it is empty, or it is sealed, and so belongs to another dialect.
func Suspect(state []byte) bool { return len(state) == 0 || bytes.HasPrefix(state, []byte(sealMark)) }

// Rejects reports whether a signature in a body that passes through must not
// reach t. Note each drop as [llm.StateDropped]. Splice need look only if the
// scan saw something [Suspect] or packed, or saw any state and t.Foreign is set.
func (t *Target) Rejects(state []byte) bool {
	return Suspect(state) || t.Foreign != nil && t.Foreign(state)
}
