package mcp

import (
	"fmt"
	"path/filepath"
	"strconv"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/money"
)

type startArgs struct {
	Agent    string   `json:"agent" jsonschema:"claude, codex, gemini, opencode, pi, omp, or a name in finis's configuration. With auto, several with commas between them take over at a usage limit."`
	Prompt   string   `json:"prompt" jsonschema:"The whole task. The agent sees nothing of your conversation."`
	Dir      string   `json:"cwd,omitzero" jsonschema:"Its folder. The default is yours."`
	Model    string   `json:"model,omitzero"`
	Mode     string   `json:"mode,omitzero" jsonschema:"What it may do unasked: default, edits or full. No looser than your own."`
	Auto     bool     `json:"auto,omitzero" jsonschema:"Let finis go on after a cut-off, a limit or a restart."`
	Worktree bool     `json:"worktree,omitzero" jsonschema:"Give it a git worktree and a branch of its own."`
	Gateway  bool     `json:"gateway,omitzero" jsonschema:"Send its model calls through finis."`
	Budget   *float64 `json:"budget_usd,omitzero" jsonschema:"The most that it and its descendants may spend."`
	MaxTurns int32    `json:"max_turns,omitzero" jsonschema:"The most model calls for each prompt."`
	Timeout  int32    `json:"timeout_seconds,omitzero" jsonschema:"The longest that each prompt may take."`

	Name  string `json:"name,omitzero" jsonschema:"Serves wherever its id does, and names its branch."`
	Base  string `json:"base,omitzero" jsonschema:"The branch or commit at which its worktree starts."`
	Setup string `json:"setup,omitzero" jsonschema:"A shell command that makes its worktree ready. It needs your mode to be full."`

	Check        string   `json:"check,omitzero" jsonschema:"A shell command that must exit with 0 for its turn to finish. It needs your mode to be full."`
	Effort       string   `json:"effort,omitzero" jsonschema:"How hard its model thinks, such as low, medium or high."`
	Images       []string `json:"images,omitzero" jsonschema:"The absolute paths of images for the prompt. They need your mode to be full."`
	Args         []string `json:"args,omitzero" jsonschema:"More arguments for its program. They need your mode to be full."`
	Session      string   `json:"session,omitzero" jsonschema:"Its own id of a session to go on with. It needs your mode to be full."`
	CheckTimeout int32    `json:"check_timeout_seconds,omitzero"`
}

type idArgs struct {
	ID string `json:"id" jsonschema:"The agent's id."`
}

type sendArgs struct {
	idArgs
	Prompt  string `json:"prompt"`
	Replace bool   `json:"replace,omitzero" jsonschema:"End its running turn for this prompt."`
	Now     bool   `json:"now,omitzero" jsonschema:"Give it to the running turn, without ending that."`
}

type waitArgs struct {
	ID      string `json:"id" jsonschema:"An agent's id, for its last turn; or a turn's id."`
	Timeout int32  `json:"timeout_seconds,omitzero" jsonschema:"The default is 50."`
}

func (s Server) addTools(to *sdk.Server) {
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true}
	ref := func(a idArgs) (control.Ref, error) { return control.Ref{ID: a.ID}, nil }

	tool(s, to, &sdk.Tool{
		Name: "start", Description: "Start an agent on a prompt. Returns its id and its turn's at once.",
	}, api.Run, s.launch)
	tool(s, to, &sdk.Tool{
		Name:        "send",
		Description: "Queue another prompt for an agent, or answer its question. Returns the turn's id at once.",
	}, api.Send, func(a sendArgs) (control.Message, error) {
		return control.Message{Ref: control.Ref{ID: a.ID}, Prompt: a.Prompt, Replace: a.Replace, Now: a.Now}, nil
	})
	tool(s, to, &sdk.Tool{
		Name: "wait", Annotations: reads,
		Description: `Wait for a turn, and get its ending, cost and last message under "ended". ` +
			`If the time runs out or the agent needs input, you get its "state" instead, and it goes on.`,
	}, api.Poll, func(a waitArgs) (control.Poll, error) {
		return control.Poll{Subject: control.Subject{ID: a.ID}, TimeoutMS: int64(a.Timeout) * 1000}, nil
	})
	tool(s, to, &sdk.Tool{
		Name:        "inspect",
		Annotations: reads,
		Description: "Read an agent's state, its turns with their endings, and its open requests.",
	}, api.InspectAgent, ref)
	tool(s, to, &sdk.Tool{
		Name:        "list",
		Annotations: reads,
		Description: "List the agents within your reach, with each one's state and last ending.",
	}, api.ListAgents, func(struct{}) (control.AgentQuery, error) { return control.AgentQuery{}, nil })
	tool(s, to, &sdk.Tool{
		Name:        "stop",
		Description: "End an agent's running turn and its queued ones. It can be sent more prompts later.",
	}, api.Stop, ref)
}

func (s Server) launch(a startArgs) (control.Launch, error) {
	in := control.Launch{
		Kind:           a.Agent,
		Prompt:         a.Prompt,
		Dir:            a.Dir,
		Model:          a.Model,
		Mode:           agent.Mode(a.Mode),
		Auto:           a.Auto,
		Worktree:       a.Worktree,
		Gateway:        a.Gateway,
		MaxTurns:       int(a.MaxTurns),
		TimeoutMS:      int64(a.Timeout) * 1000,
		Name:           a.Name,
		Base:           a.Base,
		Setup:          a.Setup,
		Check:          a.Check,
		CheckTimeoutMS: int64(a.CheckTimeout) * 1000,
		Effort:         a.Effort,
		Args:           a.Args,
		Session:        a.Session,
		Pictures:       control.Pictures{Images: a.Images},
	}
	// The daemon knows a parent's folder better than this process does.
	if inherits := s.Supervised && a.Dir == ""; !inherits && !filepath.IsAbs(a.Dir) {
		in.Dir = filepath.Join(s.Dir, a.Dir)
	}
	if a.Budget != nil {
		in.Budget = new(money.USD)
		if err := in.Budget.UnmarshalText(strconv.AppendFloat(nil, *a.Budget, 'f', -1, 64)); err != nil {
			return in, fmt.Errorf("budget_usd: %w", err)
		}
	}
	return in, nil
}
