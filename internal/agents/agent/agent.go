// Package agent is the contract between the supervisor and the adapters, each
// of which drives one kind of coding agent on its machine protocol.
//
// An adapter reports facts and decides nothing. It does not know who stopped a
// turn, counts no steps, sets no deadline on a turn, never retries and never
// ends the process: the supervisor does all that, alike for every agent.
//
// [Start] gives an [Adapter] a [Host], through which it spawns the one process
// and reads from it. Each prompt comes as a [Turn], which takes that turn's
// events until [Ended] and drops any that come later. Reload, rewind and
// resuming after a crash are all a new Start with [Options.Resume].
//
// Package agenttest holds the suite that every adapter must pass.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/finis/finis/llm"
)

// An Adapter drives one kind of agent. It keeps no state between starts.
type Adapter interface {
	// Info says what is known without starting anything.
	Info() Info
	// Start spawns the agent through h, opens or resumes the conversation, and
	// returns when it can take a prompt. ctx bounds only that; use
	// [Host.Context] for what lasts. After an error the process is ended for it.
	// Return a [*StartError] where the cause is known, as [Host.SignedOut] does.
	Start(ctx context.Context, h *Host) (Session, error)
}

// A Session is a conversation in a running process. Its methods are called one
// at a time, but alongside the adapter's own readers. Each returns once its
// message is on its way; ctx ends with the process.
type Session interface {
	// Prompt begins t. It is not called again before t has [Ended]. If the
	// process dies first, report nothing: [Exited] says so.
	Prompt(ctx context.Context, t *Turn) error
	// Interrupt asks the agent to end the running turn, which should then be
	// reported as the agent tells it. It also withdraws open permission
	// requests, and may come straight after Prompt or after the turn has ended.
	Interrupt(ctx context.Context) error
	// Permit answers the [Permission] with that id. A denial should let the
	// turn go on, where the agent allows that. The [Host] remembers what
	// [AllowAlways] grants, so allow only this one request for it too.
	Permit(ctx context.Context, id string, d Decision) error
}

// An Answerer is a [Session] that reports a [Question].
type Answerer interface {
	// Answer replies to the question with that id. [Question.Answers] shares text among its items.
	Answer(ctx context.Context, id, text string) error
}

// A Steerer is a [Session] whose running turn can take another prompt.
type Steerer interface {
	// Steer gives the agent text to read before its next model call. It returns
	// [ErrTurnOver] if the turn can no longer take it.
	Steer(ctx context.Context, text string) error
}

// A Denier is a [Session] that can tell the agent why a request is denied.
type Denier interface {
	// Deny is [Session.Permit] with [Deny] and a reason, which is not empty.
	Deny(ctx context.Context, id, reason string) error
}

// ErrTurnOver says that a prompt came too late for the turn that it was meant to join.
var ErrTurnOver = errors.New("the turn is over")

// ErrNotOffered is returned by [Session.Permit] if the agent has no way to
// allow the request as decided, which was therefore denied.
var ErrNotOffered = errors.New("the agent offers no way to allow this only once")

// Info describes a kind of agent.
type Info struct {
	// Name is for people: "Claude Code".
	Name string
	// Command is used when [Options.Command] is empty. It names the program;
	// the adapter adds the arguments that its protocol needs.
	Command []string
	// Install and SignIn say how to mend a missing and a signed-out agent, in
	// the imperative: "run `npm install -g …`".
	Install, SignIn string
	// Credentials names variables, beyond the providers' usual keys, with which
	// the agent could go round the gateway. They are withheld when it is on.
	Credentials []string
	// NeedsModel says that it has no default model behind the gateway.
	NeedsModel bool
	// MayLackTools says that its main loop may offer the model no tools. For any
	// other agent, a call without tools is a side call, such as for a title.
	MayLackTools bool
	// RollsBack says that it drops a prompt from its history if the first call for it
	// fails, and the prompt with all its work if it is interrupted in a call.
	RollsBack bool

	// What the adapter can do. Anything else is refused before it starts.
	Rewind  bool // honours [Options.Rewind]
	Compact bool // honours [Turn.Compact]
	MCP     bool // honours [Options.MCP]
	Gateway bool // honours [Options.Gateway]
	Plan    bool // honours [ModePlan]
	Images  bool // honours [Turn.Images]
	Steer   bool // its session is a [Steerer]
	Reasons bool // its session is a [Denier] or a [Steerer], and so hears why it was denied
	Asks    bool // reports a [Question]
	// Efforts are the values of [Options.Effort], from least to most.
	Efforts []string
	// ModeArgs matches the arguments that would change what the agent may do
	// unasked. It is nil if there are none, or none are known.
	ModeArgs *regexp.Regexp
}

// Options say how to start an agent.
type Options struct {
	// Command replaces [Info.Command].
	Command []string
	// Env is the whole environment, to which [Host.Spawn] may add.
	Env []string
	// Dir is the absolute folder in which the agent works.
	Dir string
	// StateDir is an owner-only folder for this agent alone, which exists and
	// lasts across starts. Settings go here, never among the user's own.
	StateDir string
	// Model is empty for the agent's default, unless [Info.NeedsModel] applies.
	Model string
	Mode  Mode
	// Effort is one of [Info.Efforts], or empty for the agent's default.
	Effort string
	// Args go on the command line after the adapter's own.
	Args []string
	// Check is a shell command that the agent may run in Dir unasked, in any mode.
	Check string
	// Gateway is nil when the agent uses its own login.
	Gateway *Gateway
	MCP     []MCPServer
	// Mark goes on the process, through [Host.Spawn].
	Mark uint64

	// Resume is the last [Conversation.ID] reported, or empty for a new
	// conversation. It is only given once a prompt was sent there. History that
	// the agent replays belongs to no turn, and so is dropped.
	Resume string
	// Rewind, with Resume, asks to forget the last turns before Start returns.
	// Files are left alone. Report the [Conversation] again if its id changes.
	Rewind *Rewind
}

// A Gateway is where all of the agent's model calls must go, whatever the
// user's settings say.
type Gateway struct {
	// URL has no path: "http://127.0.0.1:7878".
	URL string
	// Key must stay out of command lines, which other users can read.
	Key string
	// Dialect is that of the model's first route, for an agent that can choose,
	// and Model its limits. Either may be zero.
	Dialect llm.Dialect
	Model   llm.Model
	// Retries is how often the agent may repeat a call itself. The gateway retries
	// what fails at once, but cannot take back an answer that breaks off.
	Retries int
}

// An MCPServer is a program that serves tools over standard input and output.
type MCPServer struct {
	Name    string
	Command []string
	Env     []string // NAME=value; may hold a token
}

// Variables returns Env by name, as agents' settings have it.
func (m MCPServer) Variables() map[string]string {
	vars := make(map[string]string, len(m.Env))
	for _, kv := range m.Env {
		name, value, _ := strings.Cut(kv, "=")
		vars[name] = value
	}
	return vars
}

// A Rewind names the place to go back to, in each way that some agent needs.
// At least one turn is kept: going back further is a new conversation.
type Rewind struct {
	// Kept is the last [Mark] among the turns that stay, and Dropped that of the
	// earliest turn to go that has one. Either is empty if there was none.
	Kept, Dropped string
	// Prompts is how many of the prompts that were sent are to go.
	Prompts int
}

// KeptUnmarked is [Rewind.Kept] if all that stays was said outside finis.
const KeptUnmarked = "unmarked"

// A Mode says what an agent may do without asking.
type Mode string

// The modes, from strict to loose.
const (
	ModePlan    Mode = "plan"    // read and make a plan, and once that is approved go on as [ModeDefault]
	ModeDefault Mode = "default" // read, and what the user's own rules allow; as is the zero Mode
	ModeEdits   Mode = "edits"   // edit files in its folder
	ModeFull    Mode = "full"    // anything
)

var modes = []Mode{ModePlan, ModeDefault, ModeEdits, ModeFull}

// ParseMode reads a mode's name. The empty name is [ModeDefault].
func ParseMode(s string) (Mode, error) {
	m := Mode(strings.ToLower(s))
	if m == "" {
		return ModeDefault, nil
	}
	if !slices.Contains(modes, m) {
		return "", fmt.Errorf("%.40q is not a mode; use plan, default, edits or full", s)
	}
	return m, nil
}

// Looser reports whether m allows more than other.
func (m Mode) Looser(other Mode) bool {
	return slices.Index(modes, cmp.Or(m, ModeDefault)) > slices.Index(modes, cmp.Or(other, ModeDefault))
}

// A Decision answers a [Permission].
type Decision string

// The decisions.
const (
	Allow       Decision = "allow"
	AllowAlways Decision = "always" // also grants [Permission.Always], for as long as the agent exists
	Deny        Decision = "deny"
)
