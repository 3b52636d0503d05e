package client

import (
	"errors"

	"github.com/finis/finis/end"
)

// An Error is any ending that the caller did not accept. Its text and its JSON
// hold no prompt, answer, secret or provider's prose.
type Error struct {
	// Ending has the reason and the next step. Ending.Native is the provider's
	// machine code, wherever its body had it, and Ending.Param the parameter at fault.
	Ending end.Ending `json:"ending"`
	// Status and RequestID are the last attempt's.
	Status    int    `json:"status,omitzero"`
	RequestID string `json:"request_id,omitzero"`
	// Result is the one that was returned with the error.
	Result *Result `json:"-"`
	// Err is the cause, if there is one: the transport's, the context's or a check's.
	Err error `json:"-"`

	// exhausted is set once a retry loop, here or in a gateway, has given up.
	exhausted bool
	// final is set if the provider said that another try cannot help.
	final bool
}

func (e *Error) Error() string {
	text := string(e.Ending.Reason) + ": " + e.Ending.Summary
	if e.Ending.Native != "" && e.Ending.Source != end.FromCaller {
		text += " (" + e.Ending.Native + ")"
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// ReasonOf returns the reason of the [*Error] in err, or nothing if there is none.
func ReasonOf(err error) end.Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Ending.Reason
	}
	return ""
}

// Again marks a check's error as worth another attempt. It returns nil for nil.
func Again(err error) error {
	if err == nil {
		return nil
	}
	return again{err}
}

type again struct{ error }

func (a again) Unwrap() error { return a.error }

func wantsAgain(err error) bool {
	_, ok := errors.AsType[again](err)
	return ok
}
