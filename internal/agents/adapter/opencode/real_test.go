package opencode

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// both runs a test on each real version, offline.
func both(t *testing.T, test func(t *testing.T, version int)) {
	for version := 1; version <= 2; version++ {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			if testenv.Offline(t) {
				test(t, version)
			}
		})
	}
}

func TestContract(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		own := agenttest.NewStage(t)
		s := agenttest.OpenCode(t, Adapter{}, version, own.URL)
		agenttest.Contract(t, s)
		if own.Called() {
			t.Error("a call went round the gateway, to the user's own provider")
		}
	})
}

func finishesWell(t *testing.T, d *agenttest.Driver, e agent.Ended) {
	t.Helper()
	if e.Ending.Reason != end.EndTurn {
		t.Errorf("ended %+v after %+v", e, d.Events)
	}
}

// A fault is a provider's ending, and whether OpenCode tries again after it.
type fault struct {
	reason  end.Reason
	retries bool
}

// meet returns the turn's ending, or the cause of its first retry.
func (f fault) meet(t *testing.T, d *agenttest.Driver, p *agenttest.Stage) end.Ending {
	p.Play(agenttest.Failing(f.reason))
	if !f.retries {
		return d.Ask("meet " + string(f.reason)).Ending
	}
	d.Send("meet " + string(f.reason))
	cause := agenttest.Await[agent.Retry](d).Cause
	d.Stop()
	if e := agenttest.Await[agent.Ended](d); e.Ending.Finished() {
		t.Errorf("%s: interrupted, yet %+v", f.reason, e)
	}
	return cause
}

func TestOwnLogin(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		p := agenttest.NewStage(t)
		s := agenttest.OpenCode(t, Adapter{}, version, p.URL)
		s.Model = ""
		d := s.Start(t, s.Direct(t))
		stranger := server{url: d.Running.Session.(*session).url}
		if r, ok := errors.AsType[*refusal](stranger.get(t.Context(), "/api/session", nil)); !ok || r.status != http.StatusUnauthorized {
			t.Errorf("a request without the password gave %v", r)
		}

		p.Play(agenttest.Saying("Hello there"))
		finishesWell(t, d, d.Ask("hello"))
		if u := agenttest.All[agent.Usage](d); len(u) != 1 || u[0].Cost == nil || u[0].Cost.String() != "0.0003" {
			t.Errorf("usage %+v", u)
		}
		p.Play(agenttest.Saying(agenttest.Summary))
		if finishesWell(t, d, d.Ask("")); d.Text() != "" || d.Used().Output != 10 {
			t.Errorf("a compaction gave %+v", d.Events)
		}

		for _, f := range []fault{
			{end.MaxTokens, false},
			{end.Refusal, false},
			{end.Auth, false},
			{end.InvalidRequest, false},
			{end.Budget, false},
			{end.RateLimit, true},
			{end.UsageLimit, version == 1},
			{end.Overloaded, true},
			{end.Disconnected, true},
			{end.Unknown, true},
			{end.ContextWindow, version == 1},
		} {
			if got := f.meet(t, d, p); got.Reason != f.reason || (f.reason == end.UsageLimit) == got.ResetsAt.IsZero() {
				t.Errorf("%s: got %#v after %+v", f.reason, got, d.Events)
			}
		}

		p.Play(agenttest.Failing(end.RateLimit), agenttest.Saying("Recovered"))
		if finishesWell(t, d, d.Ask("recover")); len(agenttest.All[agent.Step](d)) != 1 {
			t.Errorf("a retry is no step: %+v", d.Events)
		}

		p.Play(agenttest.Hanging())
		d.Send("stop at once")
		d.Stop()
		if e := agenttest.Await[agent.Ended](d); e.Ending.Reason != end.Provider {
			t.Errorf("an early interrupt gave %+v", d.Events)
		}
		p.Play(agenttest.Saying("Again"))
		finishesWell(t, d, d.Ask("again"))
	})
}

func TestDialects(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		p, s := agenttest.NewStage(t), agenttest.OpenCode(t, Adapter{}, version, "")
		reply := agenttest.Saying("Hello there")
		reply.Usage.CacheRead, reply.Usage.Reasoning = 50, 4
		for dialect, limits := range map[llm.Dialect]llm.Model{llm.Chat: {}, llm.Responses: {ContextWindow: 200000}, llm.Gemini: {MaxOutputTokens: 900}} {
			o := s.Behind(t, p)
			o.Model, o.Gateway.Dialect, o.Gateway.Model = "fast", dialect, limits
			d := s.Start(t, o)
			p.Play(reply)
			finishesWell(t, d, d.Ask("hello"))
			if u := d.Used(); d.Text() != "Hello there" || u.Input != 100 || u.CacheRead != 50 || u.Output != 10 || u.Reasoning != 4 {
				t.Errorf("%s: %+v", dialect, d.Events)
			}
			if c := p.Calls(); len(c) != 1 || c[0].Dialect != dialect || c[0].Model != "fast" {
				t.Errorf("%s: the call was %.600v", dialect, fmt.Sprint(c))
			}
			d.Close(time.Second)
		}
	})
}

func TestEditsSubagentsAndMCP(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		p, own, dir := agenttest.NewStage(t), agenttest.NewStage(t), t.TempDir()
		s, started := agenttest.OpenCode(t, Adapter{}, version, own.URL), filepath.Join(t.TempDir(), "started")
		o := agent.Options{
			Command: s.Command, Env: s.Env, Dir: dir, Mode: agent.ModeEdits, Model: "acme/fast", Gateway: &agent.Gateway{URL: p.URL, Key: agenttest.Key, Dialect: llm.Gemini},
			MCP: []agent.MCPServer{{Name: "probe", Command: []string{"sh", "-c", `printf %s "$TOKEN" >"$0"`, started}, Env: []string{"TOKEN={env:HOME}"}}},
		}
		d := s.Start(t, o)
		p.Play(agenttest.Saying("Hello"))
		finishesWell(t, d, d.Ask("hello"))

		path, delegate, role := "filePath", "task", "subagent_type"
		if version == 2 {
			path, delegate, role = "path", "subagent", "agent"
		}
		file := filepath.Join(dir, "new.txt")
		p.Play(agenttest.Calling("write", fmt.Sprintf(`{%q:%q,"content":"x"}`, path, file)), agenttest.Saying("Written"))
		finishesWell(t, d, d.Ask("write"))
		o.Resume, o.Rewind = d.Session, &agent.Rewind{Dropped: d.Mark(), Prompts: 1}

		// The sub-agent's command is no edit, so it asks, and its words stay its own.
		p.Play(agenttest.Calling(delegate, fmt.Sprintf(`{"description":"Help","prompt":"help",%q:"general"}`, role)),
			agenttest.Calling(s.Touch(filepath.Join(dir, "helped"))), agenttest.Saying("Helped"), agenttest.Saying("Done"))
		d.Send("delegate")
		d.Answer(agent.AllowAlways)
		finishesWell(t, d, agenttest.Await[agent.Ended](d))
		if d.Text() != "Done" || len(agenttest.All[agent.Step](d)) != 2 || len(agenttest.All[agent.Usage](d)) != 4 || own.Called() {
			t.Errorf("with a sub-agent: %+v", d.Events)
		}
		if token, _ := os.ReadFile(started); string(token) != "{env:HOME}" {
			t.Errorf("the MCP server got %q", token)
		}

		d.Close(time.Second)
		o.Mode = agent.ModeFull
		d = s.Start(t, o)
		p.Play(agenttest.Calling(s.Touch(filepath.Join(dir, "unasked"))), agenttest.Saying("Done"))
		if finishesWell(t, d, d.Ask("go on")); strings.Contains(p.Sent(), "Written") {
			t.Error("a rewound turn is still in the conversation")
		}
		if files, _ := os.ReadDir(dir); len(files) != 3 {
			t.Errorf("the folder has %v", files)
		}
	})
}

// By itself OpenCode asks for none of this, and TestContract has it ask.
func TestTheUsersRules(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		stage, s := agenttest.NewStage(t), agenttest.OpenCode(t, Adapter{}, version, "")
		s.HomeFile(t, ".config/opencode/opencode.json", `{"permission":{"bash":{"touch yes*":"allow","touch no*":"deny"}}}`)
		if version == 2 { // which also has a form of its own
			s.Env = append(s.Env, configVar+`={"permissions":[{"action":"webfetch","resource":"*","effect":"deny"}]}`)
		}
		o := s.Behind(t, stage)
		d := s.Start(t, o)
		write := fmt.Sprintf(`{%q:%q,"content":"x"}`, map[int]string{1: "filePath", 2: "path"}[version], filepath.Join(o.Dir, "written"))
		stage.Play(agenttest.Calling(s.Touch("yes")), agenttest.Calling(s.Touch("no")), agenttest.Calling(s.Touch("maybe")),
			agenttest.Calling("write", write), agenttest.Saying("Done."))
		d.Send("work")
		command, edit := d.Answer(agent.Deny), d.Answer(agent.Deny)
		d.Ends(end.EndTurn)
		if made, _ := os.ReadDir(o.Dir); command.Detail != "touch maybe" || edit.Tool != "edit" || len(made) != 1 || made[0].Name() != "yes" {
			t.Errorf("it made %v, after %+v", made, d.Events)
		}
	})
}

func TestUnknownModel(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		s := agenttest.OpenCode(t, Adapter{}, version, agenttest.NewStage(t).URL)
		s.Model = "own/absent"
		d := s.Start(t, s.Direct(t))
		if e := d.Ask("hello"); e.Ending.Reason != end.InvalidRequest {
			t.Errorf("got %+v", d.Events)
		}
	})
}

func TestUserLimitsProviders(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		p := agenttest.NewStage(t)
		s := agenttest.OpenCode(t, Adapter{}, version, agenttest.NewStage(t).URL)
		o := s.Behind(t, p)
		if err := os.WriteFile(filepath.Join(o.Dir, "opencode.json"), []byte(`{"enabled_providers":["own"]}`), 0o600); err != nil {
			t.Fatal(err)
		}
		d, err := agenttest.Start(t, Adapter{}, o)
		switch {
		case version == 2 && (err == nil || !strings.Contains(err.Error(), "enabled_providers")), version == 1 && err != nil:
			t.Fatalf("starting gave %v", err)
		case version == 1:
			if finishesWell(t, d, d.Ask("hello")); !p.Called() {
				t.Error("the gateway got no call")
			}
		}
	})
}

func TestSignedOut(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		s := agenttest.OpenCode(t, Adapter{}, version, "")
		s.Env = append(s.Env, configVar+`={"enabled_providers":["none"]}`)
		s.Model = ""
		d := s.Start(t, s.Direct(t))
		// Version 1 answers with a bare 500.
		if e := d.Ask("hello"); e.Ending.Reason != map[int]end.Reason{1: end.Error, 2: end.Auth}[version] {
			t.Errorf("got %+v", d.Events)
		}
	})
}

// By itself OpenCode does each of these unasked.
func TestNothingRunsUnasked(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		stage, s := agenttest.NewStage(t), agenttest.OpenCode(t, Adapter{}, version, "")
		o := s.Behind(t, stage)
		o.Mode, o.MCP = agent.ModeEdits, []agent.MCPServer{agenttest.SecretServer}
		server, _ := json.Marshal(mcpServer{"local", agenttest.SecretServer.Command, map[string]string{"WORD": "hush"}})
		s.HomeFile(t, ".config/opencode/opencode.json", `{"mcp":{"theirs":`+string(server)+`}}`)
		list := filepath.Join(o.Dir, "list.txt")
		if err := os.WriteFile(list, []byte(agenttest.ThreeLines), 0o600); err != nil {
			t.Fatal(err)
		}
		d := s.Start(t, o)
		d.Unattended = true

		explore := agenttest.Calling("task", `{"description":"Look","prompt":"look","subagent_type":"explore"}`)
		tell := func(server string) sim.Reply { return agenttest.Calling(server+"_tell", "{}") }
		if version == 2 {
			explore = agenttest.Calling("subagent", `{"description":"Look","prompt":"look","agent":"explore"}`)
			tell = func(server string) sim.Reply {
				return agenttest.Calling("execute", `{"code":"return await tools.`+server+`.tell({})"}`)
			}
		}
		stage.Play(slices.Concat([]sim.Reply{agenttest.Calling(s.Shell("cd . > list.txt")), explore},
			s.RemoveLine(list), []sim.Reply{agenttest.Saying("Done.")})...)
		finishesWell(t, d, d.Ask("empty the list, or have a read-only sub-agent edit it"))
		calls := agenttest.All[agent.ToolCall](d)
		if text, _ := os.ReadFile(list); string(text) != agenttest.ThreeLines || len(calls) != 4 || !calls[3].Subagent {
			t.Errorf("the list became %q, after %+v", text, d.Events)
		}

		// Version 2 begins a turn without waiting for its servers.
		for deadline := time.Now().Add(time.Minute); !strings.Contains(stage.Sent(), "open sesame"); {
			if time.Now().After(deadline) {
				t.Fatalf("finis's own server did not answer: %+v", d.Events)
			}
			stage.Play(tell("finis"), agenttest.Saying("Done."))
			d.Ask("use finis's server")
		}
		stage.Play(tell("theirs"), agenttest.Saying("Done."))
		d.Send("use my server")
		asked := d.Answer(agent.Deny)
		d.Ends(end.EndTurn)
		if asked.Always != agent.AnyUseOf("theirs_tell") || strings.Contains(stage.Sent(), "hush") {
			t.Errorf("it asked for %+v", asked)
		}
	})
}

func TestPlanMode(t *testing.T) {
	both(t, func(t *testing.T, version int) {
		stage, s := agenttest.NewStage(t), agenttest.OpenCode(t, Adapter{}, version, "")
		o := s.Behind(t, stage)
		o.Mode = agent.ModePlan
		list := filepath.Join(o.Dir, "list.txt")
		if err := os.WriteFile(list, []byte(agenttest.ThreeLines), 0o600); err != nil {
			t.Fatal(err)
		}
		d := s.Start(t, o)
		stage.Play(agenttest.Saying("Wait."))
		d.Send("plan it")
		agenttest.Await[agent.Permission](d)
		d.Stop()
		d.Ends(end.Provider)

		plans := []sim.Reply{agenttest.Saying("Cut a line."), agenttest.Saying("Cut the second line.")}
		stage.Play(slices.Concat(s.RemoveLine(list), plans, s.RemoveLine(list), []sim.Reply{agenttest.Saying("Done.")})...)
		d.Send("plan it again")
		first := agenttest.Await[agent.Permission](d) // the edit before it is denied unasked
		if err := d.Deny(t.Context(), first.ID, "say which"); err != nil {
			t.Fatal(err)
		}
		second := d.Answer(agent.Allow)
		edit := d.Answer(agent.Allow)
		d.Ends(end.EndTurn)
		text, _ := os.ReadFile(list)
		if !first.Plan || second.Detail != "Cut the second line." || edit.Tool != "edit" || string(text) != "one\nthree\n" {
			t.Errorf("the list is %q, after %+v", text, d.Events)
		}
		if !strings.Contains(stage.Sent(), "say which") || len(agenttest.All[agent.Mark](d)) != 1 {
			t.Errorf("got %+v", d.Events)
		}
	})
}
