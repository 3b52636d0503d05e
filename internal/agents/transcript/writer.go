package transcript

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on what an agent may write. finis's own entries and people's prompts are always taken.
const (
	MaxTurnBytes = 128 << 20
	MaxBytes     = 1 << 30
	// A turn that has written more than smallTurn must leave the disk some room: a
	// tenth of it, and at most diskReserve. The database lives there too.
	smallTurn   = 1 << 20
	diskReserve = 512 << 20
)

// ErrFull is wrapped by the error for output that is over a limit.
var ErrFull = errors.New("the transcript is full")

// A Writer appends to one transcript, from one goroutine.
type Writer struct {
	store *Store
	name  string
	file  *os.File
	size  int64
	torn  bool // the last line lacks its end, after a crash or a full disk

	turnAt     int64 // where the running turn began
	measuredAt int64 // the size at which the disk last had room
}

// Writer opens a transcript for appending. There may be only one at a time.
func (s *Store) Writer(name string) (*Writer, error) {
	f, err := os.OpenFile(s.path(name), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	last := []byte{'\n'}
	if err == nil && info.Size() > 0 {
		_, err = f.ReadAt(last, info.Size()-1)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return &Writer{store: s, name: name, file: f, size: info.Size(), torn: last[0] != '\n'}, nil
}

// Append stamps e with the time, writes it, and returns its offset.
func (w *Writer) Append(e Entry) (int64, error) {
	if e.Kind == Began {
		w.turnAt, w.measuredAt = w.size, w.size
	}
	e.Time = time.Now().UTC().Truncate(time.Millisecond)
	line, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return 0, err
	}
	at := w.size
	if w.torn {
		line = append([]byte{'\n'}, line...)
		at++
	}
	n, err := w.file.Write(append(line, '\n'))
	w.size += int64(n)
	if n > 0 {
		w.torn = err != nil
	}
	w.store.wake(w.name)
	return at, err
}

// Room returns an error that wraps [ErrFull] if an agent may not write n bytes more.
func (w *Writer) Room(n int) error {
	after := w.size + int64(n)
	switch {
	case after > MaxBytes:
		return fmt.Errorf("%w: one agent may write %d GiB", ErrFull, MaxBytes>>30)
	case after-w.turnAt > MaxTurnBytes:
		return fmt.Errorf("%w: one turn may write %d MiB", ErrFull, MaxTurnBytes>>20)
	case after-w.measuredAt < smallTurn:
		return nil
	}
	free, total, err := diskSpace(w.store.dir)
	if err == nil && free-int64(n) < min(total/10, diskReserve) {
		return fmt.Errorf("%w: the disk has only %d MiB left", ErrFull, free>>20)
	}
	w.measuredAt = after
	return nil
}

// Empty gives the transcript's space back to the disk, ahead of [Store.Delete].
func (w *Writer) Empty() error {
	if err := w.file.Truncate(0); err != nil {
		return err
	}
	w.size, w.torn = 0, false
	return nil
}

// Size returns the offset of the end.
func (w *Writer) Size() int64 { return w.size }

// Sync puts what was appended on the disk.
func (w *Writer) Sync() error { return w.file.Sync() }

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }
