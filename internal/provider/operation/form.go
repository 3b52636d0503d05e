package operation

import (
	"bufio"
	"bytes"
	"cmp"
	"math"
	"mime"
	"net/textproto"
	"strconv"
	"strings"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// maxParts bounds a multipart form, as wire.Members does a JSON one.
const maxParts = 256

// pricedFields decide what a call costs, so each may stand only once, and only in its own spelling.
var pricedFields = []string{"model", "n", "size", "quality", "stream", "stream_format"}

// A form is a request's top-level fields, from a JSON object or from multipart/form-data. It refers to the body.
type form struct {
	body   []byte
	fields []field
	// contentType and boundary are set for a multipart form.
	contentType, boundary string
}

type field struct {
	name string
	// value is raw JSON, or a part's content.
	value []byte
	// header is a part's, with its closing blank line.
	header []byte
	isFile bool
}

func readForm(contentType string, body []byte) (*form, error) {
	mediaType, params, _ := mime.ParseMediaType(contentType) // callers send JSON under any type, or none
	if mediaType == "multipart/form-data" {
		f := &form{body: body, boundary: params["boundary"]}
		f.contentType = mime.FormatMediaType(mediaType, map[string]string{"boundary": f.boundary})
		return f, f.readParts()
	}
	f := &form{body: body}
	r := jsonx.Read(body)
	var failure error
	if r.Null() {
		failure = wire.Malformed("", "a JSON object was expected")
	}
	for name := range wire.Members(r, pricedFields, &failure) {
		f.fields = append(f.fields, field{name: string(name), value: r.Raw()})
	}
	return f, cmp.Or(wire.Syntax(r), failure)
}

// readParts splits the body itself, since mime/multipart copies each file and does not say where a part lies.
// It is strict, so that no provider can find in the body a field that finis has not seen.
func (f *form) readParts() error {
	broken := wire.Malformed("", "the body is not valid multipart/form-data")
	delimiter := []byte("--" + f.boundary)
	_, rest, found := bytes.Cut(f.body, delimiter)
	if f.boundary == "" || !found {
		return broken
	}
	for !bytes.HasPrefix(rest, []byte("--")) {
		var part []byte
		part, rest, found = bytes.Cut(rest, delimiter)
		part, opened := bytes.CutPrefix(part, []byte("\r\n"))
		part, closed := bytes.CutSuffix(part, []byte("\r\n"))
		headerEnd := bytes.Index(part, []byte("\r\n\r\n")) + 4
		if !found || !opened || !closed || headerEnd < 4 || len(f.fields) == maxParts {
			return broken
		}
		next, ok := readPartHeader(part[:headerEnd])
		if !ok {
			return broken
		}
		next.value = part[headerEnd:]
		if err := f.checkSpelling(next.name); err != nil {
			return err
		}
		f.fields = append(f.fields, next)
	}
	return nil
}

func readPartHeader(raw []byte) (f field, ok bool) {
	const maxHeader = 8 << 10
	if len(raw) > maxHeader || bytes.Count(raw, []byte("\n")) != bytes.Count(raw, []byte("\r\n")) {
		return f, false
	}
	header, err := textproto.NewReader(bufio.NewReaderSize(bytes.NewReader(raw), len(raw))).ReadMIMEHeader()
	if err != nil || len(header["Content-Disposition"]) != 1 {
		return f, false
	}
	disposition := header.Get("Content-Disposition")
	_, params, err := mime.ParseMediaType(disposition)
	_, isFile := params["filename"]
	// Servers differ on which of name and name* counts.
	twoNames := strings.Contains(strings.ReplaceAll(strings.ToLower(disposition), "filename*", ""), "name*")
	return field{name: params["name"], header: raw, isFile: isFile}, err == nil && !twoNames
}

func (f *form) checkSpelling(name string) error {
	for _, priced := range pricedFields {
		if strings.EqualFold(name, priced) && (name != priced || f.raw(name) != nil) {
			return wire.Malformed(priced, "this field appears twice, or is spelt another way")
		}
	}
	return nil
}

// raw returns a field's value, or nil.
func (f *form) raw(name string) []byte {
	for i := range f.fields {
		if f.fields[i].name == name {
			return f.fields[i].value
		}
	}
	return nil
}

// word returns a field that is a string, a number or a flag as text, and otherwise nothing.
func (f *form) word(name string) string {
	raw := f.raw(name)
	switch {
	case f.boundary != "":
		return string(raw)
	case raw == nil || strings.IndexByte("n[{", raw[0]) >= 0:
		return ""
	case raw[0] == '"':
		return jsonx.Read(raw).String()
	}
	return string(raw)
}

// text is word for a field that must be a string.
func (f *form) text(name string) (string, error) {
	if raw := f.raw(name); f.boundary == "" && raw != nil && raw[0] != '"' && raw[0] != 'n' {
		return "", wire.Malformed(name, "this field must be a string")
	}
	return f.word(name), nil
}

// count returns a field that must be a whole number, or otherwise if it is absent.
func (f *form) count(name string, otherwise int64) (int64, error) {
	const most = 1 << 16
	word := f.word(name)
	if word == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseFloat(word, 64)
	if err != nil || n != math.Trunc(n) || n < 0 || n > most {
		return 0, wire.Malformed(name, "this field must be a whole number from 0 to 65536")
	}
	return int64(n), nil
}

func (f *form) isTrue(name string) bool { return strings.EqualFold(f.word(name), "true") }

// withModel returns the body with another model, without copying it.
func (f *form) withModel(model string) [][]byte {
	if f.boundary == "" {
		p := jsonx.NewPatch(f.body)
		p.Set(f.body, "model", f.raw("model"), jsonx.AppendString(nil, model))
		return p.Pieces()
	}
	delimiter := []byte("\r\n--" + f.boundary + "\r\n")
	header := []byte("Content-Disposition: form-data; name=\"model\"\r\n\r\n")
	pieces := [][]byte{delimiter[len("\r\n"):], header, []byte(model)}
	for _, part := range f.fields {
		if part.name != "model" {
			pieces = append(pieces, delimiter, part.header, part.value)
		}
	}
	return append(pieces, []byte("\r\n--"+f.boundary+"--\r\n"))
}

// elements counts the values in a JSON array. Any other value is one, and null or nothing is none.
func elements(raw []byte) (n int64) {
	if len(raw) == 0 || raw[0] == 'n' {
		return 0
	}
	if raw[0] != '[' {
		return 1
	}
	for range jsonx.Read(raw).Array() {
		n++
	}
	return n
}
