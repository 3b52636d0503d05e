package sim

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
)

var errAborted = errors.New("sim: the connection was closed")

// RoundTrip implements [http.RoundTripper] by serving the request in this process.
func (p *Provider) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	body, pipe := io.Pipe()
	w := &pipeWriter{pipe: pipe, header: http.Header{}, status: make(chan int, 1)}
	context.AfterFunc(ctx, func() { pipe.CloseWithError(context.Cause(ctx)) })
	inner := req.WithContext(ctx)
	if inner.Body == nil {
		inner.Body = http.NoBody
	}
	go func() {
		defer cancel()
		defer inner.Body.Close()
		defer w.close()
		p.ServeHTTP(w, inner)
	}()
	status, ok := <-w.status
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	if !ok {
		return nil, errAborted
	}
	return &http.Response{
		Status: strconv.Itoa(
			status,
		) + " " + http.StatusText(
			status,
		),
		StatusCode:    status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        w.header,
		Body:          pipeBody{body, cancel},
		ContentLength: -1,
		Request:       req,
	}, nil
}

type pipeBody struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (b pipeBody) Close() error {
	b.cancel()
	return b.PipeReader.Close()
}

type pipeWriter struct {
	pipe    *io.PipeWriter
	header  http.Header
	status  chan int
	started bool
	written int
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	if !w.started {
		w.started = true
		w.status <- status
	}
}

func (w *pipeWriter) Write(b []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	w.written += len(b)
	return w.pipe.Write(b)
}

// close ends the answer as net/http's server would.
func (w *pipeWriter) close() {
	close(w.status)
	promised, _ := strconv.Atoi(w.header.Get("Content-Length"))
	switch p := recover(); {
	case p == http.ErrAbortHandler, w.written < promised: //nolint:errorlint // it is panicked with as it is
		w.pipe.CloseWithError(io.ErrUnexpectedEOF)
	case p != nil:
		panic(p)
	default:
		w.pipe.Close()
	}
}
