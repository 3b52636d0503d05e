package claude

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

const initializeID = "initialize"

type session struct {
	host   *agent.Host
	out    *jsonrpc.Writer
	ready  chan error // takes the outcome of the start
	turn   atomic.Pointer[turn]
	asks   sync.Map // open permission requests and questions, by id
	logEnd atomic.Pointer[logEnd]

	// The reader's own.
	started      bool
	conversation string
	logOf        string // the conversation that logEnd is about
	unbilled     []agent.Usage
}

func newSession(h *agent.Host, stdin io.Writer) *session {
	s := &session{host: h, out: jsonrpc.NewWriter(stdin), ready: make(chan error, 1)}
	s.turn.Store(&turn{})
	return s
}

// settle gives the outcome of the start, if it is the first.
func (s *session) settle(err error) {
	if !s.started {
		s.started = true
		s.ready <- err
	}
}

// Prompt implements [agent.Session].
func (s *session) Prompt(_ context.Context, t *agent.Turn) error {
	images, err := t.ReadImages()
	if err != nil {
		return err
	}
	text := t.Prompt
	if t.Compact {
		text = "/compact"
	}
	id := uuid.NewString()
	s.turn.Store(&turn{Turn: t, prompt: id})
	return s.out.Send(userMessage(id, text, images))
}

func userMessage(id, text string, images []agent.Image) order {
	m := prompt{Role: "user"}
	for _, image := range images {
		m.Content = append(m.Content, part{Type: "image", Source: imageSource{"base64", image.MediaType, image.Base64}})
	}
	m.Content = append(m.Content, part{Type: "text", Text: text}) // a command is only looked for in the last part
	return order{Type: "user", UUID: id, Message: m}
}

// Steer implements [agent.Steerer].
func (s *session) Steer(_ context.Context, text string) error {
	t := s.turn.Load()
	id := uuid.NewString()
	if !t.Open() || !t.steers.add(id) {
		return agent.ErrTurnOver
	}
	return s.out.Send(userMessage(id, text, nil))
}

// steers are the prompts that were added to a running turn. Claude Code reads one
// after its next tool call. If there is none, it gives a result and then takes
// the prompt up by itself, so the turn lasts until a result that leaves none unread.
type steers struct {
	mu     sync.Mutex // guards the rest
	unread []string   // by uuid
	all    []string
	closed bool
}

func (s *steers) add(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.unread = append(s.unread, id)
		s.all = append(s.all, id)
	}
	return !s.closed
}

func (s *steers) read(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread = slices.DeleteFunc(s.unread, func(unread string) bool { return unread == id })
}

func (s *steers) has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.all, id)
}

// finish reports whether all were read, and then takes no more.
func (s *steers) finish() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = len(s.unread) == 0
	return s.closed
}

// Interrupt implements [agent.Session]. A prompt that has not begun would
// outlast a plain interrupt, and so is cancelled too.
func (s *session) Interrupt(context.Context) error {
	return s.control(uuid.NewString(), request{Subtype: "interrupt", CancelQueued: true})
}

func (s *session) control(id string, r request) error {
	return s.out.Send(order{Type: "control_request", RequestID: id, Request: r})
}

func (s *session) respond(r response) error {
	return s.out.Send(order{Type: "control_response", Response: r})
}
