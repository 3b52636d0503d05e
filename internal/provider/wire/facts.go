package wire

import (
	"cmp"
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
	Tools bool
	// Reasons says whether it turns reasoning on or off.
	Reasons Switch
	// Searches is set if it has the provider search the web, and the answer will not say so.
	Searches bool
	// LongCache is set if it asks for a cache of an hour or more.
	LongCache bool
	// Tier is the service tier or speed that it asks for.
	Tier string
	// Unseen is set if it brings input whose size does not show: a stored
	// conversation, a cache, a document by id or URL, or tools that the provider runs.
	Unseen bool
	// OtherModels names the member, if any, that has the provider run another model too.
	OtherModels string
	// Container is what the provider's sandboxes cost, if the request asks for any.
	Container Container
	// Speaks is set if it may be answered in another medium than text.
	Speaks bool

	// Size is the length of the body.
	Size                    int64
	mediaBytes, mediaTokens int64
	recordedTokens          int64 // the part of mediaTokens that is audio or video

	conversation uint32
	named        bool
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

// Estimates. Real text runs to about four bytes a token; a hold allows for two.
const (
	bytesPerToken     = 4
	heldBytesPerToken = 2
	heldOverhead      = 16 // tokens that the chat template adds
	heldToolOverhead  = 600
	imageTokens       = 1600
	heldMediaFactor   = 3 // a high-resolution image, or a dense page
	pageTokens        = 1600
	pageBytes         = 16 << 10
	audioBytes        = 256 // of compressed audio or video for each token
)

// A MediaKind picks the rule by which media is estimated.
type MediaKind uint8

// The kinds of media.
const (
	Image MediaKind = iota
	Document
	Recording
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

// AddMedia counts one piece of media by rule, in place of the size bytes that
// it takes in the body. Size is zero for media given by reference.
func (f *Facts) AddMedia(kind MediaKind, size int) {
	n := int64(size)
	f.mediaBytes += n
	switch {
	case kind == Image:
		f.mediaTokens += imageTokens
	case size == 0:
		f.Unseen = true
	case kind == Document:
		f.mediaTokens += pageTokens * (1 + n/pageBytes)
	default:
		f.mediaTokens += n / audioBytes
		f.recordedTokens += n / audioBytes
	}
}

// Tokens estimates the tokens in size bytes of text.
func Tokens(size int64) int64 { return (size + bytesPerToken - 1) / bytesPerToken }

// InputTokens is the best guess at the input, for when the provider gives no count.
func (f *Facts) InputTokens() int64 { return Tokens(f.Size-f.mediaBytes) + f.mediaTokens }

// Terms returns what the request adds to the price of its answer.
func (f *Facts) Terms() Terms {
	return Terms{
		tier: f.Tier, container: f.Container, recorded: f.recordedTokens, speaks: f.Speaks, searches: f.Searches,
	}
}

// Bound is a cautious limit on what the request can use on t. Its Output is
// zero if nothing limits that.
func (f *Facts) Bound(t *Target) llm.Bound {
	b := llm.Bound{LongCache: f.LongCache, Tier: f.Tier, Media: f.mediaTokens > 0 || f.Unseen || f.Speaks}
	b.Input = (f.Size-f.mediaBytes)/heldBytesPerToken + f.mediaTokens*heldMediaFactor + heldOverhead
	if f.Tools {
		b.Input += heldToolOverhead
	}
	if t.Op != Generate {
		return b
	}
	if price := t.Model.Price; price != nil && !price.Free() {
		b.Fees = f.Container.cost(0)
		if f.Searches {
			b.Fees = b.Fees.Add(cmp.Or(price.Search, searchFee))
		}
	}
	window := t.Model.ContextWindow
	if window > 0 && (f.Unseen || b.Input > window) {
		b.Input = window
	}
	for _, limit := range [...]int64{t.Ceiling, t.Model.MaxOutputTokens, window} {
		if limit > 0 && (b.Output == 0 || limit < b.Output) {
			b.Output = limit
		}
	}
	b.Output = min(b.Output, maxCount) * min(max(f.Choices, 1), 1<<16)
	return b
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
