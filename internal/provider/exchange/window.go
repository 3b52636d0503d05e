package exchange

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/finis/finis/internal/provider/jsonx"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

const (
	llamaWindowStep = 256 // llama.cpp's windows are multiples of this many tokens
	propsTimeout    = 5 * time.Second
	maxProps        = 1 << 20
)

// mayHaveFilledWindow reports whether llama.cpp may have stopped at the end of a window
// that the route does not declare. Its answers do not say so: on Responses such a one is "completed".
func (x *exchange) mayHaveFilledWindow() bool {
	if x.target.Op != wire.Generate || x.target.Model.ContextWindow != 0 {
		return false
	}
	total := x.reading.Usage.Total() + 1
	nearStep := total >= llamaWindowStep && total%llamaWindowStep <= 2
	return nearStep && x.mayBeLlama()
}

// mayBeLlama allows for a proxy that replaces the Server header: a server may be llama.cpp until it shows otherwise.
func (x *exchange) mayBeLlama() bool {
	if x.result.Header.Get("Server") == "llama.cpp" {
		return true
	}
	u := x.upstream
	return u.pool != nil && u.Platform == nil && u.Dialect != llm.Gemini && !u.lacksProps.Load()
}

// askWindow returns the size of llama.cpp's window, or zero if it does not say.
func (x *exchange) askWindow(ctx context.Context) int64 {
	// The answer is over, and its own timers may have canceled ctx.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), propsTimeout)
	defer cancel()
	base, _, _ := strings.Cut(x.upstream.BaseURL, "?")
	root, _ := wire.Root(base)
	resp, err := x.upstream.get(ctx, root+"/props?model="+url.QueryEscape(x.target.Model.Name))
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	props, _ := io.ReadAll(io.LimitReader(resp.Body, maxProps)) // what breaks off has no window in it
	settings := jsonx.Member(props, "default_generation_settings")
	window := jsonx.Read(jsonx.Member(settings, "n_ctx")).Int()
	mayPass := resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests
	x.upstream.lacksProps.Store(window == 0 && !mayPass)
	return window
}
