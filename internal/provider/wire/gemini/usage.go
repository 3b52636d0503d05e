package gemini

import (
	"bytes"
	"cmp"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// usage takes running totals, each of which replaces the last.
func (d *decoder) usage() {
	r, t := &d.r, &d.counts
	if t.given {
		r.Unique()
	}
	*t = counts{}
	var media *wire.Extras
	for name := range r.Object() {
		var n *int64
		switch string(name) {
		case "promptTokenCount":
			n = &t.Prompt
		case "cachedContentTokenCount":
			n = &t.CacheRead
		case "toolUsePromptTokenCount":
			n = &t.forTool
		case "candidatesTokenCount":
			n = &t.Completion
		case "thoughtsTokenCount":
			n = &t.Reasoning
		case "totalTokenCount":
			n = &t.Total
			// the second is an embedding's
		case "promptTokensDetails", "promptTokenDetails", "cacheTokensDetails", "candidatesTokensDetails":
			// Of the modalities, TEXT and DOCUMENT lack this letter, and AUDIO, IMAGE and VIDEO have it.
			if raw := r.Raw(); bytes.IndexByte(raw, 'I') >= 0 {
				media = readShares(media, name, raw)
			}
		case "serviceTier", "trafficType":
			if tier := tierOf(r.Word()); tier != "" {
				d.out.Usage.Tier = tier
			}
		}
		if n != nil && !r.Null() {
			r.VaryInt(n)
			t.given = true
		}
	}
	if media != nil {
		for i := range media.Media {
			s := &media.Media[i]
			s.Input = max(s.Input-s.CacheRead, 0)
		}
		d.out.Extras().Media = media.Media
	}
	d.count()
}

func (d *decoder) count() {
	t, was := d.counts, &d.out.Usage
	if !t.given { // Vertex sends only the tier until the last event
		return
	}
	d.out.Counted()
	t.Prompt += t.forTool
	if t.Total == 0 {
		t.Total = t.Prompt + t.Completion + t.Reasoning
	}
	u := t.Usage()
	u.Tier = was.Tier
	u.Searches = was.Searches
	*was = u
	d.out.Summed = d.out.Summed || t.forTool > 0
}

var modalities = map[string]llm.Medium{"AUDIO": llm.Audio, "IMAGE": llm.Image, "VIDEO": llm.Video}

// readShares adds a list of counts by modality to x, which may be nil.
func readShares(x *wire.Extras, list, raw []byte) *wire.Extras {
	x = cmp.Or(x, &wire.Extras{})
	r := jsonx.Read(raw)
	for range r.Array() {
		entry := r.Raw()
		medium, ok := modalities[jsonx.Read(jsonx.Member(entry, "modality")).String()]
		if !ok {
			continue
		}
		switch n, s := wire.CountIn(jsonx.Read(entry), "tokenCount", 0), x.Share(medium); string(list) {
		case "cacheTokensDetails":
			s.CacheRead = n
		case "candidatesTokensDetails":
			s.Output = n
		default:
			s.Input = n
		}
	}
	return x
}

// grounding counts the searches that are billed. An answer from Google Maps names no query, and took at least one.
func (d *decoder) grounding() {
	var queries, maps int64
	for name := range d.r.Object() {
		switch string(name) {
		case "webSearchQueries", "imageSearchQueries":
			for range d.r.Array() {
				if len(d.r.Word()) > 0 {
					queries++
				}
			}
		case "groundingChunks":
			for range d.r.Array() {
				if jsonx.Member(d.r.Raw(), "maps") != nil {
					maps = 1
				}
			}
		}
	}
	d.out.Usage.Searches = max(d.out.Usage.Searches, queries, maps)
}
