package sdk

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// embedder adds embeddings to the simulator.
func embedder(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasSuffix(r.URL.Path, "/embeddings"):
		_, _ = io.WriteString(w, `{"object":"list","model":"m","data":[{"object":"embedding","index":0,"embedding":[0.5,-1]}],"usage":{"prompt_tokens":5,"total_tokens":5}}`)
	case strings.HasSuffix(r.URL.Path, ":batchEmbedContents"):
		_, _ = io.WriteString(w, `{"embeddings":[{"values":[0.5,-1]}]}`)
	default:
		new(sim.Provider).ServeHTTP(w, r)
	}
}

func TestModelsCountsAndEmbeddings(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	provider := tlstest.Start(t, http.HandlerFunc(embedder))
	d := daemon.Start(t, daemon.EveryDialect(provider.URL)+"models:\n  fast: {routes: [{provider: on-chat, context_window: 9000, max_output_tokens: 700}]}\n")
	q, ctx := question{url: d.URL, key: d.Key(t, "sdk")}, t.Context()

	t.Run("models", func(t *testing.T) {
		if list := must(openAI(q).Models.List(ctx))(t).Data; !slices.ContainsFunc(list, func(m openai.Model) bool { return m.ID == "fast" }) {
			t.Errorf("OpenAI's SDK lists %v", list)
		}
		if list := must(claude(q).Models.List(ctx, anthropic.ModelListParams{}))(t).Data; !slices.ContainsFunc(list, func(m anthropic.ModelInfo) bool {
			return m.ID == "fast" && m.MaxTokens == 700 && m.MaxInputTokens == 9000
		}) {
			t.Errorf("Anthropic's SDK lists %v", list)
		}
		if list := must(google(ctx, q).Models.List(ctx, nil))(t).Items; !slices.ContainsFunc(list, func(m *genai.Model) bool {
			return m.Name == "models/fast" && m.OutputTokenLimit == 700 && m.InputTokenLimit == 9000
		}) {
			t.Errorf("Google's SDK lists %v", list)
		}
		if m := must(openAI(q).Models.Get(ctx, "fast"))(t); m.ID != "fast" {
			t.Errorf("OpenAI's SDK gets %v", m)
		}
	})
	for _, route := range llm.Dialects() {
		t.Run("counts on "+string(route), func(t *testing.T) {
			model := fmt.Sprintf("on-%s/end_turn", route)
			input := responses.InputTokenCountParamsInputUnion{OfString: openai.String(prompt)}
			counts := []int64{
				must(claude(q).Messages.CountTokens(ctx, anthropic.MessageCountTokensParams{Model: model, Messages: claudePrompt}))(t).InputTokens,
				int64(must(google(ctx, q).Models.CountTokens(ctx, model, genai.Text(prompt), nil))(t).TotalTokens),
				must(openAI(q).Responses.InputTokens.Count(ctx, responses.InputTokenCountParams{Model: openai.String(model), Input: input}))(t).InputTokens,
			}
			if slices.Min(counts) < 4 || slices.Max(counts) > 60 {
				t.Errorf("four words count as %v tokens", counts)
			}
		})
	}
	t.Run("embeddings", func(t *testing.T) {
		for _, model := range []string{"on-chat/m", "on-responses/m"} {
			got := must(openAI(q).Embeddings.New(ctx, openai.EmbeddingNewParams{Model: model, Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String(prompt)}}))(t)
			if !slices.Equal(got.Data[0].Embedding, []float64{0.5, -1}) || d.Calls(t, "--limit", "1")[0].Usage.Input != 5 {
				t.Errorf("%s: %s", model, got.RawJSON())
			}
		}
		if got := must(google(ctx, q).Models.EmbedContent(ctx, "on-gemini/m", genai.Text(prompt), nil))(t); !slices.Equal(got.Embeddings[0].Values, []float32{0.5, -1}) {
			t.Errorf("Google's SDK got %v", got.Embeddings[0])
		}
		if _, err := google(ctx, q).Models.EmbedContent(ctx, "on-chat/m", genai.Text(prompt), nil); status(err) != http.StatusBadRequest {
			t.Errorf("an embedding in another dialect: %v", err)
		}
	})
}
