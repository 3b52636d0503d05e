package exchange

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
)

func TestABatchWriterSendsEveryByteInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOf(rapid.IntRange(0, 2*batchSize)).Draw(t, "sizes")
		var want []byte
		received, sent := io.Pipe()
		defer received.Close()
		var writes [][]byte
		for i, size := range sizes {
			p := bytes.Repeat([]byte{byte(i)}, size)
			writes = append(writes, p)
			want = append(want, p...)
		}
		w := &batchWriter{to: sent}
		go func() {
			for _, p := range writes {
				_, _ = w.Write(p) // a failure shows as bytes that never come
				clear(p)          // a caller may use its buffer again at once
			}
		}()
		got := make([]byte, len(want))
		if _, err := io.ReadFull(received, got); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got, want) {
			t.Fatal("other bytes arrived than were written")
		}
	})
}

func TestABatchWriterReportsAFailureAtTheNextWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("broken pipe")
		received, sent := io.Pipe()
		received.CloseWithError(broken)
		w := &batchWriter{to: sent}
		if _, err := w.Write([]byte("first")); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if _, err := w.Write([]byte("second")); !errors.Is(err, broken) {
			t.Errorf("the second write gave %v", err)
		}
	})
}
