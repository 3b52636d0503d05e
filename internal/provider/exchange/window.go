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
)

// mayHaveFilled reports whether llama.cpp may have stopped at the end of a window
// that the route does not declare. Its answers do not say so: on Responses such
// a one is "completed". Its windows are multiples of 256 tokens.
func (x *Exchange) mayHaveFilled(h http.Header) bool {
	const step = 256
	total := x.Reading.Usage.Total() + 1
	return total >= step && total%step <= 2 && x.Target.Model.ContextWindow == 0 && x.Target.Op == wire.Generate &&
		h.Get("Server") == "llama.cpp"
}

// askWindow returns the size of llama.cpp's window, or zero if it does not say.
func (x *Exchange) askWindow(ctx context.Context) int64 {
	const patience, most = 5 * time.Second, 1 << 20
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience) // the answer's own timers have done their work
	defer cancel()
	base, _, _ := strings.Cut(x.Upstream.BaseURL, "?")
	root, _ := wire.Root(base)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, root+"/props?model="+url.QueryEscape(x.Target.Model.Name), nil)
	if err != nil {
		return 0
	}
	req.Header = x.Upstream.header
	resp, err := x.Upstream.Transport.RoundTrip(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	props, _ := io.ReadAll(io.LimitReader(resp.Body, most)) // what breaks off has no window in it
	return jsonx.Read(jsonx.Member(jsonx.Member(props, "default_generation_settings"), "n_ctx")).Int()
}
