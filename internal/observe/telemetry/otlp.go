package telemetry

import (
	"math"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"
)

const scope = "github.com/finis/finis"

// A message is encoded protobuf. Each method appends a field, by its number in
// OTLP's trace.proto or common.proto.
type message []byte

func (m message) bytes(field protowire.Number, b []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), b)
}

// text mends UTF-8, for which a collector would refuse the whole batch.
func (m message) text(field protowire.Number, s string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), strings.ToValidUTF8(s, "\uFFFD"))
}

func (m message) varint(field protowire.Number, n uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), n)
}

func (m message) fixed64(field protowire.Number, n uint64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), n)
}

func (m message) attributes(field protowire.Number, all []attribute.KeyValue) message {
	for _, kv := range all {
		m = m.bytes(field, message{}.text(1, string(kv.Key)).bytes(2, anyValue(kv.Value)))
	}
	return m
}

func anyValue(v attribute.Value) (m message) {
	switch v.Type() {
	case attribute.BOOL:
		return m.varint(2, protowire.EncodeBool(v.AsBool()))
	case attribute.INT64:
		return m.varint(3, uint64(v.AsInt64()))
	case attribute.FLOAT64:
		return m.fixed64(4, math.Float64bits(v.AsFloat64()))
	case attribute.STRINGSLICE:
		var array message
		for _, s := range v.AsStringSlice() {
			array = array.bytes(1, message{}.text(1, s))
		}
		return m.bytes(5, array)
	default:
		return m.text(1, v.AsString())
	}
}

// encodeSpans returns an ExportTraceServiceRequest. The spans have one resource.
func encodeSpans(spans []sdk.ReadOnlySpan) message {
	scopeSpans := message{}.bytes(1, message{}.text(1, scope))
	for _, s := range spans {
		scopeSpans = scopeSpans.bytes(2, encodeSpan(s))
	}
	resource := message{}.attributes(1, spans[0].Resource().Attributes())
	return message{}.bytes(1, message{}.bytes(1, resource).bytes(2, scopeSpans))
}

func encodeSpan(s sdk.ReadOnlySpan) message {
	const statusError = 2
	m := encodeContext(s.SpanContext())
	if parent := s.Parent().SpanID(); parent.IsValid() {
		m = m.bytes(4, parent[:])
	}
	m = m.text(5, s.Name()).varint(6, uint64(s.SpanKind())).
		fixed64(7, uint64(s.StartTime().UnixNano())).fixed64(8, uint64(s.EndTime().UnixNano())).attributes(9, s.Attributes())
	for _, link := range s.Links() {
		m = m.bytes(13, encodeContext(link.SpanContext))
	}
	if status := s.Status(); status.Code == codes.Error {
		m = m.bytes(15, message{}.text(2, status.Description).varint(3, statusError))
	}
	return m
}

// encodeContext returns the fields with which both a span and a link begin.
func encodeContext(c trace.SpanContext) message {
	traceID, spanID := c.TraceID(), c.SpanID()
	return message{}.bytes(1, traceID[:]).bytes(2, spanID[:]).text(3, c.TraceState().String())
}
