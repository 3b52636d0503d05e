package control

import (
	"errors"
	"fmt"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
)

// A Kind says what sort of refusal an [Error] is.
type Kind string

// The kinds.
const (
	Invalid         Kind = "invalid"         // the input must change
	Unauthenticated Kind = "unauthenticated" // the token is missing or unknown
	Forbidden       Kind = "forbidden"       // the principal may not do this
	NotFound        Kind = "not_found"
	Conflict        Kind = "conflict" // the present state does not allow it
	TooLarge        Kind = "too_large"
	Internal        Kind = "internal"
)

// An Error is an operation's failure, in words for the person who asked.
type Error struct {
	Kind    Kind   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error].
func Errorf(kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// AsError returns err as an [*Error]. Any other error is [Internal].
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Internal, err.Error()}
}

// translate gives an error of the supervisor's its kind. Any other error, or nil, stays as it is.
func (s *Service) translate(err error) error {
	_, notInstalled := errors.AsType[*agent.StartError](err)
	switch {
	case errors.Is(err, supervisor.ErrClosed) && s.Mode != Supervising:
		return s.meets(needsSupervisor)
	case errors.Is(err, supervisor.ErrNotFound):
		return Errorf(NotFound, "%v", err)
	case errors.Is(err, supervisor.ErrInvalid):
		return Errorf(Invalid, "%s", strings.TrimPrefix(err.Error(), supervisor.ErrInvalid.Error()+": "))
	case errors.Is(err, supervisor.ErrRefused):
		return Errorf(Conflict, "%s", strings.TrimPrefix(err.Error(), supervisor.ErrRefused.Error()+": "))
	case notInstalled, errors.Is(err, supervisor.ErrElsewhere), errors.Is(err, supervisor.ErrClosed):
		return Errorf(Conflict, "%v", err)
	}
	return err
}
