// Package acp drives any agent that speaks version 1 of the Agent Client
// Protocol (https://agentclientprotocol.com), and Gemini CLI in particular.
package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

const version = 1

// An Adapter drives ACP programs. The zero Adapter takes any, whose whole
// command line comes from the options.
type Adapter struct {
	// Name is what people call the agent.
	Name string
}

// Info implements [agent.Adapter]. ACP has no stable way to rewind or compact.
func (a Adapter) Info() agent.Info {
	if a.Name == "" {
		a.Name = "The agent"
	}
	return agent.Info{Name: a.Name, MCP: true, Gateway: true, Images: true, MayLackTools: true}
}

// Start implements [agent.Adapter].
func (Adapter) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	var env []string
	if h.Model != "" {
		env = append(env, "FINIS_MODEL="+h.Model)
	}
	if g := h.Gateway; g != nil { // in the variables that the vendors' SDKs read
		env = append(env, "FINIS_GATEWAY_URL="+g.URL, "FINIS_GATEWAY_KEY="+g.Key,
			"ANTHROPIC_BASE_URL="+g.URL, "ANTHROPIC_API_KEY="+g.Key,
			"OPENAI_BASE_URL="+g.URL+"/v1", "OPENAI_API_KEY="+g.Key,
			"GOOGLE_GEMINI_BASE_URL="+g.URL, "GEMINI_API_KEY="+g.Key)
	}
	s := &session{host: h}
	opened, err := s.start(ctx, nil, env)
	if err == nil && h.Model != "" {
		err = s.choose(ctx, opened)
	}
	return s, err
}

// opened is the answer to session/new, load and resume.
type opened struct {
	SessionID string    `json:"sessionId"`
	Models    *struct{} `json:"models"`
	Options   []struct {
		ID       string `json:"id"`
		Category string `json:"category"`
	} `json:"configOptions"`
}

type abilities struct {
	Load    bool `json:"loadSession"`
	Session struct {
		Resume *struct{} `json:"resume"`
	} `json:"sessionCapabilities"`
	Prompt struct {
		Images bool `json:"image"`
	} `json:"promptCapabilities"`
}

func (s *session) start(ctx context.Context, args, env []string) (o opened, err error) {
	h := s.host
	p, err := h.Spawn(args, env...)
	if err != nil {
		return o, err
	}
	s.conn = jsonrpc.NewConn(p.Stdin, jsonrpc.V2)
	h.Go(func() error { return s.conn.Serve(p.Stdout, s.handle, h.Stray) })

	var hello struct {
		Version int       `json:"protocolVersion"`
		Can     abilities `json:"agentCapabilities"`
	}
	err = s.conn.Call(ctx, "initialize", struct {
		Version int      `json:"protocolVersion"`
		Can     struct{} `json:"clientCapabilities"`
	}{Version: version}, &hello)
	if err == nil && hello.Version != version {
		err = fmt.Errorf("it speaks ACP version %d, and finis speaks %d", hello.Version, version)
	}
	if err == nil {
		s.images = hello.Can.Prompt.Images
		o, err = s.open(ctx, hello.Can)
	}
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok && e.Code == authRequired {
		h.Emit(agent.Notice{Text: e.Message})
		err = h.SignedOut()
	}
	return o, err
}

func (s *session) open(ctx context.Context, can abilities) (o opened, err error) {
	h := s.host
	method := "session/new"
	switch {
	case h.Resume == "":
	case can.Session.Resume != nil:
		method, s.id = "session/resume", h.Resume
	case can.Load:
		method, s.id = "session/load", h.Resume
	default:
		h.Emit(agent.Notice{Text: "The agent cannot resume a conversation, so this is a new one."})
	}
	err = s.conn.Call(ctx, method, struct {
		ID  string      `json:"sessionId,omitzero"`
		Dir string      `json:"cwd"`
		MCP []mcpServer `json:"mcpServers"`
	}{s.id, h.Dir, mcpServers(h.MCP)}, &o)
	switch {
	case err != nil:
		return o, err
	case method == "session/load":
		s.awaitReplay(ctx)
	case method == "session/new":
		s.id = o.SessionID
		if s.id == "" {
			return o, errors.New("it gave no session id")
		}
	}
	h.Emit(agent.Conversation{ID: s.id})
	return o, nil
}

// awaitReplay returns once a round trip brings no more history. Gemini CLI goes
// on replaying after it has answered, which would read as the next turn's words.
func (s *session) awaitReplay(ctx context.Context) {
	for seen := int64(-1); seen != s.updates.Load() && ctx.Err() == nil; {
		seen = s.updates.Load()
		trip, cancel := context.WithTimeout(ctx, time.Second)
		_ = s.conn.Call(trip, "_finis/ping", struct{}{}, nil) // a refusal does as well
		cancel()
	}
}

// choose selects the model, in whichever way the agent offers.
func (s *session) choose(ctx context.Context, o opened) error {
	type choice struct {
		ID     string `json:"sessionId"`
		Option string `json:"configId,omitzero"`
		Value  string `json:"value,omitzero"`
		Model  string `json:"modelId,omitzero"`
	}
	for _, option := range o.Options {
		if option.Category == "model" {
			return s.conn.Call(
				ctx,
				"session/set_config_option",
				choice{ID: s.id, Option: option.ID, Value: s.host.Model},
				nil,
			)
		}
	}
	if o.Models != nil {
		return s.conn.Call(ctx, "session/set_model", choice{ID: s.id, Model: s.host.Model}, nil)
	}
	s.host.Emit(agent.Notice{Text: "The agent offers no choice of model. It was given FINIS_MODEL."})
	return nil
}

type mcpServer struct {
	Name    string     `json:"name"`
	Command string     `json:"command"`
	Args    []string   `json:"args"`
	Env     []variable `json:"env"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func mcpServers(servers []agent.MCPServer) (all []mcpServer) {
	for _, s := range servers {
		m := mcpServer{Name: s.Name, Command: s.Command[0], Args: s.Command[1:]}
		for _, kv := range s.Env {
			name, value, _ := strings.Cut(kv, "=")
			m.Env = append(m.Env, variable{name, value})
		}
		all = append(all, m)
	}
	return all
}
