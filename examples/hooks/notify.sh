#!/bin/sh
# Shows an event on the desktop, with notify-send on Linux or osascript on macOS. Needs jq.
#
#   hooks:
#     - on: [turn_ended, needs_input, budget_low, budget_reached]
#       command: [/path/to/notify.sh]
set -eu

event=$(cat)
title=$(printf '%s' "$event" | jq -r '"finis: " + (.team // .key // .agent)')
body=$(printf '%s' "$event" | jq -r '
	if .event == "needs_input" then "Needs your permission or answer"
	elif .event == "tool_slow" then "A tool call has run for 15 minutes"
	elif .resumed_as and .ending.next == "none" then "Waiting for its children"
	elif .event == "budget_low" then "$\(.budget.spent_usd) of $\(.budget.limit_usd) is spent"
	elif .ending.next == "none" then .ending.summary
	else .ending.summary + " (next: " + .ending.next + ")" end')

if command -v notify-send >/dev/null; then
	exec notify-send -- "$title" "$body"
fi
# As arguments, the words cannot become AppleScript.
exec osascript -e 'on run argv' -e 'display notification (item 2 of argv) with title (item 1 of argv)' -e 'end run' "$title" "$body"
