// Package transcript keeps what agents were told and what they said, in
// owner-only files of JSON lines. It is the one place where content is stored.
package transcript

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
)

// A Kind says what an entry is.
type Kind string

// The kinds, and the fields that each uses.
const (
	Prompt     Kind = "prompt"      // Text, and in Name who sent it; written when it is queued
	Began      Kind = "began"       // the turn left the queue
	Text       Kind = "text"        // Text is the next piece of the answer
	Reasoning  Kind = "reasoning"   // Text
	ToolCall   Kind = "tool_call"   // ID, Name, and the input in Text
	ToolResult Kind = "tool_result" // ID, Failed, and the output in Text
	Permission Kind = "permission"  // ID, the tool in Name, and Text
	Decision   Kind = "decision"    // ID, who decided in Name, and what in Text
	Retry      Kind = "retry"       // the cause in Ending
	Notice     Kind = "notice"      // Text that the agent printed beside its protocol
	Detail     Kind = "detail"      // Text is the agent's own word on a failure
	Advice     Kind = "advice"      // Text is finis's word on how to mend it
	Ended      Kind = "ended"       // Ending; a turn's last entry
)

// An Entry is one line of a transcript. Its text is not to be trusted.
type Entry struct {
	Time   time.Time   `json:"time"`
	Turn   string      `json:"turn,omitzero"`
	Kind   Kind        `json:"kind"`
	ID     string      `json:"id,omitzero"`
	Name   string      `json:"name,omitzero"`
	Text   string      `json:"text,omitzero"`
	Failed bool        `json:"failed,omitzero"`
	Ending *end.Ending `json:"ending,omitzero"`
	// Offset is where the entry starts and Next where to go on reading. Both are
	// set on reading.
	Offset int64 `json:"offset,omitzero"`
	Next   int64 `json:"next,omitzero"`
}

// A Store is a folder of transcripts, each under a name that the caller
// vouches for. It is safe for concurrent use.
type Store struct {
	dir string

	mu    sync.Mutex
	grown map[string]chan struct{} // closed at the name's next entry
}

// Open returns the store in dir, which it creates if need be.
func Open(dir string) (*Store, error) {
	return &Store{dir: dir, grown: map[string]chan struct{}{}}, os.MkdirAll(dir, 0o700)
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name+".jsonl") }

// Delete removes a transcript, if there is one.
func (s *Store) Delete(name string) error {
	defer s.wake(name)
	if err := os.Remove(s.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *Store) wake(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.grown[name]; c != nil {
		close(c)
		delete(s.grown, name)
	}
}

func (s *Store) growth(name string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grown[name] == nil {
		s.grown[name] = make(chan struct{})
	}
	return s.grown[name]
}

// A Writer appends to one transcript, from one goroutine.
type Writer struct {
	store *Store
	name  string
	file  *os.File
	size  int64
	torn  bool // the last line lacks its end, after a crash or a full disk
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
	e.Time = time.Now().UTC().Truncate(time.Millisecond)
	line, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return 0, err
	}
	at := w.size
	if w.torn {
		line, at = append([]byte{'\n'}, line...), at+1
	}
	n, err := w.file.Write(append(line, '\n'))
	w.size, w.torn = w.size+int64(n), err != nil
	w.store.wake(w.name)
	return at, err
}

// Size returns the offset of the end.
func (w *Writer) Size() int64 { return w.size }

// Sync puts what was appended on the disk.
func (w *Writer) Sync() error { return w.file.Sync() }

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }
