package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"os"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/provider/retry"
	"github.com/finis/finis/internal/ui/api"
)

// The names by which the simulated agents are run.
const (
	Kind      = "simulated"
	BasicKind = "simulated-basic"
)

// Adapter is an agent that acts out a [scene]. It runs no tool, and changes no
// file but the demo's own. Its process, `finis demo agent`, is there to be stopped or to crash.
type Adapter struct {
	// Basic takes away rewinding, compacting, steering and images, which some real agents lack.
	Basic bool
}

// Info implements [agent.Adapter].
func (a Adapter) Info() agent.Info {
	self, _ := os.Executable() // without it, starting fails and says so
	return agent.Info{
		Name: "The simulated agent", Command: []string{self, "demo", "agent"},
		Rewind: !a.Basic, Compact: !a.Basic, Steer: !a.Basic, Reasons: !a.Basic, Images: !a.Basic,
		Gateway: true, Asks: true,
	}
}

// Start implements [agent.Adapter].
func (Adapter) Start(_ context.Context, h *agent.Host) (agent.Session, error) {
	p, err := h.Spawn(nil)
	if err != nil {
		return nil, err
	}
	h.Go(func() error {
		_, err := io.Copy(io.Discard, p.Stdout)
		return err
	})
	h.Emit(agent.Conversation{ID: cmp.Or(h.Resume, rand.Text())})
	return &session{host: h, process: p.Stdin, fresh: h.Resume == ""}, nil
}

type session struct {
	host    *agent.Host
	process io.Writer
	fresh   bool // it has had no prompt
	// Of the latest turn:
	interrupt context.CancelFunc
	decisions chan agent.Decision
	answers   chan string
}

func (s *session) Prompt(ctx context.Context, t *agent.Turn) error {
	ctx, s.interrupt = context.WithCancel(ctx)
	s.decisions = make(chan agent.Decision, 1)
	s.answers = make(chan string, 1)
	go performance{s.host, t, s.process, s.decisions, s.answers}.run(ctx, sceneFor(t, s.fresh))
	s.fresh = false
	return nil
}

func (s *session) Interrupt(context.Context) error {
	if s.interrupt != nil {
		s.interrupt()
	}
	return nil
}

func (s *session) Permit(_ context.Context, _ string, d agent.Decision) error {
	select {
	case s.decisions <- d:
	default:
	}
	return nil
}

// Steer implements [agent.Steerer]. The scene goes on as it would have.
func (s *session) Steer(context.Context, string) error { return nil }

// Answer implements [agent.Answerer].
func (s *session) Answer(_ context.Context, _, text string) error {
	select {
	case s.answers <- text:
	default:
	}
	return nil
}

// A performance is one turn.
type performance struct {
	host      *agent.Host
	turn      *agent.Turn
	process   io.Writer
	decisions <-chan agent.Decision
	answers   <-chan string
}

const wordPace = 25 * time.Millisecond

func (p performance) run(ctx context.Context, sc scene) {
	reason := p.act(ctx, sc)
	switch {
	case p.host.Context().Err() != nil:
		return
	case ctx.Err() != nil:
		reason = end.Provider // like a real agent, it cannot know who stopped it
	case reason == end.Crashed:
		_, _ = io.WriteString(p.process, "crash\n") // it may be gone already
		return
	}
	p.turn.Emit(agent.Ended{Ending: end.Ending{Reason: reason}})
}

func (p performance) act(ctx context.Context, sc scene) end.Reason {
	p.turn.Emit(agent.Step{})
	if p.call(ctx, end.ToolUse) == end.Budget {
		return end.RateLimit // as real agents take it
	}
	p.say(ctx, sc.opening)
	for _, child := range sc.children {
		c := api.Remote(p.host.Getenv("FINIS_URL"), p.host.Getenv("FINIS_TOKEN"))
		started, err := api.Run.Call(ctx, c, control.Launch{Kind: Kind, Prompt: child, Model: small})
		p.use(ctx, tool{"Start child", child, started.Agent}, err != nil)
	}
	for _, t := range sc.tools {
		p.use(ctx, t, strings.Contains(t.output, "FAIL"))
	}
	if sc.edits {
		p.use(ctx, tool{"Edit", projectFile, "6 lines added"}, editProject(p.host.Dir) != nil)
	}
	if sc.question.Text != "" {
		p.turn.Emit(agent.Question{ID: rand.Text(), Items: []agent.QuestionItem{sc.question}})
		select {
		case answer := <-p.answers:
			p.say(ctx, "I will go with: "+answer)
		case <-ctx.Done():
		}
	}
	for _, request := range sc.asks {
		if !p.allowed(ctx, request) {
			p.say(ctx, "Understood. I have left it as it is.")
			return end.EndTurn
		}
	}
	p.turn.Emit(agent.Step{})
	p.say(ctx, sc.closing)
	switch {
	case sc.endless:
		<-ctx.Done()
		return end.Provider
	case sc.ends == end.Crashed, sc.ends.Group() == end.Stopped:
		return sc.ends
	}
	reason := p.call(ctx, sc.ends)
	switch {
	case p.host.Gateway == nil, reason == end.Unknown:
		return reason
	case reason.Group() == end.Failed:
		return end.Error // the gateway knows better, as it often does
	}
	return end.EndTurn
}

// call makes a model call, if the agent is behind the gateway, and returns how that ended.
func (p performance) call(ctx context.Context, wanted end.Reason) end.Reason {
	g := p.host.Gateway
	if g == nil {
		return wanted
	}
	reason, err := call(ctx, g.URL, g.Key, cmp.Or(p.host.Model, large), wanted)
	if err != nil {
		return end.Error
	}
	return reason
}

func (p performance) say(ctx context.Context, text string) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if word == "" || !retry.Sleep(ctx, min(wordPace, 10*time.Second/time.Duration(len(text)))) {
			return
		}
		p.turn.Emit(agent.Text{Text: word})
	}
}

func (p performance) use(ctx context.Context, t tool, failed bool) {
	id := rand.Text()
	p.turn.Emit(agent.ToolCall{ID: id, Name: t.name, Input: t.input})
	if retry.Sleep(ctx, 4*wordPace) {
		p.turn.Emit(agent.ToolResult{ID: id, Output: t.output, Failed: failed})
	}
}

func (p performance) allowed(ctx context.Context, request agent.Permission) bool {
	if p.host.Granted(request) {
		return true
	}
	request.ID = rand.Text()
	p.turn.Emit(request)
	select {
	case d := <-p.decisions:
		return d != agent.Deny
	case <-ctx.Done():
		return false
	}
}
