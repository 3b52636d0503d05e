package exchange

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/provider/wire"
)

const (
	// maxDeadConns is how often a request is sent again after its connection was found dead.
	maxDeadConns = 2
	// A request that the server does not take is offered at least minTries times,
	// and until the connect timeout is over. Each pause is longer by resendPause.
	minTries    = 10
	resendPause = 5 * time.Millisecond
)

var errNotTaken = errors.New("the server refused the request's stream")

// prepare takes the request's body on loan and returns its headers, both as the
// provider's platform wants them. It fails if the platform cannot serve the request.
func (x *exchange) prepare(req *Request) (http.Header, *wire.Failure) {
	u := x.upstream
	m := Message{Header: u.header, Body: req.Body}
	if len(req.Forwarded) > 0 {
		m.Header = u.addOwnHeaders(req.Forwarded)
	}
	if u.Platform != nil {
		if err := x.makeRoomForCopy(req.Body); err != nil {
			return nil, &wire.Failure{Ending: notSent(err)}
		}
		wrapped := Message{Header: m.Header.Clone(), Body: m.Body}
		if refusal := u.Platform.Wrap(x.target, &wrapped); refusal != nil {
			return nil, refusal
		}
		m = wrapped
		x.reading.Notes = wrapped.Notes
	}
	x.body.begin(m.Body)
	return m.Header, nil
}

// send posts the request. If the provider rejects a secret that has since been
// replaced, it posts it once more: the first time ran no model, and cost nothing.
func (x *exchange) send(ctx context.Context, header http.Header) (*http.Response, error) {
	resp, err := x.postUntilTaken(ctx, header)
	if err != nil || x.secret == nil || !x.secret.rejectedBy(resp.StatusCode) {
		return resp, err
	}
	if !x.upstream.Credential.renew(ctx, x.secret) {
		return resp, nil
	}
	resp.Body.Close()
	return x.postUntilTaken(ctx, header)
}

// postUntilTaken posts again for as long as the request does not reach the
// provider for a routine cause. That says nothing of the provider's health, so
// it is no failed attempt, and no cause to fail over.
func (x *exchange) postUntilTaken(ctx context.Context, header http.Header) (*http.Response, error) {
	began := time.Now()
	deadConns := 0
	for tries := 1; ; tries++ {
		resp, err := x.post(ctx, header)
		if err == nil {
			return resp, nil
		}
		conn := x.conn.Load()
		switch {
		case errors.Is(err, errNotTaken):
			x.conn.Store(nil)
			if tries >= minTries && time.Since(began) > x.upstream.Timeouts.Connect {
				return nil, err
			}
			retry.Sleep(ctx, time.Duration(tries-1)*resendPause)
		case ctx.Err() == nil && conn != nil && conn.wasDead(err) && deadConns < maxDeadConns:
			deadConns++
			if pool := x.upstream.pool; pool != nil { // what killed one connection has often killed the rest
				pool.CloseIdleConnections()
			}
		default:
			return nil, err
		}
	}
}

func (x *exchange) post(ctx context.Context, header http.Header) (*http.Response, error) {
	x.conn.Store(nil)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	u := x.upstream
	method := cmp.Or(x.target.Op.Method, http.MethodPost)
	unsent := http.Request{Method: method, URL: u.url(x.target), Header: header, ContentLength: x.body.size}
	req := unsent.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: x.gotConn}))
	secret, err := u.sign(req, x.body.pieces)
	if err != nil {
		return nil, err
	}
	x.secret = secret
	if method != http.MethodPost { // it has no body
		return u.Transport.RoundTrip(req)
	}
	req.Body = x.body.reader()
	req.GetBody = reportNotTaken
	if u.pool == nil {
		req.GetBody = x.rewind
	}
	return u.Transport.RoundTrip(req) // which follows no redirect, so that the key goes nowhere else
}

// makeRoomForCopy asks for the memory that an envelope's copy of a large body takes, until the answer begins.
func (x *exchange) makeRoomForCopy(body [][]byte) error {
	const large = 256 << 10
	if size := sizeOf(body); size > large {
		return x.resize(int(size), 0)
	}
	return nil
}

func sizeOf(pieces [][]byte) (size int64) {
	for _, piece := range pieces {
		size += int64(len(piece))
	}
	return size
}

func (x *exchange) gotConn(info httptrace.GotConnInfo) { x.conn.Store(useConn(info)) }

// reportNotTaken is the GetBody of a request on finis's own transport. net/http calls
// it when the server has certainly not taken the request, as after a GOAWAY or at its
// limit of streams. Given a body, it would pause for a second, then two, up to a minute.
func reportNotTaken() (io.ReadCloser, error) { return nil, errNotTaken }

// rewind is the GetBody of a request on another's transport.
func (x *exchange) rewind() (io.ReadCloser, error) { return x.body.reader(), nil }
