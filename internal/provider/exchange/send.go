package exchange

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"

	"github.com/finis/finis/internal/provider/wire"
)

// maxDeadConns is how many dead connections one request may be sent on. What
// killed one idle connection has often killed those beside it.
const maxDeadConns = 3

// prepare takes the request's body on loan and returns its headers, both as the
// provider's platform wants them. It fails if the platform cannot serve the request.
func (x *exchange) prepare(req *Request) (http.Header, *wire.Failure) {
	u := x.upstream
	m := Message{Header: u.header, Body: req.Body}
	if len(req.Forwarded) > 0 {
		m.Header = u.addOwnHeaders(req.Forwarded)
	}
	if u.Platform != nil {
		m.Header = m.Header.Clone()
		if refusal := u.Platform.Wrap(x.target, &m); refusal != nil {
			return nil, refusal
		}
	}
	x.body.begin(m.Body)
	return m.Header, nil
}

// send posts the request. If the provider rejects a secret that has since been
// replaced, it posts it once more: the first time ran no model, and cost nothing.
func (x *exchange) send(ctx context.Context, header http.Header) (*http.Response, error) {
	resp, err := x.postOnLiveConn(ctx, header)
	if err != nil || x.secret == nil || !x.secret.rejectedBy(resp.StatusCode) {
		return resp, err
	}
	if !x.upstream.Credential.renew(ctx, x.secret) {
		return resp, nil
	}
	resp.Body.Close()
	return x.postOnLiveConn(ctx, header)
}

// postOnLiveConn posts again if a connection from the pool turns out to have been dead.
// That says nothing of the provider, so it is no failed attempt and no cause to fail over.
func (x *exchange) postOnLiveConn(ctx context.Context, header http.Header) (*http.Response, error) {
	for tries := 1; ; tries++ {
		resp, err := x.post(ctx, header)
		if err == nil || ctx.Err() != nil || tries == maxDeadConns {
			return resp, err
		}
		if conn := x.conn.Load(); conn == nil || !conn.wasDead(err) {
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
	unsent := http.Request{Method: http.MethodPost, URL: u.url(x.target), Header: header, ContentLength: x.body.size}
	req := unsent.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: x.gotConn}))
	secret, err := u.sign(req, x.body.pieces)
	if err != nil {
		return nil, err
	}
	x.secret = secret
	req.Body = x.body.reader()
	req.GetBody = x.rewind
	return u.Transport.RoundTrip(req) // which follows no redirect, so that the key goes nowhere else
}

func (x *exchange) gotConn(info httptrace.GotConnInfo) { x.conn.Store(useConn(info)) }

// rewind lets net/http send a request again that the server has not taken, as
// after a GOAWAY or at its limit of streams.
func (x *exchange) rewind() (io.ReadCloser, error) {
	x.conn.Store(nil)
	return x.body.reader(), nil
}
