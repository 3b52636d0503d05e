// The race detector needs more memory than the caps allow.

//go:build !race

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
)

// The inputs here never end, so only a limit can stop them. Each process has a
// cap on its memory, and the work a cap on its time that a busy machine meets.
const limitTime = 5 * time.Minute

// capped runs finis with at most this much memory of its own.
func (r *rig) capped(mib int, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), limitTime)
	r.Cleanup(cancel)
	script := fmt.Sprintf(`ulimit -d %d && exec finis "$@"`, mib<<10)
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Env = slices.Concat(r.env, []string{"GOMAXPROCS=2"}) // threads' stacks count
	return cmd
}

// endless reads as head, and then as piece for ever.
func endless(head, piece string) io.Reader {
	return io.MultiReader(strings.NewReader(head), &loop{text: strings.Repeat(piece, 1+32<<10/len(piece))})
}

type loop struct {
	text string
	at   int
}

func (l *loop) Read(p []byte) (int, error) {
	n := copy(p, l.text[l.at:])
	l.at = (l.at + n) % len(l.text)
	return n, nil
}

func TestCommandsRefuseInputPastTheirLimits(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		command string
		input   io.Reader
		want    string
	}{
		{"config check /dev/stdin", endless("#", "x"), "larger than 4 MiB"},
		{"config check /dev/stdin", strings.NewReader(strings.Repeat("[", 4<<20)), "depth"},
		{"config check /dev/stdin", strings.NewReader("hosts: [" + strings.Repeat("a,", 500_001) + "]"), "more than 500000 values"},
		{"ask --model sim/end_turn", endless("", "x"), "over the limit of 16 MiB"},
		{"models update /dev/stdin", endless(`{"a": "`, "x"), "larger than 64 MiB"},
	} {
		cmd := r.capped(1024, strings.Fields(c.command)...)
		cmd.Stdin = c.input
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), c.want) {
			t.Errorf("%s: got %.300s, %v; want %s", c.command, out, err, c.want)
		}
	}
}

// flood is a provider whose answer is too large in the way that its path says.
func flood(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	way, _, _ := strings.Cut(r.URL.Path[1:], "/")
	if way == "answer" {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.Copy(w, endless(`{"id": "`, "x"))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if way == "event" {
		_, _ = io.Copy(w, endless(`data: {"id": "`, "x"))
	}
	const call = `{"choices":[{"index":0,"delta":{"tool_calls":[{"index":%d,"id":"c%[1]d","function":{"name":"f","arguments":"{}"}}]}}]}`
	for i := 0; r.Context().Err() == nil; i++ {
		fmt.Fprintf(w, "data: "+call+"\n\n", i)
	}
}

func TestTheDaemonRefusesInputPastItsLimits(t *testing.T) {
	r := newRig(t)
	provider := httptest.NewServer(http.HandlerFunc(flood))
	t.Cleanup(provider.Close)
	config := "providers:\n"
	for _, way := range []string{"answer", "event", "calls"} {
		config += fmt.Sprintf("  %s: {dialect: chat, base_url: '%s/%[1]s/v1'}\n", way, provider.URL)
	}
	r.write("finis.yaml", config)
	r.key = r.run(binary(t), "keys", "create", "test")
	r.launch(r.capped(2560, "serve", "--listen", "127.0.0.1:0"), &r.output)

	ask := func(model string, stream bool) io.Reader {
		return strings.NewReader(fmt.Sprintf(`{"model": "%s/m", "stream": %t, "messages": [{"role": "user", "content": "Hi"}]}`, model, stream))
	}
	members := `{"model": "answer/m", "messages": []`
	for i := range 255 {
		members += fmt.Sprintf(`, "m%d": 0`, i)
	}
	for i, c := range []struct {
		body io.Reader
		want end.Code
	}{
		{endless(`{"model": "`, "x"), end.RequestTooLarge},
		{strings.NewReader(`{"a":` + strings.Repeat("[", 10_001)), end.RequestTooDeep},
		{strings.NewReader(members + "}"), end.MalformedRequest},
		{ask("event", true), end.ResponseTooLarge},
		{ask("calls", true), end.ResponseTooLarge},
		{ask("answer", false), end.ResponseTooLarge},
	} {
		req, err := http.NewRequest(http.MethodPost, r.url+"/v1/chat/completions", c.body)
		r.check(err)
		req.Header.Set("Authorization", "Bearer "+r.key)
		// A caller that is still writing may see only the connection close, so the record is what counts.
		if resp, err := http.DefaultClient.Do(req); err == nil {
			_, err = io.Copy(io.Discard, resp.Body)
			r.check(cmp.Or(err, resp.Body.Close()))
		}
		var calls []ledger.Call
		r.until("the record", func() bool { r.json(&calls, "calls"); return len(calls) > i })
		if got := calls[0]; got.Ending.Code != c.want || len(got.Attempts) > 1 {
			t.Errorf("case %d: got %+v after %d attempts, want %s", i, got.Ending, len(got.Attempts), c.want)
		}
	}
}
