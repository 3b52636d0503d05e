package pirpc

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/agent"
)

// previewWait is how long a request to edit waits for OMP's diff, which can come after it.
const previewWait = 3 * time.Second

// An Approval is a request to run a tool.
type Approval struct {
	// Call, Tool and Input come from extension.js. OMP's own words, in Text, cut a
	// long command short, and name only the files of an edit.
	Call  string         `json:"call"`
	Tool  string         `json:"tool"`
	Input jsontext.Value `json:"input"`
	// Text is the dialog below its first line.
	Text string `json:"-"`
	// Preview is what OMP has worked out that an edit will do, if anything.
	Preview []FilePreview `json:"-"`
}

// A FilePreview is the change that an edit will make to one file, or why it will fail.
type FilePreview struct {
	Path      string `json:"path"`
	Operation string `json:"op"`
	Diff      string `json:"diff"`
	Error     string `json:"error"`
}

// approvals holds the pieces of a turn's requests until each is whole.
type approvals struct {
	announced []Approval               // whose dialogs are still to come, in order
	previews  map[string][]FilePreview // by call
	waiting   map[string]func()        // by call, what to do when its preview comes
}

func newApprovals() approvals {
	return approvals{previews: map[string][]FilePreview{}, waiting: map[string]func(){}}
}

// match returns the request that a dialog is about.
func (a *approvals) match(tool, text string) Approval {
	found := Approval{Tool: tool}
	if i := slices.IndexFunc(a.announced, func(next Approval) bool { return next.Tool == tool }); i >= 0 {
		found = a.announced[i]
		a.announced = slices.Delete(a.announced, i, i+1)
	}
	found.Text = text
	return found
}

// release goes on with the request that waits for a call's preview, if there is one.
func (a *approvals) release(call string) {
	if goOn := a.waiting[call]; goOn != nil {
		delete(a.waiting, call)
		goOn()
	}
}

// approve puts a request to run a tool, once all is known of it.
func (s *Session) approve(d dialog, a Approval) {
	r := s.run
	put := func() {
		if _, open := r.dialogs[d.id]; !open || s.run != r {
			return
		}
		a.Preview = r.approvals.previews[a.Call]
		s.put(d, s.launch.Describe(a))
	}
	_, previewed := r.approvals.previews[a.Call]
	if a.Tool != "edit" || a.Call == "" || previewed || s.host.Allows(s.launch.Describe(a)) {
		put()
		return
	}
	r.approvals.waiting[a.Call] = put
	time.AfterFunc(previewWait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		r.approvals.release(a.Call)
	})
}

// Plain is the request for a tool that has no form of its own.
func (a Approval) Plain() agent.Permission {
	if len(a.Input) == 0 {
		return agent.Permission{Tool: a.Tool, Detail: a.Text}
	}
	return agent.Permission{Tool: a.Tool, Detail: string(a.Input)}
}
