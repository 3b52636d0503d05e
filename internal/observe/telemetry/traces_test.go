package telemetry

import (
	"bytes"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/finis/finis/end"
)

// find sets the NAME=value words as the only OTEL_* variables. A leading _ stands for the exporter's prefix.
func find(t testing.TB, words string) (*Collector, error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		if name[0] == '_' {
			name = "OTEL_EXPORTER_OTLP" + name
		}
		t.Setenv(name, value)
	}
	return FindCollector(t.Context())
}

func TestFindCollector(t *testing.T) {
	for env, want := range map[string]string{
		"OTEL_SERVICE_NAME=x":                            "off",
		"_ENDPOINT=http://c OTEL_SDK_DISABLED=TRUE":      "off",
		"_ENDPOINT=http://c OTEL_TRACES_EXPORTER=none":   "off",
		"OTEL_TRACES_EXPORTER=otlp":                      "at localhost:4318",
		"_ENDPOINT=https://c/otlp/":                      "at c",
		"_ENDPOINT=http://c _TRACES_ENDPOINT=http://d/x": "at d",
		"_ENDPOINT=c:4318":                               "OTEL_EXPORTER_OTLP_ENDPOINT must begin",
		"_ENDPOINT=http://c _PROTOCOL=grpc":              "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf",
		"_ENDPOINT=http://c _TRACES_HEADERS=secret":      "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
		"_ENDPOINT=http://c _TIMEOUT=5s":                 "OTEL_EXPORTER_OTLP_TIMEOUT",
		"_ENDPOINT=http://c _COMPRESSION=lz4":            "OTEL_EXPORTER_OTLP_COMPRESSION",
		"OTEL_TRACES_EXPORTER=zipkin":                    "OTEL_TRACES_EXPORTER must be",
	} {
		got := "off"
		if c, err := find(t, env); err != nil {
			got = err.Error()
		} else if c != nil {
			got = "at " + c.Host
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: %s, want %s", env, got, want)
		}
	}
}

func TestExportTriesAgainOnlyWhereItMayHelp(t *testing.T) {
	for first, want := range map[int]int32{http.StatusServiceUnavailable: 2, http.StatusUnauthorized: 1, http.StatusTemporaryRedirect: 1} {
		var requests atomic.Int32
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				w.Header().Set("Location", "/elsewhere")
				http.Error(w, "secret", first)
			}
		}))
		defer server.Close()
		authority := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := find(t, "_ENDPOINT="+server.URL+"/secret _CERTIFICATE="+authority)
		if err != nil {
			t.Fatal(err)
		}
		var log bytes.Buffer
		traces := NewTraces(c, "test", slog.New(slog.NewTextHandler(&log, nil)))
		traces.Ended(call("not UTF-8: \xff", "ci", 200, end.EndTurn))
		_ = traces.provider.Shutdown(t.Context())
		if text := log.String(); requests.Load() != want || strings.Contains(text, "cannot send") != (want == 1) || strings.Contains(text, "secret") {
			t.Errorf("after %d: %d requests, and the log has %q", first, requests.Load(), text)
		}
	}
}

func BenchmarkTracedCall(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	collector, _ := find(b, "_ENDPOINT="+server.URL)
	traces, c := NewTraces(collector, "test", slog.New(slog.DiscardHandler)), call("fast", "ci", 200, end.EndTurn)
	defer traces.Close()
	b.ReportAllocs()
	for b.Loop() {
		traces.Ended(c)
	}
}
