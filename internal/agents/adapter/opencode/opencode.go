// Package opencode drives OpenCode through its HTTP server, which it starts on
// a free loopback port behind a random password.
//
// Versions 1 and 2 are both called opencode and take the same settings, but
// have different APIs. The line with which the server greets tells them apart.
// Each has a [protocol] for its requests and a pure [reader] for its events;
// the launch, the session, permissions and the table of endings are shared.
package opencode

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/base/proc"
)

// Adapter drives whichever version of OpenCode its command names.
type Adapter struct{}

// Info implements [agent.Adapter].
func (Adapter) Info() agent.Info {
	return agent.Info{
		Name: "OpenCode", Command: []string{"opencode"},
		Install:     "run `npm install -g opencode-ai`, or `npm install -g @opencode/cli` for version 2",
		SignIn:      "run `opencode auth login`",
		Credentials: []string{"OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT", "OPENCODE_CONSOLE_TOKEN"},
		Rewind:      true, Compact: true, MCP: true, Gateway: true,
		Plan: true, Images: true, Steer: true, Reasons: true, Asks: true,
		NeedsModel: true,
	}
}

// Start implements [agent.Adapter].
func (Adapter) Start(ctx context.Context, h *agent.Host) (agent.Session, error) {
	m, err := chooseModel(h.Options)
	if err != nil {
		return nil, err
	}
	c := &conversation{id: h.Resume, dir: h.Dir, model: m}
	p, err := launch(ctx, h, c)
	if err != nil {
		return nil, err
	}
	s := &session{conversation: c, host: h, protocol: p}
	s.planning.Store(h.Mode == agent.ModePlan)
	if err := s.listen(ctx); err != nil {
		return nil, err
	}
	if err := p.open(ctx); err != nil {
		return nil, err
	}
	h.Emit(agent.Conversation{ID: c.id})
	if r := h.Rewind; r != nil && r.Dropped != "" { // without a mark, OpenCode never stored those prompts
		if err := p.forget(ctx, r.Dropped); err != nil {
			return nil, fmt.Errorf("%w: %w", agent.ErrNotRewound, err)
		}
	}
	return s, nil
}

// Terminal implements [agent.Attacher]. Without --standalone, version 2 would
// use a shared server, which lacks these settings and outlives the terminal.
func (Adapter) Terminal(h *agent.Host) (args, env []string, err error) {
	config, err := settings(h.Options, h.Getenv(configVar))
	if err != nil {
		return nil, nil, err
	}
	program, err := proc.Spec{Command: h.Command, Env: h.Env}.Find()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), versionTimeout)
	defer cancel()
	ask := exec.CommandContext(ctx, program, slices.Concat(h.Command[1:], []string{"--version"})...)
	ask.Env = h.Env
	version, err := ask.Output()
	args = []string{"--session", h.Resume}
	if !isVersion1.Match(version) {
		args = append(args, "--standalone")
	}
	return args, []string{configVar + "=" + config, "OPENCODE_DISABLE_AUTOUPDATE=1"}, err
}

const versionTimeout = 20 * time.Second

var isVersion1 = regexp.MustCompile(`^\D*1\.`)

// launch starts the server for c, and returns the protocol that it speaks.
func launch(ctx context.Context, h *agent.Host, c *conversation) (protocol, error) {
	config, err := settings(h.Options, h.Getenv(configVar))
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	c.server = server{url: "http://" + net.JoinHostPort(loopback, port), password: rand.Text()}
	shell := newGuard(h)
	if err := shell.write(v1Unasked); err != nil {
		return nil, err
	}
	env := append(shell.env(), configVar+"="+config, "OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_SERVER_USERNAME="+username, "OPENCODE_SERVER_PASSWORD="+c.password, "OPENCODE_PASSWORD="+c.password)
	process, err := h.Spawn([]string{"serve", "--hostname", loopback, "--port", port}, env...)
	if err != nil {
		return nil, err
	}

	// Nothing is sent before the greeting, which proves that the port is OpenCode's.
	greetings := map[string]protocol{
		"opencode server listening on " + c.url: v1{c},
		"server listening on " + c.url:          v2{c},
	}
	greeted := make(chan protocol, 1)
	var once sync.Once
	h.Go(func() error {
		return jsonrpc.ReadLines(process.Stdout, h.Stray, func(line []byte) {
			if p, ok := greetings[strings.TrimSpace(string(line))]; ok {
				once.Do(func() { greeted <- p })
			} else {
				h.Stray(line)
			}
		})
	})
	select {
	case p := <-greeted:
		if _, isV2 := p.(v2); isV2 {
			return p, shell.write(v2Unasked)
		}
		return p, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

const loopback = "127.0.0.1"

// freePort is needed since version 1, given port 0, takes 4096, where the
// user's own clients look for the user's own server.
func freePort() (string, error) {
	l, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	_, port, err := net.SplitHostPort(l.Addr().String())
	return port, err
}
