package transcript

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"

	"github.com/go-json-experiment/json"
)

// Read yields the entries from an offset to the present end. Lines that a crash
// left incomplete are passed over.
func (s *Store) Read(name string, from int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) { s.read(name, from, yield) }
}

// Follow is [Store.Read] that waits for more, until ctx ends or the transcript
// is deleted. A slow follower misses nothing and delays nobody.
func (s *Store) Follow(ctx context.Context, name string, from int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for at, more := from, true; more; {
			// Reading once more after ctx ends gives all that came before it.
			last, grown := ctx.Err() != nil, s.growth(name)
			at, more = s.read(name, at, yield)
			if last || !more {
				return
			}
			select {
			case <-grown:
			case <-ctx.Done():
			}
		}
	}
}

func (s *Store) read(name string, at int64, yield func(Entry, error) bool) (next int64, more bool) {
	f, err := os.Open(s.path(name))
	if err != nil {
		yield(Entry{}, err)
		return at, false
	}
	defer f.Close()
	in := bufio.NewReaderSize(io.NewSectionReader(f, at, 1<<62), 16<<10)
	for {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return at, true
		} else if err != nil {
			yield(Entry{}, err)
			return at, false
		}
		var e Entry
		whole := json.Unmarshal(line, &e) == nil && e.Kind != ""
		e.Offset, e.Next = at, at+int64(len(line))
		at = e.Next
		if whole && !yield(e, nil) {
			return at, false
		}
	}
}

// At returns the entry at an offset.
func (s *Store) At(name string, offset int64) (Entry, error) {
	for e, err := range s.Read(name, offset) {
		if err != nil || e.Offset == offset {
			return e, err
		}
		break
	}
	return Entry{}, fmt.Errorf("the transcript of %s has no entry at %d", name, offset)
}

// Tail returns the offset of the last n entries, reading no more than those.
func (s *Store) Tail(name string, n int) (int64, error) { return s.behind(name, math.MaxInt64, n) }

// behind is Tail for the entries before an offset.
func (s *Store) behind(name string, before int64, n int) (int64, error) {
	f, err := os.Open(s.path(name))
	if err != nil {
		return 0, err
	}
	defer f.Close()
	at, err := f.Seek(0, io.SeekEnd)
	at = min(at, before)
	buf := make([]byte, 64<<10)
	for at > 0 && err == nil {
		block := buf[:min(at, int64(len(buf)))]
		at -= int64(len(block))
		_, err = f.ReadAt(block, at)
		for i := bytes.LastIndexByte(block, '\n'); i >= 0; i = bytes.LastIndexByte(block[:i], '\n') {
			n--
			if n < 0 {
				return at + int64(i) + 1, err
			}
		}
	}
	return 0, err
}
