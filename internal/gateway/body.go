package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/bufpool"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
)

// A caller may stall for stallTimeout at a time, and must move minProgress bytes in each such span.
const minProgress = 256 << 10

var stallTimeout = time.Minute // tests shorten it

// readBody reads the caller's body into c.in.
func (c *call) readBody() *wire.Failure {
	r, limit := c.in.http, c.opts.MaxBody
	coding, failure := contentCoding(r.Header)
	if failure != nil {
		return failure
	}
	paced := &pacedBody{ctx: c.ctx, body: r.Body, control: &c.out.control, started: c.in.receivedAt}
	var err error
	c.in.body, err = bufpool.ReadAll(paced, r.ContentLength, int(limit), c.roomForBody)
	refusal := c.bodyRefusal(err)
	switch {
	case err == nil && coding != "":
		return c.decompress(coding)
	case err == nil:
		return c.in.memory.resize(bodyPart, int64(cap(c.in.body.B)))
	case refusal != nil:
		return refusal
	case c.ctx.Err() != nil && exchange.Cause(c.ctx).Reason == end.Shutdown:
		return &wire.Failure{Ending: shuttingDown.Ending}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ownFailure(end.Timeout, end.SlowCaller, "the body did not arrive in time")
	}
	return &wire.Failure{Ending: exchange.HungUp}
}

// roomForBody is a [bufpool.Room]. No large buffer is spent on a call that its key's limits would refuse.
func (c *call) roomForBody(total int) error {
	becomesLarge := total > largeBody && c.in.memory.parts[bodyPart] <= largeBody
	if becomesLarge {
		if refusal := c.precheck(); refusal != nil {
			return refusal
		}
	}
	if failure := c.in.memory.resize(bodyPart, int64(total)); failure != nil {
		return failure
	}
	return nil
}

// bodyRefusal returns the refusal behind an error of reading a body, or nil if the error is not one.
func (c *call) bodyRefusal(err error) *wire.Failure {
	if errors.Is(err, bufpool.ErrTooLarge) {
		f := wire.Refuse(end.RequestTooLarge, "", fmt.Sprintf("a body may have at most %d bytes", c.opts.MaxBody))
		f.Ending.Limit = c.opts.MaxBody
		return f
	}
	refusal, _ := errors.AsType[*wire.Failure](err)
	return refusal
}

// A pacedBody holds a caller's body to the limit on speed.
type pacedBody struct {
	ctx     context.Context
	body    io.Reader
	control *http.ResponseController
	started time.Time

	read int64
}

func (b *pacedBody) Read(p []byte) (int, error) {
	// The first deadline was set when the request came, and net/http clears the last when the body ends.
	if b.read > 0 {
		earned := time.Duration(b.read/minProgress) * stallTimeout
		behind := max(time.Since(b.started)-earned, 0)
		_ = b.control.SetReadDeadline(time.Now().Add(stallTimeout - behind))
	}
	// An interrupt sets a deadline too. If the one above has just replaced it, the context still tells.
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.body.Read(p)
	b.read += int64(n)
	return n, err
}
