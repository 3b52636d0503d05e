package cloud

import (
	"net/http"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

func TestVertexReadsStoredDataOnlyIfAllowed(t *testing.T) {
	part := func(members string) string { return `{"contents":[{"parts":[{` + members + `}]}]}` }
	file := func(uri string) string { return part(`"fileData":{"fileUri":"` + uri + `"}`) }
	message := func(content string) string { return `{"messages":[{"role":"user","content":` + content + `}]}` }
	for _, c := range []struct {
		name    string
		dialect llm.Dialect
		body    string
		stored  bool
	}{
		{"a bucket", llm.Gemini, file("gs://b/o"), true},
		{"escapes and capitals", llm.Gemini, file(` \u0047S:\/\/b/o`), true},
		{"a bucket by https", llm.Gemini, file("https://storage.googleapis.com/b/o"), true},
		{"a bucket's own host", llm.Gemini, file("https://b.Storage.googleapis.com.:443/o"), true},
		{"the console's address", llm.Gemini, file("https://storage.cloud.google.com/b/o"), true},
		{"snake case", llm.Gemini, part(`"file_data":{"file_ur\u0069":"gs://b/o"}`), true},
		{"a tool's result", llm.Gemini,
			part(`"functionResponse":{"parts":[{"fileData":{"fileUri":"gs://b/o"}}]}`), true},
		{"the system's turn", llm.Gemini, `{"systemInstruction":{"parts":{"fileData":{"fileUri":"gs://b/o"}}}}`, true},
		{"a data store", llm.Gemini, `{"tools":[{"retrieval":{"vertexAiSearch":{"datastore":"d"}}}]}`, true},
		{"a public address", llm.Gemini, file("https://example.com/a.png"), false},
		{"text", llm.Gemini, part(`"text":"gs://b/o"`), false},
		{"a tool's arguments", llm.Gemini, part(`"functionCall":{"args":{"fileUri":"gs://b/o"}}`), false},
		{"a tool's schema", llm.Gemini,
			`{"tools":[{"functionDeclarations":[{"parameters":{"properties":{"retrieval":{}}}}]}]}`, false},
		{"an image in Chat", llm.Chat, message(`[{"image_url":{"url":"gs://b/o"}}]`), true},
		{"a bare image in Chat", llm.Chat, message(`[{"image_url":"gs://b/o"}]`), true},
		{"audio in Chat", llm.Chat, message(`[{"input_audio":{"data":"gs://b/o"}}]`), true},
		{"inline media in Chat", llm.Chat, message(`[{"image_url":{"url":"data:image/png;base64,AA=="}}]`), false},
		{"text in Chat", llm.Chat, message(`"gs://b/o"`), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, allowed := range []bool{false, true} {
				p := &exchange.Provider{Dialect: c.dialect, Key: "made-up"}
				s := Settings{Project: "acme", AllowStoredData: allowed}
				if _, err := Configure(p, Vertex, s, func(string) string { return "" }); err != nil {
					t.Fatal(err)
				}
				target := &wire.Target{Op: wire.Generate, Model: &llm.Model{Name: "gemini-2.5-flash"}}
				m := &exchange.Message{Header: http.Header{}, Body: [][]byte{[]byte(c.body)}}
				refusal := p.Platform.Wrap(target, m)
				refused := refusal != nil && refusal.Ending.Code == end.UnsupportedParameter
				if want := c.stored && !allowed; refused != want {
					t.Errorf("with allowed = %v, refused = %v, want %v", allowed, refused, want)
				}
			}
		})
	}
}
