// Package keys stores the tree of accounts: teams, callers' keys and agents'
// keys. It keeps only the hashes of secrets, and authenticates them from memory.
package keys

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/finis/finis/money"
)

// An Account is a name with limits. A call counts against its key's account and
// every account above that. One that a [Store] returned is shared, and must not be changed.
type Account struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
	// IsTeam marks an account that has no secret, and only groups others.
	IsTeam bool `json:"is_team,omitzero"`
	// Budget is the most that may be spent in a Period, and nil for no limit.
	Budget *money.USD `json:"budget_usd,omitzero"`
	Period Period     `json:"period"`
	// Models are the names that may be asked for, where * stands for any text
	// and ? for one character. With none, any may be.
	Models []string `json:"models,omitempty"`
	// RPM limits calls in a minute, TPM tokens in a minute, and Concurrent calls at once. Zero is no limit.
	RPM        int `json:"rpm,omitzero"`
	TPM        int `json:"tpm,omitzero"`
	Concurrent int `json:"concurrent,omitzero"`
	// Agent is the agent that the key was made for.
	Agent string `json:"agent,omitzero"`
	// Parent is the ID of the account above: a team, or for a child agent its parent's key.
	Parent    int64     `json:"parent,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is when the key, or every key under the team, stops working. Zero is never.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// RevokedAt is when the key was revoked or the team deleted.
	RevokedAt time.Time `json:"revoked_at,omitzero"`

	above    *Account
	teamPath TeamPath
	secrets  []secret // only in the cache
}

// A Key is an account that has a secret.
type Key = Account

// link puts a under parent, which is nil or linked already.
func (a *Account) link(parent *Account) {
	a.above = parent
	a.teamPath = parent.TeamPath()
	if a.IsTeam {
		a.teamPath = TeamPath(strings.TrimSuffix(string(a.teamPath), "/") + TeamMark(a.ID))
	}
}

// Above returns the account that Parent names, or nil.
func (a *Account) Above() *Account { return a.above }

// Team returns the nearest team above a, or nil.
func (a *Account) Team() *Account {
	team := a.above
	for team != nil && !team.IsTeam {
		team = team.above
	}
	return team
}

// Within reports whether a is the team with this ID, or is under it.
func (a *Account) Within(team int64) bool { return a.TeamPath().Has(team) }

// TeamPath lists the teams that a is or is under. A nil account is in none.
func (a *Account) TeamPath() TeamPath {
	if a == nil {
		return ""
	}
	return a.teamPath
}

// A TeamPath is the IDs of nested teams, outermost first, as in "/3/7/". Records
// store one, so that they stay with their teams when a key moves or a name is used again.
type TeamPath string

// TeamMark is the text that a [TeamPath] contains if it has the team with this ID.
func TeamMark(team int64) string { return "/" + strconv.FormatInt(team, 10) + "/" }

// Has reports whether the team with this ID is on the path.
func (p TeamPath) Has(team int64) bool { return strings.Contains(string(p), TeamMark(team)) }

func (p TeamPath) depth() int { return max(strings.Count(string(p), "/")-1, 0) }

// A Kind is what an account, or the subject of a [Change], is.
type Kind string

// The kinds.
const (
	KindKey   Kind = "key"
	KindTeam  Kind = "team"
	KindAgent Kind = "agent"
	KindToken Kind = "token"
)

// Kind returns [KindTeam], [KindAgent] or [KindKey].
func (a *Account) Kind() Kind {
	switch {
	case a.IsTeam:
		return KindTeam
	case a.Agent != "":
		return KindAgent
	}
	return KindKey
}

// Label names a in a message, as in `team "pay"`.
func (a *Account) Label() string { return fmt.Sprintf("%s %q", a.Kind(), a.Name) }

// Revoked reports whether the key has been revoked, or the team deleted.
func (a *Account) Revoked() bool { return !a.RevokedAt.IsZero() }

// Expiry returns the earliest expiry of a and its ancestors, or zero if none has one.
func (a *Account) Expiry() time.Time {
	var earliest time.Time
	for ; a != nil; a = a.above {
		if !a.ExpiresAt.IsZero() && (earliest.IsZero() || a.ExpiresAt.Before(earliest)) {
			earliest = a.ExpiresAt
		}
	}
	return earliest
}

// Budgeted reports whether a or one of its ancestors has a budget.
func (a *Account) Budgeted() bool {
	return a.Budget != nil || a.above != nil && a.above.Budgeted()
}

const (
	// MaxName is the most bytes in an account's name, its agent or a model pattern.
	MaxName = 200
	// MaxTeamDepth is how deep teams may nest. Each level adds a row to every commit of the ledger.
	MaxTeamDepth = 16
)

// ErrBadKey is wrapped by the errors for settings that no key or team may have.
var ErrBadKey = errors.New("these settings are not allowed")

func badSettings(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadKey, fmt.Sprintf(format, args...))
}

// normalize checks a's own settings, and puts them in the form in which they are stored.
func (a *Account) normalize() error {
	period, err := ParsePeriod(string(a.Period))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadKey, err)
	}
	a.Period = period
	a.ExpiresAt = fromMillis(toMillis(a.ExpiresAt))
	switch {
	case !printable(a.Name):
		return badSettings("a name is 1 to %d bytes of printable text with no space at either end", MaxName)
	case IsSecret(a.Name):
		return badSettings("a name goes into records, so it cannot be a key's secret")
	case a.Agent != "" && !printable(a.Agent):
		return badSettings("the agent's id is not printable text")
	case a.Budget != nil && *a.Budget < 0:
		return badSettings("a budget cannot be negative")
	case a.Budget == nil && a.Period != Life:
		return badSettings("a period needs a budget")
	case a.RPM < 0 || a.Concurrent < 0:
		return badSettings("a limit on calls cannot be negative")
	case a.TPM < 0:
		return badSettings("a limit on tokens cannot be negative")
	}
	for _, pattern := range a.Models {
		if !printable(pattern) {
			return badSettings("%q is not a model's name or a pattern such as claude-*", pattern)
		}
	}
	return nil
}

func printable(s string) bool {
	return s != "" && len(s) <= MaxName && utf8.ValidString(s) && s == strings.TrimSpace(s) &&
		!strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}
