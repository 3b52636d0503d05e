package pirpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// A Session implements [agent.Session].
type Session struct {
	host    *agent.Host
	out     *jsonrpc.Writer
	launch  Launch
	answers chan *frame // to the commands of the start; closed with the agent's output

	mu  sync.Mutex // guards run and all that it holds
	run *run
}

// A run is the state of the latest turn.
type run struct {
	*agent.Turn
	started     bool // events before that are left over from an earlier turn
	interrupted bool
	marked      bool
	summarized  bool
	streamed    bool // the message under way came in pieces
	last        message
	answer      note // the provider's, to the latest call
	dialogs     map[string]dialog
	approvals   approvals
}

// Commands carry the id of their turn, or this one before the first.
const (
	startID     = "start"
	abortSuffix = "/abort"
)

func newSession(h *agent.Host, w io.Writer, l Launch) *Session {
	return &Session{host: h, out: jsonrpc.NewWriter(w), launch: l, answers: make(chan *frame, 1), run: &run{}}
}

// call sends a command of the start, and waits for its response.
func (s *Session) call(ctx context.Context, c command) (jsontext.Value, error) {
	c.ID = startID
	if err := s.out.Send(c); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case f, ok := <-s.answers:
		if !ok {
			return nil, jsonrpc.ErrClosed
		}
		if !f.Success {
			s.host.Emit(agent.Notice{Text: jsonrpc.Decode[string](f.Error)})
			return nil, fmt.Errorf("%w: %s", ErrRefused, c.Type)
		}
		return f.Data, nil
	}
}

// ErrRefused says that the agent answered a command with an error.
var ErrRefused = errors.New("it refused a command")

// Try sends a command that has no arguments, before the first turn.
func (s *Session) Try(ctx context.Context, name string) error {
	_, err := s.call(ctx, command{Type: name})
	return err
}

// Prompt implements [agent.Session].
func (s *Session) Prompt(_ context.Context, t *agent.Turn) error {
	images, err := t.ReadImages()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.run = &run{Turn: t, dialogs: map[string]dialog{}, approvals: newApprovals()}
	if t.Compact {
		return s.out.Send(command{ID: t.ID, Type: "compact"})
	}
	prompt := command{ID: t.ID, Type: "prompt", Message: t.Prompt}
	for _, i := range images {
		prompt.Images = append(prompt.Images, image{"image", i.MediaType, i.Base64})
	}
	return s.out.Send(prompt)
}

// Steer implements [agent.Steerer].
func (s *Session) Steer(_ context.Context, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.run.Open() || s.run.Compact || s.run.interrupted {
		return agent.ErrTurnOver
	}
	return s.out.Send(command{Type: "steer", Message: text})
}

// Interrupt implements [agent.Session].
func (s *Session) Interrupt(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.run
	if !r.Open() {
		return nil
	}
	r.interrupted = true
	// An abort before the run has started is lost, so that one is sent then.
	if r.started || r.Compact {
		s.abort()
	}
	s.withdraw()
	return nil
}

func (s *Session) abort() { s.send(command{ID: s.run.ID + abortSuffix, Type: "abort"}) }

// send fails only if the agent is gone, which the host reports.
func (s *Session) send(c command) { _ = s.out.Send(c) }

func (s *Session) read(r io.Reader) error {
	defer close(s.answers)
	return jsonrpc.ReadLines(r, func(line []byte) {
		var f frame
		if jsonrpc.Unmarshal(line, &f) != nil || f.Type == "" {
			s.host.Stray(line)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.handle(&f)
	}, s.host.Stray)
}
