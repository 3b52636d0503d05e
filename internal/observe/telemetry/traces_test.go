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

// variables reads NAME=value words. A leading _ stands for the exporter's prefix.
func variables(words string) func(string) string {
	all := map[string]string{}
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		if name != "" && name[0] == '_' {
			name = "OTEL_EXPORTER_OTLP" + name
		}
		all[name] = value
	}
	return func(name string) string { return all[name] }
}

func TestFindCollector(t *testing.T) {
	for env, want := range map[string]string{
		"OTEL_SERVICE_NAME=x":                            "off",
		"_ENDPOINT=http://c OTEL_SDK_DISABLED=TRUE":      "off",
		"_ENDPOINT=http://c OTEL_TRACES_EXPORTER=none":   "off",
		"OTEL_TRACES_EXPORTER=otlp":                      "http://localhost:4318/v1/traces",
		"_ENDPOINT=https://c/otlp/":                      "https://c/otlp/v1/traces",
		"_ENDPOINT=http://c _TRACES_ENDPOINT=http://d/x": "http://d/x",
		"_ENDPOINT=c:4318":                               "OTEL_EXPORTER_OTLP_ENDPOINT must begin",
		"_ENDPOINT=http://c _PROTOCOL=grpc":              "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf",
		"_ENDPOINT=http://c _TRACES_HEADERS=secret":      "OTEL_EXPORTER_OTLP_TRACES_HEADERS must be",
		"_ENDPOINT=http://c _TIMEOUT=5s":                 "OTEL_EXPORTER_OTLP_TIMEOUT must be",
		"OTEL_TRACES_EXPORTER=zipkin":                    "OTEL_TRACES_EXPORTER must be",
	} {
		got := "off"
		if c, err := FindCollector(variables(env)); err != nil {
			got = err.Error()
		} else if c != nil {
			got = c.URL.String()
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: %s, want %s", env, got, want)
		}
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add("a=b%20c, d=e==")
	f.Add("a=%0d%0aHost:x")
	f.Fuzz(func(t *testing.T, list string) {
		c := Collector{header: http.Header{}}
		if c.readHeaders(func(string) string { return list }) != nil {
			return
		}
		for name, values := range c.header {
			if strings.ContainsAny(name+values[0], "\r\n") {
				t.Errorf("%q: %q", name, values)
			}
		}
	})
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
		c, err := FindCollector(variables("_ENDPOINT=" + server.URL + " _CERTIFICATE=" + authority))
		if err != nil {
			t.Fatal(err)
		}
		var log bytes.Buffer
		traces := NewTraces(c, "test", slog.New(slog.NewTextHandler(&log, nil)))
		traces.Ended(call("fast", "ci", 200, end.EndTurn))
		_ = traces.provider.Shutdown(t.Context())
		if text := log.String(); requests.Load() != want || strings.Contains(text, "cannot send") != (want == 1) || strings.Contains(text, "secret") {
			t.Errorf("after %d: %d requests, and the log has %q", first, requests.Load(), text)
		}
	}
}

func BenchmarkTracedCall(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	collector, _ := FindCollector(variables("_ENDPOINT=" + server.URL))
	traces, c := NewTraces(collector, "test", slog.New(slog.DiscardHandler)), call("fast", "ci", 200, end.EndTurn)
	defer traces.Close()
	b.ReportAllocs()
	for b.Loop() {
		traces.Ended(c)
	}
}
