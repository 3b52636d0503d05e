package converse

import (
	"fmt"
	"strings"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// A mediaForm is the kind of block that holds a type of media, and Converse's name for the type.
type mediaForm struct{ block, format string }

const officeXML = "application/vnd.openxmlformats-officedocument."

var mediaForms = map[string]mediaForm{
	"image/png":  {"image", "png"},
	"image/jpeg": {"image", "jpeg"},
	"image/gif":  {"image", "gif"},
	"image/webp": {"image", "webp"},

	"application/pdf":          {"document", "pdf"},
	"application/json":         {"document", "txt"},
	"application/msword":       {"document", "doc"},
	"application/vnd.ms-excel": {"document", "xls"},
	"text/csv":                 {"document", "csv"},
	"text/html":                {"document", "html"},
	"text/markdown":            {"document", "md"},
	"text/plain":               {"document", "txt"},

	officeXML + "wordprocessingml.document": {"document", "docx"},
	officeXML + "spreadsheetml.sheet":       {"document", "xlsx"},

	"video/mp4":       {"video", "mp4"},
	"video/quicktime": {"video", "mov"},
	"video/webm":      {"video", "webm"},

	"audio/flac": {"audio", "flac"},
	"audio/mp3":  {"audio", "mp3"},
	"audio/mpeg": {"audio", "mp3"},
	"audio/ogg":  {"audio", "ogg"},
	"audio/wav":  {"audio", "wav"},
}

func (w *requestWriter) media(m *llm.Media) {
	// That includes s3:// addresses, which Bedrock would read with finis's rights on any caller's word.
	if m.URL != "" {
		w.refuse(wire.Unsupported("messages", "this route takes media inline, not by URL"))
		return
	}
	form, ok := mediaForms[m.Type]
	if !ok && strings.HasPrefix(m.Type, "text/") {
		form, ok = mediaForms["text/plain"]
	}
	if !ok {
		w.refuse(wire.Unsupported("messages", "this route takes no media of this type"))
		return
	}
	w.union(form.block, func() {
		w.Put("format", form.format)
		if form.block == "document" { // its name must be unique, and may have no dot
			w.documents++
			w.Put("name", fmt.Sprint("Document ", w.documents))
		}
		w.PutObject("source", func() { w.Put("bytes", m.Base64) })
	})
}
