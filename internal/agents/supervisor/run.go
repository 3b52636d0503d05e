package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
	if err := s.checkSession(ctx, spec, s.shellOr(p.Env)); err != nil {
		return Turn{}, err
	}
	images, err := ReadImages(spec.Images)
	if err != nil {
		return Turn{}, err
	}
	p.Images = append(images, p.Images...)
	id, now := newID(AgentPrefix), time.Now().UTC()
	rec := &agentRecord{
		ID: id, State: Idle, Spec: spec, Host: s.cfg.Host, Lineage: parent.Lineage + id + "/",
		CreatedAt: now, UpdatedAt: now,
	}
	rec.Budget, rec.Images = nil, nil
	rec.Session, rec.Spec.Session = spec.Session, ""
	rec.Adopted = spec.Session != ""
	if err := s.planWorktree(ctx, rec); err != nil {
		return Turn{}, err
	}
	if spec.Gateway {
		above, err := s.accountAbove(ctx, spec, parent)
		if err != nil {
			return Turn{}, err
		}
		key, _, err := s.cfg.Keys.Create(ctx, keys.Key{Name: id, Agent: id, Parent: above, Budget: spec.Budget})
		if err != nil {
			return Turn{}, err
		}
		rec.KeyID = key.ID
	}
	var t Turn
	err = s.name(ctx, rec, p, func() error {
		return s.store.db.Write(ctx, func(tx *sqldb.Tx) error { return s.create(tx, rec, parent) })
	})
	if err == nil {
		err = s.createWorktree(ctx, rec)
	}
	if err == nil {
		err = s.shells.begin(id, p.Env)
	}
	if err == nil {
		t, err = s.Send(ctx, id, p)
	}
	if err != nil {
		return t, errors.Join(err, s.unmake(context.WithoutCancel(ctx), s.agentView(rec)))
	}
	return t, nil
}

// complete fills in a Spec's defaults, and refuses one that cannot run.
func (s *Supervisor) complete(spec *Spec, parent *agentRecord, env []string) error {
	mode, err := agent.ParseMode(string(spec.Mode))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if spec.Mode == "" && parent.Mode == agent.ModePlan { // the default would be looser
		mode = agent.ModePlan
	}
	spec.Mode = mode
	spec.Effort = strings.ToLower(strings.TrimSpace(spec.Effort))
	spec.Dir = cmp.Or(spec.Dir, parent.Dir)
	spec.Gateway = spec.Gateway || spec.Budget != nil || spec.Team != "" || parent.Gateway
	kinds := spec.splitKinds()
	for _, name := range kinds {
		if _, err := s.kind(name); err != nil {
			return err
		}
	}
	if err := cmp.Or(checkName(spec.Name), s.checkSpec(spec), checkUnder(parent, spec)); err != nil {
		return err
	}
	for _, name := range kinds {
		if err := s.checkKind(name, *spec, s.shellOr(env)); err != nil {
			return err
		}
	}
	return nil
}

// shellOr returns the environment of a caller's shell, or the daemon's own if none came.
func (s *Supervisor) shellOr(env []string) []string {
	if len(env) == 0 {
		return s.cfg.Env
	}
	return env
}

// splitKinds makes Kind the first of the agents that are named, and returns them all.
func (spec *Spec) splitKinds() []string {
	var kinds []string
	for _, name := range slices.Concat(strings.Split(spec.Kind, ","), spec.Kinds) {
		if name := strings.TrimSpace(name); !slices.Contains(kinds, name) {
			kinds = append(kinds, name)
		}
	}
	spec.Kind, spec.Kinds = kinds[0], nil
	if len(kinds) > 1 {
		spec.Kinds = kinds
	}
	return kinds
}

func (s *Supervisor) checkSpec(spec *Spec) error {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	var problem string
	switch dir, err := os.Stat(spec.Dir); {
	case err != nil || !dir.IsDir() || !filepath.IsAbs(spec.Dir):
		problem = fmt.Sprintf("%.200q is not the absolute path of a folder on %s", spec.Dir, s.cfg.Host)
	case spec.MaxTurns < 0 || spec.TimeoutMS < 0 || spec.TimeoutMS > longest:
		problem = "max turns or the timeout is out of range"
	case spec.CheckTimeoutMS < 0 || spec.CheckTimeoutMS > longest:
		problem = "the check's timeout is out of range"
	case spec.Check != "" && strings.TrimSpace(spec.Check) == "":
		problem = "the check is empty, and so would always pass"
	case len(spec.Check) > MaxCheck || strings.Contains(spec.Check, "\x00"):
		problem = fmt.Sprintf("the check has a NUL, or is over %d KiB; put it in a script", MaxCheck>>10)
	case len(spec.Setup) > MaxCheck || strings.Contains(spec.Setup+spec.Base, "\x00"):
		problem = fmt.Sprintf("the setup has a NUL, or is over %d KiB; put it in a script", MaxCheck>>10)
	case !spec.Worktree && spec.Base+spec.Setup != "":
		problem = "a base and a setup are for a worktree; add --worktree"
	case spec.Check == "" && spec.CheckTimeoutMS > 0:
		problem = "the check has a timeout, and no command"
	case len(spec.Kinds) > 0 && !spec.Auto:
		problem = "several agents need --auto, which hands the task from one to the next"
	case len(spec.Kinds) > 0 && len(spec.Args) > 0:
		problem = "extra arguments are for one agent; give each its own in the configuration"
	case len(strings.Join(spec.Args, " ")) > MaxCheck || strings.Contains(strings.Join(spec.Args, " "), "\x00"):
		problem = fmt.Sprintf("the extra arguments have a NUL, or are over %d KiB", MaxCheck>>10)
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalid, problem)
}

// checkUnder refuses a child that could do more than its parent.
func checkUnder(parent *agentRecord, spec *Spec) error {
	switch {
	case spec.Parent == "":
	case spec.Mode.Looser(parent.Mode):
		return refuse("mode %s is looser than the parent's, %s", spec.Mode, parent.Mode).err
	case spec.Mode == agent.ModeEdits && parent.Mode == agent.ModeEdits && !within(parent.Dir, spec.Dir):
		return refuse("a child that may edit must work inside its parent's folder").err
	case spec.Setup != "" && parent.Mode != agent.ModeFull:
		return refuse("a setup runs unasked, so only a parent in the full mode may give one").err
	case spec.Check != "" && parent.Mode != agent.ModeFull:
		return refuse("a check runs unasked, so only a parent in the full mode may give one").err
	case (len(spec.Args)+len(spec.Images) > 0 || spec.Session != "") && parent.Mode != agent.ModeFull:
		return refuse("only a parent in the full mode may give a session, images or extra arguments").err
	}
	return nil
}

// checkKind refuses an agent that could not run as spec says, from the environment env.
func (s *Supervisor) checkKind(name string, spec Spec, env []string) error {
	k, err := s.kind(name)
	if err != nil {
		return err
	}
	info := k.Adapter.Info()
	switch {
	case len(spec.Model) > keys.MaxName:
		return fmt.Errorf("%w: the model's name is over %d bytes", ErrInvalid, keys.MaxName)
	case spec.Gateway && !info.Gateway:
		return refuse("%s cannot be sent through the gateway", info.Name).err
	case spec.Gateway && info.NeedsModel && spec.Model == "":
		return fmt.Errorf("%w: %s has no default model behind the gateway; "+
			"give --model, with a name that `finis models` lists", ErrInvalid, info.Name)
	}
	controls := agent.Options{Command: k.Command, Mode: spec.Mode, Effort: spec.Effort, Args: spec.Args}
	if err := info.Supports(controls); err != nil {
		return err
	}
	if err := info.Check(k.Command, s.environ(k, env, spec.Gateway)); err != nil {
		return err
	}
	if spec.Gateway && s.cfg.Unroutable != nil {
		if why := s.cfg.Unroutable(k, spec); why != "" {
			return refuse("%s", why).err
		}
	}
	return nil
}

func within(root, dir string) bool {
	root, rootErr := filepath.EvalSymlinks(root)
	dir, dirErr := filepath.EvalSymlinks(dir)
	rel, err := filepath.Rel(root, dir)
	return cmp.Or(rootErr, dirErr, err) == nil && filepath.IsLocal(rel)
}
