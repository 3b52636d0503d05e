package exchange

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
)

// smallBody is the size up to which a copy is cheaper than the extra write
// that net/http spends on a body whose type it does not know.
const smallBody = 4 << 10

// A loan lends a request's bytes to the transport. The transport may read them
// after it has returned, and keeps its request for as long as the answer lasts,
// so they have to be taken back before their buffer can be used again.
type loan struct {
	mu     sync.Mutex
	pieces net.Buffers
	ended  bool
}

var errLoanEnded = errors.New("the request body is no longer available")

// attach sets the request's body. The loan is nil if the bytes were copied.
func attach(req *http.Request, pieces [][]byte) *loan {
	if req.ContentLength <= smallBody {
		req.Body = io.NopCloser(bytes.NewReader(bytes.Join(pieces, nil)))
		return nil
	}
	l := &loan{pieces: pieces}
	req.Body = l
	return l
}

func (l *loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended && len(l.pieces) > 0 {
		return 0, errLoanEnded
	}
	return l.pieces.Read(p)
}

// Close ends the loan.
func (l *loan) Close() error {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		clear(l.pieces)
		l.ended = true
	}
	return nil
}
