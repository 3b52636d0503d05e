package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/finis/finis/internal/ui/format"
)

// positive reads a flag's whole number above zero.
func positive(to *int) func(string) error {
	return func(text string) error { return format.ParsePositive(to, text) }
}

// moment reads a flag's time.
func moment(to *time.Time) func(string) error {
	return func(text string) (err error) {
		*to, err = format.ParseMoment(text, time.Now())
		return err
	}
}

// once reads a flag that takes one value, where keeping only the last would
// mislead. An empty one, as from a variable that is not set, must not mean none.
func once(to *string) func(string) error {
	return func(text string) error {
		switch {
		case *to != "":
			return errors.New("may be given only once")
		case strings.TrimSpace(text) == "":
			return errors.New("is empty; give a value, or leave the flag out")
		}
		*to = text
		return nil
	}
}
