// Package bufpool lends byte buffers, so that a call's bodies cost no garbage.
package bufpool

import (
	"io"
	"math/bits"
	"sync"
)

const (
	minShift = 10 // 1 KiB
	maxShift = 25 // 32 MiB; larger buffers are left to the collector
)

var classes [maxShift + 1]sync.Pool

// A Buffer is on loan until Release. Its holder may replace B, as append does.
type Buffer struct{ B []byte }

// Get returns an empty buffer with room for n bytes.
func Get(n int) *Buffer {
	shift := max(bits.Len(uint(max(n, 1)-1)), minShift)
	if shift > maxShift {
		return &Buffer{make([]byte, 0, n)}
	}
	if b, ok := classes[shift].Get().(*Buffer); ok {
		return b
	}
	return &Buffer{make([]byte, 0, 1<<shift)}
}

// Release gives the buffer back. Nothing may refer to its bytes afterwards.
// It does nothing to a nil buffer.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	if shift := bits.Len(uint(cap(b.B))) - 1; shift >= minShift && shift <= maxShift {
		b.B = b.B[:0]
		classes[shift].Put(b)
	}
}

// ReadAll reads r to its end or its first error. Size is the length to expect,
// or negative. The buffer is returned even with an error.
func ReadAll(r io.Reader, size int64) (*Buffer, error) {
	const trusted = 1 << maxShift // of a length that is only a claim so far
	b := Get(int(min(size+1, trusted)))
	for {
		if len(b.B) == cap(b.B) {
			grown := Get(2 * cap(b.B))
			grown.B = append(grown.B, b.B...)
			b.Release()
			b = grown
		}
		n, err := r.Read(b.B[len(b.B):cap(b.B)])
		b.B = b.B[:len(b.B)+n]
		if err == io.EOF {
			return b, nil
		}
		if err != nil {
			return b, err
		}
	}
}
