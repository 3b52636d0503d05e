// Package codex drives Codex over its app-server protocol.
package codex

import (
	"context"
	"errors"
	"fmt"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// Adapter drives Codex.
type Adapter struct{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{
		Name: "Codex", Command: []string{"codex"},
		Install:     "run `npm install -g @openai/codex`",
		SignIn:      "run `codex login`",
		Credentials: []string{"CODEX_ACCESS_TOKEN"},
		Rewind:      true, Compact: true, MCP: true, Gateway: true,
	}
}

// Start implements [agent.Adapter].
func (Adapter) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	args, env := command(h.Gateway)
	p, err := h.Spawn(args, env...)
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
			ID string `json:"id"`
		} `json:"thread"`
	}
	if err := s.conn.Call(ctx, method, threadSettings(o), &opened); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	s.thread = opened.Thread.ID
	if o.Rewind == nil || o.Rewind.Dropped == "" { // no turn that goes reached the thread
		return nil
	}
	if err := s.conn.Call(ctx, "thread/revert", turnParams{Thread: s.thread, Before: o.Rewind.Dropped}, nil); err != nil {
		return fmt.Errorf("%w: thread/revert: %w", agent.ErrNotRewound, err)
	}
	return nil
}
