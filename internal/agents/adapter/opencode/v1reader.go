package opencode

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/agent"
)

// v1Properties has the members of all the events that finis reads.
type v1Properties struct {
	Session string  `json:"sessionID"`
	Info    v1Info  `json:"info"`
	Part    v1Part  `json:"part"`
	PartID  string  `json:"partID"`
	Delta   string  `json:"delta"`
	Error   v1Error `json:"error"`
	Status  struct {
		Type    string `json:"type"`
		Message string `json:"message"`
		Next    int64  `json:"next"`
	} `json:"status"`

	ID         string         `json:"id"`
	RequestID  string         `json:"requestID"`
	Permission string         `json:"permission"`
	Patterns   []string       `json:"patterns"`
	Metadata   jsontext.Value `json:"metadata"`
	Tool       struct {
		Call string `json:"callID"`
	} `json:"tool"`
	Questions []struct {
		Text    string   `json:"question"`
		Options []option `json:"options"`
	} `json:"questions"`
}

func (p *v1Properties) request(root string) *request {
	return &request{
		id: p.ID, session: p.Session, call: p.Tool.Call,
		action: p.Permission, root: root, resources: p.Patterns, details: jsonrpc.Decode[details](p.Metadata),
	}
}

func (p *v1Properties) question() *question {
	q := &question{Question: agent.Question{ID: p.ID}, session: p.Session}
	for _, asked := range p.Questions {
		q.Items = append(q.Items, item(asked.Text, asked.Options))
	}
	return q
}

// v1Info is a message, or a session for its metadata.
type v1Info struct {
	ID     string  `json:"id"`
	Role   string  `json:"role"`
	Model  string  `json:"modelID"`
	Finish string  `json:"finish"`
	Error  v1Error `json:"error"`
	// Summary is true on a compaction, and an object on a prompt that has been answered.
	Summary jsontext.Value `json:"summary"`
	// Path is an object on a message, and a string on a session.
	Path     jsontext.Value `json:"path"`
	Metadata v1Metadata     `json:"metadata"`
}

// root is the checkout in which a message was written, or else the file system's root.
func (i v1Info) root() string {
	var path struct {
		Root string `json:"root"`
	}
	_ = jsonrpc.Unmarshal(i.Path, &path)
	return path.Root
}

type v1Part struct {
	spent   `json:",inline"`
	ID      string `json:"id"`
	Message string `json:"messageID"`
	Type    string `json:"type"`
	Reason  string `json:"reason"`
	Call    string `json:"callID"`
	Tool    string `json:"tool"`
	State   struct {
		Status   string         `json:"status"`
		Input    jsontext.Value `json:"input"`
		Output   string         `json:"output"`
		Error    string         `json:"error"`
		Metadata jsontext.Value `json:"metadata"`
	} `json:"state"`
}

type v1Error struct {
	Name string `json:"name"`
	Data struct {
		Message string            `json:"message"`
		Status  int               `json:"statusCode"`
		Headers map[string]string `json:"responseHeaders"`
		Body    string            `json:"responseBody"`
	} `json:"data"`
}

func (e v1Error) ended() agent.Ended {
	f := failure{kind: e.Name, message: e.Data.Message, status: e.Data.Status, body: e.Data.Body, header: http.Header{}}
	for name, value := range e.Data.Headers {
		f.header.Set(name, value)
	}
	return f.ended(time.Now())
}

// v1Backoff is above any wait that version 1 chooses without a provider's word.
const v1Backoff = time.Minute

type v1Reader struct {
	session, turn string
	compact       bool

	steps
	marked bool
	// acted is set if the newest message called a tool.
	acted bool
	// waiting is set between a failed call and its repeat.
	waiting bool
	// last is the newest message of the model's, and err an error since it began.
	last v1Info
	err  v1Error
	// seen has the ids of the model's messages, kinds the type of each of their
	// parts, and calls whether each tool call has had its result.
	seen  map[string]bool
	kinds map[string]string
	calls map[string]bool
}

func newV1Reader(session string, r run) *v1Reader {
	return &v1Reader{
		session: session, turn: r.id, compact: r.compact,
		seen: map[string]bool{}, kinds: map[string]string{}, calls: map[string]bool{},
	}
}

func (r *v1Reader) read(event []byte) news {
	var e struct {
		Type string       `json:"type"`
		P    v1Properties `json:"properties"`
	}
	if jsonrpc.Unmarshal(event, &e) != nil { // an event that finis does not read may give these names other shapes
		return news{}
	}
	p := &e.P
	switch { // these count for sub-agents too
	case e.Type == "permission.asked":
		return news{permission: p.request(r.last.root())}
	case e.Type == "permission.replied", e.Type == "question.replied", e.Type == "question.rejected":
		return news{answered: p.RequestID}
	case e.Type == "question.asked":
		return news{question: p.question()}
	case p.Part.Type == "step-finish":
		return report(r.stepFinished(p)...)
	case p.Session != r.session:
		return report(r.tool(&p.Part, true)...)
	}
	switch e.Type {
	case "message.updated":
		return r.message(p.Info)
	case "message.part.updated":
		return report(r.part(&p.Part)...)
	case "message.part.delta":
		return report(r.delta(p)...)
	case "session.status":
		return r.status(p)
	case "session.compacted":
		return report(agent.Compacted{})
	case "session.error":
		r.err = p.Error
	case "session.updated":
		if m := p.Info.Metadata; m.Turn == r.turn {
			return report(r.ended(m.Refused))
		}
	}
	return news{}
}

func (r *v1Reader) message(m v1Info) (n news) {
	switch {
	case m.Role == "user" && m.Summary == nil && !r.marked:
		r.marked = true
		return report(agent.Mark{Value: m.ID})
	case m.Role != "assistant":
	case !r.seen[m.ID]:
		if r.err.Name != "" { // it goes on after an overflow, by compacting
			n.events = append(n.events, agent.Retry{Cause: r.err.ended().Ending})
			r.retrying = true
		}
		r.seen[m.ID] = true
		r.last = m
		r.err = v1Error{}
		r.acted = false
		if !r.compacting() {
			n.events = append(n.events, r.begin()...)
		}
	case m.ID == r.last.ID:
		r.last = m
	}
	return n
}

func (r *v1Reader) compacting() bool { return r.last.Summary.Kind() == 't' }

func (r *v1Reader) part(p *v1Part) (events []agent.Event) {
	if !r.seen[p.Message] || r.compacting() {
		return nil
	}
	r.kinds[p.ID] = p.Type
	events = r.tool(p, false)
	if len(events) > 0 {
		r.acted = true
	}
	return events
}

// tool reports a call when its input is whole, and its result once.
func (r *v1Reader) tool(p *v1Part, subagent bool) (events []agent.Event) {
	state := p.State
	done, called := r.calls[p.ID]
	if p.Type != "tool" || state.Status == "pending" || done {
		return nil
	}
	if !called {
		call := agent.ToolCall{ID: p.Call, Name: p.Tool, Input: string(state.Input), Subagent: subagent}
		events = append(events, call)
	}
	r.calls[p.ID] = state.Status != "running"
	if state.Status == "running" {
		return events
	}
	failed := state.Status != "completed" || jsonrpc.Decode[toolMetadata](state.Metadata).Exit != 0
	return append(events, agent.ToolResult{ID: p.Call, Output: state.Output + state.Error, Failed: failed})
}

func (r *v1Reader) delta(p *v1Properties) []agent.Event {
	switch r.kinds[p.PartID] {
	case "text":
		return []agent.Event{agent.Text{Text: p.Delta}}
	case "reasoning":
		return []agent.Event{agent.Reasoning{Text: p.Delta}}
	}
	return nil
}

// stepFinished also reports the call that version 1 repeats, at once and without
// a word, when an answer has no finish. One that has no usage either broke off.
func (r *v1Reader) stepFinished(p *v1Properties) []agent.Event {
	events := p.Part.usage(r.last.Model)
	if p.Session != r.session || p.Part.Reason != "unknown" || r.acted {
		return events
	}
	cause := end.Ending{Reason: end.Unknown, Native: p.Part.Reason}
	if p.Part.Tokens.Output == 0 {
		cause.Reason = end.Disconnected
	}
	r.retrying = true
	return append(events, agent.Retry{Cause: cause})
}

func (r *v1Reader) status(p *v1Properties) news {
	switch p.Status.Type {
	case "busy":
		r.waiting = false
		return news{running: true}
	case "retry":
		r.waiting = true
	default:
		return news{}
	}
	f, now := failure{message: p.Status.Message}, time.Now()
	if wait := time.UnixMilli(p.Status.Next).Sub(now); wait > v1Backoff {
		f.header = delayed(wait.Milliseconds())
	}
	return report(f.retry(p.Status.Next, now))
}

func (r *v1Reader) ended(refused bool) agent.Ended {
	switch {
	case r.last.Error.Name != "":
		return r.last.Error.ended()
	case r.err.Name != "":
		return r.err.ended()
	case r.waiting: // an abort there leaves no other trace
		return agent.Ended{Ending: end.Ending{Reason: end.Provider}}
	case refused:
		return agent.Ended{Ending: end.Ending{Reason: end.Error}}
	case r.compacting() && !r.compact: // it stopped before it answered
		return finished("", "")
	}
	return finished(r.last.Finish, "")
}
