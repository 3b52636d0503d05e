package exchange

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// smallBody is the size up to which a copy is cheaper than the extra write
// that net/http spends on a body whose type it does not know.
const smallBody = 4 << 10

// A loan lends a request's bytes to the transport. The transport may read them
// after it has returned, and keeps its request for as long as the answer lasts,
// so they have to be taken back before their buffer can be used again.
type loan struct {
	size int64

	mu     sync.Mutex
	pieces [][]byte // nil once the loan has ended
}

var errLoanEnded = errors.New("the request body is no longer available")

func (l *loan) begin(pieces [][]byte) {
	l.pieces = pieces
	l.size = sizeOf(pieces)
}

func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pieces = nil
}

// reader reads the bytes from their start. Each reader has its own position.
func (l *loan) reader() io.ReadCloser {
	if l.size > smallBody {
		return &loanReader{loan: l, left: l.size}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return io.NopCloser(bytes.NewReader(bytes.Join(l.pieces, nil)))
}

type loanReader struct {
	loan          *loan
	piece, offset int
	left          int64
}

func (r *loanReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	r.loan.mu.Lock()
	defer r.loan.mu.Unlock()
	pieces := r.loan.pieces
	if pieces == nil {
		return 0, errLoanEnded
	}
	total := 0
	for total < len(p) && r.piece < len(pieces) {
		n := copy(p[total:], pieces[r.piece][r.offset:])
		total += n
		r.offset += n
		if r.offset == len(pieces[r.piece]) {
			r.piece++
			r.offset = 0
		}
	}
	r.left -= int64(total)
	return total, nil
}

func (*loanReader) Close() error { return nil }
