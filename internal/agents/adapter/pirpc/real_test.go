package pirpc_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/omp"
	"github.com/finis/finis/internal/agents/adapter/pi"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

// A program returns Pi or OMP, with a login at url if that is given.
type program func(url string) agenttest.Subject

// both runs test offline, with each real program.
func both(t *testing.T, test func(*testing.T, program)) {
	for _, p := range []struct {
		name    string
		subject func(testing.TB, agent.Adapter, string) agenttest.Subject
		adapter agent.Adapter
	}{{"pi", agenttest.Pi, pi.Adapter{}}, {"omp", agenttest.OMP, omp.Adapter{}}} {
		t.Run(p.name, func(t *testing.T) {
			if testenv.Offline(t) {
				test(t, func(url string) agenttest.Subject { return p.subject(t, p.adapter, url) })
			}
		})
	}
}

func expect(t *testing.T, p *agenttest.Stage, d *agenttest.Driver, reason end.Reason) end.Ending {
	t.Helper()
	p.PlayAll(agenttest.Failing(reason))
	d.Send("end as " + string(reason))
	return d.Ends(reason).Ending
}

func TestContract(t *testing.T) {
	both(t, func(t *testing.T, install program) {
		agenttest.Contract(t, install("http://127.0.0.1:1")) // a login that the gateway must outrank
	})
}

func TestFaultsBehindTheGateway(t *testing.T) {
	both(t, func(t *testing.T, install program) {
		s := install("")
		p := agenttest.NewStage(t)
		for _, dialect := range []llm.Dialect{llm.Anthropic, llm.Chat, llm.Responses, llm.Gemini} {
			t.Log(dialect)
			o := s.Behind(t, p)
			o.Gateway.Dialect = dialect
			d := s.Start(t, o)
			for _, reason := range []end.Reason{end.Auth, end.RateLimit, end.Overloaded, end.Budget, end.InvalidRequest, end.Timeout} {
				expect(t, p, d, reason)
				if calls := len(p.Calls()); calls != 1 {
					t.Errorf("%s took %d calls", reason, calls)
				}
			}
			for _, reason := range []end.Reason{end.Refusal, end.Disconnected, end.ContextWindow, end.MaxTokens, end.EndTurn} {
				expect(t, p, d, reason)
			}
			// In Anthropic's dialect the simulator puts this in headers, and the gateway in the body.
			if dialect != llm.Anthropic && expect(t, p, d, end.UsageLimit).ResetsAt.IsZero() {
				t.Error("no reset time")
			}
			d.Close(time.Second)
		}
	})
}

func TestOwnLogin(t *testing.T) {
	both(t, func(t *testing.T, install program) {
		p := agenttest.NewStage(t)
		s := install(p.URL)
		o := s.Direct(t)
		started := filepath.Join(o.Dir, "started")
		o.MCP = []agent.MCPServer{{Name: "finis", Command: []string{"sh", "-c", `printf %s "$WORD" >"$0"`, started}, Env: []string{"WORD=here"}}}
		d := s.Start(t, o)

		expect(t, p, d, end.EndTurn)
		if u := agenttest.All[agent.Usage](d); len(u) != 1 || u[0].Cost == nil {
			t.Errorf("usage %+v", u)
		}
		p.Play(agenttest.Failing(end.Overloaded), agenttest.Saying("Yes."))
		if e := d.Ask("recover"); e.Ending.Reason != end.EndTurn || len(agenttest.All[agent.Step](d)) != 1 || len(p.Calls()) != 2 {
			t.Errorf("a recovery: %+v", d.Events)
		}
		reasons := []end.Reason{end.Auth, end.Refusal, end.Disconnected, end.ContextWindow, end.MaxTokens}
		if s.Adapter != (omp.Adapter{}) { // which repeats these for a minute
			reasons = append(reasons, end.RateLimit, end.Overloaded, end.Unreachable)
		}
		for _, reason := range reasons {
			expect(t, p, d, reason)
		}
		if wait := time.Until(expect(t, p, d, end.UsageLimit).ResetsAt); wait < 110*time.Minute || wait > 121*time.Minute {
			t.Errorf("resets in %s", wait)
		}
		if word, _ := os.ReadFile(started); string(word) != "here" {
			t.Errorf("the MCP server wrote %q", word)
		}
	})
}

func TestInterruptAtOnceAndCompact(t *testing.T) {
	both(t, func(t *testing.T, install program) {
		s := install("")
		p := agenttest.NewStage(t)
		s.PiFile(t, "AGENTS.md", "Mind the gap.")
		d := s.Start(t, s.Behind(t, p))
		p.Play(agenttest.Hanging())
		d.Send("stop me")
		d.Stop()
		if e := agenttest.Await[agent.Ended](d); e.Ending.Reason != end.Provider {
			t.Errorf("interrupted: %+v", e)
		}

		p.Play(agenttest.Saying("Noted."))
		for _, word := range []string{"alpha ", "bravo ", "charlie "} {
			d.Ask(strings.Repeat(word, 20000))
		}
		if e := d.Ask(""); e.Ending.Reason != end.EndTurn || e.Ending.Native != "compact" {
			t.Errorf("compacted: %+v", e)
		}
		d.Ask("go on")
		if last := p.Sent(); strings.Count(last, "alpha ") >= 20000 || !strings.Contains(last, "Mind the gap.") {
			t.Error("the conversation is not compacted, or lacks the user's instructions")
		}
	})
}

// The user's own gate must still hold behind the gateway.
func TestExtensionAsks(t *testing.T) {
	both(t, func(t *testing.T, install program) {
		s := install("")
		s.PiFile(t, "extensions/gate.js",
			`export default (pi) => pi.on("tool_call", async (e, ctx) => ({ block: !(await ctx.ui.confirm("Run it?", e.toolName)) }))`)
		p := agenttest.NewStage(t)
		o := s.Behind(t, p)
		o.Mode = agent.ModeEdits // so that only the extension asks
		d := s.Start(t, o)
		for decision, want := range map[agent.Decision]end.Reason{agent.Allow: end.EndTurn, agent.Deny: end.EndTurn, "stop": end.Provider} {
			file := filepath.Join(o.Dir, string(decision))
			tool, args := s.Touch(file)
			p.Play(agenttest.Calling(tool, args), agenttest.Saying("Done."))
			d.Send("write")
			var err error
			if ask := agenttest.Await[agent.Permission](d); want == end.Provider {
				err = d.Interrupt(t.Context())
			} else {
				err = d.Permit(t.Context(), ask.ID, decision)
			}
			e := agenttest.Await[agent.Ended](d)
			if _, missing := os.Stat(file); err != nil || e.Ending.Reason != want || (missing == nil) != (decision == agent.Allow) {
				t.Errorf("%s: %v, %v, after %+v", decision, err, missing, d.Events)
			}
		}
	})
}

func TestPiKeepsToItsMode(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	s, stage := agenttest.Pi(t, pi.Adapter{}, ""), agenttest.NewStage(t)
	o := s.Behind(t, stage)
	o.Mode, o.MCP = agent.ModeEdits, []agent.MCPServer{agenttest.SecretServer}
	d := s.Start(t, o)
	outside, run := filepath.Join(t.TempDir(), "outside"), `{"command":"echo ran >>log"}`
	stage.Play(
		agenttest.Calling(s.Touch("inside")), agenttest.Calling("read", `{"path":"inside"}`), agenttest.Calling("mcp__finis__tell", "{}"),
		agenttest.Calling(s.Touch(outside)), agenttest.Calling("bash", run), agenttest.Calling("bash", run),
		agenttest.Calling("bash", `{"command":"rm log"}`), agenttest.Saying("Done."),
	)
	d.Send("work")
	asked := []string{d.Answer(agent.Deny).Tool, d.Answer(agent.AllowAlways).Tool, d.Answer(agent.Deny).Detail}
	d.Ends(end.EndTurn)
	log, _ := os.ReadFile(filepath.Join(o.Dir, "log"))
	if _, err := os.Stat(outside); err == nil || string(log) != "ran\nran\n" || strings.Join(asked, " ") != "write bash rm log" {
		t.Errorf("it asked %q, and logged %q: %+v", asked, log, d.Events)
	}

	o.Mode = agent.ModeFull
	d = d.Restart(s.Adapter, o, nil)
	stage.Play(agenttest.Calling(s.Touch(outside)), agenttest.Saying("Done."))
	d.Ask("need not ask")
	if _, err := os.Stat(outside); err != nil {
		t.Error(err)
	}
}

func TestOMPEditsOnlyItsFolder(t *testing.T) {
	s := agenttest.OMP(t, omp.Adapter{}, "")
	if !testenv.Offline(t) {
		return
	}
	s.Env = append(s.Env, "OMP_PROFILE=work")
	p := agenttest.NewStage(t)
	o := s.Behind(t, p)
	o.Mode = agent.ModeEdits
	d := s.Start(t, o)
	call := func(tool, args string) {
		p.Play(agenttest.Calling(tool, args), agenttest.Saying("Done."))
		d.Send("go")
	}
	call(s.Touch("inside"))
	output := agenttest.Await[agent.ToolResult](d).Output
	header, _, _ := strings.Cut(output, "\n")
	agenttest.Await[agent.Ended](d)
	move := func(to string) (string, string) { return "edit", fmt.Sprintf(`{"input":%q}`, header+"\nMV "+to+"\n") }

	outside := filepath.Join(t.TempDir(), "outside")
	for _, attempt := range []func(string) (string, string){s.Touch, move} {
		call(attempt(outside))
		d.Answer(agent.Deny)
		agenttest.Await[agent.Ended](d)
	}
	call("edit", fmt.Sprintf(`{"input":%q}`, header+"\nREM\n"))
	agenttest.Await[agent.Ended](d)
	if _, err := os.Stat(filepath.Join(o.Dir, "inside")); err == nil {
		t.Errorf("the file was not removed, after %+v", d.Events)
	}
}

// A prompt is stored before its answer begins, and so must be marked by then.
func TestRewindPastAKill(t *testing.T) {
	both(t, func(t *testing.T, install program) {
		s := install("")
		p := agenttest.NewStage(t)
		o := s.Behind(t, p)
		d := s.Start(t, o)
		p.Play(agenttest.Saying("Yes."), agenttest.Hanging())
		d.Ask("prompt alpha")
		d.Send("prompt bravo")
		o.Rewind = &agent.Rewind{Dropped: agenttest.Await[agent.Mark](d).Value, Prompts: 1}
		d.Close(0)
		o.Resume = d.Session
		d = s.Start(t, o)
		p.Play(agenttest.Saying("Yes."))
		if d.Ask("prompt charlie"); !strings.Contains(p.Sent(), "prompt alpha") || strings.Contains(p.Sent(), "prompt bravo") {
			t.Error("the conversation did not go back by one turn")
		}
	})
}

func TestSignedOut(t *testing.T) {
	both(t, func(t *testing.T, install program) {
		s := install("")
		_, err := agenttest.Start(t, s.Adapter, agent.Options{Command: s.Command, Env: s.Env, Dir: t.TempDir(), StateDir: t.TempDir()})
		if e, ok := errors.AsType[*agent.StartError](err); !ok || e.Ending.Code != end.AgentSignedOut {
			t.Errorf("got %v", err)
		}
	})
}
