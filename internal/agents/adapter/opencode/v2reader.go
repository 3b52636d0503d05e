package opencode

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// v2Data has the members of all the events that finis reads.
type v2Data struct {
	spent     `json:",inline"`
	Session   string  `json:"sessionID"`
	InboxID   string  `json:"inboxID"`
	Item      v2Input `json:"item"`
	Delta     string  `json:"delta"`
	Finish    string  `json:"finish"`
	RawFinish string  `json:"rawFinish"`
	Reason    string  `json:"reason"`
	Error     v2Error `json:"error"`
	At        int64   `json:"at"`

	ID      string         `json:"id"`
	Name    string         `json:"name"`
	Input   jsontext.Value `json:"input"`
	Content []struct {
		Text string `json:"text"`
	} `json:"content"`

	RequestID string         `json:"requestID"`
	Action    string         `json:"action"`
	Resources []string       `json:"resources"`
	Metadata  jsontext.Value `json:"metadata"`
	Source    struct {
		Call string `json:"id"`
	} `json:"source"`
	Form  v2Form `json:"form"`
	Model model  `json:"model"`
}

func (d *v2Data) request() *request {
	return &request{
		id: d.ID, session: d.Session, call: d.Source.Call,
		action: d.Action, resources: d.Resources, details: jsonrpc.Decode[details](d.Metadata),
	}
}

// A v2Form holds the agent's questions, or what an MCP server wants filled in.
type v2Form struct {
	ID       string `json:"id"`
	Session  string `json:"sessionID"`
	Metadata struct {
		Kind string `json:"kind"`
	} `json:"metadata"`
	Fields []struct {
		Key     string   `json:"key"`
		Type    string   `json:"type"`
		Text    string   `json:"description"`
		Options []option `json:"options"`
	} `json:"fields"`
}

// question has no items unless the form is the agent's own.
func (f v2Form) question() *question {
	q := &question{Question: agent.Question{ID: f.ID}, session: f.Session}
	if f.Metadata.Kind != "question" {
		return q
	}
	for _, field := range f.Fields {
		q.Items = append(q.Items, item(field.Text, field.Options))
		q.keys = append(q.keys, field.Key)
		q.lists = append(q.lists, field.Type == "multiselect")
	}
	return q
}

type v2Error struct {
	Type         string  `json:"type"`
	Message      string  `json:"message"`
	Status       int     `json:"status"`
	RetryAfterMS float64 `json:"retryAfterMs"`
	Response     struct {
		Body string `json:"body"`
	} `json:"response"`
}

func (e v2Error) failure() failure {
	return failure{
		kind:    e.Type,
		message: e.Message,
		status:  e.Status,
		body:    e.Response.Body,
		header:  delayed(int64(e.RetryAfterMS)),
	}
}

type v2Reader struct {
	session string
	compact bool

	steps
	// input is the id of the turn's prompt. What comes before it is another's,
	// since work that was left in the background wakes the session too.
	input string
	// outcome is the ending if the execution succeeds now.
	outcome agent.Ended
	// tools has the names of the calls whose input is still being written.
	tools map[string]string
	// models has each session's latest.
	models map[string]string
}

func newV2Reader(session string, r run) *v2Reader {
	return &v2Reader{
		session: session, compact: r.compact, outcome: finished("", ""),
		tools: map[string]string{}, models: map[string]string{},
	}
}

func (r *v2Reader) read(event []byte) news {
	var e struct {
		Type string `json:"type"`
		Data v2Data `json:"data"`
	}
	if jsonrpc.Unmarshal(event, &e) != nil { // an event that finis does not read may give these names other shapes
		return news{}
	}
	d := &e.Data
	var used []agent.Event
	switch e.Type { // these count for sub-agents too
	case "permission.asked":
		return news{permission: d.request()}
	case "permission.replied":
		return news{answered: d.RequestID}
	case "form.created":
		return news{question: d.Form.question()}
	case "form.replied", "form.cancelled":
		return news{answered: d.ID}
	case "session.step.started":
		r.models[d.Session] = d.Model.ID
	case "session.step.ended", "session.step.failed", "session.compaction.ended", "session.compaction.failed":
		used = d.usage(r.models[d.Session])
	}
	kind := strings.TrimPrefix(e.Type, "session.")
	switch {
	case d.Session != r.session:
		return report(append(used, r.tool(kind, d)...)...)
	case r.input == "":
		if e.Type == "session.inbox.enqueued" && d.Item.ours() {
			r.input = d.InboxID
		}
	case e.Type == "session.inbox.delivered" && d.InboxID == r.input:
		return news{events: []agent.Event{agent.Mark{Value: r.input}}, running: true}
	default:
		return report(append(used, r.own(kind, d)...)...)
	}
	return report(used...)
}

// own reads an event of the turn's own session.
func (r *v2Reader) own(kind string, d *v2Data) []agent.Event {
	one := func(e agent.Event) []agent.Event { return []agent.Event{e} }
	switch kind {
	case "step.started":
		r.outcome = finished("", "")
		return r.begin()
	case "text.delta":
		return one(agent.Text{Text: d.Delta})
	case "reasoning.delta":
		return one(agent.Reasoning{Text: d.Delta})
	case "step.ended":
		r.outcome = finished(d.Finish, d.RawFinish)
	case "step.failed":
		r.outcome = d.Error.failure().ended(time.Now())
	case "compaction.ended":
		if r.compact {
			r.outcome = agent.Ended{Ending: end.Ending{Reason: end.EndTurn}}
		}
		return one(agent.Compacted{})
	case "compaction.failed":
		if r.compact {
			r.outcome = d.Error.failure().ended(time.Now())
		}
	case "retry.scheduled":
		r.retrying = true
		return one(d.Error.failure().retry(d.At, time.Now()))
	case "execution.succeeded":
		return one(r.outcome)
	case "execution.failed":
		return one(d.Error.failure().ended(time.Now()))
	case "execution.interrupted":
		return one(agent.Ended{Ending: end.Ending{Reason: end.Provider, Native: d.Reason}})
	}
	return r.tool(kind, d)
}

func (r *v2Reader) tool(kind string, d *v2Data) (events []agent.Event) {
	if kind == "tool.input.started" {
		r.tools[d.ID] = d.Name
	}
	if kind != "tool.called" && kind != "tool.success" && kind != "tool.failed" {
		return nil
	}
	if name, pending := r.tools[d.ID]; pending { // a call with broken input fails without being called
		delete(r.tools, d.ID)
		call := agent.ToolCall{ID: d.ID, Name: name, Input: string(d.Input), Subagent: d.Session != r.session}
		events = append(events, call)
	}
	if kind == "tool.called" {
		return events
	}
	var output strings.Builder
	for _, c := range d.Content {
		output.WriteString(c.Text)
	}
	output.WriteString(d.Error.Message)
	failed := kind == "tool.failed" || jsonrpc.Decode[toolMetadata](d.Metadata).Exit != 0
	return append(events, agent.ToolResult{ID: d.ID, Output: output.String(), Failed: failed})
}
