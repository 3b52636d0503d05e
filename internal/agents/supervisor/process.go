package supervisor

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/internal/base/proc"
)

// A process is one start of an agent. Only the actor's goroutine touches its fields.
type process struct {
	info     agent.Info
	account  account // that it was started with
	session  string
	ready    bool // it has started
	prompted bool
	exited   *agent.Exited
	closeAt  time.Time // when it has been idle, or deaf to an interrupt, for too long
	closing  bool
	unwanted bool // to be closed as soon as its turn ends
	pooled   bool // it was put in the idle pool

	// These are for effects.
	cancel func()         // gives up starting
	run    *agent.Running // nil while it starts
	lastOp chan struct{}  // closed when the adapter has taken all that was asked of it
}

func (p *process) deadline() time.Time {
	if p == nil || p.closing {
		return time.Time{}
	}
	return p.closeAt
}

// leaving reports whether p can take no more prompts, yet is not gone.
func (p *process) leaving() bool {
	return p != nil && (p.closing || p.run != nil && p.run.Context().Err() != nil)
}

// startProcess starts a process for the current turn.
func (a *actor) startProcess() {
	kind, options, token, err := a.options()
	if err != nil {
		a.fail(end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.AgentNotStarted}, err.Error())
		return
	}
	// The mark finds the process if finis dies before its number is stored.
	reserved := proc.Reserve()
	options.Mark = reserved.Mark
	err = a.transact(func(s *state) {
		s.rec.Process = &reserved
		s.rec.TokenHash = hash(token)
	}, nil)
	if err != nil {
		return // the turn is still starting, so this is tried again
	}
	a.process = &process{info: kind.Adapter.Info(), account: a.account(), session: options.Resume}
	a.live.process = a.process
	a.emit(spawn{a.process, kind.Adapter, options})
}

// processStarted says how a start went.
type processStarted struct {
	p       *process
	run     *agent.Running
	failure *agent.StartError
}

func (m processStarted) apply(a *actor) {
	p := m.p
	if m.failure != nil {
		a.notStarted(m.failure)
		a.forgetProcess()
		return
	}
	p.run, p.ready = m.run, true
	a.rec.Rewind, a.rec.Dropping = nil, nil
	if a.rec.Session != "" {
		a.rec.Session = p.session
	}
	a.dirty = true
	if p.exited != nil {
		a.processExited()
	} else if p.closing { // it was closed too early for that to reach the process
		a.emit(closeProcess{p})
	}
}

func (a *actor) notStarted(failure *agent.StartError) {
	if !a.current.active() || a.live.process != a.process {
		return
	}
	advice := failure.Message
	// A stop or a timeout in the middle says nothing of the rewind.
	if failure.NotRewound && !a.process.closing && failure.Ending.Reason != end.Timeout {
		a.giveUpRewind()
		advice += ". The rewind is taken back: `finis resume` sends the prompt to the conversation as it is"
	}
	if failure.Ending.Reason == end.Auth && !a.rec.Gateway && a.s.shells.lost(a.id) {
		advice = a.signInAdvice()
	}
	a.noteStderr()
	a.fail(failure.Ending, advice)
}

// adapterFailed says that a process which still runs did not take a command.
type adapterFailed struct {
	p    *process
	turn string
	err  error
}

func (m adapterFailed) apply(a *actor) {
	if a.process != m.p || !a.current.active() || a.current.ID != m.turn {
		return
	}
	if !errors.Is(m.err, jsonrpc.ErrClosed) {
		a.fail(end.New(end.Error, end.FromFinis), m.p.info.Name+" did not take a command: "+m.err.Error())
	}
	a.closeProcess()
}

func (a *actor) closeProcess() {
	if p := a.process; p != nil && !p.closing {
		p.closing = true
		a.s.idle.remove(a)
		a.emit(closeProcess{p})
	}
}

// releaseProcess gives the process up, once the agent is done with the current turn.
func (a *actor) releaseProcess() {
	if a.process != nil {
		a.process.unwanted = true
	}
	if !a.current.active() {
		a.closeProcess()
	}
}

// restProcess decides what becomes of the process after a turn that ended so.
func (a *actor) restProcess(e end.Ending) {
	p := a.process
	if p == nil {
		return
	}
	p.closeAt = a.now.Add(a.s.cfg.Idle)
	if p.unwanted || !p.ready || e.Reason == end.Auth { // a new login is read only at a start
		a.closeProcess()
	}
}

func (a *actor) tendProcess() {
	p := a.process
	if p != nil && (a.due(p.deadline()) || p.pooled && !a.s.idle.has(a)) {
		a.closeProcess()
	}
}

// poolProcess counts the process among the idle ones.
func (a *actor) poolProcess() {
	if p := a.process; p != nil && !p.closing && !p.pooled {
		p.pooled = true
		a.s.idle.add(a)
	}
}

// useProcess takes the idle process, if there is one, for the current turn.
func (a *actor) useProcess() {
	if p := a.process; p != nil {
		p.pooled, p.closeAt = false, time.Time{}
		a.s.idle.remove(a)
		a.live.process = p
	}
}

// processExited handles the end of a process that had started.
func (a *actor) processExited() {
	p := a.process
	// One that dies idle, just as a turn begins, is replaced: that turn has lost nothing.
	mattered := a.current.active() && a.live.process == p && (a.current.Sent || !p.prompted)
	if mattered {
		if a.current.State.Intent == nil {
			a.noteStderr()
		}
		a.observe(turn.Exited{Status: p.exited.Exit.Status})
	}
	a.forgetProcess()
}

func (a *actor) noteStderr() {
	if e := a.process.exited; e != nil && e.Stderr != "" {
		a.note(transcript.Entry{Turn: a.current.ID, Kind: transcript.Detail, Text: e.Stderr})
	}
}

func (a *actor) forgetProcess() {
	a.s.idle.remove(a)
	a.process = nil
	a.rec.Process, a.rec.TokenHash = nil, ""
	a.dirty = true
}

// An idlePool bounds the processes that are kept between turns. The one that has
// been idle longest is put out first, and its actor then closes it.
type idlePool struct {
	limit int

	mu     sync.Mutex
	actors []*actor
}

func (p *idlePool) add(a *actor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.actors = append(p.actors, a)
	if len(p.actors) > p.limit {
		p.actors[0].nudge()
		p.actors = slices.Delete(p.actors, 0, 1)
	}
}

func (p *idlePool) remove(a *actor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.actors = slices.DeleteFunc(p.actors, func(other *actor) bool { return other == a })
}

func (p *idlePool) has(a *actor) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.actors, a)
}
