#!/bin/sh
# Sends an event to a phone through ntfy, with a link to the agent's page. Needs jq and curl.
#
#   hooks:
#     - on: [turn_ended, needs_input, tool_slow, budget_reached]
#       command: [/path/to/ntfy.sh, https://ntfy.sh/YOUR-TOPIC]
#
# Whoever knows a public topic can read it, so choose one that cannot be guessed. For a
# server that wants a token, set NTFY_TOKEN in the daemon's environment.
set -eu

address=${1:?give the address of the topic}
# A turn that finis goes on from by itself needs nobody.
message=$(jq -c --arg topic "${address##*/}" '
	select(.resumed_as | not) | {
		topic: $topic,
		title: (.name // .team // .key // .agent),
		message: (
			if .event == "needs_input" then "Needs your answer"
			elif .event == "tool_slow" then "A tool call is taking long"
			elif .event == "budget_low" then "$\(.budget.spent_usd) of $\(.budget.limit_usd) is spent"
			elif .ending.next == "none" then .ending.summary
			else .ending.summary + " (next: " + .ending.next + ")" end),
		priority: (if .ending.next == "none" then 3 else 4 end)
	} + (if .url then {click: .url} else {} end)')
[ -n "$message" ] || exit 0

# The token goes by standard input, since other users can read a command's arguments.
if [ -n "${NTFY_TOKEN:-}" ]; then printf 'Authorization: Bearer %s\n' "$NTFY_TOKEN"; fi |
	curl --fail --silent --show-error --max-time 30 --header @- --data-raw "$message" "${address%/*}/"
