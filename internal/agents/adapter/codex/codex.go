// Package codex drives Codex over its app-server protocol.
package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// Adapter drives Codex.
type Adapter struct{}

var modeArgs = regexp.MustCompile(`^(-[sa]|--(sandbox|ask-for-approval|full-auto|yolo|dangerously-[\w-]+))(=|$)|` +
	`\b(sandbox_mode|sandbox_workspace_write|approval_policy|approvals_reviewer|default_permissions)\b`)

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{
		Name: "Codex", Command: []string{"codex"},
		Install:     "run `npm install -g @openai/codex`",
		SignIn:      "run `codex login`",
		Credentials: []string{"CODEX_ACCESS_TOKEN"},
		Rewind:      true, Compact: true, MCP: true, Gateway: true,
		Plan: true, Images: true, Steer: true, Reasons: true, Asks: true,
		Efforts: []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}, ModeArgs: modeArgs,
	}
}

// Start implements [agent.Adapter].
func (Adapter) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	args, env := command(h.Options)
	p, err := h.Spawn(append([]string{"app-server"}, args...), env...)
	if err != nil {
		return nil, err
	}
	s := newSession(h, p.Stdin)
	h.Go(func() error { return s.conn.Serve(p.Stdout, s.handle, h.Stray) })
	if err := s.greet(ctx); err != nil {
		return nil, err
	}
	return s, s.open(ctx)
}

func (s *session) greet(ctx context.Context) error {
	var hello initializeParams
	hello.Client.Name, hello.Client.Version = "finis", "1"
	hello.Can.Experimental = true // as plan mode is
	if err := s.conn.Call(ctx, "initialize", hello, nil); err != nil {
		return err
	}
	if err := s.conn.Notify("initialized", nil); err != nil || s.host.Gateway != nil {
		return err
	}
	var login struct {
		Account *struct{} `json:"account"`
		Needed  bool      `json:"requiresOpenaiAuth"`
	}
	err := s.conn.Call(ctx, "account/read", struct{}{}, &login)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
		return nil // the first turn will tell
	}
	if err == nil && login.Needed && login.Account == nil {
		return s.host.SignedOut()
	}
	if err == nil && login.Account != nil {
		// The answer has the shape of an update. A login by API key has no plan, and is refused.
		return s.conn.Go("account/rateLimits/read", nil, func(result jsontext.Value, _ error) {
			s.planUsed(jsonrpc.Decode[notification](result).Limits)
		})
	}
	return err
}

// open starts or resumes the thread, and rewinds it.
func (s *session) open(ctx context.Context) error {
	o, method := s.host.Options, "thread/start"
	if o.Resume != "" {
		method = "thread/resume"
	}
	var opened struct {
		Thread struct {
			ID   string `json:"id"`
			Path string `json:"path"`
		} `json:"thread"`
		Model  string `json:"model"`
		Effort string `json:"reasoningEffort"`
	}
	if err := s.conn.Call(ctx, method, threadSettings(o, s.commitProfile(ctx)), &opened); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	if o.Rewind != nil && o.Rewind.Dropped != "" { // without a mark, no turn that goes reached the thread
		revert := turnParams{Thread: opened.Thread.ID, Before: o.Rewind.Dropped}
		if err := s.conn.Call(ctx, "thread/revert", revert, &opened); err != nil {
			return fmt.Errorf("%w: thread/revert: %w", agent.ErrNotRewound, err)
		}
	}
	s.thread = thread{
		id:      opened.Thread.ID,
		model:   opened.Model,
		effort:  cmp.Or(o.Effort, opened.Effort),
		rollout: openRollout(opened.Thread.Path),
	}
	return nil
}
