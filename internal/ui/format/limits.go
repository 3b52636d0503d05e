package format

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/money"
)

// A LimitField is one of the limits of a key or a team, as a person writes it in a flag or a form.
type LimitField struct {
	// Name is the flag's and the form field's.
	Name  string
	limit control.Limit
	parse func(to *control.Limits, text string, now time.Time) error
}

// LimitFields lists them all.
var LimitFields = []LimitField{
	{"team", control.LimitTeam, func(to *control.Limits, text string, _ time.Time) error {
		to.Team = text
		return nil
	}},
	{"budget", control.LimitBudget, func(to *control.Limits, text string, _ time.Time) error {
		amount, err := money.Parse(text)
		to.Budget = &amount
		return err
	}},
	{"period", control.LimitPeriod, func(to *control.Limits, text string, _ time.Time) error {
		to.Period = text
		return nil
	}},
	{"models", control.LimitModels, parseModels},
	{"rpm", control.LimitRPM, func(to *control.Limits, text string, _ time.Time) error {
		return ParsePositive(&to.RPM, text)
	}},
	{"tpm", control.LimitTPM, func(to *control.Limits, text string, _ time.Time) error {
		return ParsePositive(&to.TPM, text)
	}},
	{"concurrent", control.LimitConcurrent, func(to *control.Limits, text string, _ time.Time) error {
		return ParsePositive(&to.Concurrent, text)
	}},
	{"expires", control.LimitExpiry, func(to *control.Limits, text string, now time.Time) (err error) {
		to.ExpiresAt, err = ParseExpiry(text, now)
		return err
	}},
}

// Parse adds the field to a change. The word none takes the limit away. Empty text is
// refused, since it may come from a shell variable that is not set.
func (f LimitField) Parse(to *control.KeyLimits, text string, now time.Time) error {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return errors.New("is empty; give a value, or none")
	case strings.EqualFold(text, "none"):
		to.Remove = append(to.Remove, f.limit)
		return nil
	}
	return f.parse(&to.Limits, text, now)
}

func parseModels(to *control.Limits, text string, _ time.Time) error {
	for pattern := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		if len(strings.Fields(pattern)) > 1 {
			return errors.New("put commas between models; for a space inside a name, write ?")
		}
		to.Models = append(to.Models, pattern)
	}
	return nil
}

// ParsePositive reads a whole number. Zero is refused, since it could mean both none and no limit.
func ParsePositive(to *int, text string) error {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil || n == 0 {
		return errors.New("must be a whole number above zero")
	}
	*to = int(n)
	return nil
}

// Limits puts those of a key or a team into words, apart from its budget.
func Limits(k control.Key, now time.Time) string {
	var parts []string
	if k.RPM > 0 {
		parts = append(parts, Count(int64(k.RPM))+" a minute")
	}
	if k.TPM > 0 {
		parts = append(parts, Count(int64(k.TPM))+" tokens a minute")
	}
	if k.Concurrent > 0 {
		parts = append(parts, Count(int64(k.Concurrent))+" at once")
	}
	parts = append(parts, k.Models...)
	if !k.ExpiresAt.IsZero() {
		parts = append(parts, Expiry(k.ExpiresAt, now))
	}
	return strings.Join(parts, ", ")
}
