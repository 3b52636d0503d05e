package daemon

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/finis/finis/client"
	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

func TestADirectCallKeepsToTheConfiguredAttempts(t *testing.T) {
	var requests atomic.Int64
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer srv.Close()
	env := map[string]string{"FINIS_HOME": t.TempDir()}
	file := filepath.Join(env["FINIS_HOME"], "finis.yaml")
	for _, attempts := range []int64{1, 2, 4} {
		config := fmt.Sprintf(`retry: {attempts: %d}
providers: {acme: {dialect: chat, base_url: %q}}
models: {m: {routes: [{provider: acme, model: a}, {provider: acme, model: b}]}}
`, attempts, srv.URL)
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := backend{getenv: func(name string) string { return env[name] }}.Direct(file, "m")
		if err != nil {
			t.Fatal(err)
		}
		req := &llm.Request{Model: "m", Messages: []llm.Message{llm.Say(llm.User, "hi")}}
		_, err = client.New(p, client.Log(slog.New(slog.DiscardHandler))).Complete(t.Context(), req)
		if n := requests.Swap(0); n != attempts || client.ReasonOf(err) != end.Overloaded {
			t.Errorf("with %d attempts: %d requests, then %v", attempts, n, err)
		}
	}
}
