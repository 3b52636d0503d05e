package wire

import (
	"bytes"
	"hash/crc32"
	"strings"

	"github.com/finis/finis/llm"
)

// Facts are what preflight, routing and the hold need to know of a request.
type Facts struct {
	Model  string
	Stream bool
	// WantsUsage is unset for a stream that gets usage only by asking, and did not ask.
	WantsUsage bool

	// Ceiling is the caller's output ceiling, or zero. CeilingParam is its name
	// in the dialect, and is always set.
	Ceiling      int64
	CeilingParam string
	// ZeroCeiling is set if the caller asks for no output at all, to warm a cache.
	ZeroCeiling bool
	// Choices is how many answers are asked for. Zero is one.
	Choices int64
	// Stops counts the stop sequences, and StopParam is the caller's name for them.
	Stops     int64
	StopParam string

	// Tools is set if the request offers tools.
	Tools    bool
	Settings Settings
	// CallIDs are those of its tool results, in the dialect whose callers need them to be unique.
	CallIDs CallIDs
	// Searches is set if it has the provider search the web, and the answer will not say so.
	Searches bool
	// LongCache is set if it asks for a cache of an hour or more.
	LongCache bool
	// Tier is the service tier or speed that it asks for.
	Tier string
	// Region is where it asks the model to run.
	Region string
	// HasHiddenInput is set if it brings input whose size does not follow from its bytes:
	// a stored conversation or cache, a file by id or URL, or a compressed document or recording.
	HasHiddenInput bool
	// Previous is the stored response that it goes on from, if any.
	Previous Previous
	// MayBeStored is set if the provider may keep the answer for later calls to go on from.
	MayBeStored bool
	// ToolLoop describes its tools that the provider runs.
	ToolLoop ToolLoop
	// BuiltInTools counts its tools whose definitions the provider supplies.
	BuiltInTools int64
	// AddedBytes is how much longer translation has made it, as by writing out a schema's references.
	AddedBytes int64
	// PredictedBytes is the size of a predicted output. What the model rejects of that is billed beside the ceiling.
	PredictedBytes int64
	// Work is set for an operation whose cost does not follow from the request's size.
	Work *Work
	// OpenOutput is set if the model writes text, and the operation has no ceiling for it.
	OpenOutput bool
	// ContentType is that of a body that is not JSON.
	ContentType string
	// OtherModels names the member, if any, that has the provider run another model too.
	OtherModels string
	// Container is what the provider's sandboxes cost, if the request asks for any.
	Container Container
	// AudioOutput is set if it may be answered in another medium than text.
	AudioOutput bool

	// User and SessionID are the caller's own names for its end user and its conversation, unchecked.
	User, SessionID string

	// Size is the length of the body.
	Size                    int64
	mediaBytes, mediaTokens int64
	recordedTokens          int64 // the part of mediaTokens that is audio or video
	images, audioBytes      int64
	hiddenInputs            int64 // pieces of media whose tokens their bytes do not bound

	conversation uint32
	named        bool
}

// Previous names a stored response, whose whole conversation is input again.
type Previous struct {
	ID string
	// Tokens is that conversation's size, or zero. A scan cannot know it: the gateway fills it in from its records.
	Tokens int64
}

// A Switch is a setting that a request turns on, turns off, or leaves to the provider.
type Switch uint8

// The positions of a switch.
const (
	Unset Switch = iota
	On
	Off
)

// SwitchOf returns the position that a level of effort stands for.
func SwitchOf(effort llm.Effort) Switch {
	switch effort {
	case "":
		return Unset
	case llm.EffortNone:
		return Off
	}
	return On
}

// Estimates, for a call that the provider does not count. A hold rests on [Facts.Demand] instead.
const (
	bytesPerToken = 4
	imageTokens   = 1600
	pageTokens    = 1600
	pageBytes     = 16 << 10
	recordedBytes = 256 // of compressed audio or video for each token
)

// A MediaKind picks the rule by which media is estimated.
type MediaKind uint8

// The kinds of media.
const (
	Image MediaKind = iota
	Document
	Recording  // audio or video in any format
	PlainAudio // WAV or MP3, whose length its size bounds
)

// KindOf returns the kind for a media type.
func KindOf(mediaType string) MediaKind {
	switch major, _, _ := strings.Cut(mediaType, "/"); major {
	case "image":
		return Image
	case "audio", "video":
		return Recording
	default:
		return Document
	}
}

// KindOfURL returns the kind of the media in a data URL, given as raw JSON, and otherwise the usual one.
// Some servers take documents and recordings in the field for images.
func KindOfURL(raw []byte, usual MediaKind) MediaKind {
	head := bytes.ToLower(raw[:min(len(raw), 24)])
	for _, other := range [...]string{"application", "text", "audio", "video"} {
		if bytes.HasPrefix(head, []byte(`"data:`+other)) && usual == Image {
			return KindOf(other)
		}
	}
	return usual
}

// AddMedia counts one piece of media by rule, in place of the size bytes that
// it takes in the body. Size is zero for media given by reference.
func (f *Facts) AddMedia(kind MediaKind, size int) {
	n := int64(size)
	f.mediaBytes += n
	switch {
	case kind == Image:
		f.mediaTokens += imageTokens
	case size == 0:
	case kind == Document:
		f.mediaTokens += pageTokens * (1 + n/pageBytes)
	default:
		f.mediaTokens += n / recordedBytes
		f.recordedTokens += n / recordedBytes
	}
	switch {
	case kind == Image:
		f.images++
	case kind == PlainAudio && size > 0:
		f.audioBytes += n
	default: // a few kilobytes of PDF can hold a hundred pages, and of video an hour
		f.hiddenInputs++
		f.HasHiddenInput = true
	}
}

// Translated returns the facts of the request as it goes to a provider of another
// dialect. Translation drops or refuses all that the provider would store or run.
func (f Facts) Translated() Facts {
	f.HasHiddenInput = f.hiddenInputs > 0
	f.Tier = ""
	f.Region = ""
	f.Searches = false
	f.Previous = Previous{}
	f.MayBeStored = false
	f.ToolLoop = ToolLoop{}
	f.Container = Container{}
	f.PredictedBytes = 0
	return f
}

// Tokens estimates the tokens in size bytes of text.
func Tokens(size int64) int64 { return (size + bytesPerToken - 1) / bytesPerToken }

// InputTokens is the best guess at the input, for when the provider gives no count.
func (f *Facts) InputTokens() int64 {
	if f.Work != nil {
		return f.Work.Likely.Input
	}
	return Tokens(f.Size-f.mediaBytes) + f.mediaTokens + f.Previous.Tokens
}

// HidesInput reports whether some of the input has a size that neither the request nor a record gives.
func (f *Facts) HidesInput() bool {
	return f.HasHiddenInput || f.Previous.ID != "" && f.Previous.Tokens == 0
}

// Terms returns what the request adds to the price of its answer.
func (f *Facts) Terms() Terms {
	return Terms{
		tier: f.Tier, container: f.Container, recorded: f.recordedTokens, speaks: f.AudioOutput, searches: f.Searches,
		work: f.Work,
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Opening takes the raw text of a user's message. The first identifies the
// conversation, unless [Facts.Session] does.
func (f *Facts) Opening(text []byte) {
	if f.conversation == 0 {
		f.conversation = crc32.Checksum(text[:min(len(text), 8<<10)], castagnoli)
	}
}

// Session takes the caller's own name for the conversation.
func (f *Facts) Session(id []byte) {
	if len(id) > 0 && !f.named {
		f.conversation, f.named = crc32.Checksum(id, castagnoli), true
	}
}

// Conversation is the same for every call of one conversation, or zero.
func (f *Facts) Conversation() uint32 { return f.conversation }

// NoteUser notes OpenAI's field user, or safety_identifier, which took its place and so wins.
func (f *Facts) NoteUser(field, user []byte) {
	if len(user) > 0 && (f.User == "" || string(field) == "safety_identifier") {
		f.User = string(user)
	}
}
