package usage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/finis/finis/internal/base/suggest"
	"github.com/finis/finis/internal/billing/ledger"
)

// A Dimension is something that totals can be grouped by.
type Dimension string

// The dimensions, beside those of [ByTag]. Hours, days and months are UTC's.
// A call's team is the nearest above its key.
const (
	ByReason   Dimension = "reason"
	ByGroup    Dimension = "group"
	ByKey      Dimension = ledger.PerKey
	ByTeam     Dimension = "team"
	ByModel    Dimension = "model"
	ByProvider Dimension = "provider"
	ByAgent    Dimension = ledger.PerAgent
	ByUser     Dimension = ledger.PerUser
	BySession  Dimension = ledger.PerSession
	ByHour     Dimension = "hour"
	ByDay      Dimension = "day"
	ByMonth    Dimension = "month"
)

// ByTag returns the dimension of the values of a tag.
func ByTag(name string) Dimension { return Dimension(ledger.TagPrefix + name) }

// Dimensions lists every dimension but the tags.
func Dimensions() []Dimension {
	return []Dimension{
		ByReason, ByGroup, ByKey, ByTeam, ByModel, ByProvider, ByAgent, ByUser, BySession, ByHour, ByDay, ByMonth,
	}
}

// ParseDimension reads a dimension's name or tag:NAME, in any letter case.
func ParseDimension(word string) (Dimension, error) {
	d := Dimension(strings.ToLower(strings.TrimSpace(word)))
	if tag, ok := strings.CutPrefix(string(d), ledger.TagPrefix); ok {
		name, err := ledger.ParseTagName(tag)
		return ByTag(name), err
	}
	if !slices.Contains(Dimensions(), d) {
		return "", fmt.Errorf("unknown grouping %.40q%s", word, suggest.Hint(word, append(Dimensions(), ByTag("NAME"))))
	}
	return d, nil
}

// Tag returns the name of the tag that d is, or nothing.
func (d Dimension) Tag() string {
	if name, ok := strings.CutPrefix(string(d), ledger.TagPrefix); ok {
		return name
	}
	return ""
}

// IsTime reports whether d is the hour, the day or the month.
func (d Dimension) IsTime() bool { return d == ByHour || d == ByDay || d == ByMonth }

// CanRank reports whether [Reader.Rank] takes d: its values are names.
func (d Dimension) CanRank() bool { return !d.IsTime() && d != ByReason && d != ByGroup }

// hasOwnTotals reports whether d may have very many values, and so has rows of totals for each.
// The other dimensions are facets, by which all those rows are split.
func (d Dimension) hasOwnTotals() bool {
	return d == ByKey || d == ByAgent || d == ByUser || d == BySession || d.Tag() != ""
}

// column is where the tables calls, minute_totals and day_totals have d.
func (d Dimension) column() string {
	switch {
	case d.IsTime():
		return "start"
	case d.Tag() != "":
		return "tags"
	case d == ByGroup:
		return "reason"
	case d == ByKey || d == ByUser:
		return string(d) + "_name"
	}
	return string(d)
}

// label returns the field of l that d.column fills. It is not for a time.
func (d Dimension) label(l *ledger.Labels) *string {
	switch d {
	case ByReason, ByGroup:
		return (*string)(&l.Reason)
	case ByKey:
		return &l.Key
	case ByTeam:
		return &l.Team
	case ByModel:
		return &l.Model
	case ByProvider:
		return &l.Provider
	case ByAgent:
		return &l.Agent
	case ByUser:
		return &l.User
	case BySession:
		return &l.Session
	}
	return &l.Tags
}
