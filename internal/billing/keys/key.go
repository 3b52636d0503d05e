// Package keys stores callers' keys, as hashes, and authenticates them from memory.
package keys

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/finis/finis/money"
)

// A Key is a caller's identity and limits. One that a [Store] returned is
// shared, and must not be changed.
type Key struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
	// Budget is the most that may be spent in a Period, and nil for no limit.
	Budget *money.USD `json:"budget_usd,omitzero"`
	Period Period     `json:"period"`
	// Models are the names that the key may ask for, where * stands for any
	// text and ? for one character. With none, it may ask for any.
	Models []string `json:"models,omitempty"`
	// RPM limits calls in a minute, and Concurrent calls at once. Zero is no limit.
	RPM        int `json:"rpm,omitzero"`
	Concurrent int `json:"concurrent,omitzero"`
	// Agent is the agent that the key was made for.
	Agent string `json:"agent,omitzero"`
	// Parent is the ID of a key whose budget this one also spends from.
	Parent    int64     `json:"parent,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`

	above *Key
	hash  digest
}

// Above returns the key that Parent names, or nil.
func (k *Key) Above() *Key { return k.above }

// Revoked reports whether the key has been revoked.
func (k *Key) Revoked() bool { return !k.RevokedAt.IsZero() }

// Budgeted reports whether k or one of its ancestors has a budget.
func (k *Key) Budgeted() bool {
	return k.Budget != nil || k.above != nil && k.above.Budgeted()
}

// Allows reports whether k may ask for model.
func (k *Key) Allows(model string) bool {
	for _, pattern := range k.Models {
		if match(pattern, model) {
			return true
		}
	}
	return len(k.Models) == 0
}

// match differs from path.Match in that * crosses the slashes in models' names,
// and that brackets, which some have, stand for themselves.
func match(pattern, name string) bool {
	p, n := 0, 0
	star, retry := -1, 0 // just after the last *, and where in name to try that next
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			star, retry = p, n
		case p < len(pattern) && pattern[p] == '?':
			_, size := utf8.DecodeRuneInString(name[n:])
			p, n = p+1, n+size
		case p < len(pattern) && pattern[p] == name[n]:
			p, n = p+1, n+1
		case star >= 0:
			_, size := utf8.DecodeRuneInString(name[retry:])
			retry += size
			p, n = star, retry
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// MaxName is the most bytes in a key's name, its agent or a model pattern.
const MaxName = 200

// ErrBadKey is wrapped by the errors for settings that no key may have.
var ErrBadKey = errors.New("no key can have these settings")

func (k *Key) check() error {
	problem := ""
	switch {
	case !printable(k.Name):
		problem = fmt.Sprintf("a name is 1 to %d bytes of printable text with no space at either end", MaxName)
	case IsSecret(k.Name):
		problem = "a name goes into records, so it cannot be a key's secret"
	case k.Agent != "" && !printable(k.Agent):
		problem = "the agent's id is not printable text"
	case k.Budget != nil && *k.Budget < 0:
		problem = "a budget cannot be negative"
	case k.Budget == nil && k.Period != Life:
		problem = "a period needs a budget"
	case k.RPM < 0 || k.Concurrent < 0:
		problem = "a limit on calls cannot be negative"
	}
	for _, pattern := range k.Models {
		if !printable(pattern) {
			problem = fmt.Sprintf("%q is not a model's name or a pattern such as claude-*", pattern)
		}
	}
	if problem != "" {
		return fmt.Errorf("%w: %s", ErrBadKey, problem)
	}
	return nil
}

func printable(s string) bool {
	return s != "" && len(s) <= MaxName && utf8.ValidString(s) && s == strings.TrimSpace(s) &&
		!strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}
