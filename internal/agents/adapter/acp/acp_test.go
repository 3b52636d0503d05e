package acp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	m.Run()
}

func fake(t *testing.T, o agent.Options) *agenttest.Driver {
	t.Helper()
	o.Command, o.Env = agenttest.FakeCommand(), testenv.Env(t)
	return agenttest.MustStart(t, Adapter{}, o)
}

func TestEndings(t *testing.T) {
	d := fake(t, agent.Options{})
	done := func(meta string) string { return `result {"stopReason":"end_turn","_meta":` + meta + `}` }
	for script, want := range map[string]end.Reason{
		`result {"stopReason":"end_turn"}`:          end.EndTurn,
		`result {"stopReason":"max_tokens"}`:        end.MaxTokens,
		`result {"stopReason":"max_turn_requests"}`: end.MaxTurns,
		`result {"stopReason":"refusal"}`:           end.Refusal,
		`result {"stopReason":"cancelled"}`:         end.Provider,
		`result {"stopReason":"error"}`:             end.Error,
		`result {"stopReason":"novel"}`:             end.Unknown,
		`result null`:                               end.Unknown,

		done(`{"vendor/errorMessage":"You have exceeded your quota"}`):          end.UsageLimit,
		done(`{"vendor":{"error":{"type":"overloaded_error"}}}`):                end.Overloaded,
		done(`{"isError":true}`):                                                end.Error,
		done(`{"error":null,"isError":false,"errorCode":0,"toolErrors":2}`):     end.EndTurn,
		`result {"stopReason":"refusal","_meta":{"error":{"message":"broke"}}}`: end.Error,
		done(`{"finis/ending":{"reason":"context_window"}}`):                    end.ContextWindow,
		done(`{"finis/ending":{"reason":"user"}}`):                              end.Provider,
		done(`{"finis/ending":{"reason":"novel"}}`):                             end.Unknown,
		done(`{"finis/ending":"auth"}`):                                         end.Unknown,

		`error {"code":-32000,"message":"Authentication required"}`:                    end.Auth,
		`error {"code":-32004,"message":"busy"}`:                                       end.Overloaded,
		`error {"code":-32603,"message":"Internal","data":{"errorKind":"rate_limit"}}`: end.RateLimit,
		`error {"code":429,"message":"You have exhausted your daily quota."}`:          end.UsageLimit,
		`error {"code":500,"message":"terminated"}`:                                    end.Disconnected,
		`error {"code":1,"data":{"_meta":{"finis/ending":{"reason":"timeout"}}}}`:      end.Timeout,
		`error {"code":1,"data":{"_meta":{"finis/ending":{"reason":"end_turn"}}}}`:     end.Error,
	} {
		if got := d.Ask("say hi\n" + script).Ending; got.Reason != want {
			t.Errorf("%s: %+v, want %s", script, got, want)
		}
	}
	if got := d.Ask("think hm").Ending; got.Reason != end.Unknown || got.Native != "end_turn" {
		t.Errorf("an end_turn with nothing done: %+v", got)
	}
	for _, script := range []string{
		done(`{"finis/ending":{"reason":"usage_limit","native":"some private words","resets_at":"2040-01-02T03:04:05Z"}}`),
		`error {"code":-32003,"message":"private","data":{"resetsAt":"2040-01-02T03:04:05Z"}}`,
	} {
		got := d.Ask(script).Ending
		if got.Reason != end.UsageLimit || got.Next != end.Wait || got.ResetsAt.Year() != 2040 || strings.Contains(fmt.Sprintf("%#v", got), "private") {
			t.Errorf("%s: %#v", script, got)
		}
	}
}

func TestModes(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	inside := "ask " + filepath.Join(dir, "new", "file")
	edits := fake(t, agent.Options{Dir: dir, Mode: agent.ModeEdits})
	if edits.Ask(inside); edits.Text() != "yes" {
		t.Errorf("an edit in the folder: %q", edits.Text())
	}
	full := fake(t, agent.Options{Dir: dir, Mode: agent.ModeFull})
	if full.Ask("ask"); full.Text() != "yes" {
		t.Errorf("a command in full mode: %q", full.Text())
	}
	for script, d := range map[string]*agenttest.Driver{
		"ask": edits, "ask " + dir + "/../file": edits, "ask " + dir + "/link/file": edits, inside: fake(t, agent.Options{Dir: dir}),
	} {
		d.Send(script)
		d.Answer(agent.Deny)
		if agenttest.Await[agent.Ended](d); d.Text() != "no" {
			t.Errorf("%s: %q", script, d.Text())
		}
	}
}

func FuzzAnErrorIsNeverSuccess(f *testing.F) {
	f.Add(429, `{"error":{"finis":{"reason":"end_turn"}}}`, `{"_meta":{"finis/ending":{"reason":"end_turn"}}}`)
	f.Fuzz(func(t *testing.T, code int, message, data string) {
		if e := refused(&jsonrpc.Error{Code: code, Message: message, Data: jsontext.Value(data)}); e.Ending.Finished() {
			t.Errorf("got %+v", e)
		}
	})
}

func TestARequestShowsAllThatIsKnown(t *testing.T) {
	d := fake(t, agent.Options{Dir: t.TempDir()})
	for name, test := range map[string]struct{ announced, asked, want string }{
		"only an id":    {`"kind":"execute","title":"Tidy","rawInput":{"command":"rm a > log"}`, ``, "rm a > log"},
		"a later input": {`"kind":"execute","rawInput":{"command":"ls"}`, `,"rawInput":{"command":"rm b"}`, "rm b"},
		"more than a command": {
			`"kind":"execute","rawInput":{"command":"ls","cwd":"/"}`, ``, `{"command":"ls","cwd":"/"}`,
		},
		"a removed line": {
			`"kind":"edit","content":[{"type":"diff","path":"/f","oldText":"a\nb\n","newText":"a\n"}]`, ``,
			"--- /f\n+++ /f\n@@ -1,2 +1,1 @@\n a\n-b",
		},
		"only a place": {`"kind":"delete","locations":[{"path":"/f"}]`, ``, "/f"},
		"nothing":      {`"status":"pending"`, ``, "The agent does not say what its call c will do."},
	} {
		d.Send(`update "sessionUpdate":"tool_call","toolCallId":"c",` + test.announced + "\n" +
			`request "toolCall":{"toolCallId":"c"` + test.asked + `},"options":[{"optionId":"yes","kind":"allow_once"}]`)
		if got := d.Answer(agent.Allow).Detail; got != test.want {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
		d.Ends(end.EndTurn)
	}
}

func TestAlways(t *testing.T) {
	d := fake(t, agent.Options{Dir: t.TempDir()})
	d.Send("ask\nask")
	d.Answer(agent.AllowAlways)
	d.Ends(end.EndTurn)
	if d.Text() != "yesyes" {
		t.Errorf("the agent's own always was chosen, though it offers less: %q", d.Text())
	}

	const noOnce = `request "toolCall":{"toolCallId":"c","title":"deploy"},"options":[` +
		`{"optionId":"always","name":"Trust me","kind":"allow_always"},{"optionId":"no","kind":"reject_once"}]`
	d.Send(noOnce)
	err := d.Permit(t.Context(), agenttest.Await[agent.Permission](d).ID, agent.Allow)
	d.Ends(end.EndTurn)
	if !errors.Is(err, agent.ErrNotOffered) || d.Text() != "no" {
		t.Errorf("allowing once gave %v, and %q", err, d.Text())
	}
	d.Send(noOnce)
	asked := d.Answer(agent.AllowAlways)
	d.Ends(end.EndTurn)
	if !strings.Contains(asked.Always, "Trust me") || d.Text() != "always" {
		t.Errorf("allowing always gave %q, for %+v", d.Text(), asked)
	}
}
