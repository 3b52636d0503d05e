package responses

import (
	"cmp"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/jsonx"
)

// The statuses of a response, and of an item in it.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	cancelled  = "cancelled"
	failed     = "failed"
)

// A finish is a response's status, and its incomplete_details.reason.
type finish struct{ status, detail string }

var outOfTokens = finish{incomplete, "max_output_tokens"}

// endings is read both ways. The first row that matches counts.
var endings = []struct {
	finish
	reason end.Reason
}{
	{finish{completed, ""}, end.EndTurn},
	{outOfTokens, end.MaxTokens},
	{finish{incomplete, "max_tokens"}, end.MaxTokens}, // as OpenAI's own example spells it
	{finish{incomplete, "max_messages"}, end.MaxTurns},
	{finish{incomplete, "steered"}, end.Paused},
	{finish{incomplete, "content_filter"}, end.Refusal},
	{finish{cancelled, ""}, end.Provider},
}

func (f finish) reason() end.Reason {
	for _, row := range endings {
		if row.finish == f {
			return row.reason
		}
	}
	return end.Unknown
}

func (f finish) native() string { return cmp.Or(f.detail, f.status) }

// event is the type of the last event of a stream that ends so.
func (f finish) event() string {
	if f.status == completed {
		return "response.completed"
	}
	return "response.incomplete"
}

func (f finish) writeDetails(w *jsonx.Writer) {
	if f.detail == "" {
		w.Null()
		return
	}
	w.Object(func() { w.Put("reason", f.detail) })
}

func finishOf(e end.Ending) finish {
	for _, row := range endings {
		if row.reason == e.Reason {
			return row.finish
		}
	}
	switch {
	case e.Finished():
		return finish{status: completed}
	case e.Reason == end.Unknown && e.Native == "":
		return finish{status: incomplete}
	}
	return outOfTokens // some clients take a missing reason for success
}

// Says implements [wire.Caller].
func (Dialect) Says(r end.Reason) bool { return r == end.Provider || r == end.ContextWindow }
