// Package claude drives Claude Code over its stream-json protocol.
package claude

import (
	"context"
	"regexp"
	"slices"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// Adapter drives Claude Code.
type Adapter struct{}

var (
	efforts  = []string{"low", "medium", "high", "xhigh", "max"}
	modeArgs = regexp.MustCompile(
		`^--(permission-mode|permission-prompt-tool|(allow-)?dangerously-skip-permissions)(=|$)`)
)

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{
		Name: "Claude Code", Command: []string{"claude"},
		Install: "run `npm install -g @anthropic-ai/claude-code`",
		SignIn:  "run `claude` and sign in, or set ANTHROPIC_API_KEY",
		Credentials: []string{
			"ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
			"AWS_BEARER_TOKEN_BEDROCK",
		},
		Rewind: true, Compact: true, MCP: true, Gateway: true,
		Plan: true, Images: true, Steer: true, Reasons: true, Asks: true,
		Efforts: efforts, ModeArgs: modeArgs,
	}
}

// Start implements [agent.Adapter].
func (Adapter) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	place, err := resume(h.Options)
	if err != nil {
		return nil, err
	}
	args, env, err := prepare(h.Options, supervised(h.Options))
	if err != nil {
		return nil, err
	}
	p, err := h.Spawn(slices.Concat(protocolArgs, args, place), env...)
	if err != nil {
		removeSecrets(h.StateDir)
		return nil, err
	}
	s := newSession(h, p.Stdin)
	h.Go(func() error {
		defer removeSecrets(h.StateDir)
		defer s.settle(jsonrpc.ErrClosed)
		return jsonrpc.ReadLines(p.Stdout, s.read, h.Stray)
	})
	if err := s.control(initializeID, request{Subtype: "initialize"}); err != nil {
		return nil, err
	}
	select {
	case err = <-s.ready:
	case <-ctx.Done():
		err = ctx.Err()
		if h.Context().Err() != nil {
			err = <-s.ready // its last words say why it left
		}
	}
	return s, err
}

// notStarted explains a result that comes in place of the answer to initialize.
func notStarted(m *message) error {
	text := "Claude Code refused to start; its message is in the agent's log"
	if m.StartupFailure == "resume_target_not_found" {
		text = "Claude Code no longer has this conversation: start a new agent"
	}
	e := end.Ending{Reason: end.Error, Source: end.FromAgent, Code: end.AgentNotStarted}
	return &agent.StartError{Ending: e.Fill(), Message: text}
}
