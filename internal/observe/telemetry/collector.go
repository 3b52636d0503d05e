package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// A Collector is where spans go, by OTLP over HTTP.
type Collector struct {
	Host     string
	exporter sdk.SpanExporter
}

// retries end soon, so that the last spans get a second try within a shutdown's wait.
var retries = otlptracehttp.RetryConfig{
	Enabled: true, InitialInterval: 500 * time.Millisecond, MaxInterval: 2 * time.Second,
	MaxElapsedTime: 5 * time.Second,
}

// FindCollector reads the process's OTEL_* variables. It returns nil if they ask
// for no traces. An error names a variable, and never its value.
func FindCollector(ctx context.Context) (*Collector, error) {
	endpoint, variable := exporterSetting("ENDPOINT")
	exporters := strings.ToLower(strings.ReplaceAll(os.Getenv("OTEL_TRACES_EXPORTER"), " ", ""))
	disabled := strings.EqualFold(strings.TrimSpace(os.Getenv("OTEL_SDK_DISABLED")), "true")
	if disabled || exporters == "none" || exporters == "" && endpoint == "" {
		return nil, nil
	}
	if exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp") {
		return nil, errors.New("OTEL_TRACES_EXPORTER must be otlp or none")
	}
	if protocol, variable := exporterSetting("PROTOCOL"); strings.EqualFold(protocol, "grpc") {
		return nil, fmt.Errorf("%s must be http/protobuf or http/json, which collectors take on port 4318", variable)
	}
	options := []otlptracehttp.Option{otlptracehttp.WithProxy(refuseRedirects), otlptracehttp.WithRetry(retries)}
	if endpoint == "" { // the standard's default is plain HTTP, and the library's is not
		options = append(options, otlptracehttp.WithInsecure())
	}
	to, err := url.Parse(cmp.Or(endpoint, "http://localhost:4318"))
	if err != nil || to.Host == "" || to.Scheme != "http" && to.Scheme != "https" {
		return nil, fmt.Errorf("%s must begin with http:// or https:// and a host", variable)
	}
	// The library tells only its logger of a variable that it cannot use, and goes on without it.
	var complaint error
	otel.SetLogger(funcr.New(func(_, text string) {
		complaint = fmt.Errorf("an OTEL_EXPORTER_OTLP_* variable cannot be used: %s", text)
	}, funcr.Options{Verbosity: 1}))
	defer otel.SetLogger(logr.Discard())
	exporter, err := otlptracehttp.New(ctx, options...)
	if err := cmp.Or(complaint, err); err != nil {
		return nil, err
	}
	return &Collector{Host: to.Host, exporter: exporter}, nil
}

// exporterSetting returns one of the exporter's variables, of which the one for traces wins.
func exporterSetting(name string) (value, variable string) {
	variable = "OTEL_EXPORTER_OTLP_TRACES_" + name
	if strings.TrimSpace(os.Getenv(variable)) == "" {
		variable = "OTEL_EXPORTER_OTLP_" + name
	}
	return strings.TrimSpace(os.Getenv(variable)), variable
}

// refuseRedirects keeps the headers' secrets from a place that nobody chose. The choice of a proxy
// is the only step of a request that the library lets us see without replacing its TLS settings.
func refuseRedirects(r *http.Request) (*url.URL, error) {
	if r.Response != nil {
		return nil, errors.New("it answered with a redirect")
	}
	return http.ProxyFromEnvironment(r)
}

// An outageLogger logs only the start and the end of an outage, where the SDK would print each failure.
// The SDK gives it one batch at a time.
type outageLogger struct {
	sdk.SpanExporter
	log     *slog.Logger
	failing bool
}

// mayBeSecret matches the address and the collector's own words in an exporter's error.
var mayBeSecret = regexp.MustCompile(`"?https?://\S+ |(?s) ?\(?body: .*`)

func (e *outageLogger) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	switch {
	case err != nil && !e.failing:
		cause := mayBeSecret.ReplaceAllString(err.Error(), "")
		e.log.Warn("cannot send spans; they are dropped until the collector takes them", "error", cause)
	case err == nil && e.failing:
		e.log.Info("the collector takes spans again")
	}
	e.failing = err != nil
	return nil
}
