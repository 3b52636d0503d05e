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
	host     *agent.Host
	conn     *jsonrpc.Conn
	thread   thread // fixed before the first turn, through which the reader learns it
	turn     atomic.Pointer[turn]
	asks     sync.Map    // open requests, by id
	planning atomic.Bool // the mode is plan, and no plan was approved

	// The reader's own.
	resumable bool
	totals    map[string]tokens // by thread, since each sub-agent has one
	unbilled  []agent.Usage
	windows   [2]window // of the user's plan
}

// A thread is Codex's conversation.
type thread struct {
	id, model, effort string
	rollout           *rollout // the reader's own
}

// A turn is a prompt, and what has been heard of it.
type turn struct {
	*agent.Turn
	thread  thread
	running chan struct{} // closed when Codex has started the turn, or refused to
	settled sync.Once

	mu       sync.Mutex // guards stopping, and the reader's writes to id
	id       string     // Codex's own, while it runs
	stopping bool

	// The reader's own.
	marked     bool
	stepped    bool                    // the model call in progress has been counted
	compacting bool                    // that call is a compaction
	answered   bool                    // the last thing that the model did was to write a message
	streamed   string                  // the item whose text came in pieces
	changes    map[string][]fileChange // what each open item would do
	proposal   string                  // the plan that it has written
	plan       plan
}

func newSession(h *agent.Host, stdin io.Writer) *session {
	s := &session{host: h, conn: jsonrpc.NewConn(stdin, jsonrpc.Bare), totals: map[string]tokens{}}
	s.thread.rollout = openRollout("")
	s.turn.Store(&turn{})
	s.planning.Store(h.Mode == agent.ModePlan)
	return s
}

func (s *session) newTurn(t *agent.Turn) *turn {
	return &turn{
		Turn:    t,
		thread:  s.thread,
		running: make(chan struct{}),
		changes: map[string][]fileChange{},
		plan:    plan{zone: zone(s.host.Getenv("TZ"))},
	}
}

// Prompt implements [agent.Session].
func (s *session) Prompt(_ context.Context, t *agent.Turn) error {
	inputs := []input{{Type: "text", Text: t.Prompt}}
	for _, file := range t.Images {
		inputs = append(inputs, input{Type: "localImage", Path: file})
	}
	return s.begin(s.newTurn(t), inputs)
}

func (s *session) begin(t *turn, inputs []input) error {
	s.turn.Store(t)
	method := "turn/start"
	params := turnParams{Thread: s.thread.id, Input: inputs, Effort: s.host.Effort, Mode: s.mode()}
	if t.Compact {
		method = "thread/compact/start"
		params = turnParams{Thread: s.thread.id}
	}
	return s.conn.Go(method, params, func(_ jsontext.Value, err error) {
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
			t.Emit(refused(refusal))
			t.settle()
		}
	})
}

// mode is stated for each turn of a thread that may have been in plan mode, since a thread keeps its last.
func (s *session) mode() (m collaborationMode) {
	switch {
	case s.planning.Load():
		m.Mode = "plan"
	case s.host.Mode == agent.ModePlan, s.host.Resume != "":
		m.Mode = "default"
	default:
		return m
	}
	m.Settings.Model = s.thread.model
	m.Settings.Effort = s.thread.effort
	return m
}

func (t *turn) settle() { t.settled.Do(func() { close(t.running) }) }

// Steer implements [agent.Steerer].
func (s *session) Steer(ctx context.Context, text string) error {
	t := s.turn.Load()
	if !t.Open() {
		return agent.ErrTurnOver
	}
	select {
	case <-t.running:
	case <-ctx.Done():
		return ctx.Err()
	}
	t.mu.Lock()
	params := turnParams{Thread: s.thread.id, Joins: t.id, Input: []input{{Type: "text", Text: text}}}
	t.mu.Unlock()
	err := s.conn.Call(ctx, "turn/steer", params, nil)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
		return agent.ErrTurnOver
	}
	return err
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
	if _, waiting := s.take(askPlan); waiting {
		t.Emit(interrupted)
	}
	return s.interruptIfDue(t)
}

func (s *session) started(t *turn, id string) {
	if !t.marked {
		t.Emit(agent.Mark{Value: id})
	}
	defer t.settle()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.id = id
	_ = s.interruptIfDue(t) // fails only if the process is gone, which is reported anyway
}

func (s *session) interruptIfDue(t *turn) error {
	if !t.stopping || t.id == "" {
		return nil
	}
	return s.conn.Go("turn/interrupt", turnParams{Thread: t.thread.id, Turn: t.id}, func(jsontext.Value, error) {})
}
