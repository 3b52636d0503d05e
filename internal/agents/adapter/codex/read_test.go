package codex

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	m.Run()
}

func note(method, members string) string {
	return fmt.Sprintf(`{"method":%q,"params":{"threadId":"main","turnId":"t",%s}}`+"\n", method, members)
}

func completed(members string) string { return note("turn/completed", `"turn":{"id":"t",`+members+`}`) }

func failed(info, message string) string {
	return completed(fmt.Sprintf(`"status":"failed","error":{"codexErrorInfo":%s,"message":%q}`, info, message))
}

func used(total int) string {
	return note("thread/tokenUsage/updated", fmt.Sprintf(
		`"tokenUsage":{"total":{"inputTokens":%d},"last":{"inputTokens":10,"cachedInputTokens":4,"outputTokens":1}}`, total))
}

func elsewhere(lines string) string { return strings.ReplaceAll(lines, `"main"`, `"sub"`) }

var (
	started = note("turn/started", `"turn":{"id":"t"}`)
	opened  = note("item/started", `"item":{"type":"agentMessage","id":"m"}`)
	closed  = note("item/completed", `"item":{"type":"agentMessage","id":"m","text":"hi"}`)
	done    = completed(`"status":"completed","error":null`)
	spent   = note("account/rateLimits/updated",
		`"rateLimits":{"primary":{"usedPercent":100,"resetsAt":2000000000},"secondary":{"usedPercent":99,"resetsAt":2100000000}}`)
)

var scripts = []struct{ name, lines, want string }{
	{"streamed", opened + note("item/agentMessage/delta", `"itemId":"m","delta":"hi"`) + closed + done, "step say:hi end_turn"},
	{"repeated usage", opened + closed + used(10) + used(10) + done, "step say:hi used:6+4/1 end_turn"},
	{"a dropped refusal", opened + used(10) + done, "step used:6+4/1 unknown?"},
	{"a dropped refusal after a message", opened + closed + used(10) + used(20) + done, "step say:hi used:6+4/1 used:6+4/1 step unknown?"},
	{"a sub-agent", elsewhere(opened + closed + used(10) + done), "used:6+4/1"},
	{"an earlier turn", strings.ReplaceAll(used(10)+done, `"t"`, `"old"`), ""},
	{"a new status", opened + closed + completed(`"status":"novel"`), "step say:hi unknown?"},
	{"a new shape", completed(`"status":{}`), "unknown?"},
	{"a new name", failed(`"novel"`, "something"), "error?"},
	{"a spent plan", spent + failed(`"usageLimitExceeded"`, ""), "usage_limit@2000000000"},
	{"a sparse update", spent + note("account/rateLimits/updated", `"rateLimits":{"primary":null}`) + failed(`"usageLimitExceeded"`, ""), "usage_limit@2000000000"},
	{"a lost stream", failed(`{"responseStreamDisconnected":{"httpStatusCode":200}}`, "new words"), "disconnected?"},
	{"no connection", failed(`{"httpConnectionFailed":{"httpStatusCode":null}}`, "new words"), "unreachable?"},
	{"no credit", failed(`"usageLimitExceeded"`, "Quota exceeded."), "usage_limit"},
	{"a status", failed(`{"httpConnectionFailed":{"httpStatusCode":529}}`, ""), "overloaded?"},
	{"a bare 400", failed(`"other"`, `{"error":{"message":"no"}}`), "invalid_request?"},
	{"the gateway's word", failed(`"other"`, `{"error":{"finis":{"reason":"budget"}}}`), "budget"},
	{"a filter", failed(`"other"`, "stream disconnected before completion: Incomplete response returned, reason: content_filter"), "refusal"},
	{"no network", note("error", `"willRetry":true,"error":{"additionalDetails":"Connection failed"}`), "retry:unreachable"},
	{"a refused prompt", `{"id":1,"error":{"code":-32602,"message":"too long"}}`, "invalid_request"},
	{
		"a withdrawn request",
		`{"id":7,"method":"` + askCommand + `","params":{"command":"ls"}}` + "\n" + note("serverRequest/resolved", `"requestId":7`),
		"Permission:{7 shell ls} Withdrawn:{7}",
	},
	{
		"a deletion and a move",
		note("item/started", `"item":{"type":"fileChange","id":"c","changes":[{"path":"/a","kind":{"type":"delete"},"diff":"x\n"},`+
			`{"path":"/b","kind":{"type":"update","move_path":"/c"},"diff":"Moved to: /c"}]}`),
		"step ToolCall:{c apply_patch /a /b /c\n/a is deleted.\n--- /a\n+++ /a\n@@ -1,1 +0,0 @@\n-x\n--- /b\n+++ /b\nMoved to: /c\n}",
	},
	{
		"a sub-agent's tool",
		elsewhere(note("item/started", `"item":{"type":"commandExecution","id":"c","command":"ls"}`)),
		"SubagentCall:{c shell ls}",
	},
	{"a form", `{"id":7,"method":"` + askMCP + `","params":{"message":"Your name?"}}`, ""},
}

func replay(t testing.TB, r *agenttest.Replay, lines string) []agent.Event {
	s := newSession(r.Host, io.Discard)
	s.thread.id = "main"
	return r.Turn(t, s, func() {
		if err := s.conn.Serve(strings.NewReader(started+lines), s.handle, r.Host.Stray); err != nil {
			t.Fatal(err)
		}
	})
}

func TestRead(t *testing.T) {
	r := agenttest.NewReplay(t)
	for _, s := range scripts {
		if got := agenttest.Gist(replay(t, r, s.lines)); got != s.want {
			t.Errorf("%s: %s, want %s", s.name, got, s.want)
		}
	}
}

func TestResetInWords(t *testing.T) {
	now := time.Date(2030, 1, 2, 20, 0, 30, 0, time.UTC)
	p := plan{zone: time.FixedZone("", 9*60*60)}
	for message, want := range map[string]string{
		"Try again at 2:15 PM.":                   "2030-01-03T05:15:00Z",
		"Try again at 5:00 AM.":                   "2030-01-02T20:01:00Z",
		"or try again at Feb 3rd, 2030 11:00 AM.": "2030-02-03T02:00:00Z",
		"Try again at 99:00 AM.":                  "0001-01-01T00:00:00Z",
		"Try again later.":                        "0001-01-01T00:00:00Z",
	} {
		if got := p.reset(message, now).Format(time.RFC3339); got != want {
			t.Errorf("%s: %s, want %s", message, got, want)
		}
	}
}

func FuzzAnErrorIsNeverSuccess(f *testing.F) {
	r := agenttest.NewReplay(f)
	for _, s := range scripts {
		f.Add(s.lines, `{"error":{"finis":{"reason":"end_turn"}}}`)
	}
	f.Fuzz(func(t *testing.T, lines, message string) {
		replay(t, r, lines)
		for _, e := range replay(t, r, opened+closed+failed(`"other"`, message)) {
			if e, ok := e.(agent.Ended); ok && e.Ending.Finished() {
				t.Errorf("got %+v", e)
			}
		}
	})
}

func TestScript(t *testing.T) {
	for line, want := range map[string]string{
		`/bin/bash -lc 'ls > f'`:                 "ls > f",
		`/usr/bin/zsh -c ls`:                     "ls",
		`/bin/bash -lc "echo 'a' \""'$HOME" \n'`: `echo 'a' "$HOME" \n`,
		`/bin/bash -lc 'ls' more`:                `/bin/bash -lc 'ls' more`,
		`./bin/bash -lc 'ls'`:                    `./bin/bash -lc 'ls'`,
		`/bin/bash -lc 'open`:                    `/bin/bash -lc 'open`,
	} {
		if got := script(line); got != want {
			t.Errorf("%s: %s, want %s", line, got, want)
		}
	}
}

func FuzzScriptUndoesQuoting(f *testing.F) {
	f.Add("echo 'a' \"b\" \\ $c\n> d")
	f.Fuzz(func(t *testing.T, command string) {
		if got := script("/bin/sh -c '" + strings.ReplaceAll(command, "'", `'"'"'`) + "'"); got != command {
			t.Errorf("got %q", got)
		}
	})
}
