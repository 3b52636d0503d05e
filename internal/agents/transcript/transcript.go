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

	"github.com/finis/finis/end"
)

// A Kind says what an entry is.
type Kind string

// The kinds, and the fields that each uses.
const (
	Prompt     Kind = "prompt"      // Text, Images, and in Name who sent it; written when it is queued
	Steer      Kind = "steer"       // Text that joined a running turn, and in Name who sent it
	Waiting    Kind = "waiting"     // Text says what a queued turn waits for, where that is unusual
	Began      Kind = "began"       // the turn left the queue
	Text       Kind = "text"        // Text is the next piece of the answer
	Reasoning  Kind = "reasoning"   // Text
	ToolCall   Kind = "tool_call"   // ID, Name, Subagent, and the input in Text
	ToolResult Kind = "tool_result" // ID, Failed, and the output in Text
	Permission Kind = "permission"  // ID, the tool in Name, Text and Always
	Decision   Kind = "decision"    // ID, who decided in Name, what in Text, and Reason
	Question   Kind = "question"    // ID, and Questions, which Text has in words
	Answer     Kind = "answer"      // ID, who answered in Name, and Text
	Compacted  Kind = "compacted"   // the agent replaced its history with a summary
	Checking   Kind = "checking"    // the check began; its command is in Name
	Check      Kind = "check"       // the command in Name, Failed, and the output in Text
	Cut        Kind = "cut"         // Text says why some of what the agent wrote is missing here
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
	// Subagent is set for a tool call that is not the agent's own.
	Subagent bool `json:"subagent,omitzero"`
	// Always completes "from now on it may", for a request that is always allowed.
	Always    string         `json:"always,omitzero"`
	Questions []QuestionItem `json:"questions,omitempty"`
	// Reason is why a request was denied, and Images how many went with a prompt.
	Reason string `json:"reason,omitzero"`
	Images int    `json:"images,omitzero"`
	// Offset is where the entry starts and Next where to go on reading. Both are
	// set on reading.
	Offset int64 `json:"offset,omitzero"`
	Next   int64 `json:"next,omitzero"`
}

// A QuestionItem is one thing that an agent asks. An answer need not be among the choices.
type QuestionItem struct {
	Text    string   `json:"text"`
	Choices []string `json:"choices,omitempty"`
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
