package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/ledger"
)

const scope = "github.com/finis/finis"

// flushTimeout is how long a collector that is away may hold up a shutdown.
const flushTimeout = 3 * time.Second

// Traces makes a span of each call, attempt and turn once it has ended. It is a
// gateway's observer.
type Traces struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	log      *slog.Logger
}

// NewTraces sends spans to c. The SDK takes its sampler, its resource and the
// sizes of its batches from the process's own environment.
func NewTraces(c *Collector, version string, log *slog.Logger) *Traces {
	service := resource.WithAttributes(
		attribute.String("service.name", "finis"), attribute.String("service.version", version))
	own, err := resource.New(context.Background(), resource.WithTelemetrySDK(), service, resource.WithFromEnv())
	if err != nil {
		log.Warn("part of OTEL_RESOURCE_ATTRIBUTES is not NAME=value, and was left out")
	}
	exporter := &outageLogger{SpanExporter: c.exporter, log: log.With("collector", c.Host)}
	provider := sdk.NewTracerProvider(sdk.WithResource(own), sdk.WithIDGenerator(ids{}), sdk.WithBatcher(exporter))
	return &Traces{provider, provider.Tracer(scope), log}
}

// Close sends the spans that are left.
func (t *Traces) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if t.provider.Shutdown(ctx) != nil {
		t.log.Warn("the last spans were not sent in time")
	}
}

// Admit refuses nothing.
func (*Traces) Admit(*ledger.Call) *end.Ending { return nil }

// Ended records a call under its turn, or else under its caller's span.
func (t *Traces) Ended(c *ledger.Call) {
	headers := propagation.MapCarrier{"traceparent": c.TraceParent, "tracestate": c.TraceState}
	parent := propagation.TraceContext{}.Extract(context.Background(), headers)
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(c.StartedAt)}
	if c.Turn != "" {
		options = append(options, trace.WithLinks(trace.LinkFromContext(parent)))
		// This span is never ended. It gives the ids and the sampler's word that the turn's own will have.
		parent = trace.ContextWithSpanContext(context.Background(), t.startTurn(c.Turn, "").SpanContext())
	}
	ctx, span := t.tracer.Start(parent, spanName(operation(c), requested(c)), options...)
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(callAttributes(c)...)
	for i := range c.Attempts {
		a := &c.Attempts[i]
		_, child := t.tracer.Start(ctx, spanName("attempt", a.Provider),
			trace.WithTimestamp(a.StartedAt), trace.WithAttributes(attemptAttributes(a)...))
		finish(child, a.Ending, a.StartedAt.Add(time.Duration(a.DurationMS)*time.Millisecond))
	}
	finish(span, c.Ending, time.Now())
}

// TurnEnded records a turn, as the root of a trace.
func (t *Traces) TurnEnded(a supervisor.Agent, turn supervisor.Turn) {
	span := t.startTurn(turn.ID, spanName(invokeAgent, a.Kind),
		trace.WithTimestamp(cmp.Or(turn.StartedAt, turn.EndedAt)), trace.WithAttributes(turnAttributes(a, turn)...))
	finish(span, *turn.Ending, turn.EndedAt)
}

func (t *Traces) startTurn(id, name string, options ...trace.SpanStartOption) trace.Span {
	_, span := t.tracer.Start(context.WithValue(context.Background(), turnKey{}, id), name, options...)
	return span
}

func spanName(operation, subject string) string {
	if subject == "" {
		return operation
	}
	return operation + " " + validText(subject)
}

func finish(span trace.Span, e end.Ending, at time.Time) {
	span.SetAttributes(endingAttributes(e)...)
	if e.Group == end.Failed || e.Reason == end.Unknown {
		span.SetAttributes(attribute.String("error.type", string(e.Reason)))
		span.SetStatus(codes.Error, validText(e.Summary))
	}
	span.End(trace.WithTimestamp(at))
}

type turnKey struct{}

// ids derives a turn's ids from its own. Its calls can then name their parent
// before it has ended, on another replica or across a crash.
type ids struct{}

func (g ids) NewIDs(ctx context.Context) (id trace.TraceID, span trace.SpanID) {
	if turn, ok := ctx.Value(turnKey{}).(string); ok {
		sum := sha256.Sum256([]byte(turn))
		return trace.TraceID(sum[:16]), trace.SpanID(sum[16:24])
	}
	_, _ = rand.Read(id[:]) // it never fails
	return id, g.NewSpanID(ctx, id)
}

func (ids) NewSpanID(context.Context, trace.TraceID) (span trace.SpanID) {
	_, _ = rand.Read(span[:])
	return span
}
