package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/money"
)

// refusal gives an error of the supervisor's its kind.
func (s *Service) refusal(err error) error {
	_, missing := errors.AsType[*agent.StartError](err)
	switch {
	case errors.Is(err, supervisor.ErrClosed) && s.Daemon == nil:
		return Errorf(Conflict, "%v", home.ErrNoDaemon)
	case errors.Is(err, supervisor.ErrClosed) && s.GatewayOnly:
		return errGatewayOnly
	case errors.Is(err, supervisor.ErrNotFound):
		return Errorf(NotFound, "%v", err)
	case errors.Is(err, supervisor.ErrInvalid):
		return Errorf(Invalid, "%s", strings.TrimPrefix(err.Error(), supervisor.ErrInvalid.Error()+": "))
	case missing, errors.Is(err, supervisor.ErrRefused), errors.Is(err, supervisor.ErrElsewhere), errors.Is(err, supervisor.ErrClosed):
		return Errorf(Conflict, "%s", strings.TrimPrefix(err.Error(), supervisor.ErrRefused.Error()+": "))
	}
	return err
}

// A Shell is where a command was typed.
type Shell struct {
	Env []string `json:"env,omitempty" jsonschema:"NAME=value: the agent's environment, in place of the daemon's. Only the owner may give one."`
}

func (sh Shell) check(p Principal) error {
	if len(sh.Env) > 0 && !p.owner {
		return Errorf(Forbidden, "only the owner may give an agent its environment")
	}
	if slices.ContainsFunc(sh.Env, func(kv string) bool { return !strings.Contains(kv, "=") || strings.Contains(kv, "\x00") }) {
		return Errorf(Invalid, "each item of env must be NAME=value")
	}
	return nil
}

// A Launch describes an agent to start, and its first prompt.
type Launch struct {
	Kind      string     `json:"kind" jsonschema:"claude, codex, gemini, opencode, pi, omp, or a name in the configuration."`
	Prompt    string     `json:"prompt"`
	Dir       string     `json:"cwd,omitzero" jsonschema:"The absolute path of its folder. A child's default is its parent's."`
	Model     string     `json:"model,omitzero"`
	Mode      agent.Mode `json:"mode,omitzero" jsonschema:"What it may do unasked: default, edits or full."`
	Gateway   bool       `json:"gateway,omitzero" jsonschema:"Send its model calls through finis."`
	Budget    *money.USD `json:"budget_usd,omitzero" jsonschema:"Dollars for it and its descendants. Implies gateway."`
	MaxTurns  int        `json:"max_turns,omitzero" jsonschema:"The most model calls in each turn."`
	TimeoutMS int64      `json:"timeout_ms,omitzero" jsonschema:"The longest that each turn may take."`
	Worktree  bool       `json:"worktree,omitzero" jsonschema:"Give it a git worktree and branch of its own, from cwd's commit."`
	Auto      bool       `json:"auto,omitzero" jsonschema:"Let finis take each ending's next step, within caps."`
	Shell
}

// Spec says how the agent is run.
func (in Launch) Spec() supervisor.Spec {
	return supervisor.Spec{
		Kind: strings.TrimSpace(in.Kind), Dir: in.Dir, Model: strings.TrimSpace(in.Model), Mode: in.Mode,
		Gateway: in.Gateway, Budget: in.Budget, MaxTurns: in.MaxTurns, TimeoutMS: in.TimeoutMS, Worktree: in.Worktree, Auto: in.Auto,
	}
}

// A Queued names a turn that has been committed.
type Queued struct {
	Agent string `json:"agent"`
	Turn  string `json:"turn"`
}

// Run starts an agent and its first turn. An agent that asks becomes the parent.
func (s *Service) Run(ctx context.Context, p Principal, in Launch) (Queued, error) {
	if err := cmp.Or(p.mustBeKnown(), in.check(p)); err != nil {
		return Queued{}, err
	}
	spec := in.Spec()
	spec.Parent = p.agent
	t, err := s.Agents.Run(ctx, spec, supervisor.Prompt{Text: in.Prompt, By: p.name(), Env: in.Env})
	return Queued{t.Agent, t.ID}, s.refusal(err)
}

// A Message is a prompt for an agent that exists.
type Message struct {
	Ref
	Prompt  string `json:"prompt"`
	Replace bool   `json:"replace,omitzero" jsonschema:"End the running turn for this prompt."`
	Shell
}

// Send queues a prompt.
func (s *Service) Send(ctx context.Context, p Principal, in Message) (Queued, error) {
	if host := s.elsewhere(ctx, p, in.ID); host != "" {
		in.Shell = Shell{}
		return forward[Queued](ctx, s, host, "send", in)
	}
	return s.queue(ctx, p, in.ID, in.Shell, func(id string) (supervisor.Turn, error) {
		return s.Agents.Send(ctx, id, supervisor.Prompt{Text: in.Prompt, By: p.name(), Replace: in.Replace, Env: in.Env})
	})
}

// A Resumption names an agent to resume.
type Resumption struct {
	Ref
	Budget *money.USD `json:"budget_usd,omitzero" jsonschema:"Its new budget, in which what it has spent counts. Only the owner may give one."`
	Shell
}

// Resume takes the next step of an agent's last ending.
func (s *Service) Resume(ctx context.Context, p Principal, in Resumption) (Queued, error) {
	if in.Budget != nil && !p.owner {
		return Queued{}, Errorf(Forbidden, "only the owner may change an agent's budget")
	}
	if host := s.elsewhere(ctx, p, in.ID); host != "" {
		in.Shell = Shell{}
		return forward[Queued](ctx, s, host, "resume", in)
	}
	return s.queue(ctx, p, in.ID, in.Shell, func(id string) (supervisor.Turn, error) {
		t, err := s.Agents.Resume(ctx, id, supervisor.Resumption{By: p.name(), Env: in.Env, Budget: in.Budget})
		if err != nil || in.Budget == nil {
			return t, err
		}
		k, err := s.Keys.Get(ctx, id)
		if err != nil {
			return t, err
		}
		return t, s.Hooks.NewBudget(ctx, k.ID)
	})
}

func (s *Service) queue(ctx context.Context, p Principal, prefix string, sh Shell, f func(id string) (supervisor.Turn, error)) (Queued, error) {
	id, err := s.findAgent(ctx, p, prefix)
	if err == nil {
		err = sh.check(p)
	}
	if err != nil {
		return Queued{}, err
	}
	t, err := f(id)
	return Queued{t.Agent, t.ID}, s.refusal(err)
}

// order runs a command on an agent, and returns the agent as it is afterwards.
func (s *Service) order(ctx context.Context, p Principal, prefix string, f func(id string) error) (supervisor.Agent, error) {
	id, err := s.findAgent(ctx, p, prefix)
	if err == nil {
		err = f(id)
	}
	if err != nil {
		return supervisor.Agent{}, s.refusal(err)
	}
	a, err := s.Agents.Inspect(ctx, id)
	return a.Agent, s.refusal(err)
}

// Stop ends an agent's running turn and its queued ones.
func (s *Service) Stop(ctx context.Context, p Principal, in Ref) (supervisor.Agent, error) {
	if host := s.elsewhere(ctx, p, in.ID); host != "" {
		return forward[supervisor.Agent](ctx, s, host, "stop", in)
	}
	stop := s.Agents.Stop
	if s.StopAtRest != nil {
		stop = s.StopAtRest
	}
	return s.order(ctx, p, in.ID, func(id string) error { return stop(ctx, id, p.name()) })
}

// ReloadAgent ends an agent's running turn and its process.
func (s *Service) ReloadAgent(ctx context.Context, p Principal, in Ref) (supervisor.Agent, error) {
	if host := s.elsewhere(ctx, p, in.ID); host != "" {
		return forward[supervisor.Agent](ctx, s, host, "reload", in)
	}
	return s.order(ctx, p, in.ID, func(id string) error { return s.Agents.Reload(ctx, id, p.name()) })
}

// A Rewinding says how far to take an agent back.
type Rewinding struct {
	Ref
	To string `json:"to,omitzero" jsonschema:"The first turn to forget. The default is the last."`
}

// Rewind makes an agent forget its last turns.
func (s *Service) Rewind(ctx context.Context, p Principal, in Rewinding) (supervisor.Agent, error) {
	if host := s.elsewhere(ctx, p, in.ID); host != "" {
		return forward[supervisor.Agent](ctx, s, host, "rewind", in)
	}
	return s.order(ctx, p, in.ID, func(id string) (err error) {
		var to supervisor.Result
		if in.To != "" {
			if to, err = s.findTurn(ctx, p, in.To); err != nil {
				return err
			}
		}
		return s.Agents.Rewind(ctx, id, to.ID, p.name())
	})
}

// An Answer decides a permission request.
type Answer struct {
	Ref
	Request  string         `json:"request,omitzero" jsonschema:"The request's id. It may be left out if only one is waiting."`
	Decision agent.Decision `json:"decision" jsonschema:"allow, always or deny."`
}

// An Answered is a request with its decision.
type Answered struct {
	Agent    string             `json:"agent"`
	Request  supervisor.Request `json:"request"`
	Decision agent.Decision     `json:"decision"`
}

// Permit answers a permission request. An agent may grant only what it could
// do unasked itself, so only in the full mode.
func (s *Service) Permit(ctx context.Context, p Principal, in Answer) (Answered, error) {
	if host := s.elsewhere(ctx, p, in.ID); host != "" {
		return forward[Answered](ctx, s, host, "permit", in)
	}
	a, err := s.InspectAgent(ctx, p, in.Ref)
	if err != nil {
		return Answered{}, err
	}
	if !p.owner && in.Decision != agent.Deny {
		if self, err := s.Agents.Inspect(ctx, p.agent); err != nil || self.Mode != agent.ModeFull {
			return Answered{}, Errorf(Forbidden, "an agent may grant a permission only if it runs in the full mode")
		}
	}
	open := slices.DeleteFunc(a.Requests, func(r supervisor.Request) bool { return !strings.HasPrefix(r.ID, in.Request) })
	switch {
	case len(open) == 0 && in.Request == "":
		return Answered{}, Errorf(Conflict, "%s is not waiting for a permission", a.ID)
	case len(open) == 0:
		return Answered{}, Errorf(Conflict, "%s is not waiting for that permission", a.ID)
	case len(open) > 1:
		return Answered{}, Errorf(Conflict, "%s has %d requests waiting; name one of those that `finis inspect` lists", a.ID, len(open))
	}
	return Answered{a.ID, open[0], in.Decision}, s.refusal(s.Agents.Permit(ctx, a.ID, open[0].ID, in.Decision, p.name()))
}

// An Archiving names an agent to put away.
type Archiving struct {
	Ref
	Delete bool `json:"delete,omitzero" jsonschema:"Also delete its turns and its transcript."`
}

// An Archived is an agent that was put away, by its whole id.
type Archived struct {
	Archiving
	Worktree *worktree.Remains `json:"worktree,omitzero" jsonschema:"What was kept of its worktree, if it had one."`
}

// Archive stops an agent for good.
func (s *Service) Archive(ctx context.Context, p Principal, in Archiving) (Archived, error) {
	if host := s.elsewhere(ctx, p, in.ID); host != "" {
		return forward[Archived](ctx, s, host, "archive", in)
	}
	a, err := s.InspectAgent(ctx, p, in.Ref)
	if err == nil && in.Delete && a.ID == p.agent {
		err = Errorf(Forbidden, "an agent may not delete its own record")
	}
	if err == nil {
		err = s.Agents.Archive(ctx, a.ID, p.name(), in.Delete)
	}
	out := Archived{Archiving: Archiving{Ref{a.ID}, in.Delete}}
	if err == nil {
		out.Worktree, err = s.Agents.ReleaseWorktree(ctx, a.Agent)
	}
	return out, s.refusal(err)
}
