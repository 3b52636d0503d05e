package supervisor

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
)

// Two processes in one conversation would fork it. So while a person has the
// agent's own terminal interface open, finis has no process and begins no turn.
// That lasts as long as the terminal's owner holds a lock on a file, which
// outlives a restart of finis and cannot outlive its holder.

// lockPoll is how often the lock is tried while a turn waits for it.
const lockPoll = 500 * time.Millisecond

// An Attachment asks for an agent's own terminal interface.
type Attachment struct {
	By string
	// Lock is a file on which the caller holds an exclusive lock until the terminal is closed.
	Lock string
	// Env is the environment of the caller's shell.
	Env []string
}

// Attach gives up an idle agent's process, and returns how to open its own terminal interface.
func (s *Supervisor) Attach(ctx context.Context, id string, at Attachment) (agent.Terminal, error) {
	if !isLocked(at.Lock) {
		return agent.Terminal{}, fmt.Errorf("%w: attach works only on the agent's own host, %s", ErrInvalid, s.cfg.Host)
	}
	var terminal agent.Terminal
	if err := s.ask(context.WithoutCancel(ctx), id, attach{at, &terminal}).err; err != nil {
		return agent.Terminal{}, err
	}
	return terminal, nil
}

// attach fills in its terminal, whose owner waits for the outcome.
type attach struct {
	Attachment
	terminal *agent.Terminal
}

func (c attach) run(a *actor) outcome {
	k, err := a.s.kind(a.rec.Kind)
	if err != nil {
		return outcome{err: err}
	}
	_, able := k.Adapter.(agent.Attacher)
	switch {
	case !able:
		return refuse("finis cannot open the terminal interface of %s", k.Adapter.Info().Name)
	case a.rec.Archived:
		return refuse("%s is archived", a.rec.called())
	case a.rec.attached():
		return refuse("%s is open in another terminal", a.rec.called())
	case a.current != nil:
		return refuse("%s is in the middle of a turn: `finis wait %[1]s` or `finis stop %[1]s` first", a.rec.called())
	case a.rec.Session == "" || a.rec.Rewind != nil:
		return refuse("%s has no conversation to open before its next prompt", a.rec.called())
	}
	if err := a.transact(func(s *state) { s.rec.TerminalLock = c.Lock }, nil); err != nil {
		return outcome{err: err}
	}
	return a.afterProcess(func() error { return c.prepare(a) })
}

func (c attach) prepare(a *actor) error {
	k, o, _, err := a.options()
	if err != nil {
		return err
	}
	// A person is at the keyboard, so it gets their shell's environment and no token of its own.
	o.MCP = nil
	o.Env = append(a.s.environ(k, c.Env, a.rec.Gateway), "PWD="+a.rec.Dir)
	if a.rec.Gateway {
		o.Env = append(o.Env, bypassProxy(o.Env, a.s.cfg.URL)...)
	}
	*c.terminal, err = agent.NewTerminal(k.Adapter, o)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	a.rec.Adopted, a.dirty = true, true
	a.note(transcript.Entry{
		Turn: a.rec.Turn, Kind: transcript.Notice,
		Text: "Opened in the agent's own terminal by " + c.By + ". " +
			"What is said there is in its conversation, and not here.",
	})
	return nil
}

// attached reports whether the conversation is open in a terminal now.
func (r *agentRecord) attached() bool { return r.TerminalLock != "" && isLocked(r.TerminalLock) }

func isLocked(file string) bool {
	lock := flock.New(file, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// sessionID leaves out what an agent could take for an option or a pattern. Pi's and OMP's are paths.
var sessionID = regexp.MustCompile(`^[\pL\pN/][^*?\[\x00-\x1f]{0,1000}$`)

// checkSession refuses a conversation that spec cannot go on with.
func (s *Supervisor) checkSession(ctx context.Context, spec Spec, env []string) error {
	if spec.Session == "" {
		return nil
	}
	if !sessionID.MatchString(spec.Session) {
		return fmt.Errorf("%w: %.60q is not the id of a session", ErrInvalid, spec.Session)
	}
	agents, err := s.store.agents(ctx, `host = ? AND archived = 0`, s.cfg.Host)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(agents, func(r *agentRecord) bool { return r.Session == spec.Session }); i >= 0 {
		return refuse("that session is %s's: use `finis send %[1]s`, or archive it first", agents[i].called()).err
	}
	k, err := s.kind(spec.Kind)
	if finder, ok := k.Adapter.(agent.Finder); ok && err == nil {
		return finder.Find(agent.Options{Env: s.environ(k, env, spec.Gateway), Dir: spec.Dir, Resume: spec.Session})
	}
	return err
}
