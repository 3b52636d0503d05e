package telemetry

import (
	"strings"
	"sync"
)

var help = map[string]string{
	"finis_calls_total":              "Calls that have ended.",
	"finis_attempts_total":           "Requests to providers that have ended.",
	"finis_call_tokens_total":        "Tokens that calls used. The types do not overlap.",
	"finis_call_cost_usd_total":      "What calls cost in dollars, where it is known.",
	"finis_calls_unpriced_total":     "Calls that used tokens at an unknown cost.",
	"finis_call_duration_seconds":    "How long calls that went to a provider took, over all their attempts.",
	"finis_call_first_token_seconds": "Time from a call's start to its first content.",
	"finis_turns_total":              "Agents' turns that have ended.",
	"finis_turn_tokens_total":        "Tokens that turns outside the gateway used. The types do not overlap.",
	"finis_turn_cost_usd_total":      "What turns outside the gateway cost in dollars, where it is known.",
	"finis_turns_unpriced_total":     "Turns outside the gateway that used tokens at an unknown cost.",
	"finis_turn_duration_seconds":    "How long turns ran.",
	"finis_route_up":                 "0 from a failure that the route is to blame for until its next good answer, else 1.",
	"finis_route_cooling_seconds":    "How much longer other routes are preferred to this one.",
	"finis_agents":                   "This daemon's agents that are not archived.",
	"finis_build_info":               "Always 1.",
}

// helped fills in the HELP lines, which the library leaves empty.
var helped = sync.OnceValue(func() *strings.Replacer {
	var pairs []string
	for metric, text := range help {
		pairs = append(pairs, "# HELP "+metric+"\n", "# HELP "+metric+" "+text+"\n")
	}
	return strings.NewReplacer(pairs...)
})
