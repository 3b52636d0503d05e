package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
)

// Run makes an agent and queues its first turn. Follow that from [Turn.Offset]
// with [Supervisor.Logs], and get its result with [Supervisor.Wait].
func (s *Supervisor) Run(ctx context.Context, spec Spec, p Prompt) (Turn, error) {
	if err := p.check(); err != nil {
		return Turn{}, err
	}
	parent, err := s.parent(ctx, spec.Parent)
	if err != nil {
		return Turn{}, err
	}
	if spec.Parent != "" {
		p.Env = s.shells.of(parent.ID, s.cfg.Env) // one of the parent's choosing could run anything
	}
	if err := s.complete(&spec, parent, p.Env); err != nil {
		return Turn{}, err
	}
	id, now := newID(AgentPrefix), time.Now().UTC()
	rec := &agentRecord{
		Agent:   Agent{ID: id, State: Idle, Spec: spec, Host: s.cfg.Host, CreatedAt: now, UpdatedAt: now},
		Lineage: parent.Lineage + id + "/",
	}
	if err := s.planWorktree(ctx, &rec.Agent); err != nil {
		return Turn{}, err
	}
	if spec.Gateway {
		key, _, err := s.cfg.Keys.Create(ctx, keys.Key{Name: id, Agent: id, Parent: parent.KeyID, Budget: spec.Budget})
		if err != nil {
			return Turn{}, err
		}
		rec.KeyID = key.ID
	}
	var t Turn
	err = s.store.db.Write(ctx, func(tx *sqldb.Tx) error { return s.create(tx, rec, parent) })
	if err == nil {
		err = s.createWorktree(ctx, rec.Agent)
	}
	if err == nil {
		err = s.shells.begin(id, p.Env)
	}
	if err == nil {
		t, err = s.Send(ctx, id, p)
	}
	if err != nil {
		return t, errors.Join(err, s.unmake(context.WithoutCancel(ctx), rec.Agent))
	}
	return t, nil
}

// complete fills in a Spec's defaults, and refuses one that cannot run.
func (s *Supervisor) complete(spec *Spec, parent *agentRecord, env []string) error {
	k, err := s.kind(spec.Kind)
	if err != nil {
		return err
	}
	if spec.Mode, err = agent.ParseMode(string(spec.Mode)); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	spec.Dir = cmp.Or(spec.Dir, parent.Dir)
	spec.Gateway = spec.Gateway || spec.Budget != nil || parent.Gateway
	info := k.Adapter.Info()
	switch dir, err := os.Stat(spec.Dir); {
	case err != nil || !dir.IsDir() || !filepath.IsAbs(spec.Dir):
		return fmt.Errorf("%w: %.200q is not the absolute path of a folder on %s", ErrInvalid, spec.Dir, s.cfg.Host)
	case spec.MaxTurns < 0 || spec.TimeoutMS < 0 || spec.TimeoutMS > math.MaxInt64/int64(time.Millisecond):
		return fmt.Errorf("%w: max turns or the timeout is out of range", ErrInvalid)
	case len(spec.Model) > keys.MaxName:
		return fmt.Errorf("%w: the model's name is over %d bytes", ErrInvalid, keys.MaxName)
	case spec.Parent != "" && spec.Mode.Looser(parent.Mode):
		return fmt.Errorf("%w: mode %s is looser than the parent's, %s", ErrRefused, spec.Mode, parent.Mode)
	case spec.Mode == agent.ModeEdits && parent.Mode == agent.ModeEdits && !within(parent.Dir, spec.Dir):
		return fmt.Errorf("%w: a child that may edit must work inside its parent's folder", ErrRefused)
	case spec.Gateway && !info.Gateway:
		return fmt.Errorf("%w: %s cannot be sent through the gateway", ErrRefused, info.Name)
	case spec.Gateway && info.NeedsModel && spec.Model == "":
		return fmt.Errorf("%w: %s has no default model behind the gateway; give --model, with a name that `finis models` lists", ErrInvalid, info.Name)
	}
	if len(env) == 0 {
		env = s.cfg.Env
	}
	return info.Check(k.Command, s.environ(k, env, spec.Gateway))
}

func within(root, dir string) bool {
	root, rootErr := filepath.EvalSymlinks(root)
	dir, dirErr := filepath.EvalSymlinks(dir)
	rel, err := filepath.Rel(root, dir)
	return cmp.Or(rootErr, dirErr, err) == nil && filepath.IsLocal(rel)
}

// Send queues a prompt, and returns its turn once that is committed.
func (s *Supervisor) Send(_ context.Context, id string, p Prompt) (t Turn, err error) {
	if err := p.check(); err != nil {
		return t, err
	}
	err = s.do(id, func(a *actor) error {
		if err := a.room(); err != nil {
			return err
		}
		draft, err := a.draft(p, false)
		if err != nil {
			return err
		}
		t = draft.Turn
		s.shells.offer(id, p.Env, false)
		if !p.Replace {
			return a.enqueue(len(a.queue), draft)
		}
		waiting := int(flag(a.state(time.Now()) == Waiting))
		if err := a.enqueue(waiting, draft); err != nil {
			return err
		}
		a.cancel(waiting, end.Replace, p.By)
		return nil
	})
	return t, err
}

// able refuses what the agent's adapter cannot do.
func (a *actor) able(what string, can func(agent.Info) bool) error {
	k, err := a.s.kind(a.rec.Kind)
	if err == nil && !can(k.Adapter.Info()) {
		err = fmt.Errorf("%w: %s cannot %s", ErrRefused, k.Adapter.Info().Name, what)
	}
	return err
}
