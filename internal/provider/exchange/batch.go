package exchange

import (
	"io"
	"runtime"
	"sync"

	"github.com/finis/finis/internal/base/bufpool"
)

// batchSize is the most that one system call sends. It is a few times a TLS record.
const batchSize = 128 << 10

// A batchWriter sends together what is written at about the same time. HTTP/2 writes a
// request's headers, and every 16 KB of its body, one by one, and all calls share the
// connection. Each such write is a system call and at least one packet.
//
// A failure is reported by a later Write. The connection's reader learns of it at once.
type batchWriter struct {
	to io.Writer // fixed

	mu      sync.Mutex      // guards the rest, and is held while sending
	pending *bufpool.Buffer // nil while nothing waits, so that an idle connection has no buffer
	err     error
}

func (w *batchWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending == nil {
		w.pending = bufpool.Get(batchSize)
		go w.sendSoon()
	}
	if len(w.pending.B)+len(p) > batchSize {
		w.send()
	}
	if w.err != nil {
		return 0, w.err
	}
	w.pending.B = append(w.pending.B, p...)
	return len(p), nil
}

// sendSoon waits for no timer. It only lets the goroutines that are ready to run add their part.
func (w *batchWriter) sendSoon() {
	runtime.Gosched()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.send()
	w.pending.Release()
	w.pending = nil
}

func (w *batchWriter) send() {
	if w.err == nil {
		_, w.err = w.to.Write(w.pending.B)
	}
	w.pending.B = w.pending.B[:0]
}
