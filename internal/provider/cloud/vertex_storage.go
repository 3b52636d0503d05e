package cloud

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
)

// Vertex reads Cloud Storage objects and data stores with the project's rights, and not the caller's. So whoever may
// name one can have a model read out all that the project can read.

// The fields of Gemini and Chat requests that matter here, in lower case and without underscores.
var (
	addressFields = []string{"fileuri", "url", "imageurl", "videourl", "audiourl", "filedata", "fileid", "data"}
	// callersFields hold inline media, or JSON of the caller's own in which any name may appear.
	callersFields = []string{
		"inlinedata", "args", "response", "functiondeclarations", "function", "responseschema", "responsejsonschema",
		"responseformat", "labels", "metadata",
	}
)

// refuseStoredData refuses a request that would have Vertex read stored data.
func refuseStoredData(body []byte) *wire.Failure {
	param := findStoredData(jsonx.Read(body), "")
	if param == "" {
		return nil
	}
	return wire.Unsupported(param, "Vertex would read that with the gateway's own rights; "+
		"send it inline, or have the owner set allow_stored_data on the provider")
}

// findStoredData returns the name of the first field that names stored data. The reader is at the named field's value.
func findStoredData(r *jsonx.Reader, name string) string {
	switch r.Kind() {
	case jx.String:
		if slices.Contains(addressFields, name) && isStorageAddress(r.Text()) {
			return "file_uri"
		}
	case jx.Array:
		for range r.Array() {
			if found := findStoredData(r, name); found != "" {
				return found
			}
		}
	case jx.Object:
		if name == "retrieval" {
			return "tools.retrieval"
		}
		for member := range r.Object() {
			inner := strings.ToLower(strings.ReplaceAll(string(member), "_", ""))
			if slices.Contains(callersFields, inner) {
				continue
			}
			if found := findStoredData(r, inner); found != "" {
				return found
			}
		}
	}
	return ""
}

// isStorageAddress reports whether text is any address but that of inline data or of a web host outside Cloud Storage.
func isStorageAddress(text []byte) bool {
	scheme, _, isAddress := bytes.Cut(text, []byte(":"))
	if !isAddress || bytes.EqualFold(scheme, []byte("data")) {
		return false
	}
	address, err := url.Parse(string(text))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return true
	}
	host := strings.TrimSuffix(strings.ToLower(address.Hostname()), ".")
	isGoogles := strings.HasSuffix(host, ".googleapis.com") || strings.HasSuffix(host, ".cloud.google.com")
	return isGoogles && strings.Contains(host+address.Path, "storage")
}
