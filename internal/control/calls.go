package control

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
)

// The sizes of a page of calls.
const (
	DefaultPage = 20
	MaxPage     = 10_000
)

// A CallQuery asks for one page of calls.
type CallQuery struct {
	Filter
	Limit  int       `json:"limit,omitzero" jsonschema:"At most 10000. The default is 20."`
	Before ledger.ID `json:"before,omitzero" jsonschema:"The id of the last call of the page before."`
}

var ListCalls = declare(Op[CallQuery, []*ledger.Call]{
	name:    "listCalls",
	summary: "List calls that have ended, newest first.",
	access:  viewers,
	run:     (*Service).listCalls,
})

func (s *Service) listCalls(ctx context.Context, p Principal, in CallQuery) ([]*ledger.Call, error) {
	filter, err := s.resolveFilter(ctx, p, in.Filter)
	if err != nil {
		return nil, err
	}
	if in.Limit < 0 || in.Limit > MaxPage {
		return nil, Errorf(Invalid, "limit must be from 1 to %d", MaxPage)
	}
	return s.Records.Calls(ctx, filter, in.Before, cmp.Or(in.Limit, DefaultPage))
}

// GetCall returns a call's record. An agent sees only the calls of its own tree, and a team's token those of its team.
var GetCall = declare(Op[Ref, *ledger.Call]{
	name:    "getCall",
	summary: "Read a call's record.",
	access:  everyone,
	run:     (*Service).getCall,
})

func (s *Service) getCall(ctx context.Context, p Principal, in Ref) (*ledger.Call, error) {
	call, err := s.Records.Call(ctx, strings.TrimSpace(in.ID))
	// One who sees only some calls must not learn that there are others.
	isConfined := p.role == RoleAgent || p.team != 0
	if err == nil && !s.seesCall(ctx, p, call) || isConfined && errors.Is(err, usage.ErrAmbiguous) {
		call, err = nil, usage.ErrNotFound
	}
	switch {
	case errors.Is(err, ledger.ErrBadID):
		err = Errorf(NotFound, "that is not a call's id; `finis calls` lists them")
	case errors.Is(err, usage.ErrNotFound):
		err = Errorf(NotFound, "no call that has ended has the id %s", in.ID)
	case errors.Is(err, usage.ErrAmbiguous):
		err = Errorf(Conflict, "more than one call's id begins with %s", in.ID)
	}
	return call, err
}

func (s *Service) seesCall(ctx context.Context, p Principal, call *ledger.Call) bool {
	if p.role == RoleAgent {
		return s.seesAgent(ctx, p, call.Agent)
	}
	return p.team == 0 || call.Within(p.team)
}
