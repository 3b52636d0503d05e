package control

import (
	"context"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/turn"
	"github.com/finis/finis/money"
)

// A Launch describes an agent to start, and its first prompt.
type Launch struct {
	Kind      string     `json:"kind" jsonschema:"claude, codex, gemini, opencode, pi, omp, or a name in the configuration. With auto, several with commas between them take over from one another at a usage limit."`
	Prompt    string     `json:"prompt"`
	Dir       string     `json:"cwd,omitzero" jsonschema:"The absolute path of its folder. A child's default is its parent's."`
	Model     string     `json:"model,omitzero"`
	Mode      agent.Mode `json:"mode,omitzero" jsonschema:"What it may do unasked: plan, default, edits or full."`
	Gateway   bool       `json:"gateway,omitzero" jsonschema:"Send its model calls through finis."`
	Budget    *money.USD `json:"budget_usd,omitzero" jsonschema:"Dollars for it and its descendants. Implies gateway."`
	Team      string     `json:"team,omitzero" jsonschema:"The team whose limits bind it too. Implies gateway. Only the owner may give one."`
	MaxTurns  int        `json:"max_turns,omitzero" jsonschema:"The most model calls for each prompt, with its automatic steps."`
	TimeoutMS int64      `json:"timeout_ms,omitzero" jsonschema:"The longest that each prompt may take, with its automatic steps and without the waits."`
	Worktree  bool       `json:"worktree,omitzero" jsonschema:"Give it a git worktree and branch of its own, from cwd's commit."`
	Auto      bool       `json:"auto,omitzero" jsonschema:"Let finis take each ending's next step, within caps."`

	Name  string `json:"name,omitzero" jsonschema:"Serves wherever its id does, and names its branch. The default comes from the prompt."`
	Base  string `json:"base,omitzero" jsonschema:"The branch or commit at which its worktree starts."`
	Setup string `json:"setup,omitzero" jsonschema:"A shell command that makes its worktree ready. It runs unasked, before the agent starts."`

	Check          string `json:"check,omitzero" jsonschema:"A shell command that must exit with 0 for a turn to finish. It runs unasked in the agent's folder, and the agent may run it too."`
	CheckTimeoutMS int64  `json:"check_timeout_ms,omitzero" jsonschema:"The longest that the check may run. The default is 30 minutes."`

	Effort  string   `json:"effort,omitzero" jsonschema:"How hard the model thinks, such as low, medium or high."`
	Args    []string `json:"args,omitzero" jsonschema:"More arguments for the agent's own program."`
	Session string   `json:"session,omitzero" jsonschema:"The agent's own id of a session that was begun outside finis."`
	Pictures
	Shell
}

// Pictures go with a prompt. Each is a PNG, JPEG, GIF or WebP image.
type Pictures struct {
	Images []string `json:"images,omitzero" jsonschema:"The absolute paths of files on the agent's host."`
	Pasted [][]byte `json:"-"` // into a page
}

// Spec says how the agent is run.
func (in Launch) Spec() supervisor.Spec {
	return supervisor.Spec{
		Kind:      strings.TrimSpace(in.Kind),
		Dir:       in.Dir,
		Model:     strings.TrimSpace(in.Model),
		Mode:      in.Mode,
		Gateway:   in.Gateway,
		Budget:    in.Budget,
		Team:      strings.TrimSpace(in.Team),
		MaxTurns:  in.MaxTurns,
		TimeoutMS: in.TimeoutMS,
		Worktree:  in.Worktree,
		Auto:      in.Auto,

		Name:  strings.TrimSpace(in.Name),
		Base:  strings.TrimSpace(in.Base),
		Setup: in.Setup,

		Check:          in.Check,
		CheckTimeoutMS: in.CheckTimeoutMS,

		Effort:  in.Effort,
		Args:    in.Args,
		Session: strings.TrimSpace(in.Session),
		Images:  in.Images,
	}
}

// A Queued names a turn that has been committed.
type Queued struct {
	Agent string `json:"agent"`
	Turn  string `json:"turn"`
	From  int64  `json:"from,omitzero" jsonschema:"Set if the prompt went to the running turn: where its transcript goes on."`
}

// Run makes an agent that asks the parent of the new one.
var Run = declare(Op[Launch, Queued]{
	name:     "run",
	summary:  "Start an agent and its first turn.",
	access:   ownerAndAgents,
	needs:    needsSupervisor,
	restrict: (*Service).restrictRun,
	run:      (*Service).run,
})

func (s *Service) restrictRun(ctx context.Context, p Principal, in Launch) error {
	if in.Team != "" && !p.isOwner() {
		return Errorf(Forbidden, "only the owner may choose an agent's team; a child is under its parent's")
	}
	if in.Session != "" || len(in.Images)+len(in.Args) > 0 {
		return s.requireFullMode(ctx, p, "give a session, an image or extra arguments")
	}
	if in.Setup != "" {
		return s.requireFullMode(ctx, p, "give a setup")
	}
	if in.Check != "" {
		return s.requireFullMode(ctx, p, "give a check")
	}
	return nil
}

func (s *Service) run(ctx context.Context, p Principal, in Launch) (Queued, error) {
	spec := in.Spec()
	spec.Parent = p.agent
	if _, err := s.teamOrOwn(ctx, p, spec.Team); err != nil {
		return Queued{}, err
	}
	t, err := s.Agents.Run(ctx, spec, supervisor.Prompt{Text: in.Prompt, Images: in.Pasted, By: p.name(), Env: in.Env})
	return Queued{Agent: t.Agent, Turn: t.ID}, err
}

// A Message is a prompt for an agent that exists.
type Message struct {
	Ref
	Prompt  string `json:"prompt"`
	Replace bool   `json:"replace,omitzero" jsonschema:"End the running turn for this prompt."`
	Now     bool   `json:"now,omitzero" jsonschema:"Give it to the running turn, without ending that. If none runs, it is queued."`
	Pictures
	Shell
}

var Send = declare(Op[Message, Queued]{
	name:     "send",
	summary:  "Queue a prompt, end the running turn for it, or answer the agent's question.",
	access:   ownerAndAgents,
	needs:    needsSupervisor,
	restrict: (*Service).restrictSend,
	host:     hostOfAgent[Message],
	run:      (*Service).send,
})

func (s *Service) restrictSend(ctx context.Context, p Principal, in Message) error {
	if len(in.Images) > 0 {
		return s.requireFullMode(ctx, p, "give an image")
	}
	return nil
}

func (s *Service) send(ctx context.Context, p Principal, in Message) (Queued, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return Queued{}, err
	}
	images, err := supervisor.ReadImages(in.Images)
	if err != nil {
		return Queued{}, err
	}
	t, err := s.Agents.Send(ctx, id, supervisor.Prompt{
		Text:    in.Prompt,
		Images:  append(images, in.Pasted...),
		By:      p.name(),
		Replace: in.Replace,
		Now:     in.Now,
		Env:     in.Env,
	})
	queued := Queued{Agent: t.Agent, Turn: t.ID}
	if t.Phase == turn.Running {
		queued.From = t.Offset
	}
	return queued, err
}

// A Resumption names an agent to resume.
type Resumption struct {
	Ref
	Budget *money.USD `json:"budget_usd,omitzero" jsonschema:"Its new budget, in which what it has spent counts. Only the owner may give one."`
	Kind   string     `json:"kind,omitzero" jsonschema:"Another agent, which is told the task and what has been done."`
	Model  string     `json:"model,omitzero" jsonschema:"The model that it uses from now on."`
	Shell
}

var Resume = declare(Op[Resumption, Queued]{
	name:     "resume",
	summary:  "Take the last ending's next step.",
	access:   ownerAndAgents,
	needs:    needsSupervisor,
	restrict: (*Service).restrictResume,
	host:     hostOfAgent[Resumption],
	run:      (*Service).resume,
})

func (s *Service) restrictResume(_ context.Context, p Principal, in Resumption) error {
	if in.Budget != nil && !p.isOwner() {
		return Errorf(Forbidden, "only the owner may change an agent's budget")
	}
	return nil
}

func (s *Service) resume(ctx context.Context, p Principal, in Resumption) (Queued, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return Queued{}, err
	}
	t, err := s.Agents.Resume(ctx, id, supervisor.Resumption{
		By:     p.name(),
		Env:    in.Env,
		Budget: in.Budget,
		Kind:   strings.TrimSpace(in.Kind),
		Model:  strings.TrimSpace(in.Model),
	})
	queued := Queued{Agent: t.Agent, Turn: t.ID}
	if err != nil || in.Budget == nil {
		return queued, err
	}
	// The budget's hooks have fired for the old limit, and may fire again for the new one.
	key, err := s.Keys.Get(ctx, id)
	if err != nil {
		return queued, err
	}
	return queued, s.Hooks.NewBudget(ctx, key.ID)
}
