package responses_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

// runCodex runs one turn against a server that parses each request, and returns
// what Codex printed and how many calls it made.
func runCodex(t *testing.T, serve func(http.ResponseWriter, *wire.Parsed), args ...string) (string, int64) {
	t.Helper()
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		var p *wire.Parsed
		in, err := dialect.Scan(wire.Endpoint{}, body)
		if err == nil {
			p, err = in.Parse()
		}
		if err != nil || !in.Facts().Tools {
			t.Errorf("no tools, or %v", err)
			return
		}
		serve(w, p)
	}))
	defer server.Close()
	provider := fmt.Sprintf(`model_providers.f={name="f",base_url=%q,env_key="KEY",stream_max_retries=1}`, server.URL)
	args = append([]string{"exec", "--json", "--skip-git-repo-check", "-c", `model_provider="f"`, "-c", provider, "hi"},
		args...)
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "codex/node_modules/.bin/codex"), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(testenv.Env(t, filepath.Dir(testenv.Tool(t, "node/node_modules/.bin/node"))), "KEY=made-up")
	out, err := cmd.Output()
	return fmt.Sprintf("%s%v", out, err), calls.Load()
}

func TestRealCodexRunsFlattenedTools(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	for _, c := range []struct {
		tool, args, result string
		flags              []string
	}{
		{"exec", `{"input":"text(6*7)"}`, "42", nil},
		{"goals__get_goal", `{}`, `"goal"`, []string{"-m", "acme-small"}},
	} {
		sent := []llm.Part{sample[0], llm.Text("First a tool."), call("call_1", c.tool, c.args)}
		out, calls := runCodex(t, func(w http.ResponseWriter, p *wire.Parsed) {
			parts, messages := sent, p.Request.Messages
			if at := slices.IndexFunc(messages, func(m llm.Message) bool { return m.Role == llm.Assistant }); at >= 0 {
				got, want := gistOf(messages[at].Parts), gistOf(sent)
				result := llm.Message{Parts: messages[at+1].Parts[0].Result.Parts}.Text()
				if fmt.Sprint(got) != fmt.Sprint(want) || !strings.Contains(result, c.result) {
					t.Errorf("replayed %v, with the result %q", got, result)
				}
				parts = []llm.Part{llm.Text("All done.")}
			}
			e := p.Replier.NewEncoder(head)
			begun := dialect.AppendKeepAlive(encodeParts(e, parts), true)
			_, _ = w.Write(e.Close(begun, &wire.Closing{Ending: end.New(end.EndTurn, end.FromProvider)}))
		}, c.flags...)
		if calls != 2 || !strings.Contains(out, "All done.") || !strings.Contains(out, "turn.completed") {
			t.Errorf("%s: %d calls:\n%s", c.tool, calls, out)
		}
	}
}

func TestRealCodexBriefsASubAgent(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	script := []llm.Part{
		call("1", "collaboration__spawn_agent", `{"task_name":"sub","message":"Count sheep.","fork_turns":"none"}`),
		call("2", "collaboration__wait_agent", `{"timeout_ms":10000}`),
		llm.Text("All done."),
	}
	var step atomic.Int64
	var briefed atomic.Bool
	out, _ := runCodex(t, func(w http.ResponseWriter, p *wire.Parsed) {
		part, messages := llm.Text("Three."), p.Request.Messages
		if strings.HasSuffix(messages[len(messages)-1].Text(), "Count sheep.") {
			briefed.Store(true)
		} else {
			part = script[min(step.Add(1)-1, 2)]
		}
		e := p.Replier.NewEncoder(head)
		_, _ = w.Write(e.Close(encodeParts(e, []llm.Part{part}),
			&wire.Closing{Ending: end.New(end.EndTurn, end.FromProvider)}))
	})
	if !briefed.Load() || !strings.Contains(out, "All done.") {
		t.Errorf("briefed %v:\n%s", briefed.Load(), out)
	}
}

func TestRealCodexStopsAtOnce(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	const budgetMessage = "finis: raise the budget"
	for _, c := range []struct {
		ending   end.Ending
		inStream bool
		says     string
	}{
		{end.Ending{Reason: end.Budget}, false, budgetMessage},
		{end.Ending{Reason: end.UsageLimit}, false, "Quota exceeded"},
		{end.Ending{Reason: end.UsageLimit, ResetsAt: time.Now().Add(time.Hour)}, false, "again at"},
		{end.Ending{Reason: end.Budget, ResetsAt: time.Now().Add(time.Hour)}, true, "Quota exceeded"},
		{end.Ending{Reason: end.ContextWindow}, true, "ran out of room"},
	} {
		f := &wire.Failure{Ending: c.ending.Fill()}
		out, calls := runCodex(t, func(w http.ResponseWriter, p *wire.Parsed) {
			if c.inStream {
				_, _ = w.Write(dialect.AppendErrorEvent(encodeParts(p.Replier.NewEncoder(head), nil), f))
				return
			}
			if c.ending.Reason == end.Budget {
				w.Header().Set("X-Codex-Promo-Message", budgetMessage) // as the gateway does
			}
			w.WriteHeader(dialect.Status(f))
			_, _ = w.Write(dialect.AppendError(nil, f))
		})
		if calls != 1 || !strings.Contains(out, c.says) || !strings.Contains(out, "turn.failed") {
			t.Errorf("%s: %d calls:\n%s", c.ending, calls, out)
		}
	}
}
