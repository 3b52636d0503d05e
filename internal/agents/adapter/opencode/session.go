package opencode

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/sse"
)

// A conversation is one of OpenCode's sessions. It is fixed once it is open.
type conversation struct {
	server
	id, dir string
	model   model
}

// title spares the model call that would invent one.
const title = "finis agent"

// A run is a prompt or a compaction, and all that OpenCode does about it. A turn is one run, but for [planAgent]'s.
type run struct {
	id, text string
	images   []agent.Image
	compact  bool
	// agent is empty to keep the conversation's.
	agent string
}

// A protocol is the requests of one version.
type protocol interface {
	// events is the path of the event stream.
	events() string
	// open creates the conversation if it has no id, or else takes it up again.
	open(ctx context.Context) error
	// forget drops the message with that id and all after it, but no file.
	forget(ctx context.Context, message string) error
	// reader returns the reader for a run, before that is prompted.
	reader(r run) reader
	// prompt may return as late as the turn's end.
	prompt(ctx context.Context, r run) error
	// steer adds a prompt to the running turn.
	steer(ctx context.Context, text string) error
	interrupt(ctx context.Context) error
	// describe returns the agent that works in a session, if that is known, and all agents. The default is first.
	describe(ctx context.Context, session string) (current string, all []described, err error)
	reply(ctx context.Context, r request, a answer) error
	// answer gives one answer for each of a question's items.
	answer(ctx context.Context, q question, answers []string) error
	// dismiss declines a question that has nothing for finis to show.
	dismiss(ctx context.Context, q question) error
}

type session struct {
	*conversation
	host     *agent.Host
	protocol protocol
	// hangUp ends the event stream, and with that the process.
	hangUp context.CancelFunc
	// planning is set in plan mode, until a plan is approved.
	planning atomic.Bool

	mu   sync.Mutex // guards turn and all that it holds
	turn *progress
}

// A progress is the state of the latest run.
type progress struct {
	*agent.Turn
	runID  string
	reader reader
	// The open requests and questions, and the inputs of the running tool calls, are by id.
	asks      map[string]request
	questions map[string]question
	inputs    map[string]jsontext.Value
	// steers are prompts that wait for the turn to be running.
	steers []string
	// OpenCode ignores an interrupt before it is running, so one is held until then.
	running, interrupted bool
	// plan is the last answer in plan mode, and heldBack its ending while it awaits approval.
	plan     strings.Builder
	heldBack *agent.Ended
	// requests counts those under way, which must not reach into the next turn.
	requests sync.WaitGroup
}

// listen returns once the first event shows that none will be missed.
func (s *session) listen(ctx context.Context) error {
	live := make(chan error, 1)
	var once sync.Once
	tell := func(err error) { once.Do(func() { live <- err }) }
	var stream context.Context
	stream, s.hangUp = context.WithCancel(s.host.Context())
	s.host.Go(func() error {
		defer tell(errors.New("its event stream ended"))
		body, err := s.server.send(stream, http.MethodGet, s.protocol.events(), nil)
		if err != nil {
			tell(err)
			return err
		}
		defer body.Close()
		for frame, err := range sse.Frames(body) {
			if errors.Is(err, io.ErrUnexpectedEOF) { // the stream breaks off on any exit
				break
			}
			if err != nil {
				return err
			}
			tell(nil)
			s.hear(frame.Data)
		}
		return nil
	})
	select {
	case err := <-live:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) hear(event []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.turn
	if p == nil || !p.Open() || p.heldBack != nil {
		return
	}
	n := p.reader.read(event)
	if n.running && !p.running {
		p.running = true
		s.flush(p)
	}
	if n.permission != nil {
		s.ask(p, *n.permission)
	}
	if n.question != nil {
		s.put(p, *n.question)
	}
	p.withdraw(n.answered)
	for _, e := range n.events {
		switch e := e.(type) {
		case agent.ToolCall:
			p.inputs[e.ID] = jsontext.Value(e.Input)
		case agent.ToolResult:
			delete(p.inputs, e.ID)
		case agent.Mark:
			if p.runID != p.ID { // a rewind goes back to before the turn's first run
				continue
			}
		}
		s.emit(p, e)
	}
}

// flush sends what has waited for the turn to be running.
func (s *session) flush(p *progress) {
	if !p.running {
		return
	}
	steers := p.steers
	p.steers = nil
	if p.interrupted {
		s.send(p, s.protocol.interrupt)
		return
	}
	for _, text := range steers {
		s.send(p, func(ctx context.Context) error { return s.protocol.steer(ctx, text) })
	}
}

func (s *session) put(p *progress, q question) {
	if len(q.Items) == 0 {
		s.host.Emit(agent.Notice{Text: "OpenCode asked the user to fill in a form, which finis declined"})
		s.send(p, func(ctx context.Context) error { return s.protocol.dismiss(ctx, q) })
		return
	}
	p.questions[q.ID] = q
	p.Emit(q.Question)
}

// withdraw closes the request or the question with that id, if it is open.
func (p *progress) withdraw(id string) {
	_, isRequest := p.asks[id]
	_, isQuestion := p.questions[id]
	if isRequest || isQuestion {
		delete(p.asks, id)
		delete(p.questions, id)
		p.Emit(agent.Withdrawn{ID: id})
	}
}

// send makes a request in the background: its answer may wait for events to be read.
func (s *session) send(p *progress, do func(context.Context) error) {
	p.requests.Go(func() {
		if err := do(s.host.Context()); err != nil && s.host.Context().Err() == nil {
			p.Emit(agent.Notice{Text: "OpenCode did not take finis's request: " + err.Error()})
		}
	})
}

func (s *session) Prompt(_ context.Context, t *agent.Turn) error {
	images, err := t.ReadImages()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin(t, run{id: t.ID, text: t.Prompt, images: images, compact: t.Compact})
	return nil
}

// begin starts a run of t.
func (s *session) begin(t *agent.Turn, r run) {
	p := &progress{
		Turn:      t,
		runID:     r.id,
		reader:    s.protocol.reader(r),
		asks:      map[string]request{},
		questions: map[string]question{},
		inputs:    map[string]jsontext.Value{},
	}
	last := s.turn
	s.turn = p
	s.send(p, func(ctx context.Context) (err error) {
		if last != nil {
			last.requests.Wait()
		}
		r.agent, err = s.agentName(ctx)
		if err == nil {
			err = s.protocol.prompt(ctx, r)
		}
		if r, ok := errors.AsType[*refusal](err); ok {
			t.Emit(agent.Ended{Ending: end.Ending{Reason: end.Error, Native: strconv.Itoa(r.status)}, Detail: r.body})
		} else if err != nil {
			s.hangUp() // nobody can say whether the turn runs, so the process has to go
		}
		return err
	})
}

func (s *session) Interrupt(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.turn
	if p == nil || !p.Open() {
		return nil
	}
	if p.heldBack != nil { // nothing runs
		p.Emit(agent.Ended{Ending: end.Ending{Reason: end.Provider}})
		return nil
	}
	for id := range p.asks {
		p.withdraw(id)
	}
	for id := range p.questions {
		p.withdraw(id)
	}
	p.interrupted = true
	s.flush(p)
	return nil
}

// Steer implements [agent.Steerer].
func (s *session) Steer(_ context.Context, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.turn
	if p == nil || !p.Open() || p.Compact || p.interrupted || p.heldBack != nil {
		return agent.ErrTurnOver
	}
	p.steers = append(p.steers, text)
	s.flush(p)
	return nil
}
