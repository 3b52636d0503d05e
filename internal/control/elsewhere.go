package control

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/control/relay"
)

// An errand is an operation for the daemon that runs the agent.
type errand[In any] struct {
	Op string `json:"op"`
	In In     `json:"in"`
}

type report[Out any] struct {
	Out   Out    `json:"out,omitzero"`
	Error *Error `json:"error,omitzero"`
}

var anyText = jsontext.AllowInvalidUTF8(true)

var errGatewayOnly = Errorf(Conflict, "this finis runs with --gateway-only, and so runs no agents; ask another")

// mustSupervise begins each of the owner's operations that would start agents here.
func (s *Service) mustSupervise(p Principal) error {
	if err := s.mustRun(p); err != nil || !s.GatewayOnly {
		return err
	}
	return errGatewayOnly
}

// travels reports whether p's commands may go to another host. An agent's tree
// is all on one, and a command travels once.
func (p Principal) travels() bool { return p.owner && !p.relayed }

// elsewhere returns the host of an agent or a turn, if that is another daemon.
func (s *Service) elsewhere(ctx context.Context, p Principal, prefix string) string {
	if s.Relay == nil || !p.travels() {
		return ""
	}
	t, err := s.findEither(ctx, p, prefix)
	if err != nil {
		return "" // the operation meets the same error
	}
	if host, _ := s.Agents.HostOf(ctx, t.Agent); host != s.Relay.Name {
		return host
	}
	return ""
}

// forward has host run an operation that [Service.CarryOut] lists.
func forward[Out, In any](ctx context.Context, s *Service, host, op string, in In) (Out, error) {
	var r report[Out]
	message, err := json.Marshal(errand[In]{op, in}, anyText)
	if err == nil {
		message, err = s.Relay.Ask(ctx, host, message)
	}
	if err == nil {
		err = json.Unmarshal(message, &r)
	}
	switch {
	case errors.Is(err, relay.ErrDown), errors.Is(err, relay.ErrLost):
		return r.Out, Errorf(Conflict, "the agent's host, %s, %v", host, err)
	case r.Error != nil:
		return r.Out, r.Error
	}
	return r.Out, err
}

// CarryOut is the [relay.Handler] for other daemons' errands. The sender's shell
// is on another machine, so an environment never comes with one.
func (s *Service) CarryOut(ctx context.Context, request []byte) []byte {
	operations := map[string]func(context.Context, jsontext.Value) (any, error){
		"send": asOwner(s.Send), "resume": asOwner(s.Resume), "stop": asOwner(s.Stop),
		"reload": asOwner(s.ReloadAgent), "rewind": asOwner(s.Rewind), "permit": asOwner(s.Permit),
		"archive": asOwner(s.Archive), "wait": asOwner(s.Wait), "inspect": asOwner(s.InspectAgent),
		"logs": asOwner(s.logPage), "delete schedule": asOwner(s.DeleteSchedule),
	}
	var e errand[jsontext.Value]
	var r report[any]
	err := json.Unmarshal(request, &e)
	if run := operations[e.Op]; run != nil {
		r.Out, err = run(ctx, e.In)
	} else if err == nil {
		err = Errorf(Conflict, "the finis on %s is too old for this command", s.Relay.Name)
	}
	if err != nil {
		r = report[any]{Error: AsError(err)}
	}
	answer, _ := json.Marshal(r, anyText) // the sender reports an empty one
	return answer
}

func asOwner[In, Out any](op func(context.Context, Principal, In) (Out, error)) func(context.Context, jsontext.Value) (any, error) {
	return func(ctx context.Context, text jsontext.Value) (any, error) {
		var in In
		if err := json.Unmarshal(text, &in); err != nil {
			return nil, Errorf(Invalid, "the agent's host cannot read this command; run the same finis on both")
		}
		return op(ctx, Principal{owner: true, relayed: true}, in)
	}
}

// locate says of each agent whether it is another daemon's, and whether that is down.
func (s *Service) locate(ctx context.Context, agents []supervisor.Agent) error {
	if s.Relay == nil {
		return nil
	}
	up, err := s.Relay.Up(ctx)
	for i := range agents {
		a := &agents[i]
		a.Elsewhere, a.HostDown = a.Host != s.Relay.Name, !up[a.Host]
	}
	return err
}

// locateOne also fetches the words of another host's open requests.
func (s *Service) locateOne(ctx context.Context, p Principal, a *supervisor.Inspection) error {
	one := []supervisor.Agent{a.Agent}
	err := s.locate(ctx, one)
	if a.Agent = one[0]; err != nil || !p.travels() || !a.Elsewhere || a.HostDown || len(a.Requests) == 0 {
		return err
	}
	there, err := forward[supervisor.Inspection](ctx, s, a.Host, "inspect", Ref{a.ID})
	a.Requests = there.Requests
	return err
}

// A logSpan asks for a page of one agent's transcript.
type logSpan struct {
	Agent string `json:"agent"`
	From  int64  `json:"from"`
	Tail  int    `json:"tail"`
}

func (s *Service) logPage(ctx context.Context, _ Principal, in logSpan) (page []transcript.Entry, err error) {
	const mostEntries, mostBytes = 4096, 1 << 20
	entries, err := s.Agents.Logs(ctx, in.Agent, supervisor.Span{From: in.From, Tail: in.Tail})
	if err != nil {
		return nil, s.refusal(err)
	}
	for e, err := range entries {
		if page = append(page, e); err != nil || len(page) == mostEntries || e.Next-page[0].Offset > mostBytes {
			return page, err
		}
	}
	return page, nil
}

// transcript reads an agent's entries, page by page if they are on another host.
func (s *Service) transcript(ctx context.Context, p Principal, id string, span supervisor.Span) (iter.Seq2[transcript.Entry, error], error) {
	host := s.elsewhere(ctx, p, id)
	if host == "" {
		return s.Agents.Logs(ctx, id, span)
	}
	page, err := forward[[]transcript.Entry](ctx, s, host, "logs", logSpan{id, span.From, span.Tail})
	return func(yield func(transcript.Entry, error) bool) {
		for from := span.From; err == nil && (len(page) > 0 || span.Follow); {
			for _, e := range page {
				if from = e.Next; !yield(e, nil) {
					return
				}
			}
			if len(page) == 0 {
				time.Sleep(200 * time.Millisecond)
			}
			page, err = forward[[]transcript.Entry](ctx, s, host, "logs", logSpan{Agent: id, From: from})
		}
		if err != nil && ctx.Err() == nil {
			yield(transcript.Entry{}, err)
		}
	}, err
}
