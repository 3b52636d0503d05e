package control

import (
	"context"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/money"
)

// A UsageLine is a row of usage. One with OwnLogin has tokens, and no calls and no cost.
type UsageLine struct {
	usage.Row
	OwnLogin      bool       `json:"own_login,omitzero" jsonschema:"Set for turns on agents' own logins, which finis did not bill."`
	Turns         int64      `json:"turns,omitzero"`
	UnpricedTurns int64      `json:"unpriced_turns,omitzero"`
	ListPrice     *money.USD `json:"list_price_usd,omitzero" jsonschema:"What the priced turns would have cost with an API key."`
}

var OwnUsage = declare(Op[UsageQuery, []UsageLine]{
	name:    "ownUsage",
	summary: "Sum the turns on agents' own logins, at list price.",
	access:  ownerOnly,
	run:     (*Service).ownUsage,
})

// An ownGroup has the values by which turns are grouped. They have no key, team, provider, user or tags.
type ownGroup struct {
	start        time.Time
	agent, model string
	reason       end.Reason
	group        end.Group
}

func (s *Service) ownUsage(ctx context.Context, p Principal, in UsageQuery) ([]UsageLine, error) {
	f, err := s.resolveFilter(ctx, p, in.Filter)
	if err != nil {
		return nil, err
	}
	by, err := in.Dimensions()
	lines := []UsageLine{}
	if err != nil || f.Key+f.Team+f.Provider+f.User+f.Session != "" || len(in.Tags) > 0 {
		return lines, err
	}
	index := map[ownGroup]int{}
	err = s.Agents.OwnTurns(ctx, f.Since, f.Until, func(t supervisor.OwnTurn) {
		if !matches(f.Model, t.Model) || !matches(f.Reason, t.Reason) || !matches(f.Group, t.Reason.Group()) {
			return
		}
		g := groupOf(t, by)
		if _, seen := index[g]; !seen {
			index[g] = len(lines)
			row := usage.Row{Start: g.start, Agent: g.agent, Model: g.model, Reason: g.reason, Group: g.group}
			lines = append(lines, UsageLine{Row: row, OwnLogin: true})
		}
		lines[index[g]].add(t)
	})
	return lines, err
}

func matches[S ~string](wanted, value S) bool { return wanted == "" || wanted == value }

func groupOf(t supervisor.OwnTurn, by []usage.Dimension) (g ownGroup) {
	for _, d := range by {
		switch d {
		case usage.ByAgent:
			g.agent = t.Agent
		case usage.ByModel:
			g.model = t.Model
		case usage.ByReason:
			g.reason = t.Reason
		case usage.ByGroup:
			g.group = t.Reason.Group()
		case usage.ByHour:
			g.start = t.EndedAt.Truncate(time.Hour)
		case usage.ByDay:
			g.start = t.EndedAt.Truncate(24 * time.Hour)
		case usage.ByMonth:
			g.start = time.Date(t.EndedAt.Year(), t.EndedAt.Month(), 1, 0, 0, 0, 0, time.UTC)
		}
	}
	return g
}

func (l *UsageLine) add(t supervisor.OwnTurn) {
	l.Turns++
	l.Usage = l.Usage.Add(t.Usage)
	switch {
	case t.ListPrice == nil:
		l.UnpricedTurns++
	case l.ListPrice == nil:
		l.ListPrice = t.ListPrice
	default:
		l.ListPrice = new(l.ListPrice.Add(*t.ListPrice))
	}
}
