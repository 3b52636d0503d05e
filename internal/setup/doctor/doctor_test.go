package doctor

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/llm"
)

func TestProviderVerdicts(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"data":[]}`, "warning: with or without a key"},
		{200, "<html>secret", "warning: no list of models"},
		{307, "", "warning: no list of models (307)"},
		{400, `{"error":{"details":[{"reason":"API_KEY_INVALID"}],"message":"secret"}}`, "failed: refuses the key"},
		{400, `{"error":"secret"}`, "warning: no list of models"},
		{402, "secret", "failed: wants payment"},
		{403, "secret", "warning: does not let this key"},
		{529, "secret", "warning: not checked"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet || r.URL.String() != "/base/v1/models?version=1" {
				t.Errorf("%s %s", r.Method, r.URL)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		f := Provider(t.Context(), exchange.Provider{Name: "acme", Dialect: llm.Chat, BaseURL: server.URL + "/base/v1?version=1", Key: "secret"}, "ACME_KEY")
		server.Close()
		status, detail, _ := strings.Cut(c.want, ": ")
		if string(f.Status) != status || !strings.Contains(f.Detail, detail) || strings.Contains(fmt.Sprint(f), "secret") {
			t.Errorf("%d: %+v, want %s", c.status, f, c.want)
		}
	}
}

func TestDatabase(t *testing.T) {
	file := filepath.Join(t.TempDir(), "finis.db")
	if f := Database(t.Context(), file); f.Status != Absent {
		t.Errorf("with no file: %+v", f)
	}
	if _, err := os.Stat(file); err == nil {
		t.Error("the file was made")
	}
	for text, want := range map[string]Status{"": OK, strings.Repeat("not a database ", 100): Failed} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if f := Database(t.Context(), file); f.Status != want {
			t.Errorf("%+v, want %s", f, want)
		}
	}
	server := httptest.NewServer(nil)
	server.Close()
	if f := Database(t.Context(), "postgres://me:secret@"+server.Listener.Addr().String()+"/finis"); f.Status != Failed || strings.Contains(f.Detail, "secret") {
		t.Errorf("with no server: %+v", f)
	}
}
