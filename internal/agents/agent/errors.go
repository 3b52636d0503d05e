package agent

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/proc"
)

// A StartError says why an agent did not start. Message is finis's own
// sentence, and says how to mend it where that is known.
type StartError struct {
	Ending  end.Ending
	Message string
	// NotRewound is set if all that failed was [Options.Rewind].
	NotRewound bool
}

// ErrNotRewound is wrapped by an adapter that could not carry out [Options.Rewind].
var ErrNotRewound = errors.New("the rewind failed")

func (e *StartError) Error() string { return e.Message }

// Check returns a [*StartError] if the agent's program is not installed.
func (i Info) Check(command, env []string) error {
	if len(command) == 0 {
		command = i.Command
	}
	if _, err := (proc.Spec{Command: command, Env: env}).Find(); err != nil {
		return i.notStarted(err)
	}
	return nil
}

// SignInAdvice says how to mend a missing or rejected login.
func (i Info) SignInAdvice() string {
	return fmt.Sprintf("%s has no working login: %s, or use --gateway", i.Name, cmp.Or(i.SignIn, "sign in to it"))
}

func (i Info) notStarted(err error) *StartError {
	if known, ok := errors.AsType[*StartError](err); ok {
		return known
	}
	e := end.Ending{Reason: end.Error, Source: end.FromFinis, Code: end.AgentNotStarted}
	message := fmt.Sprintf("%s did not start: %v", i.Name, err)
	if errors.Is(err, proc.ErrNotFound) {
		e.Reason, e.Code = end.InvalidRequest, end.AgentMissing
		message = fmt.Sprintf("%s is not installed (%v): %s", i.Name, err, cmp.Or(i.Install, "install it, or correct its command in finis.yaml"))
	}
	return &StartError{e.Fill(), message, errors.Is(err, ErrNotRewound)}
}
