package opencode

import (
	"regexp"
	"slices"
	"strings"
)

// gates are the actions for which finis has OpenCode ask, since by itself it runs
// commands and edits unasked. As patterns, they replace no key of the user's.
//
// The last rule that matches wins, and settings cannot be put before the user's.
// So the gates hide the user's rules from OpenCode, and finis applies those.
var gates = []string{"bash*", "shell*", "edit*"}

// A rule gives its effect to the requests that match its two patterns.
type rule struct {
	Action   string `json:"action"`
	Resource string `json:"resource"`
	Effect   string `json:"effect"`
}

// The effects of a rule, from strict to loose.
const (
	deny  = "deny"
	ask   = "ask"
	allow = "allow"
)

var effects = []string{deny, ask, allow}

// gated reports whether a gate may be all that made OpenCode ask.
func (r request) gated() bool { return slices.Contains(gates, r.action+"*") }

// effect returns what an agent's rules say of r, less the gates and the first,
// with which OpenCode allows everything.
func (r request) effect(rules []rule) string {
	if len(rules) == 0 || len(r.resources) == 0 {
		return ask
	}
	strictest := slices.Index(effects, allow)
	for _, resource := range r.resources {
		effect := ask
		for _, u := range rules[1:] {
			if !slices.Contains(gates, u.Action) && matches(u.Action, r.action) && matches(u.Resource, resource) {
				effect = u.Effect
			}
		}
		strictest = min(strictest, max(0, slices.Index(effects, effect)))
	}
	return effects[strictest]
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

// matches is OpenCode's wildcard, in which "git *" also matches a bare "git".
func matches(pattern, text string) bool {
	expr := wildcards.Replace(regexp.QuoteMeta(strings.ReplaceAll(pattern, `\`, "/")))
	if command, ok := strings.CutSuffix(expr, " .*"); ok {
		expr = command + "( .*)?"
	}
	found, _ := regexp.MatchString("(?s)^"+expr+"$", strings.ReplaceAll(text, `\`, "/")) // it was quoted
	return found
}
