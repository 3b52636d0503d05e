package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
)

// A Filter chooses calls. Its zero fields choose all.
type Filter struct {
	Reason string    `json:"reason,omitzero" jsonschema:"A reason, or a group of reasons."`
	Group  string    `json:"group,omitzero"`
	Key    string    `json:"key,omitzero" jsonschema:"A key's name."`
	Model  string    `json:"model,omitzero" jsonschema:"The name that the caller used."`
	Since  time.Time `json:"since,omitzero" jsonschema:"Calls that started at or after this RFC 3339 time."`
	Until  time.Time `json:"until,omitzero" jsonschema:"Calls that started before this RFC 3339 time."`
}

func (f Filter) resolve(p Principal) (to usage.Filter, err error) {
	if p.team != 0 {
		return to, Errorf(Forbidden, "a team's token cannot read calls")
	}
	to = usage.Filter{Key: strings.TrimSpace(f.Key), Model: strings.TrimSpace(f.Model), Since: f.Since, Until: f.Until}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return to, Errorf(Invalid, "since must be before until")
	}
	if f.Group != "" {
		if to.Group, err = oneOf("group", f.Group, end.Groups()); err != nil {
			return to, err
		}
	}
	if f.Reason == "" {
		return to, nil
	}
	if group, err := oneOf("group", f.Reason, end.Groups()); err == nil && f.Group == "" {
		to.Group = group
		return to, nil
	}
	to.Reason, err = oneOf("reason", f.Reason, end.Reasons())
	return to, err
}

// oneOf returns the choice that word spells, in any letter case.
func oneOf[S ~string](what, word string, choices []S) (S, error) {
	folded := S(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "-", "_"))
	if !slices.Contains(choices, folded) {
		return "", Errorf(Invalid, "unknown %s %.40q%s", what, word, suggest.Hint(word, choices))
	}
	return folded, nil
}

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
	filter, err := in.resolve(p)
	if err != nil {
		return nil, err
	}
	if in.Limit < 0 || in.Limit > MaxPage {
		return nil, Errorf(Invalid, "limit must be from 1 to %d", MaxPage)
	}
	return s.Records.Calls(ctx, filter, in.Before, cmp.Or(in.Limit, DefaultPage))
}

// GetCall returns a call's record. An agent sees only the calls of its own tree.
var GetCall = declare(Op[Ref, *ledger.Call]{
	name:    "getCall",
	summary: "Read a call's record.",
	access:  everyone,
	run:     (*Service).getCall,
})

func (s *Service) getCall(ctx context.Context, p Principal, in Ref) (*ledger.Call, error) {
	call, err := s.Records.Call(ctx, strings.TrimSpace(in.ID))
	if !p.isOwner() && (err == nil && !s.seesCall(ctx, p, call) || errors.Is(err, usage.ErrAmbiguous)) {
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
	return p.team == 0
}

// A UsageQuery asks for totals.
type UsageQuery struct {
	Filter
	By  []string `json:"by,omitempty" jsonschema:"Any of reason, group, key, model, agent, hour and day. With none there is one row."`
	Top int      `json:"top,omitzero" jsonschema:"With one of key, agent and model: list only so many, dearest first, and sum the rest in a last row. At most 1000."`
}

// Dimensions returns what q groups by, without repeats.
func (q UsageQuery) Dimensions() ([]usage.Dimension, error) {
	var by []usage.Dimension
	for _, word := range q.By {
		d, err := oneOf("grouping", word, usage.Dimensions())
		if err != nil {
			return nil, err
		}
		if !slices.Contains(by, d) {
			by = append(by, d)
		}
	}
	if slices.Contains(by, usage.ByHour) && slices.Contains(by, usage.ByDay) {
		return nil, Errorf(Invalid, "group by hour or by day, not both")
	}
	return by, nil
}

var Usage = declare(Op[UsageQuery, []usage.Row]{
	name:    "usage",
	summary: "Sum calls, tokens and cost.",
	access:  viewers,
	run:     (*Service).usage,
})

func (s *Service) usage(ctx context.Context, p Principal, in UsageQuery) ([]usage.Row, error) {
	filter, filterErr := in.resolve(p)
	by, byErr := in.Dimensions()
	if err := cmp.Or(filterErr, byErr); err != nil {
		return nil, err
	}
	switch {
	case in.Top == 0:
		return s.Records.Usage(ctx, filter, by...)
	case len(by) != 1:
		return nil, Errorf(Invalid, "top needs exactly one grouping: key, agent or model")
	}
	ranking, err := s.rank(ctx, p, RankQuery{Filter: in.Filter, Of: by[0], Top: in.Top})
	rows := []usage.Row{}
	for _, rank := range ranking.Top {
		rows = append(rows, rank.Rows...)
	}
	if rest := ranking.Rest(); rest.Calls > 0 {
		rows = append(rows, usage.Row{Others: ranking.More, Totals: rest})
	}
	return rows, err
}

const maxTop = 1000

// A RankQuery asks for totals, and the share that the dearest keys, agents or models have in them.
type RankQuery struct {
	Filter
	Of  usage.Dimension
	Top int
	By  []usage.Dimension
}

var Rank = declare(Op[RankQuery, usage.Ranking]{
	name:    "rank",
	summary: "Sum calls, and find the most expensive keys, agents or models.",
	access:  viewers,
	run:     (*Service).rank,
})

func (s *Service) rank(ctx context.Context, p Principal, in RankQuery) (none usage.Ranking, _ error) {
	filter, err := in.resolve(p)
	switch {
	case err != nil:
		return none, err
	case !slices.Contains([]usage.Dimension{usage.ByKey, usage.ByAgent, usage.ByModel}, in.Of):
		return none, Errorf(Invalid, "only key, agent and model can be ranked, not %.40q", in.Of)
	case in.Top < 1 || in.Top > maxTop:
		return none, Errorf(Invalid, "top must be from 1 to %d", maxTop)
	}
	return s.Records.Rank(ctx, filter, in.Of, in.Top, in.By...)
}
