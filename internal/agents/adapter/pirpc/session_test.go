package pirpc

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
)

// TestMain stands in for the process, which a host must have.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "idle" {
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	m.Run()
}

// A replay is an adapter whose session reads the lines that a test gives it.
type replay struct {
	*agent.Running
	session *Session
	events  []agent.Event
}

func (*replay) Info() agent.Info { return agent.Info{Command: []string{os.Args[0], "idle"}} }

func (r *replay) Start(_ context.Context, h *agent.Host) (agent.Session, error) {
	r.session = newSession(h, io.Discard, Launch{Describe: Approval.Plain})
	_, err := h.Spawn(nil)
	return r.session, err
}

func newReplay(t testing.TB) *replay {
	r := &replay{}
	var err error
	r.Running, err = agent.Start(t.Context(), r, agent.Options{Env: []string{"GOCOVERDIR=" + t.TempDir()}}, func(turn string, e agent.Event) {
		if turn != "" {
			r.events = append(r.events, e)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(time.Second) })
	return r
}

// turn plays one turn, with the id t, and returns its ending if it has one.
func (r *replay) turn(t testing.TB, settled, prompt, lines string) (e agent.Ended) {
	r.events, r.session.launch.Settled, r.session.answers = nil, settled, make(chan *frame, 1)
	if err := r.Begin(&agent.Turn{ID: "t", Prompt: prompt, Compact: prompt == ""}); err != nil {
		t.Fatal(err)
	}
	if err := r.session.read(strings.NewReader(lines)); err != nil {
		t.Fatal(err)
	}
	if n := len(r.events); n > 0 {
		e, _ = r.events[n-1].(agent.Ended)
	}
	return e
}

const (
	begin   = `{"type":"agent_start"}` + "\n" + `{"type":"turn_start"}` + "\n"
	settle  = `{"type":"agent_settled"}` + "\n"
	delta   = `{"type":"message_update","assistantMessageEvent":{"type":"text_delta","delta":"word "}}` + "\n"
	stopped = `"stopReason":"stop"`
)

func answer(members string) string {
	return `{"type":"message_end","message":{"role":"assistant",` + members + "}}\n"
}

func failed(text string) string { return fmt.Sprintf(`"stopReason":"error","errorMessage":%q`, text) }

func TestLastAnswer(t *testing.T) {
	r := newReplay(t)
	for members, want := range map[string]end.Reason{
		stopped: end.EndTurn,
		stopped + `,"rawStopReason":"pause_turn"`:                       end.Paused,
		stopped + `,"errorMessage":"it broke"`:                          end.Error,
		`"stopReason":"length"`:                                         end.MaxTokens,
		`"stopReason":"aborted"`:                                        end.Provider,
		`"stopReason":"toolUse"`:                                        end.Unknown,
		`"stopReason":"deferred"`:                                       end.Unknown,
		`"stopReason":7`:                                                end.Unknown,
		failed("") + `,"rawStopReason":"refusal"`:                       end.Refusal,
		failed("") + `,"stopDetails":{"type":"refusal"}`:                end.Refusal,
		failed("") + `,"rawStopReason":"model_context_window_exceeded"`: end.ContextWindow,
		failed("") + `,"rawStopReason":"stop_sequence"`:                 end.Error,
		failed("Provider finish_reason: content_filter"):                end.Refusal,
		failed(`401 {"error":{"message":"no"}}`):                        end.Auth,
		failed(`acme API error (429): {"type":"insufficient_quota"}`):   end.UsageLimit,
		failed("429 Used up\nUsed up (type=usage_limit_reached)"):       end.UsageLimit,
		failed(`429 {} retry-after-ms=1000`):                            end.RateLimit,
		failed(`424 {"error":{"type":"rate_limit_error"}}`):             end.RateLimit,
		failed(`424 {"error":{"finis":{"reason":"budget"}}}`):           end.Budget,
		failed(`500 {"error":{"finis":{"reason":"end_turn"}}}`):         end.Error,
		failed("Connection error."):                                     end.Unreachable,
		failed("Stream ended without finish_reason"):                    end.Disconnected,
		failed("Request timed out."):                                    end.Timeout,
		failed("grant is dead") + `,"errorId":1073745920`:               end.Auth,
		failed("too much") + `,"errorId":8392704`:                       end.ContextWindow,
	} {
		if got := r.turn(t, "agent_settled", "hi", begin+answer(members)+settle); got.Ending.Reason != want {
			t.Errorf("%s: %+v, want %s", members, got, want)
		}
	}
}

func TestCourseOfATurn(t *testing.T) {
	r := newReplay(t)
	const response = `{"type":"response","id":"t",`
	for _, c := range []struct {
		name, settled, prompt, lines string
		want                         end.Reason
	}{
		{"no answer", "agent_settled", "hi", begin + settle, end.Unknown},
		{"left over", "agent_settled", "hi", answer(stopped) + settle, ""},
		{"before Pi settles", "agent_settled", "hi", begin + answer(stopped) + `{"type":"agent_end"}`, ""},
		{"before OMP's last end", "agent_end", "hi", begin + answer(stopped) + `{"type":"agent_end","isTerminal":false}`, ""},
		{"aborted in a tool", "agent_settled", "hi", begin + answer(stopped) + `{"type":"agent_settled","aborted":true}`, end.Provider},
		{"aborted in a wait", "agent_end", "hi", begin + `{"type":"response","id":"t/abort","success":true}`, end.Provider},
		{"recovered", "agent_settled", "hi", begin + answer(failed("529")) + "oops\n" + begin + answer(stopped) + settle, end.EndTurn},
		{"a command", "agent_settled", "/x", response + `"success":true,"data":{"disposition":"handled"}}`, end.EndTurn},
		{"held back", "agent_end", "hi", `{"type":"prompt_result","id":"t","agentInvoked":false}`, end.Provider},
		{"no key", "agent_settled", "hi", response + `"success":false,"error":"No API key found for acme."}`, end.Auth},
		{"failed compaction", "agent_end", "", response + `"success":false,"error":"Summarization failed: 529 {}"}`, end.Overloaded},
	} {
		if got := r.turn(t, c.settled, c.prompt, c.lines); got.Ending.Reason != c.want {
			t.Errorf("%s: %+v, want %q", c.name, got, c.want)
		}
	}
}

func TestHeadersTellASpentPlan(t *testing.T) {
	r := newReplay(t)
	headers := fmt.Sprintf(`{"type":"extension_ui_request","method":"setStatus","statusKey":"finis","statusText":%q}`+"\n",
		`{"status":429,"headers":{"anthropic-ratelimit-unified-status":"rejected","anthropic-ratelimit-unified-reset":"2208988800"}}`)
	limited := answer(failed(`429 {"error":{"type":"rate_limit_error"}}`)) + settle
	if e := r.turn(t, "agent_settled", "hi", begin+headers+limited); e.Ending.Reason != end.UsageLimit || e.Ending.ResetsAt.UTC().Year() != 2040 || e.Vague {
		t.Errorf("with headers: %+v", e)
	}
	if e := r.turn(t, "agent_settled", "hi", begin+headers+begin+limited); e.Ending.Reason != end.RateLimit || !e.Vague {
		t.Errorf("with an earlier call's headers: %+v", e)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(begin+delta+`{"type":"extension_ui_request","id":"q","method":"select","options":["Yes","No"]}`, `429 {"finis":{"reason":"end_turn"}}`)
	f.Add(begin+answer(stopped+`,"usage":{"input":1,"cost":{"total":1e99}}`)+settle, "finish_reason: stop_sequence")
	r := newReplay(f)
	f.Fuzz(func(t *testing.T, lines, text string) {
		if e := r.turn(t, "agent_settled", "hi", lines); e.Ending.Finished() && !strings.Contains(lines, "stop") && !strings.Contains(lines, `\u`) {
			t.Errorf("finished with no stop reason: %+v", e)
		}
		if e := ending(message{StopReason: "error", ErrorMessage: text}, note{}, false); e.Ending.Fill().Finished() {
			t.Errorf("a failure finished: %+v", e)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	large := `{"type":"tool_execution_end","result":{"content":[{"text":"` + strings.Repeat("word ", 4<<20) + `"}]}}` + "\n"
	for name, lines := range map[string]string{"1000 deltas": strings.Repeat(delta, 1000), "20 MB result": large} {
		b.Run(name, func(b *testing.B) {
			r, lines := newReplay(b), begin+lines+answer(stopped)+settle
			b.SetBytes(int64(len(lines)))
			for b.Loop() {
				r.turn(b, "agent_settled", "hi", lines)
			}
		})
	}
}
