package codex

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

type session struct {
	host   *agent.Host
	conn   *jsonrpc.Conn
	thread string // fixed before the first turn
	turn   atomic.Pointer[turn]
	asks   sync.Map // open permission requests, by id

	// The reader's own.
	resumable bool
	totals    map[string]tokens // by thread, since each sub-agent has one
	unbilled  []agent.Usage
}

// A turn is a prompt, and what has been heard of it.
type turn struct {
	*agent.Turn
	thread string

	mu       sync.Mutex // guards stopping, and the reader's write to id
	id       string     // Codex's own, once it has started
	stopping bool

	// The reader's own.
	stepped    bool              // the model call in progress has been counted
	compacting bool              // that call is a compaction
	answered   bool              // the last thing that the model did was to write a message
	streamed   string            // the item whose text came in pieces
	changes    map[string]string // what each open file change would do
	plan       plan
}

func newSession(h *agent.Host, stdin io.Writer) *session {
	s := &session{host: h, conn: jsonrpc.NewConn(stdin, jsonrpc.Bare), totals: map[string]tokens{}}
	s.turn.Store(&turn{})
	return s
}

// Prompt implements [agent.Session].
func (s *session) Prompt(_ context.Context, t *agent.Turn) error {
	s.turn.Store(&turn{Turn: t, thread: s.thread, changes: map[string]string{}, plan: plan{zone: zone(s.host.Getenv("TZ"))}})
	method, params := "turn/start", turnParams{Thread: s.thread, Input: []text{{"text", t.Prompt}}}
	if t.Compact {
		method, params.Input = "thread/compact/start", nil
	}
	return s.conn.Go(method, params, func(_ jsontext.Value, err error) {
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
			t.Emit(refused(refusal))
		}
	})
}

// Interrupt implements [agent.Session]. Codex refuses one before the turn has
// started, so it is then sent by [session.started].
func (s *session) Interrupt(context.Context) error {
	t := s.turn.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopping || !t.Open() {
		return nil
	}
	t.stopping = true
	return s.interruptIfDue(t)
}

func (s *session) started(t *turn, id string) {
	t.Emit(agent.Mark{Value: id})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.id = id
	_ = s.interruptIfDue(t) // fails only if the process is gone, which is reported anyway
}

func (s *session) interruptIfDue(t *turn) error {
	if !t.stopping || t.id == "" {
		return nil
	}
	return s.conn.Go("turn/interrupt", turnParams{Thread: t.thread, Turn: t.id}, func(jsontext.Value, error) {})
}
