package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// No error in this file repeats the value, which may be a misplaced secret.

// choices returns the words that a type takes, or nil if it is not such a type.
func choices(t reflect.Type) []string {
	switch t {
	case reflect.TypeFor[llm.Dialect]():
		return words(append(llm.Dialects(), llm.Converse)...)
	case reflect.TypeFor[Auth]():
		return words(Entra)
	case reflect.TypeFor[llm.ReasoningStyle]():
		return words(llm.NoReasoning, llm.ByEffort, llm.ByBudget)
	case reflect.TypeFor[llm.Effort]():
		return words(llm.EffortNone, llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh,
			llm.EffortXHigh, llm.EffortMax)
	case reflect.TypeFor[end.Reason]():
		return words(end.Reasons()...)
	case reflect.TypeFor[end.Group]():
		return words(end.Groups()...)
	case reflect.TypeFor[Protocol]():
		return []string{"claude", "codex", "acp", "opencode", "pi", "omp"}
	case reflect.TypeFor[Event]():
		return words(TurnEnded, NeedsInput, ToolSlow, BudgetLow, BudgetReached)
	}
	return nil
}

func words[S ~string](values ...S) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = string(v)
	}
	return all
}

// A Command is a program and its arguments.
type Command []string

// An Address is a host and a port. A port alone is on loopback.
type Address string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(b []byte) error {
	s := string(b)
	if !strings.Contains(s, ":") {
		s = "127.0.0.1:" + s
	}
	_, port, _ := net.SplitHostPort(s)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("must be a host and a port, like 127.0.0.1:7878")
	}
	*a = Address(s)
	return nil
}

// A URL is an absolute http or https URL.
type URL string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (u *URL) UnmarshalText(b []byte) error {
	if strings.Contains(string(b), "${") {
		return errNotExpanded
	}
	parsed, err := url.Parse(string(b))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("must be a URL that starts with http:// or https://")
	}
	*u = URL(parsed.String())
	return nil
}

var errNotExpanded = errors.New("holds ${…}, which finis does not expand there; write the value itself")

// A Variable is the name of an environment variable.
type Variable string

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// UnmarshalText implements [encoding.TextUnmarshaler]. It forgives $NAME and ${NAME}.
func (v *Variable) UnmarshalText(b []byte) error {
	name := strings.Trim(string(b), "${}")
	if !variableName.MatchString(name) {
		return errors.New("must be the name of an environment variable, like ACME_API_KEY, not the secret itself")
	}
	*v = Variable(name)
	return nil
}

// A Positive is a whole number above zero.
type Positive int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Positive) UnmarshalText(b []byte) error {
	n, err := parseCount(string(b))
	if err == nil && n == 0 {
		err = errors.New("must be above zero; leave it out for the default")
	}
	*p = Positive(n)
	return err
}

func parseCount(s string) (int64, error) {
	n, err := strconv.ParseUint(strings.ReplaceAll(s, "_", ""), 10, 31)
	if err != nil {
		return 0, errors.New("must be a whole number from 0 to two billion, in digits alone, like 128000")
	}
	return int64(n), nil
}

// A Timeout is a duration above zero.
type Timeout time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Timeout) UnmarshalText(b []byte) error {
	d, err := parseDuration(string(b))
	if err == nil && d == 0 {
		err = errors.New("must be above zero; leave it out for the default")
	}
	*t = Timeout(d)
	return err
}

func parseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(s, " ", "")))
	if err != nil || d < 0 {
		return 0, errors.New("must be a duration with its unit, like 500ms, 15s or 2m")
	}
	return d, nil
}

// A Size is a number of bytes, written like 4096, 500kB or 64MiB.
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(b []byte) error {
	text := strings.ToLower(string(b))
	digits := strings.TrimRight(text, "kmgib")
	units := map[string]int64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20,
		"gib": 1 << 30}
	n, err := parseCount(strings.TrimSpace(digits))
	*s = Size(n * units[text[len(digits):]])
	if err != nil || *s == 0 {
		return errors.New("must be a size above zero, like 500kB or 64MiB")
	}
	return nil
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

// secretLike matches what keys have and names do not: a usual prefix, a long
// run without a separator, or one that mixes many letters and digits.
var secretLike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:sk|gsk|whsec)[-_]|^AIza|[[:alnum:]]{20}|[0-9][[:alnum:]]{9}|[[:alnum:]]{9}[0-9]` +
		`|[^[:print:]\pL]|://|.{65}`)
})

// shown returns a name for an error, unless it could be a secret.
func shown(name string) string {
	if secretLike().MatchString(name) {
		return "(hidden: it looks like a secret)"
	}
	return name
}

func quoted(name string) string {
	if s := shown(name); s != name {
		return s
	}
	return fmt.Sprintf("%q", name)
}
