package supervisor

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
)

const unverified = " says the same of an answer that was cut off or refused, and finis could not check. " +
	"With --gateway it can."

const (
	// activityBytes is how much of a running tool's input is shown beside the agent.
	activityBytes = 300
	// maxOpenTools bounds the calls that an agent can leave without a result.
	maxOpenTools = 256
)

// output follows what the agent writes in the current turn.
type output struct {
	speaking  bool  // the last thing that it did was to write text
	lineAt    int64 // the entry in which the last line of that text begins
	lineEnded bool
	gap       error // why the last entries are missing from the transcript
	tools     []openTool
	retrying  *Retrying
	checking  *Activity
}

// An openTool is a tool call that has no result yet.
type openTool struct {
	Activity
	id       string
	digest   uint64 // of its name and whole input
	reported bool   // as slow
}

// agentEvent is what a process reported, in a turn or outside any.
type agentEvent struct {
	p     *process
	turn  string
	event agent.Event
}

func (m agentEvent) apply(a *actor) {
	p := a.process
	if p != m.p {
		return
	}
	switch e := m.event.(type) {
	case agent.Spawned:
		a.rec.Process = &e.ID
		a.dirty = true
	case agent.Exited:
		p.exited = &e
		if p.ready {
			a.processExited()
		}
	case agent.Conversation:
		p.session = e.ID
		if p.prompted && a.rec.Session != e.ID { // it is worth resuming only once it has had a prompt
			a.rec.Session = e.ID
			a.dirty = true
		}
	case agent.Plan:
		a.s.plans.report(a.rec.Kind, e, a.now)
	case agent.Notice:
		a.strayOutput(e.Text)
	default:
		if a.current.active() && a.current.ID == m.turn {
			a.turnEvent(e)
		}
	}
}

// strayOutput keeps what the agent printed beside its protocol. That is no part
// of its answer, but a process that floods it is ended all the same.
func (a *actor) strayOutput(text string) {
	entry := transcript.Entry{Turn: a.rec.Turn, Kind: transcript.Notice, Text: text}
	switch {
	case a.log.Room(len(text)) == nil:
		a.note(entry)
	case a.current.active():
		a.keep(entry)
	default:
		a.closeProcess()
	}
}

func (a *actor) turnEvent(e agent.Event) {
	t := a.current
	switch e := e.(type) {
	case agent.Text:
		a.text(e.Text)
	case agent.Reasoning:
		a.spoke()
		a.keep(transcript.Entry{Kind: transcript.Reasoning, Text: e.Text})
	case agent.ToolCall:
		a.toolBegan(e)
	case agent.ToolResult:
		a.toolEnded(e)
	case agent.Compacted:
		a.keep(transcript.Entry{Kind: transcript.Compacted})
	case agent.Step:
		a.observe(turn.Stepped{})
	case agent.Retry:
		a.retrying(e)
	case agent.Permission:
		a.permissionAsked(e)
	case agent.Question:
		a.questionAsked(e)
	case agent.Withdrawn:
		if i := slices.IndexFunc(a.rec.Asks, func(k ask) bool { return k.native == e.ID }); i >= 0 {
			a.closeAsk(i)
		}
	case agent.Usage:
		a.ownUsage(e)
	case agent.Mark:
		t.Mark = e.Value
		a.dirty = true
	case agent.Ended:
		a.reported(e)
	}
}

// keep writes the agent's output to the transcript, and reports whether it could.
// A turn that loses any cannot finish, and one that has filled the transcript is halted.
func (a *actor) keep(e transcript.Entry) (offset int64, kept bool) {
	t, live := a.current, a.live
	e.Turn = t.ID
	err := a.log.Room(len(e.Text))
	if err == nil {
		a.markGap()
		offset, err = a.log.Append(e)
	}
	switch {
	case err == nil:
		return offset, true
	case t.State.Intent != nil && t.OutputLost:
	case errors.Is(err, transcript.ErrFull):
		live.gap = err
		a.markGap()
		a.halt(turn.OutputLost)
	default:
		live.gap = err
	}
	if !t.OutputLost {
		a.s.cfg.Log.Error("cannot write a transcript", "agent", a.id, "error", err)
		t.OutputLost = true
		a.dirty = true
	}
	return 0, false
}

// markGap says in the transcript that some output is missing, as soon as that can be written.
func (a *actor) markGap() {
	if a.live.gap == nil {
		return
	}
	text := fmt.Sprintf("Some of what the agent wrote is missing here: %v.", a.live.gap)
	if _, err := a.log.Append(transcript.Entry{Turn: a.current.ID, Kind: transcript.Cut, Text: text}); err == nil {
		a.live.gap = nil
	}
}

// spoke notes a piece of the agent's answer or thinking. For an agent that forgets
// a prompt whose first call fails, only a tool call shows that it has begun for good.
func (a *actor) spoke() {
	a.live.retrying = nil
	if !a.process.info.RollsBack {
		a.observe(turn.Spoke{})
	}
}

func (a *actor) text(piece string) {
	t, live := a.current, a.live
	a.spoke()
	at, kept := a.keep(transcript.Entry{Kind: transcript.Text, Text: piece})
	if !kept {
		return
	}
	if !live.speaking {
		t.TextAt = at
		live.speaking, live.lineEnded = true, true
	}
	words := strings.TrimRight(piece, " \t\r\n")
	if words != "" && (live.lineEnded || strings.Contains(words, "\n")) {
		live.lineAt, live.lineEnded = at, false
	}
	if strings.Contains(piece[len(words):], "\n") {
		live.lineEnded = true
	}
}

var toolSeed = maphash.MakeSeed()

func (a *actor) toolBegan(e agent.ToolCall) {
	live := a.live
	live.retrying = nil
	if !e.Subagent {
		live.speaking = false
	}
	if len(live.tools) < maxOpenTools {
		live.tools = append(live.tools, openTool{
			Activity: Activity{head(e.Name, activityBytes), head(e.Input, activityBytes), a.now.UTC()},
			id:       e.ID,
			digest:   maphash.Comparable(toolSeed, [2]string{e.Name, e.Input}),
		})
	}
	a.observe(turn.ToolBegan{})
	a.keep(transcript.Entry{Kind: transcript.ToolCall, ID: e.ID, Name: e.Name, Text: e.Input, Subagent: e.Subagent})
}

func (a *actor) toolEnded(e agent.ToolResult) {
	live := a.live
	ended := turn.ToolEnded{Failed: e.Failed}
	if i := slices.IndexFunc(live.tools, func(tool openTool) bool { return tool.id == e.ID }); i >= 0 {
		ended.Digest = maphash.Comparable(toolSeed, [2]uint64{live.tools[i].digest, maphash.String(toolSeed, e.Output)})
		live.tools = slices.Delete(live.tools, i, i+1)
	}
	a.keep(transcript.Entry{Kind: transcript.ToolResult, ID: e.ID, Text: e.Output, Failed: e.Failed})
	a.observe(ended)
}

func (a *actor) retrying(e agent.Retry) {
	live := a.live
	since := a.now.UTC()
	if live.retrying != nil {
		since = live.retrying.Since
	}
	live.retrying = &Retrying{Cause: e.Cause, Since: since}
	live.speaking = false
	a.keep(transcript.Entry{Kind: transcript.Retry, Ending: &e.Cause})
	a.observe(turn.Retrying{Cause: e.Cause, Wait: e.Wait})
}

func (a *actor) reported(e agent.Ended) {
	t := a.current
	note := func(kind transcript.Kind, text string) { a.note(transcript.Entry{Turn: t.ID, Kind: kind, Text: text}) }
	a.markGap()
	halted := t.State.Intent != nil
	if e.Detail != "" && !halted {
		note(transcript.Detail, e.Detail)
	}
	switch {
	case a.rec.Gateway:
	case e.Ending.Reason == end.Auth:
		note(transcript.Advice, a.signInAdvice())
	case e.Vague && e.Ending.Finished() && !halted:
		note(transcript.Advice, a.process.info.Name+unverified)
	}
	// Some agents give a limit's reset only when they retry, and not when they give up.
	if r := a.live.retrying; r != nil && r.Cause.Reason == e.Ending.Reason && e.Ending.ResetsAt.IsZero() {
		e.Ending.ResetsAt = r.Cause.ResetsAt
	}
	a.observe(turn.Reported{Ending: e.Ending, Vague: e.Vague})
}

func (a *actor) signInAdvice() string {
	if a.s.shells.lost(a.id) {
		return fmt.Sprintf("finis has restarted, and keeps no login from your shell. "+
			"Run `finis resume %s` in the shell that has it. If there is none, %s", a.id, a.process.info.SignInAdvice())
	}
	return a.process.info.SignInAdvice()
}

// slowAt returns when the next tool call will have run for too long, or zero.
func (a *actor) slowAt() time.Time {
	i := slices.IndexFunc(a.live.tools, func(tool openTool) bool { return !tool.reported })
	if i < 0 || len(a.rec.Asks) > 0 {
		return time.Time{}
	}
	return a.live.tools[i].Since.Add(a.s.cfg.SlowTool)
}

func (a *actor) reportSlowTools() {
	for i := range a.live.tools {
		if tool := &a.live.tools[i]; !tool.reported && a.due(a.slowAt()) {
			tool.reported = true
			a.slowSince = append(slices.Clip(a.slowSince), tool.Since)
			a.dirty = true
		}
	}
}

// A liveStatus is what an agent is doing this moment. It has content and changes
// often, so it is kept in memory, for those who list agents.
type liveStatus struct {
	activity *Activity
	retrying *Retrying
}

func (a *actor) showStatus() {
	var status liveStatus
	switch {
	case a.inPhase(turn.Starting), a.inPhase(turn.Checking): // the setup or the check
		status.activity = a.live.checking
	case a.inPhase(turn.Running):
		status.retrying = a.live.retrying
		if len(a.live.tools) > 0 && len(a.rec.Asks) == 0 {
			status.activity = new(a.live.tools[0].Activity)
		}
	}
	if status == (liveStatus{}) {
		a.s.live.Delete(a.id)
	} else {
		a.s.live.Store(a.id, status)
	}
}
