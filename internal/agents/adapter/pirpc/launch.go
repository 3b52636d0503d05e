// Package pirpc drives the RPC mode that Pi has, and that OMP, its fork, kept.
// Packages pi and omp add how each is launched.
package pirpc

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

//go:embed extension.js
var extension []byte

// Efforts are for [agent.Info].
var Efforts = []string{"off", "minimal", "low", "medium", "high", "xhigh"}

// A Launch is what is particular to one of the two programs.
type Launch struct {
	Args, Env []string
	// Resume is the flag that opens a session file.
	Resume string
	// Fork is the command that goes back before a prompt.
	Fork string
	// Settled is the event that ends a turn, unless it says that it is not terminal.
	Settled string
	// Describe says all that a tool would do.
	Describe func(Approval) agent.Permission
}

// Start spawns the agent and opens its conversation, which is kept in StateDir.
func Start(ctx context.Context, h *agent.Host, l Launch) (*Session, error) {
	dir := filepath.Join(h.StateDir, "finis")
	if err := writeExtension(dir, h.MCP); err != nil {
		return nil, err
	}
	args := append([]string{"--mode", "rpc", "--extension", dir}, commonArgs(h)...)
	// The file is first written with an answer, which the agent may not have lived to see.
	_, err := os.Stat(h.Resume)
	resumed := !errors.Is(err, fs.ErrNotExist)
	if resumed {
		args = append(args, l.Resume, h.Resume)
	} else if h.Resume != "" {
		h.Emit(agent.Notice{Text: "The agent had not saved its conversation, and begins a new one."})
	}
	p, err := h.Spawn(slices.Concat(args, l.Args), l.Env...)
	if err != nil {
		return nil, err
	}
	s := newSession(h, p.Stdin, l)
	h.Go(func() error { return s.read(p.Stdout) })

	if resumed && h.Rewind != nil && h.Rewind.Dropped != "" { // with no mark, no prompt was stored
		err = s.rewind(ctx, l.Fork)
	} else {
		err = s.open(ctx)
	}
	if h.Context().Err() != nil || errors.Is(err, jsonrpc.ErrClosed) {
		select {
		case <-p.Done():
		case <-ctx.Done():
		}
		if h.Gateway == nil && signedOut.MatchString(p.Stderr()) {
			return nil, h.SignedOut()
		}
	}
	return s, err
}

func commonArgs(h *agent.Host) []string {
	args := []string{"--session-dir", filepath.Join(h.StateDir, "sessions")}
	if h.Model != "" {
		args = append(args, "--model", h.Model)
	}
	if h.Effort != "" {
		args = append(args, "--thinking", h.Effort)
	}
	return args
}

// TerminalArgs are those for [agent.Attacher].
func (l Launch) TerminalArgs(h *agent.Host) []string {
	return slices.Concat(commonArgs(h), []string{l.Resume, h.Resume}, l.Args)
}

func (s *Session) rewind(ctx context.Context, fork string) error {
	data, err := s.call(ctx, command{Type: fork, EntryID: s.host.Rewind.Dropped})
	if err != nil {
		return fmt.Errorf("%w: %w", agent.ErrNotRewound, err)
	}
	if jsonrpc.Decode[command](data).Cancelled {
		return fmt.Errorf("%w: one of its extensions refused", agent.ErrNotRewound)
	}
	return s.open(ctx)
}

func (s *Session) open(ctx context.Context) error {
	data, err := s.call(ctx, command{Type: "get_state"})
	if err != nil {
		return err
	}
	state := jsonrpc.Decode[struct {
		File  string `json:"sessionFile"`
		Model struct {
			Provider string `json:"provider"`
		} `json:"model"`
	}](data)
	switch provider := state.Model.Provider; {
	case s.host.Gateway != nil && provider != Provider:
		return errors.New("it chose a model that is not the gateway's")
	case provider == "" || provider == "unknown":
		return s.host.SignedOut()
	}
	s.host.Emit(agent.Conversation{ID: state.File})
	return nil
}

func writeExtension(dir string, servers []agent.MCPServer) error {
	type server struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
	}
	byName := map[string]server{}
	for _, s := range servers {
		byName[s.Name] = server{s.Command[0], s.Command[1:], s.Variables()}
	}
	if err := agent.WriteJSON(
		filepath.Join(dir, ".mcp.json"),
		map[string]map[string]server{"mcpServers": byName},
	); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "index.js"), extension, 0o600)
}

// Find refuses a conversation that is not a file. It is for [agent.Finder].
func Find(o agent.Options) error {
	if _, err := os.Stat(o.Resume); err != nil || !filepath.IsAbs(o.Resume) {
		return agent.Invalid("this agent's session is the absolute path of a file, and there is none at " + o.Resume)
	}
	return nil
}
