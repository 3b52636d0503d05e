package jsonrpc

import (
	"errors"
	"testing"
)

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	clear(p)
	e.read += len(p)
	return len(p), nil
}

func TestAnEndlessLineIsRefusedAtItsLimit(t *testing.T) {
	var in endless
	if err := ReadLines(&in, nil, nil); !errors.Is(err, ErrTooLong) || in.read > MaxLine+1<<20 {
		t.Errorf("got %v after %d bytes", err, in.read)
	}
}
