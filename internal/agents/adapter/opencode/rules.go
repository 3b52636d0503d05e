package opencode

import (
	"regexp"
	"slices"
	"strings"
)

// gates are the actions for which finis has OpenCode ask, since by itself it runs
// commands, edits and MCP tools (SERVER_TOOL) unasked. As patterns, they replace no
// key of the user's.
//
// The last rule that matches wins, and settings cannot be put before the user's.
// So the gates hide the user's rules from OpenCode, and finis applies those.
var gates = []string{"bash*", "shell*", "edit*", "*_*"}

// ownGuards are actions of OpenCode's that look like MCP tools. Its rules for them stand.
var ownGuards = map[string]bool{"external_directory": true, "doom_loop": true, "plan_enter": true, "plan_exit": true}

// A rule gives its effect to the requests that match its two patterns.
type rule struct {
	Action   string `json:"action"`
	Resource string `json:"resource"`
	Effect   string `json:"effect"`
}

// described is one of OpenCode's agents.
type described struct {
	ID    string `json:"id"`
	Rules []rule `json:"permissions"`
}

// The effects of a rule, from strict to loose.
const (
	deny  = "deny"
	ask   = "ask"
	allow = "allow"
)

var effects = []string{deny, ask, allow}

// stricter takes an effect that it does not know for a denial.
func stricter(a, b string) string {
	return effects[max(0, min(slices.Index(effects, a), slices.Index(effects, b)))]
}

// gated reports whether a gate may be all that made OpenCode ask.
func (r request) gated() bool {
	return slices.ContainsFunc(gates, func(gate string) bool { return matches(gate, r.action) })
}

// effect returns what an agent's rules say of r, less the gates. The first, with
// which OpenCode allows everything, counts only if the action is unguarded.
func (r request) effect(rules []rule, unguarded bool) string {
	if len(rules) == 0 || len(r.resources) == 0 {
		return ask
	}
	if !unguarded {
		rules = rules[1:]
	}
	strictest := allow
	for _, resource := range r.resources {
		effect := ask
		for _, u := range rules {
			if !slices.Contains(gates, u.Action) && matches(u.Action, r.action) && matches(u.Resource, resource) {
				effect = u.Effect
			}
		}
		strictest = stricter(strictest, effect)
	}
	return strictest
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
