package wire

import (
	"strings"

	"github.com/finis/finis/llm"
)

// ParseMediaURL reads a URL, or a data URL in base64, as OpenAI's dialects give
// media. The type is for a URL that does not say. It returns nil for any other data URL.
func ParseMediaURL(url, mediaType string) *llm.Media {
	rest, inline := strings.CutPrefix(url, "data:")
	if !inline {
		return &llm.Media{Type: mediaType, URL: url}
	}
	head, data, _ := strings.Cut(rest, ",")
	if !strings.HasSuffix(head, ";base64") {
		return nil
	}
	mediaType, _, _ = strings.Cut(head, ";")
	return &llm.Media{Type: strings.ToLower(mediaType), Base64: data}
}

// MediaURL is the reverse of [ParseMediaURL].
func MediaURL(m *llm.Media) string {
	if m.URL != "" {
		return m.URL
	}
	return "data:" + m.Type + ";base64," + m.Base64
}
