package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/base/proc"
)

// exitGrace is how long a process gets to exit by itself, and again after TERM.
const exitGrace = time.Second

// A Sink takes an agent's events, with the id of their turn or none. It may be
// called from several goroutines, and may block to slow the agent down.
type Sink func(turn string, e Event)

// A Host is an adapter's way to its one process and to the supervisor.
type Host struct {
	Options

	info    Info
	sink    Sink
	ctx     context.Context
	cancel  context.CancelFunc
	process *proc.Process
	readers sync.WaitGroup
	turn    atomic.Pointer[Turn]
	grants  grants
}

// Spawn starts the agent's command with args after it, and env (NAME=value)
// over [Options.Env]. Call it once, and read the output to its end with [Host.Go].
func (h *Host) Spawn(args []string, env ...string) (*proc.Process, error) {
	p, err := proc.Start(proc.Spec{
		Command: slices.Concat(h.Command, args, h.Args),
		Dir:     h.Dir,
		Env:     slices.Concat(h.Env, env),
		Mark:    h.Mark,
	})
	if err != nil {
		return nil, h.info.notStarted(err)
	}
	h.process = p
	h.Emit(Spawned{p.ID})
	go func() {
		<-p.Done()
		h.cancel()
	}()
	return p, nil
}

// Go runs read, which turns the agent's output or event stream into events
// until that ends. Call it from Start, after Spawn. An agent that cannot be
// heard is no use, so the process is ended soon after read returns.
func (h *Host) Go(read func() error) {
	h.readers.Go(func() {
		if err := read(); err != nil && h.ctx.Err() == nil {
			h.Emit(Notice{"finis stopped reading the agent: " + err.Error()})
		}
		select {
		case <-h.process.Done():
		case <-time.After(exitGrace):
			h.process.Stop(exitGrace)
		}
	})
}

// Context ends when the process does.
func (h *Host) Context() context.Context { return h.ctx }

// Getenv reads [Options.Env].
func (h *Host) Getenv(name string) string { return proc.Getenv(h.Env, name) }

// Turn returns the latest turn, which may have ended, or nil before the first.
func (h *Host) Turn() *Turn { return h.turn.Load() }

// Emit reports an event that belongs to no turn: a [Conversation], a [Plan] or a [Notice].
func (h *Host) Emit(e Event) { h.sink("", e) }

// Stray reports a line that is not of the protocol. Give it to [jsonrpc.ReadLines].
func (h *Host) Stray(line []byte) { h.Emit(Notice{string(line[:min(len(line), proc.TailBytes)])}) }

// SignedOut returns the error for an agent that has no login.
func (h *Host) SignedOut() error {
	return &StartError{
		Ending:  end.Ending{Reason: end.Auth, Source: end.FromAgent, Code: end.AgentSignedOut}.Fill(),
		Message: h.info.SignInAdvice(),
	}
}

// A Running is an agent that has started.
type Running struct {
	Session
	host   *Host
	exited chan struct{}
}

// Start starts an agent. Its events go to sink, from [Spawned] to [Exited]. Any
// error is a [*StartError], and leaves no process behind.
func Start(ctx context.Context, a Adapter, o Options, sink Sink) (*Running, error) {
	h := &Host{Options: o, info: a.Info(), sink: sink}
	if len(h.Command) == 0 {
		h.Command = h.info.Command
	}
	if err := h.info.Supports(o); err != nil {
		return nil, err
	}
	h.grants.load(o.StateDir)
	h.ctx, h.cancel = context.WithCancel(context.WithoutCancel(ctx))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.ctx, cancel)()

	session, err := a.Start(ctx, h)
	if h.process == nil {
		h.cancel()
		return nil, h.info.notStarted(err)
	}
	r := &Running{Session: session, host: h, exited: make(chan struct{})}
	go func() {
		defer close(r.exited)
		exit := h.process.Wait()
		h.readers.Wait()
		h.process.Stdout.Close()
		h.Emit(Exited{exit, h.process.Stderr()})
	}()
	if err == nil {
		return r, nil
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		h.Emit(Notice{refusal.Message + " " + string(refusal.Data)})
	}
	died := h.ctx.Err() != nil || errors.Is(err, jsonrpc.ErrClosed)
	r.Close(exitGrace)
	if _, known := errors.AsType[*StartError](err); died && !known {
		err = fmt.Errorf("it exited (%s)", h.process.Wait().Text)
	}
	return nil, h.info.notStarted(err)
}

// Begin sends the prompt of t, whose exported fields the caller has set.
func (r *Running) Begin(t *Turn) error {
	t.host = r.host
	r.host.grants.forgetOffers()
	r.host.turn.Store(t)
	return r.Prompt(r.Context(), t)
}

// Permit answers a [Permission], and remembers what [AllowAlways] grants.
func (r *Running) Permit(ctx context.Context, id string, d Decision) error {
	// The grant comes first, since the next request may follow the answer at once.
	if err := r.host.grants.settle(id, d == AllowAlways); err != nil {
		r.host.Emit(Notice{"What was always allowed lasts only as long as this process: " + err.Error()})
	}
	return r.Session.Permit(ctx, id, d)
}

// Deny denies a [Permission], and tells the agent why.
func (r *Running) Deny(ctx context.Context, id, reason string) error {
	if reason == "" {
		return r.Permit(ctx, id, Deny)
	}
	if denier, ok := r.Session.(Denier); ok {
		return denier.Deny(ctx, id, reason)
	}
	// The request holds the turn, so the agent reads this together with the denial.
	told := r.Steer(ctx, Denial(reason))
	if errors.Is(told, ErrTurnOver) {
		told = nil
	}
	return errors.Join(r.Permit(ctx, id, Deny), told)
}

// Approval is what an agent is told of a plan that was approved, if it has no word for that.
const Approval = "The plan is approved. Carry it out."

// Denial is what an agent is told of a request that was denied, for a reason or for none.
func Denial(reason string) string {
	if reason == "" {
		return "The user denied this."
	}
	return "The user denied this, and says: " + reason
}

// Steer gives another prompt to the running turn.
func (r *Running) Steer(ctx context.Context, text string) error {
	steerer, ok := r.Session.(Steerer)
	if !ok {
		return errors.ErrUnsupported
	}
	return steerer.Steer(ctx, text)
}

// Answer replies to a [Question].
func (r *Running) Answer(ctx context.Context, id, text string) error {
	answerer, ok := r.Session.(Answerer)
	if !ok {
		return errors.ErrUnsupported
	}
	return answerer.Answer(ctx, id, text)
}

// Context ends when the process does.
func (r *Running) Context() context.Context { return r.host.ctx }

// Close ends the process and its descendants, killing them after grace, and
// returns once [Exited] was reported. It may be called at any time, and again.
func (r *Running) Close(grace time.Duration) {
	r.host.process.Stdin.Close()
	r.host.process.Stop(grace)
	<-r.exited
}
