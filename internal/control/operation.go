package control

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/base/home"
)

// An Op is the one declaration of an operation. In is a struct.
type Op[In, Out any] struct {
	name    string
	summary string
	// access lists the roles that may call it. The operation itself keeps a caller
	// within its reach, through [Service.findAgent] and its like.
	access Access
	// needs is what must be running on the host that carries it out.
	needs requirement
	// restrict, if set, refuses the inputs that only some of those roles may give.
	restrict func(*Service, context.Context, Principal, In) error
	// host, if set, names the daemon that must carry it out. The owner's request travels there.
	host func(*Service, context.Context, Principal, In) (string, error)
	// run does the work. Errors of the supervisor's need no translation.
	run func(*Service, context.Context, Principal, In) (Out, error)
}

// operation is an [Op] of any types.
type operation interface {
	Name() string
	travels() bool
	doJSON(ctx context.Context, s *Service, p Principal, in jsontext.Value) (any, error)
}

// operations has every declaration by its name. It is complete before main starts.
var operations = map[string]operation{}

// declare makes an operation known to other hosts, and to the test of who may call what.
func declare[In, Out any](o Op[In, Out]) *Op[In, Out] {
	if o.access == nil || operations[o.name] != nil {
		panic("control: the operation " + o.name + " needs an access rule and a name of its own")
	}
	operations[o.name] = &o
	return &o
}

// Name identifies the operation in the API's document and between hosts.
func (o *Op[In, Out]) Name() string { return o.name }

// Summary says in a sentence what it does.
func (o *Op[In, Out]) Summary() string { return o.summary }

// Access returns the roles that may call it.
func (o *Op[In, Out]) Access() Access { return slices.Clone(o.access) }

// Available reports whether p could call it through s, given the right input.
func (o *Op[In, Out]) Available(s *Service, p Principal) bool {
	return o.access.check(p) == nil && (o.host != nil || s.meets(o.needs) == nil)
}

// Do checks the caller, and carries the operation out here or on the host that it belongs to.
func (o *Op[In, Out]) Do(ctx context.Context, s *Service, p Principal, in In) (Out, error) {
	var none Out
	if err := o.authorize(ctx, s, p, &in); err != nil {
		return none, err
	}
	if o.host != nil {
		host, err := o.host(s, ctx, p, in)
		if err != nil {
			return none, s.translate(err)
		}
		if p.mayTravel() && s.Hosts.IsOther(host) {
			return o.forward(ctx, s, host, in)
		}
	}
	if err := s.meets(o.needs); err != nil {
		return none, err
	}
	out, err := o.run(s, ctx, p, in)
	return out, s.translate(err)
}

func (o *Op[In, Out]) authorize(ctx context.Context, s *Service, p Principal, in *In) error {
	if err := o.access.check(p); err != nil {
		return err
	}
	if typed, ok := any(in).(fromShell); ok {
		if err := typed.shell().check(p); err != nil {
			return err
		}
	}
	if o.restrict == nil {
		return nil
	}
	return s.translate(o.restrict(s, ctx, p, *in))
}

func (o *Op[In, Out]) doJSON(ctx context.Context, s *Service, p Principal, text jsontext.Value) (any, error) {
	var in In
	if err := json.Unmarshal(text, &in); err != nil {
		return nil, Errorf(Invalid, "the agent's host cannot read this command; run the same finis on both")
	}
	return o.Do(ctx, s, p, in)
}

// A requirement is how much of finis an operation needs.
type requirement int

const (
	needsDatabase   requirement = iota // a command can do it with no daemon
	needsDaemon                        // any daemon
	needsSupervisor                    // a daemon that runs agents
)

// meets returns nil if s has what an operation needs, and otherwise says what is missing.
func (s *Service) meets(need requirement) error {
	switch {
	case need >= needsDaemon && s.Mode == Offline:
		return Errorf(Conflict, "%v", home.ErrNoDaemon)
	case need >= needsSupervisor && s.Mode == GatewayOnly:
		return Errorf(Conflict, "this finis runs with --gateway-only, and so runs no agents; ask another")
	}
	return nil
}
