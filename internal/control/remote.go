package control

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control/relay"
)

// Hosts are the daemons that share a database. [relay.Relay] is the one for PostgreSQL.
type Hosts interface {
	// IsOther reports whether host is a daemon other than this one.
	IsOther(host string) bool
	// Up returns the names of the hosts that are running.
	Up(ctx context.Context) (map[string]bool, error)
	// Ask gives a request to a host's [Service.HandleRemote], and returns its response.
	Ask(ctx context.Context, host string, request []byte) ([]byte, error)
}

// SoleHost is the [Hosts] of a process that reaches no other: a daemon on SQLite, or a command.
type SoleHost struct{}

func (SoleHost) IsOther(string) bool                                 { return false }
func (SoleHost) Up(context.Context) (map[string]bool, error)         { return map[string]bool{}, nil }
func (SoleHost) Ask(context.Context, string, []byte) ([]byte, error) { return nil, relay.ErrDown }

// A remoteRequest is an operation on its way to another daemon.
type remoteRequest[In any] struct {
	Op string `json:"op"`
	In In     `json:"in"`
}

type remoteResponse[Out any] struct {
	Out   Out    `json:"out,omitzero"`
	Error *Error `json:"error,omitzero"`
}

var anyText = jsontext.AllowInvalidUTF8(true)

// mayTravel reports whether p's requests go on to another host. An agent's tree
// is all on one host, and a request that has travelled once must not go round in a ring.
func (p Principal) mayTravel() bool { return p.isOwner() && !p.relayed }

// forward has another daemon carry the operation out.
func (o *Op[In, Out]) forward(ctx context.Context, s *Service, host string, in In) (Out, error) {
	var none Out
	if typed, ok := any(&in).(fromShell); ok {
		*typed.shell() = Shell{} // this machine's environment would be wrong on that one
	}
	request, err := json.Marshal(remoteRequest[In]{o.name, in}, anyText)
	if err != nil {
		return none, err
	}
	text, err := s.Hosts.Ask(ctx, host, request)
	if errors.Is(err, relay.ErrDown) || errors.Is(err, relay.ErrLost) {
		return none, Errorf(Conflict, "the agent's host, %s, %v", host, err)
	}
	if err != nil {
		return none, err
	}
	var response remoteResponse[Out]
	if err := json.Unmarshal(text, &response); err != nil {
		return none, err
	}
	if response.Error != nil {
		return none, response.Error
	}
	return response.Out, nil
}

// HandleRemote is the [relay.Handler] for other daemons' requests.
func (s *Service) HandleRemote(ctx context.Context, request []byte) []byte {
	out, err := s.runRemote(ctx, request)
	response := remoteResponse[any]{Out: out}
	if err != nil {
		response = remoteResponse[any]{Error: AsError(err)}
	}
	text, _ := json.Marshal(response, anyText) // the sender reports an empty one
	return text
}

func (s *Service) runRemote(ctx context.Context, text []byte) (any, error) {
	var request remoteRequest[jsontext.Value]
	if err := json.Unmarshal(text, &request); err != nil {
		return nil, err
	}
	op := operations[request.Op]
	if op == nil || !op.travels() {
		return nil, Errorf(Conflict, "the finis on %s is too old for this command", s.Agents.Host())
	}
	return op.doJSON(ctx, s, Principal{role: RoleOwner, relayed: true}, request.In)
}

func (o *Op[In, Out]) travels() bool { return o.host != nil }

// An agentInput is an input that names an agent or a turn.
type agentInput interface{ target() string }

func (r Ref) target() string     { return r.ID }
func (s Subject) target() string { return s.ID }

// hostOfAgent is the host of an [Op] that only the agent's own daemon can carry out.
func hostOfAgent[In agentInput](s *Service, ctx context.Context, p Principal, in In) (string, error) {
	t, err := s.findAgentOrTurn(ctx, p, in.target())
	if err != nil {
		return "", err
	}
	return s.Agents.HostOf(ctx, t.Agent)
}

// locate says of each agent whether it is another daemon's, and whether that is down.
func (s *Service) locate(ctx context.Context, agents ...*supervisor.Agent) error {
	up, err := s.Hosts.Up(ctx)
	if err != nil {
		return err
	}
	for _, a := range agents {
		a.Elsewhere = s.Hosts.IsOther(a.Host)
		a.HostDown = a.Elsewhere && !up[a.Host]
	}
	return nil
}
