package client

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
)

// Meter reports every attempt that is made inside it, once its verdict is in:
// those that failed, were rejected by a check or were abandoned too.
func Meter(record func(context.Context, Attempt)) Middleware {
	return func(next Provider) Provider {
		return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) {
			res, err := call.through(ctx, next)
			for _, a := range res.Attempts {
				record(context.WithoutCancel(ctx), a)
			}
			return res, err
		})
	}
}

// Log warns of each attempt that neither finished nor was accepted. A nil logger
// is the default one.
func Log(logger *slog.Logger) Middleware {
	return func(next Provider) Provider {
		return ProviderFunc(func(ctx context.Context, call *Call) (*Result, error) {
			res, err := call.through(ctx, next)
			for i := range res.Attempts {
				a := &res.Attempts[i]
				if !a.logged && !call.accepts(a.Ending) {
					cmp.Or(logger, slog.Default()).WarnContext(ctx, "model call did not finish", "attempt", *a)
				}
				a.logged = true
			}
			return res, err
		})
	}
}

// LogValue implements [slog.LogValuer].
func (a Attempt) LogValue() slog.Value {
	attrs := []slog.Attr{
		slog.String("reason", string(a.Ending.Reason)),
		slog.String("next", string(a.Ending.Next)),
		slog.String("native", a.Ending.Native),
		slog.String("code", string(a.Ending.Code)),
		slog.String("provider", a.Provider),
		slog.String("model", a.Model),
		slog.Int("status", a.Status),
		slog.Int64("input_tokens", a.Usage.Prompt()),
		slog.Int64("output_tokens", a.Usage.Output),
		slog.String("usage", a.Usage.Source.String()),
	}
	attrs = slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })
	if a.Cost != nil {
		attrs = append(attrs, slog.String("cost_usd", a.Cost.String()))
	}
	if len(a.Labels) > 0 {
		attrs = append(attrs, slog.Any("labels", a.Labels))
	}
	return slog.GroupValue(attrs...)
}
