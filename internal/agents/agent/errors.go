package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// Supports returns a [*StartError] if o asks for a control that the agent lacks.
func (i Info) Supports(o Options) error {
	switch {
	case o.Mode == ModePlan && !i.Plan:
		return Invalid("finis cannot run " + i.Name + " in plan mode")
	case o.Effort != "" && len(i.Efforts) == 0:
		return Invalid("finis cannot set the effort of " + i.Name)
	case o.Effort != "" && !slices.Contains(i.Efforts, o.Effort):
		return Invalid(fmt.Sprintf("%s has no effort %.40q: use %s", i.Name, o.Effort, strings.Join(i.Efforts, ", ")))
	}
	if i.ModeArgs == nil {
		return nil
	}
	for _, arg := range slices.Concat(o.Command[min(1, len(o.Command)):], o.Args) {
		if found := i.ModeArgs.FindString(arg); found != "" {
			return Invalid(fmt.Sprintf("%s would change what %s may do unasked: take it out, and use --mode",
				strings.Trim(found, "= "), i.Name))
		}
	}
	return nil
}

// Invalid returns the [*StartError] for options or settings that cannot work.
func Invalid(message string) error {
	e := end.Ending{Reason: end.InvalidRequest, Source: end.FromFinis, Code: end.AgentNotStarted}
	return &StartError{Ending: e.Fill(), Message: message}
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
		message = fmt.Sprintf(
			"%s is not installed (%v): %s",
			i.Name,
			err,
			cmp.Or(i.Install, "install it, or correct its command in finis.yaml"),
		)
	}
	return &StartError{e.Fill(), message, errors.Is(err, ErrNotRewound)}
}
