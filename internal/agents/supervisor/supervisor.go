// Package supervisor runs coding agents, and gives each of their turns exactly
// one ending.
//
// One goroutine, an actor, owns each agent that is in use. Commands, the agent's
// events and the gateway's calls reach it as messages in one mailbox, so they
// have one order. Each message changes its state (state.go), moves its turn
// through the phases (turns.go), and yields effects (effects.go), whose results
// come back as messages. Package turn decides. The actor commits before it acts:
// the turn before its prompt, the cause before the interrupt, the ending before
// anyone hears it.
//
// Methods take whole ids; [Supervisor.Resolve] makes one from a prefix. They do
// not check who is calling: see [Supervisor.Authenticate].
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"
	"unique"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/provider/catalog"
	"github.com/finis/finis/llm"
)

// What a command's error may wrap. An [*agent.StartError] says that the program
// is missing, and any other error is the database's or the disk's.
var (
	ErrNotFound  = errors.New("not found")
	ErrInvalid   = errors.New("invalid request")
	ErrRefused   = errors.New("not possible") // for this agent, or in its present state
	ErrElsewhere = errors.New("the agent runs on another host")
	ErrClosed    = errors.New("finis is shutting down")
)

// A Kind is an agent that can be run by name.
type Kind struct {
	Adapter agent.Adapter
	// Command replaces the adapter's own, and Env adds to [Config.Env].
	Command []string
	Env     []string
}

// Config is what a Supervisor needs. The first group is required.
type Config struct {
	DB   *sqldb.DB
	Keys *keys.Store
	// Ledger must have closed a crashed run's calls, as [ledger.Open] does.
	Ledger *usage.Reader
	// Dir holds transcripts and the agents' state.
	Dir string
	// Host names this daemon among those that share a database, across restarts.
	Host string
	// URL is where agents reach the API and the gateway. It must be listening.
	URL   string
	Kinds map[string]Kind
	// Env is the environment that agents start from, unless a [Prompt] brings one.
	Env []string

	// ProviderKeys names the variables from which providers' keys are read. They
	// are withheld from agents behind the gateway, as are the usual ones.
	ProviderKeys func() []string
	// Secrets are the daemon's own, as NAME=value. No agent inherits one.
	Secrets func() []string
	// Route returns the dialect and limits of a model's first route.
	Route func(model string) (llm.Dialect, llm.Model)
	// Unroutable says why the gateway could not serve an agent that runs as spec says, or nothing if it may.
	Unroutable func(k Kind, spec Spec) string
	// Catalog returns the list prices for turns on own logins. The default is the built-in one.
	Catalog func() catalog.Catalog
	// MCP returns the servers for an agent that takes them. env reaches the API as that agent.
	MCP func(env []string) []agent.MCPServer
	// Outbox adds rows to the transaction that ends a turn. If that fails it is
	// tried again. It must not call the Supervisor's commands.
	Outbox func(tx *sqldb.Tx, a Agent, t Turn) error
	// Asked does the same for a permission request or a question, and ToolSlow for a
	// tool call that has run since a time SlowTool ago. Committed follows all three.
	Asked     func(tx *sqldb.Tx, a Agent, turn, request string) error
	ToolSlow  func(tx *sqldb.Tx, a Agent, turn string, since time.Time) error
	Committed func()
	// TurnEnded hears of every ending after its commit, on the agent's goroutine. It must be quick.
	TurnEnded func(Agent, Turn)
	Log       *slog.Logger
	Limits    Limits

	// Grace is how long an interrupt may be ignored, and then TERM (3 s). Idle is
	// how long an agent keeps its process between turns (5 min), and Startup how
	// long it may take to start (1 min). SlowTool is 15 minutes.
	Grace, Idle, Startup, SlowTool time.Duration
}

// A Supervisor is safe for concurrent use.
type Supervisor struct {
	cfg     Config
	store   store
	logs    *transcript.Store
	lock    *flock.Flock
	shells  shells
	offline bool // no turn may begin
	limiter *turnLimiter
	idle    idlePool
	plans   *plans
	live    sync.Map       // of liveStatus, by the id of each agent that has one
	running sync.WaitGroup // of actors
	names   madeNames

	// life ends once Close has ended every turn.
	life    context.Context
	endLife context.CancelFunc

	mu          sync.Mutex // guards the rest, cfg.Kinds, and each actor's pending
	actors      map[string]*actor
	subscribers map[chan Event]struct{}
	closed      bool
}

// Open takes over cfg.Dir. It ends the processes that an earlier run left, and
// its running turns as shutdown. Queued prompts then go ahead.
func Open(ctx context.Context, cfg Config) (*Supervisor, error) {
	s, err := build(cfg)
	if err == nil {
		err = s.takeOver(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func build(cfg Config) (*Supervisor, error) {
	cfg.Grace = cmp.Or(cfg.Grace, 3*time.Second)
	cfg.Idle = cmp.Or(cfg.Idle, 5*time.Minute)
	cfg.Startup = cmp.Or(cfg.Startup, time.Minute)
	cfg.SlowTool = cmp.Or(cfg.SlowTool, 15*time.Minute)
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Limits = cfg.Limits.filled()
	dir, err := filepath.Abs(cfg.Dir)
	if err != nil {
		return nil, err
	}
	cfg.Dir = dir
	s := &Supervisor{
		cfg: cfg, store: store{db: cfg.DB, write: cfg.DB.Write},
		lock:   flock.New(filepath.Join(cfg.Dir, "supervisor.lock")),
		actors: map[string]*actor{}, subscribers: map[chan Event]struct{}{},
		shells:  shells{dir: filepath.Join(cfg.Dir, "agents"), envs: map[string]unique.Handle[string]{}},
		limiter: newTurnLimiter(cfg.Limits.Running),
		idle:    idlePool{limit: cfg.Limits.IdleProcesses},
		plans:   openPlans(filepath.Join(cfg.Dir, "plans.json"), cfg.Log),
	}
	s.names.dir = filepath.Join(dir, "names")
	s.life, s.endLife = context.WithCancel(context.Background())
	s.logs, err = transcript.Open(filepath.Join(cfg.Dir, "transcripts"))
	return s, err
}

func (s *Supervisor) takeOver(ctx context.Context) error {
	if ok, err := s.lock.TryLock(); !ok {
		return cmp.Or(err, fmt.Errorf("another finis supervises the agents in %s", s.cfg.Dir))
	}
	busy, err := s.store.claim(ctx, s.cfg.Host)
	if err == nil {
		err = s.unmakeUnprompted(ctx)
	}
	var loads errgroup.Group
	for _, id := range busy {
		loads.Go(func() error { return s.ask(ctx, id, recoverAgent{}).err })
	}
	if err := cmp.Or(err, loads.Wait()); err != nil {
		s.Close()
		return fmt.Errorf("recover agents: %w", err)
	}
	return nil
}

// Close ends running turns as shutdown, and returns when no process is left.
// Call it while the gateway and the database still work.
func (s *Supervisor) Close() {
	s.mu.Lock()
	s.closed = true
	var ids []string
	for id := range s.actors {
		ids = append(ids, id)
	}
	s.mu.Unlock()
	for _, id := range ids {
		s.post(id, shutDown{})
	}
	s.running.Wait()
	s.endLife()
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.subscribers {
		s.unsubscribe(c)
	}
	_ = s.lock.Close() // exiting releases it too
}

// Drain lets no new turn begin, except those of a running agent's descendants. The
// channel is closed once no turn runs, so that [Supervisor.Close] then cuts none short.
func (s *Supervisor) Drain() <-chan struct{} { return s.limiter.drain() }

// Host returns [Config.Host].
func (s *Supervisor) Host() string { return s.cfg.Host }

// SetKinds replaces the table of agents, for processes that start from now on.
func (s *Supervisor) SetKinds(kinds map[string]Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cfg.Kinds = kinds
}

func (s *Supervisor) closing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

// Subscribe returns this host's events from now on, each after its commit. The
// channel is closed when ctx ends, at Close, or if the reader falls 1,024 events
// behind; it should then subscribe and read the state again.
func (s *Supervisor) Subscribe(ctx context.Context) <-chan Event {
	c := make(chan Event, 1024)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers[c] = struct{}{}
	if s.closed {
		s.unsubscribe(c)
	}
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unsubscribe(c)
	})
	return c
}

func (s *Supervisor) unsubscribe(c chan Event) {
	if _, ok := s.subscribers[c]; ok {
		delete(s.subscribers, c)
		close(c)
	}
}

func (s *Supervisor) publish(e Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.subscribers {
		select {
		case c <- e:
		default:
			s.unsubscribe(c)
		}
	}
}
