package sdk

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/testenv/tlstest"
)

// media stands for an image or a recording of a usual size.
var media = strings.Repeat("QUJD", 64<<10)

// otherEndpoints is a provider of all that OpenAI serves beside conversations. Whatever it makes says "made".
func otherEndpoints() http.Handler {
	const tokens = `"usage":{"input_tokens":9,"output_tokens":9}`
	mux := http.NewServeMux()
	serve := func(pattern, mediaType, whole string, events ...string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Method == http.MethodPost && !bytes.Contains(body, []byte("real-model")) {
				http.Error(w, "no such model", http.StatusNotFound)
				return
			}
			if events == nil || !bytes.Contains(body, []byte(`"stream`)) {
				w.Header().Set("Content-Type", mediaType)
				_, _ = io.WriteString(w, whole)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			for _, event := range events {
				fmt.Fprintf(w, "data: %s\n\n", event)
			}
		})
	}
	const json = "application/json"
	completion := `{"choices":[{"index":0,"text":"made","finish_reason":"stop"}],` + tokens + `}`
	serve("POST /v1/completions", json, completion, completion, "[DONE]")
	serve("POST /v1/images/", json, `{"data":[{"b64_json":"made`+media+`"}],`+tokens+`}`,
		`{"type":"image_generation.completed","b64_json":"made",`+tokens+`}`)
	serve("POST /v1/audio/speech", "audio/mpeg", "made"+media)
	serve("POST /v1/audio/", json, `{"text":"made","usage":{"type":"duration","seconds":3}}`,
		`{"type":"transcript.text.done","text":"made",`+tokens+`}`, "[DONE]")
	serve("POST /v1/moderations", json, `{"id":"made","results":[{"flagged":false}]}`)
	serve("POST /v1/rerank", json, `{"id":"made","results":[],"usage":{"total_tokens":9}}`)
	serve("POST /v1/embeddings", json, `{"model":"made","data":[{"embedding":[0.5]}],"usage":{"total_tokens":9}}`)
	response := `{"id":"made","object":"response","status":"completed",` + tokens +
		`,"output":[{"type":"message","content":[{"type":"output_text","text":"made"}]}]}`
	serve("POST /v1/responses", json, response)
	serve("POST /v1/responses/compact", json, `{"id":"made","output":[],`+tokens+`}`)
	serve("GET /v1/responses/made", json, response)
	serve("GET /v1/responses/made/input_items", json, `{"data":[{"id":"made","type":"message"}]}`)
	serve("DELETE /v1/responses/made", json, `{"id":"made","deleted":true}`)
	return mux
}

const endpointsConfig = `
providers:
  p: {dialect: responses, base_url: %q}
models:
  m:
    routes:
      - {provider: p, model: real-model, max_output_tokens: 100, price: {input: 1, output: 2, per_minute: 0.006}}
`

// An endpointCall uses one endpoint through OpenAI's SDK, and returns what it got as JSON or as it is.
type endpointCall struct {
	name string
	call func(ctx context.Context, c *openai.Client, model string) (string, error)
}

func asJSON[T interface{ RawJSON() string }](result T, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return result.RawJSON(), nil
}

func lastEvent[T interface{ RawJSON() string }](stream interface {
	Next() bool
	Current() T
	Err() error
},
) (last string, err error) {
	for stream.Next() {
		last = stream.Current().RawJSON()
	}
	return last, stream.Err()
}

func file() io.Reader { return openai.File(strings.NewReader(media), "a.mp3", "audio/mpeg") }

func completionOf(model string) openai.CompletionNewParams {
	return openai.CompletionNewParams{
		Model:  openai.CompletionNewParamsModel(model),
		Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String(prompt)},
	}
}

// The last five need the order in which they stand.
var endpointCalls = []endpointCall{
	{"completion", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		return asJSON(c.Completions.New(ctx, completionOf(m)))
	}},
	{"completion stream", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		return lastEvent(c.Completions.NewStreaming(ctx, completionOf(m)))
	}},
	{"image", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		return asJSON(c.Images.Generate(ctx, openai.ImageGenerateParams{Model: m, Prompt: prompt}))
	}},
	{"image stream", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		return lastEvent(c.Images.GenerateStreaming(ctx, openai.ImageGenerateParams{Model: m, Prompt: prompt}))
	}},
	{"image edit", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		image := openai.ImageEditParamsImageUnion{OfFile: file()}
		return asJSON(c.Images.Edit(ctx, openai.ImageEditParams{Model: m, Prompt: prompt, Image: image}))
	}},
	{"speech", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		res, err := c.Audio.Speech.New(ctx, openai.AudioSpeechNewParams{Model: m, Input: prompt})
		if err != nil {
			return "", err
		}
		defer res.Body.Close()
		audio, err := io.ReadAll(res.Body)
		return string(audio), err
	}},
	{"transcription", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		return asJSON(c.Audio.Transcriptions.New(ctx, openai.AudioTranscriptionNewParams{Model: m, File: file()}))
	}},
	{"transcription stream", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		params := openai.AudioTranscriptionNewParams{Model: m, File: file()}
		return lastEvent(c.Audio.Transcriptions.NewStreaming(ctx, params))
	}},
	{"translation", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		return asJSON(c.Audio.Translations.New(ctx, openai.AudioTranslationNewParams{Model: m, File: file()}))
	}},
	{"moderation", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		input := openai.ModerationNewParamsInputUnion{OfString: openai.String(prompt)}
		return asJSON(c.Moderations.New(ctx, openai.ModerationNewParams{Model: m, Input: input}))
	}},
	{"rerank", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		var answer []byte // the SDK has no method for it
		err := c.Post(ctx, "rerank", map[string]any{"model": m, "query": prompt, "documents": []string{"a"}}, &answer)
		return string(answer), err
	}},
	{"embedding", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		input := openai.EmbeddingNewParamsInputUnion{OfString: openai.String(prompt)}
		return asJSON(c.Embeddings.New(ctx, openai.EmbeddingNewParams{Model: m, Input: input}))
	}},
	{"stored response", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		input := responses.ResponseNewParamsInputUnion{OfString: openai.String(prompt)}
		return asJSON(c.Responses.New(ctx, responses.ResponseNewParams{Model: m, Input: input}))
	}},
	{"retrieve", func(ctx context.Context, c *openai.Client, _ string) (string, error) {
		return asJSON(c.Responses.Get(ctx, "made", responses.ResponseGetParams{}))
	}},
	{"input items", func(ctx context.Context, c *openai.Client, _ string) (string, error) {
		return asJSON(c.Responses.InputItems.List(ctx, "made", responses.InputItemListParams{}))
	}},
	{"compact", func(ctx context.Context, c *openai.Client, m string) (string, error) {
		return asJSON(c.Responses.Compact(ctx, responses.ResponseCompactParams{
			Model: responses.ResponseCompactParamsModel(m), PreviousResponseID: openai.String("made"),
		}))
	}},
	{"delete", func(ctx context.Context, c *openai.Client, _ string) (string, error) {
		return "made", c.Responses.Delete(ctx, "made")
	}},
}

func (e endpointCall) check(t testing.TB, c *openai.Client, model string) {
	if got, err := e.call(t.Context(), c, model); err != nil || !strings.Contains(got, "made") {
		t.Fatalf("got %.200s, %v", got, err)
	}
}

func TestTheOtherEndpoints(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	d := daemon.Start(t, fmt.Sprintf(endpointsConfig, tlstest.Start(t, otherEndpoints()).URL), "GOMEMLIMIT=128MiB")
	key := d.Key(t, "sdk", "--budget", "5")
	// Azure's client sends a key only over TLS.
	secure := tlstest.Start(t, proxyTo(d.URL)).URL
	for name, options := range map[string][]option.RequestOption{
		"OpenAI":      {option.WithBaseURL(d.URL + "/v1"), option.WithAPIKey(key)},
		"without /v1": {option.WithBaseURL(d.URL), option.WithAPIKey(key)},
		"Azure":       {azure.WithEndpoint(secure, "2025-04-01-preview"), azure.WithAPIKey(key)},
	} {
		c := openai.NewClient(append(options, option.WithMaxRetries(0))...)
		for _, e := range endpointCalls {
			t.Run(name+","+e.name, func(t *testing.T) { e.check(t, &c, "m") })
		}
	}
	calls := d.Calls(t, "--limit", "100")
	for _, c := range calls {
		if !c.Ending.Finished() || c.Cost == "" {
			t.Errorf("a record says %+v", c)
		}
	}
	if len(calls) != 3*len(endpointCalls) {
		t.Errorf("there are %d records", len(calls))
	}
}

func proxyTo(address string) http.Handler {
	to, _ := url.Parse(address)
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(to) }}
}

// proxyVar makes the test program a bare proxy to its value, so that the proxy is a process of its own, as finis is.
const proxyVar = "FINIS_TEST_PROXY_TO"

func init() {
	if to := os.Getenv(proxyVar); to != "" {
		fmt.Println(httptest.NewServer(proxyTo(to)).URL)
		_, _ = io.Copy(io.Discard, os.Stdin) // until the benchmark is gone
		os.Exit(0)
	}
}

func startBareProxy(b *testing.B, to string) (address string) {
	self, err := os.Executable()
	cmd := exec.CommandContext(b.Context(), self)
	cmd.Env = []string{proxyVar + "=" + to, "SSL_CERT_FILE=" + tlstest.CertFile(b)}
	_, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(err, inErr, outErr, cmd.Start()); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	if _, err := fmt.Fscanln(out, &address); err != nil {
		b.Fatal(err)
	}
	return address
}

// BenchmarkTheOtherEndpoints times one caller of each through finis, with a budget, and through a bare proxy in turn.
func BenchmarkTheOtherEndpoints(b *testing.B) {
	provider := tlstest.Start(b, otherEndpoints()).URL
	d := daemon.Start(b, fmt.Sprintf(endpointsConfig, provider))
	key := option.WithAPIKey(d.Key(b, "sdk", "--budget", "1000000"))
	finis := openai.NewClient(option.WithBaseURL(d.URL+"/v1"), key)
	bare := openai.NewClient(option.WithBaseURL(startBareProxy(b, provider)+"/v1"), key)
	for _, e := range endpointCalls {
		b.Run(e.name, func(b *testing.B) {
			var throughFinis, throughBare []time.Duration
			for b.Loop() {
				started := time.Now()
				e.check(b, &finis, "m")
				between := time.Now()
				e.check(b, &bare, "real-model")
				throughFinis = append(throughFinis, between.Sub(started))
				throughBare = append(throughBare, time.Since(between))
			}
			b.ReportMetric(median(throughFinis), "finis-µs")
			b.ReportMetric(median(throughBare), "bare-µs")
			b.ReportMetric(median(throughFinis)/median(throughBare), "×bare")
		})
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2].Microseconds())
}
