package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
)

// A caller may stall for patience at a time, and must move a stride in each.
const stride = 256 << 10

var patience = time.Minute // tests shorten it

var errTooLarge = errors.New("request too large")

func (c *call) readBody() ([]byte, *wire.Failure) {
	if coding := c.req.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, wire.Unsupported("Content-Encoding", "send the body uncompressed")
	}
	err := errTooLarge
	if c.req.ContentLength <= c.g.opts.MaxBody {
		c.body, err = bufpool.ReadAll(&pacedBody{call: c}, c.req.ContentLength)
	}
	switch {
	case err == nil:
		return bytes.TrimPrefix(c.body.B, []byte("\ufeff")), nil
	case errors.Is(err, errTooLarge):
		f := wire.Refuse(end.RequestTooLarge, "", fmt.Sprintf("a body may have at most %d bytes", c.g.opts.MaxBody))
		f.Ending.Limit = c.g.opts.MaxBody
		return nil, f
	case c.ctx.Err() != nil && exchange.Cause(c.ctx).Reason == end.Shutdown:
		return nil, &wire.Failure{Ending: shuttingDown.Ending}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, own(end.Timeout, end.SlowCaller, "the body did not arrive in time")
	}
	return nil, &wire.Failure{Ending: exchange.HungUp}
}

// pacedBody holds a caller's body to the limits on size and speed.
type pacedBody struct {
	*call
	read int64
}

func (b *pacedBody) Read(p []byte) (int, error) {
	earned := time.Duration(b.read/stride)*patience - time.Since(b.record.StartedAt)
	// net/http clears the deadline when the body ends.
	if b.read > 0 { // the first deadline is set already
		_ = b.out.control.SetReadDeadline(time.Now().Add(patience + min(earned, 0)))
	}
	if err := b.ctx.Err(); err != nil { // checked second, or it could undo an interrupt's deadline
		return 0, err
	}
	n, err := b.req.Body.Read(p)
	if b.read += int64(n); b.read > b.g.opts.MaxBody {
		return n, errTooLarge
	}
	return n, err
}
