// Package wire is what the four dialects share: their contract, the facts that
// they report, and the one place where those facts become an ending.
//
// A dialect faces two ways. As a [Provider] it writes requests and reads
// answers; the Go client needs no more. As a [Caller] it reads requests and
// writes answers, for the gateway and the simulator.
package wire

import (
	"net/http"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sse"
	"github.com/finis/finis/llm"
)

// A Dialect is one wire protocol. Its values hold no state.
type Dialect interface {
	Provider
	Caller
}

// An Endpoint is what a request's path says.
type Endpoint struct {
	Op Operation
	// Model, Stream and Verb are set by a dialect that puts them in the path.
	Model  string
	Stream bool
	Verb   string
}

// A Target is where one attempt goes, and what is sent there. It is filled in
// while the request is prepared, and only read from then on.
type Target struct {
	Provider string
	Model    *llm.Model
	Op       Operation
	Stream   bool
	// Verb is the caller's [Endpoint.Verb] if the body passes through.
	Verb string
	// Ceiling is the output ceiling to send, already clamped. Zero sends none.
	Ceiling int64
	// ZeroCeiling is [Facts.ZeroCeiling].
	ZeroCeiling bool
	// ToolUses caps the uses of each tool that the provider runs, where the API can. Zero leaves them as asked.
	ToolUses int64
	// Budgeted is set if a budget rests on the ceiling, which must then go in a spelling that the server obeys.
	Budgeted bool
	// Choices is how many answers are asked for. Zero is one.
	Choices int64
	// OffersTools, TextTokens and Reasons describe the request to the verdict; [Facts.Preflight] sets them.
	// TextTokens estimates the input without its media.
	OffersTools bool
	TextTokens  int64
	Reasons     Switch
	// Foreign, if set, reports whether a signature or encrypted reasoning in
	// the dialect's own form is known to come from another provider.
	Foreign func(state []byte) bool
	// Notes lists what was done to prepare the request.
	Notes llm.Notes
}

// NotesWith returns the target's notes, followed by those that were made later.
func (t *Target) NotesWith(later llm.Notes) llm.Notes {
	all := slices.Clip(t.Notes)
	for _, n := range later {
		all.Add(n.Code, n.Param)
	}
	return all
}

// A Provider is a dialect as spoken to a provider.
type Provider interface {
	Name() llm.Dialect
	// URL returns where t is posted, or false if the dialect lacks t.Op. Base
	// is as the vendor's SDK takes it; see [Root].
	URL(base string, t *Target) (string, bool)
	// Authorize sets the key, if there is one, and any header that the dialect
	// demands and h lacks.
	Authorize(h http.Header, key string)
	// Limits says what a request must be fitted to before AppendRequest.
	Limits() Limits
	// AppendRequest writes req for t, which has the model's name and the ceiling.
	//
	// The request has been fitted: its State is all this provider's, reasoning
	// parts from elsewhere are gone, names and ids are within Limits, and what
	// the model's Traits forbid outright is gone or was refused. The dialect
	// does the rest: it drops with a note, or refuses with a [*Failure], what it
	// has no place for. It leaves req unchanged. The output is deterministic,
	// and that for a longer conversation extends that for a shorter one.
	AppendRequest(dst []byte, req *llm.Request, t *Target) ([]byte, error)
	// NewDecoder returns a decoder of one answer, which reports to r.
	NewDecoder(op Operation, r *Reading) Decoder
}

// Limits are a dialect's rules for the requests that finis writes.
type Limits struct {
	// NeedsCeiling is set if a request must have an output ceiling.
	NeedsCeiling bool
	// NoStops is set if the dialect has no stop sequences.
	NoStops bool
	// ToolName and CallID are the greatest lengths, of letters, digits, _ and -.
	ToolName, CallID int
	// Preamble is set if a stream begins at once, before the model has thought.
	Preamble bool
}

// A Decoder reports the facts in one successful HTTP answer. It decides
// nothing, keeps no slice of its input, and fails only on invalid JSON.
type Decoder interface {
	// Frame reads one event of a stream. Events named "error" and bare ones
	// never reach it.
	Frame(f sse.Frame) error
	// Body reads a whole buffered answer.
	Body(body []byte) error
}

// A Caller is a dialect as spoken by a caller.
type Caller interface {
	Name() llm.Dialect
	// Match reads the path and query of a POST. An error is a [*Failure].
	Match(path, rawQuery string) (e Endpoint, ok bool, err error)
	// Scan validates a body and gathers its facts, in one pass that copies and
	// unescapes nothing large. An error is a [*Failure].
	Scan(e Endpoint, body []byte) (Inbound, error)
	// Forward copies to dst those of a caller's headers that belong with a body
	// that passes through, such as beta flags. Never credentials.
	Forward(dst, src http.Header)

	// AppendTail ends a stream that passed through and did not fail. Tail holds
	// the frames from the one that gave the finish value on, or only the
	// terminator if none did. They go out as they came, except that: with
	// [Closing.Amend], the finish value tells the truth and the ending stands
	// beside it; usage that the caller did not ask for is left out; and the
	// dialect's terminator comes exactly once.
	AppendTail(dst []byte, tail []sse.Frame, c *Closing) []byte
	// AppendAmended does for a buffered body what AppendTail does with Amend.
	AppendAmended(dst, body []byte, c *Closing) []byte

	// Says reports whether a translated answer can end for a reason without
	// passing for a whole one. If not, the caller gets an error. Finished, cut-off
	// and unknown reasons are not asked about: every dialect must say those.
	Says(r end.Reason) bool
	// Carrier says where a translated answer carries sealed state.
	Carrier() Carrier
	// AppendCount writes the answer to a [Count].
	AppendCount(dst []byte, tokens int64) []byte

	// Status returns the HTTP status that the dialect's SDKs and agents act on.
	Status(f *Failure) int
	// AppendError writes an error body, with the ending under error.finis.
	AppendError(dst []byte, f *Failure) []byte
	// AppendErrorEvent writes the same as the last event of a stream, in a form
	// that makes the official SDKs raise.
	AppendErrorEvent(dst []byte, f *Failure) []byte
	// AppendKeepAlive writes something that keeps a silent stream open and means
	// nothing. Begun says whether an event has been sent.
	AppendKeepAlive(dst []byte, begun bool) []byte

	// AppendModels writes a list of models, and AppendModel one of them.
	AppendModels(dst []byte, models []llm.Model) []byte
	AppendModel(dst []byte, m llm.Model) []byte
}

// An Inbound is a scanned request. It refers to the body, and nothing that its
// methods return does, except Splice's pieces and a tool result's Quoted.
type Inbound interface {
	Facts() *Facts
	// Splice returns the body for a provider of the same dialect: with t's model
	// and ceiling, with usage asked for, and without state that must not reach
	// t (see [Target.Rejects]; packed call ids become [BareID]). Every other byte
	// stays. It may be called for several targets. An error is a [*Failure].
	Splice(t *Target) ([][]byte, error)
	// Parse decodes the whole request, to translate it. What the neutral form
	// has no place for is dropped with a note if the meaning stays, as is any
	// unknown member, and otherwise refused by name with a [*Failure]. Signatures
	// and encrypted reasoning, sealed or not, go as they are into State.Data.
	Parse() (*Parsed, error)
}

// Parsed is a request in the neutral form, and the way to answer it.
type Parsed struct {
	Request llm.Request
	Notes   llm.Notes
	// Replier must not keep the messages alive.
	Replier Replier
}

// A Replier writes translated answers to one request.
type Replier interface {
	// NewEncoder returns the writer of a streamed answer.
	NewEncoder(h Head) Encoder
	// AppendAnswer writes a buffered answer of text, reasoning and whole calls.
	// State.Data is sealed already, and goes into the dialect's own slot.
	AppendAnswer(dst []byte, h Head, parts []llm.Part, c *Closing) []byte
}

// An Encoder writes one streamed answer. Each method appends whole events, and
// opens and closes the dialect's blocks as needed. Start comes first. Close
// comes last, unless an error event does.
type Encoder interface {
	// Start gets the usage that is known so far, or an estimate of the input.
	Start(dst []byte, u llm.Usage) []byte
	Text(dst, delta []byte) []byte
	Reasoning(dst, delta []byte) []byte
	// State ends the open run of reasoning with its sealed state. With none
	// open, it writes reasoning that has state and no text.
	State(dst []byte, sealed string) []byte
	// Call writes a whole tool call, whose arguments are valid JSON. Sealed is
	// empty unless the carrier is [OnCall].
	Call(dst []byte, call *llm.ToolCall, sealed string) []byte
	Close(dst []byte, c *Closing) []byte
}

// A Head identifies a translated answer.
type Head struct {
	// ID is unique, and is made of letters and digits.
	ID, Model string
	// Created is in Unix seconds.
	Created int64
}

// A Closing is how an answer that did not fail ends.
//
// The finish value stays inside the dialect's enum, and is a successful one
// only if the ending is finished. A pause, a limit on turns, or a native value
// never seen before takes the nearest value that says "not whole". If the
// provider gave no value at all, neither does the answer, where the dialect
// allows. Any ending but end_turn and tool_use also goes in a top-level "finis" member;
// see [PutEnding].
type Closing struct {
	Ending end.Ending
	Usage  llm.Usage
	// Stop is the stop sequence that matched, if known.
	Stop string
	// WantsUsage is [Facts.WantsUsage].
	WantsUsage bool
	// Amend is set if the provider's own finish value says that the answer is
	// whole, and the ending is [end.MaxTokens] or [end.ContextWindow].
	Amend bool
}
