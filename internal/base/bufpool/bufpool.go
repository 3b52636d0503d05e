// Package bufpool lends byte buffers, so that a call's bodies cost no garbage.
package bufpool

import (
	"cmp"
	"errors"
	"io"
	"math/bits"
	"sync"
)

const (
	minShift = 10 // 1 KiB
	maxShift = 22 // 4 MiB; a larger buffer is left to the collector, which a pool would keep it from
)

var classes [maxShift + 1]sync.Pool

// A Buffer is on loan until Release. Its holder may replace B, as append does.
type Buffer struct{ B []byte }

// Get returns an empty buffer with room for n bytes.
func Get(n int) *Buffer {
	shift := shiftFor(n)
	if shift > maxShift {
		return &Buffer{make([]byte, 0, n)}
	}
	if b, ok := classes[shift].Get().(*Buffer); ok {
		return b
	}
	return &Buffer{make([]byte, 0, 1<<shift)}
}

func shiftFor(n int) int { return max(bits.Len(uint(max(n, 1)-1)), minShift) }

// Capacity returns the room that [Get] gives for n bytes.
func Capacity(n int) int {
	if shift := shiftFor(n); shift <= maxShift {
		return 1 << shift
	}
	return n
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
	} else {
		b.B = nil // whoever still points at b must not keep its bytes alive
	}
}

// ErrTooLarge is the error of [ReadAll] for more than its limit.
var ErrTooLarge = errors.New("larger than the limit")

// A Room is asked before a reader's buffers take total bytes, and its error stops the reader.
type Room func(total int) error

// ReadAll reads r to its end or its first error. Size is the length to expect, or
// negative, and limit the most to take. Room may be nil. The buffer is returned even with an error.
func ReadAll(r io.Reader, size int64, limit int, room Room) (*Buffer, error) {
	if size > int64(limit) {
		return &Buffer{}, ErrTooLarge
	}
	var b *Buffer
	want := int(size) + 1 // the spare byte lets the last read find the end
	for {
		if b == nil || len(b.B) == cap(b.B) {
			grown, err := b.grow(want, room)
			if err != nil {
				return cmp.Or(b, &Buffer{}), err
			}
			b = grown
			want = 2 * cap(b.B)
			if want >= limit {
				want = limit + 1
			}
		}
		n, err := r.Read(b.B[len(b.B):cap(b.B)])
		b.B = b.B[:len(b.B)+n]
		switch {
		case len(b.B) > limit:
			return b, ErrTooLarge
		case err == io.EOF:
			return b, nil
		case err != nil:
			return b, err
		}
	}
}

// grow moves b's bytes to a buffer with room for n, and releases b, which may be nil.
func (b *Buffer) grow(n int, room Room) (*Buffer, error) {
	var old []byte
	if b != nil {
		old = b.B
	}
	if room != nil {
		if err := room(cap(old) + Capacity(n)); err != nil {
			return nil, err
		}
	}
	grown := Get(n)
	grown.B = append(grown.B, old...)
	b.Release()
	return grown, nil
}
