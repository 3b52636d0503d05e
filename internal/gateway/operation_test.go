package gateway

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/gateway/route"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/money"
)

// post sends a body with further headers, given as names and values in turn.
func (r *rig) post(path string, body []byte, header ...string) reply {
	r.t.Helper()
	req := must(http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.url+path, bytes.NewReader(body)))
	req.Header.Set("Api-Key", r.secret)
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	p := reply{status: resp.StatusCode, header: resp.Header, body: string(must(io.ReadAll(resp.Body)))}
	p.record, _ = r.opts.Records.Call(r.t.Context(), resp.Header.Get(wire.HeaderCallID))
	return p
}

// upload returns a multipart form with one file, and further fields as names and values in turn.
func upload(file []byte, fields ...string) string {
	var form strings.Builder
	w := multipart.NewWriter(&form)
	_ = w.SetBoundary("boundary")
	_, _ = must(w.CreateFormFile("file", "a.bin")).Write(file)
	for pair := range slices.Chunk(append(fields, "model", "m"), 2) {
		_ = w.WriteField(pair[0], pair[1])
	}
	w.Close()
	return form.String()
}

// wav is so many seconds of 8-bit mono at 8 kHz.
func wav(seconds int) []byte {
	const header = "RIFF\x00\x00\x00\x00WAVEfmt \x10\x00\x00\x00" +
		"\x01\x00\x01\x00\x40\x1f\x00\x00\x40\x1f\x00\x00\x01\x00\x08\x00"
	return append([]byte(header), make([]byte, seconds*8000-100)...)
}

func typed(mediaType string) http.Header { return http.Header{"Content-Type": {mediaType}} }

func TestEachEndpointHasATrueEndingAHoldAndACost(t *testing.T) {
	const (
		drawn    = `"usage":{"input_tokens":100,"output_tokens":4000,"input_tokens_details":{"image_tokens":60}}`
		drawing  = `{"model":"m","prompt":"a cat"}`
		speaking = `{"model":"m","input":"Grüß dich, 世界!","voice":"alloy"}`
		ranking  = `{"model":"m","query":"q","documents":["a","b"]}`
		writing  = `{"model":"m","prompt":["a","b"],"max_tokens":500`
	)
	perPiece := &llm.Price{Per: llm.UnitPrices{Image: 4 * money.Cent, Query: money.Cent / 5}}
	for name, c := range map[string]struct {
		path, model, body string
		provider          *canned
		// want is the ending's code or reason, the cost, and the usage's source.
		want string
	}{
		"a completion": {"completions", "gpt-3.5-turbo-instruct", writing + "}", &canned{
			body: `{"choices":[{"index":0,"text":"a","finish_reason":"stop"},
				{"index":1,"text":"b","finish_reason":"length"}],
				"usage":{"prompt_tokens":2,"completion_tokens":1000}}`}, "max_tokens 0.002003 reported"},
		"a cut between prompts": {"completions", "gpt-3.5-turbo-instruct", writing + `,"stream":true}`,
			&canned{body: events(`{"choices":[{"index":0,"text":"abcd","finish_reason":"stop"}]}`)},
			"disconnected 0.000026 estimated"},
		"an image": {"images/generations", "gpt-image-1.5", drawing,
			&canned{body: `{"data":[{"b64_json":"AA"}],` + drawn + `}`}, "end_turn 0.12868 reported"},
		"an image that is not counted": {"images/generations", "gpt-image-1.5", drawing,
			&canned{body: `{"data":[{"b64_json":"AA"}]}`}, "end_turn 0.19201 estimated"},
		"images by the piece": {"images/generations", "", `{"model":"m","prompt":"a cat","n":3}`,
			&canned{body: `{"data":[{"url":"a"},{"url":"b"}]}`}, "end_turn 0.08 estimated"},
		"no image": {"images/generations", "", drawing, &canned{body: `{"data":[]}`}, "empty_answer 0 absent"},
		"a streamed image": {"images/edits", "gpt-image-1.5", upload([]byte("PNG"), "stream", "true"),
			&canned{body: events(`{"type":"image_edit.partial_image","b64_json":"A"}`,
				`{"type":"image_edit.completed",`+drawn+`}`)},
			"end_turn 0.12868 reported"},
		"an image that stays partial": {"images/edits", "", upload([]byte("PNG"), "stream", "true"),
			&canned{body: events(`{"type":"image_edit.partial_image","b64_json":"A"}`)}, "disconnected 0.04 estimated"},
		"speech": {"audio/speech", "tts-1", speaking,
			&canned{header: typed("audio/pcm"), body: "<\x00\x01"}, "end_turn 0.00021 estimated"},
		"speech that breaks off": {"audio/speech", "tts-1", speaking,
			&canned{header: typed("audio/mpeg"), body: "ID3", then: reset}, "disconnected 0.00021 estimated"},
		"a web page for speech": {"audio/speech", "tts-1", speaking,
			&canned{header: typed("text/html"), body: "<html>"}, "wrong_dialect 0 absent"},
		"plain text for speech": {"audio/speech", "tts-1", speaking,
			&canned{header: typed("text/plain"), body: "upstream connect error"}, "wrong_dialect 0 absent"},
		"streamed speech": {"audio/speech", "gpt-4o-mini-tts", `{"model":"m","input":"Hello","stream_format":"sse"}`,
			&canned{body: events(`{"type":"speech.audio.delta","audio":"AA"}`,
				`{"type":"speech.audio.done","usage":{"input_tokens":10,"output_tokens":100}}`)},
			"end_turn 0.001206 reported"},
		"a transcript": {"audio/transcriptions", "whisper-1", upload(make([]byte, 200_000)),
			&canned{body: `{"text":"hi","usage":{"type":"duration","seconds":90}}`}, "end_turn 0.009 reported"},
		"subtitles": {"audio/translations", "whisper-1", upload(wav(60), "response_format", "srt"),
			&canned{header: typed("text/plain"), body: "1\n00:00:00,000"}, "end_turn 0.006 estimated"},
		"a transcript by the token": {"audio/transcriptions", "gpt-4o-transcribe", upload(wav(60)), &canned{
			body: `{"text":"hi","usage":{"input_tokens":600,"input_token_details":{"audio_tokens":600},
				"output_tokens":100}}`},
			"end_turn 0.0046 reported"},
		"a transcript that breaks off": {"audio/transcriptions", "gpt-4o-transcribe", upload(wav(60), "stream", "true"),
			&canned{body: events(`{"type":"transcript.text.delta","delta":"h","text":"h"}`)},
			"disconnected 0.006 estimated"},
		"a moderation": {"moderations", "omni-moderation-latest", `{"model":"m","input":"hi"}`,
			&canned{body: `{"results":[{"flagged":true}]}`}, "end_turn 0 estimated"},
		"a rerank by the token": {"rerank", "text-embedding-ada-002", ranking,
			&canned{body: `{"results":[],"usage":{"total_tokens":100}}`}, "end_turn 0.00001 reported"},
		"a rerank by the query": {"rerank", "", ranking,
			&canned{body: `{"results":[],"meta":{"billed_units":{"search_units":1}}}`}, "end_turn 0.002 reported"},
		"a compaction": {"responses/compact", "gpt-6-sol", `{"model":"m","input":"hi"}`, &canned{
			body: `{"object":"response.compaction","output":[{}],"usage":{"input_tokens":100,"output_tokens":1000}}`},
			"end_turn 0.0102 reported"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).once().withMemory(64 * mib)
			preset, _ := catalog.FindPreset("openai")
			var held money.USD
			r.route("m", llm.Responses, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				expect(t, "path", req.URL.Path, "/v1/"+c.path)
				held = r.budget().Held
				c.provider.ServeHTTP(w, req)
			}), func(_ *exchange.Provider, e *route.Entry) {
				e.Model, _ = catalog.Builtin().Lookup(preset, cmp.Or(c.model, "unlisted"))
				e.Model.Price = cmp.Or(e.Model.Price, perPiece)
			})
			r.useBudget("10")
			contentType := "application/json"
			if strings.HasPrefix(c.body, "--") {
				contentType = "multipart/form-data; boundary=boundary"
			}
			p := r.post("/v1/"+c.path, []byte(c.body), "Content-Type", contentType)

			e := p.record.Ending
			got := fmt.Sprint(cmp.Or(string(e.Code), string(e.Reason)), " ", p.record.Cost, " ", p.record.Usage.Source)
			expect(t, "outcome", got, c.want)
			expect(t, "the hold covers the cost", held >= *p.record.Cost, true)
			expect(t, "the request's type", c.provider.headers[0].Get("Content-Type"), contentType)
			expectIn(t, c.provider.got()[0], cmp.Or(c.model, "unlisted"), "!max_completion_tokens")
			if e.Finished() {
				expectIn(t, p.body, c.provider.body)
			} else if e.Reason != end.MaxTokens {
				expectIn(t, p.body, `"error"`, "![DONE]")
			}
		})
	}
}

func TestAnEndpointFailsOverToARouteThatHasIt(t *testing.T) {
	r := newRig(t)
	r.route("m", llm.Anthropic, nil)
	r.route("m", llm.Chat, &canned{status: http.StatusServiceUnavailable})
	r.route("m", llm.Chat, &canned{header: typed("audio/mpeg"), body: "ID3"})
	p := r.post("/v1/audio/speech", []byte(`{"model":"m","input":"hi"}`))
	expect(t, "body", p.body, "ID3")
	expect(t, "type", p.header.Get("Content-Type"), "audio/mpeg")
	expect(t, "attempts", len(p.record.Attempts), 2)
}

func TestAStoredResponseIsForTheKeyThatMadeIt(t *testing.T) {
	r := newRig(t).once()
	var asked []string
	r.route("m", llm.Responses, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			(&storing{name: "resp"}).ServeHTTP(w, req)
			return
		}
		asked = append(asked, req.Method+" "+req.URL.RequestURI())
		fmt.Fprint(w, `{"id":"resp_1","data":[],"deleted":true,"error":{"code":"old"},"usage":{"input_tokens":9}}`)
	}))
	r.useBudget("5")
	r.ask(ask{dialect: llm.Responses, model: "m"})
	requests := []string{
		"GET /v1/responses/resp_1?include%5B%5D=x", "GET /v1/responses/resp_1/input_items?limit=2",
		"DELETE /v1/responses/resp_1",
	}
	each := func(check func(reply)) {
		for _, request := range requests {
			method, path, _ := strings.Cut(request, " ")
			check(r.send(method, path, ""))
		}
	}
	each(func(p reply) {
		expect(t, "reason", p.reason, end.EndTurn)
		expect(t, "cost", p.record.Cost.String(), "0")
		expect(t, "tokens", p.record.Usage.Total(), 0)
	})
	expect(t, "an id that finis never saw", r.send("GET", "/v1/responses/resp_2", "").status, http.StatusNotFound)
	r.useKey(keys.Key{Name: "stranger"})
	each(func(p reply) { expect(t, "another key's status", p.status, http.StatusNotFound) })
	expect(t, "requests", fmt.Sprint(asked), fmt.Sprint(requests))
}

func TestEmbeddingsReachGemini(t *testing.T) {
	r := newRig(t).once()
	upstream := &canned{body: `{"embeddings":[{"values":[0.5,-1]},{"values":[2,0]}]}`}
	r.route("m", llm.Gemini, upstream)
	embed := func(fields string) reply { return r.post("/v1/embeddings", []byte(`{"model":"m",`+fields+`}`)) }

	expectIn(t, embed(`"input":["a","b"],"dimensions":2`).body, `"index":1,"embedding":[2,0]`, `"prompt_tokens":`)
	expectIn(t, upstream.got()[0], `"model":"models/small"`, `{"text":"b"}`, `"outputDimensionality":2`)
	expectIn(t, embed(`"input":["a","b"],"encoding_format":"base64"`).body, `"AAAAPwAAgL8="`)
	expect(t, "a vector too few", embed(`"input":["a","b","c"]`).record.Ending.Code, end.MalformedResponse)
	expect(t, "tokens", embed(`"input":[1,2]`).record.Ending.Param, "input")
}

func TestOtherFormsOfAPath(t *testing.T) {
	r := newRig(t)
	const messages = `"max_tokens":9,"messages":[{"role":"user","content":"hi"}]}`
	for path, body := range map[string]string{
		"/chat/completions":                     `{"model":"sim/end_turn",` + messages,
		"/messages":                             `{"model":"sim/end_turn",` + messages,
		"/v1/v1/messages":                       `{"model":"sim/end_turn",` + messages,
		"/models/sim/end_turn:generateContent":  `{"contents":[{"parts":[{"text":"hi"}]}]}`,
		"/openai/v1/chat/completions":           `{"model":"sim/end_turn",` + messages,
		"/openai/responses?api-version=preview": `{"model":"sim/end_turn","input":"hi"}`,

		"/openai/deployments/sim/end_turn/chat/completions": `{` + messages,

		"/openai/deployments/sim%2Fend_turn/chat/completions?api-version=1": `{"model":"sim/refusal",` + messages,
	} {
		p := r.post(path, []byte(body))
		if !Serves(path) || p.record == nil || p.record.Model != "sim/end_turn" || !p.record.Ending.Finished() {
			t.Errorf("%s: %s", path, p.body)
		}
	}
	for _, page := range []string{"/", "/calls", "/keys", "/agents/a", "/routes"} {
		expect(t, "the dashboard's "+page, Serves(page), false)
	}
}

func TestWhatIsNotServedIsNamed(t *testing.T) {
	r := newRig(t)
	for path, name := range map[string]string{
		"/v1/files": "Files API", "/openai/files/f/content": "Files API", "/v1/batches": "Batch API",
		"/v1/messages/batches": "Batch API", "/v1beta/models/m:batchGenerateContent": "Batch API",
		"/v1/realtime/client_secrets": "Realtime API",
	} {
		expectIn(t, r.post(path, nil).body, name, "unknown_path")
	}
}

func TestCompressedBodies(t *testing.T) {
	compress := map[string]func(body []byte) []byte{
		"gzip": func(body []byte) []byte {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(body)
			w.Close()
			return packed.Bytes()
		},
		"zstd": func(body []byte) []byte { return must(zstd.NewWriter(nil)).EncodeAll(body, nil) },
	}
	r := newRig(t).withMemory(256 * mib)
	upstream := &canned{body: chatAnswer}
	r.route("m", llm.Chat, upstream)
	for coding, pack := range compress {
		t.Run(coding, func(t *testing.T) {
			send := func(packed []byte) end.Ending {
				return r.post("/v1/chat/completions", packed, "Content-Encoding", coding).record.Ending
			}
			_, body := largeAsk(llm.Chat, 2*mib).wire()
			packed := pack([]byte(body))
			expect(t, "whole", send(packed).Reason, end.EndTurn)
			last := len(upstream.got()) - 1
			expect(t, "as sent", upstream.got()[last] == strings.Replace(body, `"m"`, `"small"`, 1), true)
			expect(t, "its coding", upstream.headers[last].Get("Content-Encoding"), "")
			expect(t, "cut short", send(packed[:len(packed)-5]).Code, end.MalformedRequest)
			expect(t, "not compressed", send([]byte(body)).Code, end.MalformedRequest)
			expect(t, "larger than the limit inside", send(pack(make([]byte, 9*mib))).Code, end.RequestTooLarge)
		})
	}
	p := r.post("/v1/chat/completions", []byte("x"), "Content-Encoding", "br")
	expect(t, "another coding", p.record.Ending.Param, "Content-Encoding")
}
