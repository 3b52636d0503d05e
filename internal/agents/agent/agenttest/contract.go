package agenttest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
)

// Contract checks what the supervisor relies on in every adapter. Call it inside
// testenv.Offline. Its scenes are one conversation, since starts are slow.
func Contract(t *testing.T, s Subject) {
	stage := NewStage(t)
	c := &contract{T: t, Subject: s, stage: stage, options: s.Behind(t, stage)}
	c.options.Check = checkCommand
	info := s.Adapter.Info()
	for _, scene := range []struct {
		name string
		play func()
		on   bool
	}{
		{"missing", c.missing, true},
		{"answer", c.answer, true},
		{"tool", c.tool, true},
		{"deny", c.deny, true},
		{"whole command", c.wholeCommand, true},
		{"whole edit", c.wholeEdit, true},
		{"always", c.always, true},
		{"check", c.check, true},
		{"reason", c.reason, info.Reasons},
		{"question", c.question, s.Question != ""},
		{"steer", c.steer, info.Steer},
		{"image", c.image, info.Images},
		{"interrupt", c.interrupt, true},
		{"failure", c.failure, true},
		{"kill and resume", c.killAndResume, true},
		{"rewind", c.rewind, info.Rewind},
		{"compact", c.compact, info.Compact},
	} {
		if scene.on {
			t.Log(scene.name)
			scene.play()
		}
	}
}

type contract struct {
	*testing.T
	Subject
	stage   *Stage
	options agent.Options
	d       *Driver
}

// exchange runs a plain turn, which must hold nothing of any other.
func (c *contract) exchange(word string) {
	c.Helper()
	c.stage.Play(Saying("answer to " + word))
	c.d.Send("prompt " + word)
	c.d.Ends(end.EndTurn)
	if text, steps := c.d.Text(), len(All[agent.Step](c.d)); text != "answer to "+word || steps != 1 {
		c.Errorf("text %q in %d steps", text, steps)
	}
}

func (c *contract) remembers(word string, want bool) {
	c.Helper()
	if strings.Contains(c.stage.Sent(), "prompt "+word) != want {
		c.Errorf("prompt %s is in the conversation: %t, want %t", word, !want, want)
	}
}

func (c *contract) missing() {
	o := c.options
	o.Command = []string{"no-such-agent"}
	_, err := Start(c.T, c.Adapter, o)
	if e, ok := errors.AsType[*agent.StartError](err); !ok || e.Ending.Code != end.AgentMissing {
		c.Errorf("a missing program gives %v", err)
	}
}

func (c *contract) answer() {
	c.d = c.Start(c.T, c.options)
	c.exchange("alpha")
	c.exchange("bravo")
	c.remembers("alpha", true)
	if used := c.d.Used(); used.Prompt() != 100 || used.Output != 10 || c.d.Session == "" {
		c.Errorf("usage %+v in conversation %q", used, c.d.Session)
	}
}

// touch has the model ask for a file, and reports whether it was made.
func (c *contract) touch(name string, d agent.Decision) bool {
	c.Helper()
	path := filepath.Join(c.options.Dir, name)
	c.stage.Play(Calling(c.Touch(path)), Saying("Done."))
	c.d.Send("make " + name)
	c.d.Answer(d)
	c.d.Ends(end.EndTurn)
	_, err := os.Stat(path)
	return err == nil
}

func (c *contract) tool() {
	made := c.touch("allowed.txt", agent.Allow)
	calls, results := All[agent.ToolCall](c.d), All[agent.ToolResult](c.d)
	if !made || len(calls) != 1 || len(results) != 1 || calls[0].ID != results[0].ID || len(All[agent.Step](c.d)) != 2 {
		c.Errorf("file made: %t, after %+v", made, c.d.Events)
	}
}

func (c *contract) deny() {
	if c.touch("denied.txt", agent.Deny) {
		c.Error("a denied tool ran")
	}
}

func (c *contract) hang() {
	c.Helper()
	c.stage.Play(Hanging())
	c.d.Send("take your time")
	Await[agent.Text](c.d)
}

func (c *contract) interrupt() {
	c.hang()
	c.d.Stop()
	c.d.Ends(end.Provider)
	c.exchange("charlie")
}

func (c *contract) failure() {
	c.stage.Play(Failing(end.Auth))
	c.d.Send("this fails")
	c.d.Ends(end.Auth)
	c.exchange("delta")
}

func (c *contract) killAndResume() {
	c.hang()
	if p, err := os.FindProcess(c.d.PID); err != nil || p.Kill() != nil {
		c.Fatal("cannot kill the agent")
	}
	Await[agent.Exited](c.d)
	c.options.Resume = c.d.Session
	c.d = c.Start(c.T, c.options)
	c.exchange("echo")
	c.remembers("delta", true)
	c.stage.Play(Calling(c.Shell(grantedCommand)), Saying("Done."))
	c.unasked("a grant outlives its process")
}

func (c *contract) rewind() {
	kept := c.d.Mark()
	c.exchange("foxtrot")
	c.options.Resume, c.options.Rewind = c.d.Session, &agent.Rewind{Kept: kept, Dropped: c.d.Mark(), Prompts: 1}
	c.d.Close(3 * time.Second)
	c.d = c.Start(c.T, c.options)
	c.exchange("golf")
	c.remembers("echo", true)
	c.remembers("foxtrot", false)
}

func (c *contract) compact() {
	c.stage.Play(Saying(Summary))
	c.d.Send("")
	want := 1
	if c.d.Ends(end.EndTurn).Ending.Native == "nothing_to_compact" {
		want = 0
	}
	if n := len(All[agent.Compacted](c.d)); n != want {
		c.Errorf("%d compactions in %+v", n, c.d.Events)
	}
	c.exchange("hotel")
}
