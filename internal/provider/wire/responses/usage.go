package responses

import (
	"bytes"
	"cmp"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// meter counts an item of a tool that the provider bills by the piece, as soon
// as that is known, since the caller may hang up before it is done.
func (d *decoder) meter(p *progress, it *outputItem) {
	switch {
	case p.metered:
	case p.kind == "file_search_call":
		p.metered = true
		d.to.Extras().FileSearches++
	case p.kind == "image_generation_call":
		p.metered = true
		d.to.Extras().Images++
	case p.kind == "web_search_call" && p.done && (it.action == nil || string(it.action) == "search"):
		d.to.Usage.Searches++ // opening a page is free
	}
}

// toolUsage reads tool_usage, and returns the number of web searches.
func (d *decoder) toolUsage() (searches int64) {
	for tool := range d.r.Object() {
		switch string(tool) {
		case "web_search":
			searches = d.countIn("num_requests")
		case "image_gen":
			d.drawing()
		}
	}
	return searches
}

func (d *decoder) drawing() {
	var t wire.Totals
	drawn := llm.Share{Medium: llm.Image}
	var text int64
	for name := range d.r.Object() {
		switch string(name) {
		case "input_tokens":
			t.Prompt = wire.ReadCount(&d.r)
		case "cached_tokens":
			t.CacheRead = wire.ReadCount(&d.r)
		case "output_tokens":
			t.Completion = wire.ReadCount(&d.r)
		case "input_tokens_details":
			drawn.Input = d.countIn("image_tokens")
		case "cached_tokens_details":
			drawn.CacheRead = d.countIn("cached_image_tokens")
		case "output_tokens_details":
			text = d.countIn("text_tokens")
		}
	}
	if t != (wire.Totals{}) {
		drawn.Input = max(drawn.Input-drawn.CacheRead, 0)
		drawn.Output = max(t.Completion-text, 0)
		x := d.to.Extras()
		x.Drawing = t.Usage()
		x.Drawn = drawn
	}
}

func (d *decoder) countIn(member string) int64 { return wire.CountIn(&d.r, member, 0) }

var gigabytes = map[string]int64{"4g": 4, "16g": 16, "64g": 64}

// container reads a code interpreter's container, or a shell's environment. One
// that is given by its id is taken to be of the smallest size.
func (in *inbound) container(r *jsonx.Reader, hosted bool) {
	size := int64(1)
	var id string
	if r.Kind() == jx.String {
		id = wire.SafeToken(r.Word())
	}
	for name := range r.Object() {
		switch string(name) {
		case "type":
			hosted = isContainer(r.Word()) || hosted
		case "container_id":
			id = wire.SafeToken(r.Word())
		case "memory_limit":
			size = max(gigabytes[string(r.Word())], 1)
		}
	}
	if !hosted {
		return
	}
	f := &in.facts
	f.ToolLoop.Uncapped = true
	f.Container.Hourly = f.Container.Hourly.Add(catalog.OpenAIContainerHour.Scale(size, 1))
	f.Container.Least = catalog.OpenAIContainerLeast
	f.Container.ID = cmp.Or(f.Container.ID, id)
}

// isContainer reports whether a shell's environment of that type is the provider's.
func isContainer(kind []byte) bool { return bytes.HasPrefix(kind, []byte("container")) }
