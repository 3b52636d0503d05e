package acp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

func TestGeminiRetry(t *testing.T) {
	r, ok := geminiRetry(`[Retry 2/10] {"error":{"code":503,"status":"UNAVAILABLE"}}. Retrying in 11s...`)
	if !ok || r.Cause.Reason != end.Overloaded || r.Wait != 11*time.Second {
		t.Errorf("got %+v", r)
	}
}

func TestGeminiContract(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	s := agenttest.Gemini(t, Gemini{}, "")
	s.WriteHome(t, ".gemini/settings.json", "// mine\r\n"+`{"security":{"auth":{"selectedType":"oauth-personal"}},"privacy":{"usageStatisticsEnabled":false}}`)
	agenttest.Contract(t, s)
}

func TestGeminiSignedOut(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	s := agenttest.Gemini(t, Gemini{}, "")
	_, err := agenttest.Start(t, s.Adapter, s.Direct(t))
	if e, ok := errors.AsType[*agent.StartError](err); !ok || e.Ending.Reason != end.Auth || !strings.Contains(e.Message, "sign in") {
		t.Errorf("got %v", err)
	}
}

func TestGeminiWithItsOwnKey(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage := agenttest.NewStage(t)
	s := agenttest.Gemini(t, Gemini{}, stage.URL)
	o := s.Direct(t)
	d := s.Start(t, o)

	whole := agenttest.Saying("Whole.")
	whole.Usage = llm.Usage{Input: 100, CacheRead: 50, Output: 10, Reasoning: 4, Source: llm.Reported}
	stage.Play(whole)
	if d.Send("a private prompt"); d.Ends(end.EndTurn).Vague || d.Used() != whole.Usage {
		t.Errorf("a whole answer: %+v", d.Events)
	}
	if log, err := os.ReadFile(filepath.Join(o.StateDir, "gemini-calls.log")); err != nil || strings.Contains(string(log), "private prompt") {
		t.Errorf("the log is missing, or has the prompt: %v", err)
	}

	// Two tools in one call are one step, and what follows them is judged as a first answer is.
	list := func(dir string) sim.Reply {
		return agenttest.Calling("list_directory", fmt.Sprintf(`{"dir_path":%q}`, dir))
	}
	both := list(".")
	both.Parts = append(both.Parts, list(o.Dir).Parts...)
	for _, reason := range []end.Reason{end.MaxTokens, end.Refusal, end.Disconnected, end.EndTurn} {
		stage.Play(both, agenttest.Failing(reason))
		if d.Send("meet " + string(reason)); d.Ends(reason).Vague != (reason == end.Disconnected) || len(agenttest.All[agent.Step](d)) > 2 {
			t.Errorf("%s: %+v", reason, d.Events)
		}
	}
	stage.Meets(d, end.MaxTokens, end.ContextWindow)

	stage.Play(agenttest.Failing(end.Overloaded))
	d.Send("busy")
	if r := agenttest.Await[agent.Retry](d); r.Cause.Reason != end.Overloaded || r.Wait == 0 {
		t.Errorf("got %+v", r)
	}
	d.Stop()
	if got := agenttest.Await[agent.Ended](d); got.Ending.Finished() {
		t.Errorf("an interrupted retry: %+v", got)
	}
}

func TestGeminiKeepsTheUsersTelemetry(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, theirs := agenttest.NewStage(t), filepath.Join(t.TempDir(), "theirs.log")
	s := agenttest.Gemini(t, Gemini{}, stage.URL)
	s.HomeFile(t, ".gemini/settings.json", fmt.Sprintf(`{"telemetry":{"enabled":true,"outfile":%q},"privacy":{"usageStatisticsEnabled":false}}`, theirs))
	d := s.Start(t, s.Direct(t))
	if d.Send("hello"); !d.Ends(end.EndTurn).Vague {
		t.Error("an answer passed for whole, on no evidence")
	}
	if _, err := os.Stat(theirs); err != nil {
		t.Error(err)
	}
}

func TestGeminiBehindAnotherModel(t *testing.T) {
	if !testenv.Offline(t) {
		return
	}
	stage, s := agenttest.NewStage(t), agenttest.Gemini(t, Gemini{}, "")
	s.Model = "acme-small"
	o := s.Behind(t, stage)
	o.Mode = agent.ModeFull
	d := s.Start(t, o)

	stage.Play(agenttest.Calling("list_directory", `{"dir_path":"."}`))
	d.Send("go round in circles")
	if got := d.Ends(end.Stuck); got.Ending.Code != end.RepeatedCall {
		t.Errorf("got %+v", got)
	}

	// A nearly full window has it compress before its next call.
	full := agenttest.Saying("Plenty.")
	full.Usage.Input = 900_000
	stage.Play(full)
	d.Ask("fill the window")
	stage.PlayAll(agenttest.Saying("Short."))
	d.Ask("go on")
	calls := stage.Calls()
	if len(calls) < 2 || len(calls[0].Tools) > 0 {
		t.Errorf("it did not compress in %d calls", len(calls))
	}
	stage.PlayAll(agenttest.Calling("invoke_agent", `{"agent_name":"codebase_investigator","prompt":"Look."}`), agenttest.Saying("Seen."))
	d.Ask("delegate")
	for _, call := range append(calls, stage.Calls()...) {
		if call.Model != s.Model {
			t.Errorf("a call went to %s", call.Model)
		}
	}
}
