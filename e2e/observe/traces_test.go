package observe

import (
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/finis/finis/e2e/daemon"
)

// A collector decodes with OpenTelemetry's own protobuf types.
type collector struct {
	mu       sync.Mutex
	resource map[string]string
	spans    []*trace.Span
}

// newCollector returns the variables too. With them, nothing is sent before the shutdown.
func newCollector(t *testing.T) (*collector, []string) {
	c := &collector{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body []byte
		unpacked, err := gzip.NewReader(r.Body)
		if err == nil {
			body, err = io.ReadAll(unpacked)
		}
		var data trace.TracesData // on the wire, the same as the export request
		if err != nil || proto.Unmarshal(body, &data) != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Authorization") != "Bearer made-up" {
			t.Errorf("a bad export to %s: %v, %v", r.URL, r.Header, err)
			return
		}
		if strings.Contains(string(body), prompt) {
			t.Error("content is in a trace")
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.resource = attributes(data.ResourceSpans[0].Resource.Attributes)
		c.spans = append(c.spans, data.ResourceSpans[0].ScopeSpans[0].Spans...)
	}))
	t.Cleanup(server.Close)
	return c, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20made-up",
		"OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_BSP_SCHEDULE_DELAY=3600000",
	}
}

func (c *collector) named(name string) (found []*trace.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.spans {
		if s.Name == name {
			found = append(found, s)
		}
	}
	return found
}

func (c *collector) only(t *testing.T, name string) *trace.Span {
	t.Helper()
	found := c.named(name)
	if len(found) != 1 {
		t.Fatalf("%d spans are named %s, among %v", len(found), name, c.spans)
	}
	return found[0]
}

func attributes(all []*common.KeyValue) map[string]string {
	m := map[string]string{}
	for _, kv := range all {
		switch v := kv.Value.Value.(type) {
		case *common.AnyValue_StringValue:
			m[kv.Key] = v.StringValue
		case *common.AnyValue_IntValue:
			m[kv.Key] = fmt.Sprint(v.IntValue)
		case *common.AnyValue_BoolValue:
			m[kv.Key] = fmt.Sprint(v.BoolValue)
		case *common.AnyValue_DoubleValue:
			m[kv.Key] = fmt.Sprintf("%.9f", v.DoubleValue)
		case *common.AnyValue_ArrayValue:
			m[kv.Key] = "[" + v.ArrayValue.Values[0].GetStringValue() + "]"
		}
	}
	return m
}

func isChild(child, parent *trace.Span) bool {
	return string(child.TraceId) == string(parent.TraceId) && string(child.ParentSpanId) == string(parent.SpanId) &&
		parent.StartTimeUnixNano <= child.StartTimeUnixNano && child.StartTimeUnixNano <= child.EndTimeUnixNano &&
		child.StartTimeUnixNano <= parent.EndTimeUnixNano
}

func TestACallJoinsItsCallersTrace(t *testing.T) {
	const traceID, spanID = "0123456789abcdef0123456789abcdef", "0123456789abcdef"
	c, env := newCollector(t)
	d := daemon.Start(t, failover, append(env, "OTEL_SERVICE_NAME=edge")...)
	key := d.Key(t, "ci")
	ask(t, d, key, "fast", "traceparent", "00-"+traceID+"-"+spanID+"-01", "tracestate", "vendor=1")
	ask(t, d, key, "sim/max_tokens", "traceparent", "00-"+traceID+"-"+spanID+"-00")
	ask(t, d, key, prompt, "traceparent", prompt)
	record := d.Calls(t, "--model", "fast")[0]
	d.Stop(syscall.SIGTERM)

	call := c.only(t, "chat fast")
	if hex.EncodeToString(call.TraceId) != traceID || hex.EncodeToString(call.ParentSpanId) != spanID || call.TraceState != "vendor=1" ||
		call.Kind != trace.Span_SPAN_KIND_CLIENT || call.Status.GetCode() != trace.Status_STATUS_CODE_UNSET ||
		call.Status.GetMessage() != "" || c.resource["service.name"] != "edge" {
		t.Errorf("the call is %v, of %v", call, c.resource)
	}
	got := attributes(call.Attributes)
	for name, want := range map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "sim", "gen_ai.request.model": "fast", "gen_ai.response.model": "end_turn",
		"gen_ai.request.stream": "true", "gen_ai.response.finish_reasons": "[end_turn]", "gen_ai.usage.output_tokens": fmt.Sprint(record.Usage.Output),
		"finis.call.id": record.ID, "finis.cost_usd": (record.Cost + "000000000")[:11],
	} {
		if got[name] != want {
			t.Errorf("%s is %q, want %q", name, got[name], want)
		}
	}
	attempts := c.named("attempt sim") // none of the call that its caller did not sample
	if len(attempts) != 2 || !isChild(attempts[0], call) || !isChild(attempts[1], call) ||
		attempts[0].Status.GetCode() != trace.Status_STATUS_CODE_ERROR || attributes(attempts[0].Attributes)["error.type"] != "overloaded" {
		t.Errorf("the attempts are %v", attempts)
	}
	if refused := c.only(t, "chat"); len(refused.ParentSpanId) != 0 || attributes(refused.Attributes)["finis.code"] != "unknown_model" {
		t.Errorf("the refused call is %v", refused)
	}
}

func TestATurnIsTheParentOfItsCalls(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	c, env := newCollector(t)
	d := daemon.Start(t, "", append(env, path(t, "pi"))...)
	id := runTurn(t, d)
	d.Stop(syscall.SIGTERM)
	turn, call := c.only(t, "invoke_agent pi"), c.only(t, "chat sim/end_turn")
	if got := attributes(turn.Attributes); !isChild(call, turn) || len(call.Links) > 0 || got["finis.turn.id"] != id || got["finis.reason"] != "end_turn" {
		t.Errorf("the turn is %v\nand the call %v", turn, call)
	}
}
