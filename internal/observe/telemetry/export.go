package telemetry

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/finis/finis/internal/provider/retry"
)

const (
	exportTries  = 4
	firstBackoff = 500 * time.Millisecond
)

// passing are the statuses after which OTLP has a client try again.
var passing = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// An exporter takes batches from the SDK, one at a time. The package comment says why it is not otlptracehttp.
type exporter struct {
	*Collector
	log     *slog.Logger
	failing bool
}

// ExportSpans logs only the start and the end of an outage. It returns no
// error, since the SDK would print each one.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if len(spans) == 0 {
		return nil
	}
	err := e.send(ctx, encodeSpans(spans))
	switch {
	case err != nil && !e.failing:
		e.log.Warn("cannot send spans; they are dropped until the collector takes them", "collector", e.URL.Host, "error", err)
	case err == nil && e.failing:
		e.log.Info("the collector takes spans again")
	}
	e.failing = err != nil
	return nil
}

func (*exporter) Shutdown(context.Context) error { return nil }

func (c *Collector) send(ctx context.Context, body []byte) error {
	if c.gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(body); errors.Join(err, w.Close()) != nil {
			return errors.New("cannot compress spans")
		}
		body = packed.Bytes()
	}
	for try := 1; ; try++ {
		again, asked, err := c.post(ctx, body)
		backoff := firstBackoff << (try - 1)
		if !again || try == exportTries || !retry.Sleep(ctx, max(asked, backoff/2+rand.N(backoff))) {
			return err
		}
	}
}

// post also says whether another try may help, and what wait the collector asked for.
func (c *Collector) post(ctx context.Context, body []byte) (again bool, wait time.Duration, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL.String(), bytes.NewReader(body))
	if err != nil {
		return false, 0, errors.New("the collector's address is not a URL")
	}
	req.Header = c.header.Clone()
	client := http.Client{
		Transport: c.transport, Timeout: c.timeout,
		// A redirect would carry the headers' secrets to a place that nobody chose.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return true, 0, e.Err // without the URL, which may hold a secret
	} else if err != nil {
		return false, 0, err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // so that the connection can be used again
	if resp.StatusCode/100 == 2 {
		return false, 0, nil
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	return slices.Contains(passing, resp.StatusCode), time.Duration(seconds) * time.Second, fmt.Errorf("it answered %d", resp.StatusCode)
}
