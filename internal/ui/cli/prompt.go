package cli

import (
	"io"
	"strings"
	"unicode/utf8"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/textfile"
	"github.com/finis/finis/internal/control"
)

// readPrompt returns the one argument, or else standard input.
func (s *session) readPrompt(args []string) (string, error) {
	switch {
	case len(args) > 0 && args[0] != "-":
		return args[0], checkPrompt(args[0])
	case len(args) == 0 && isTerminal(s.Stdin):
		return "", control.Errorf(control.Invalid, "PROMPT is missing")
	}
	return promptFrom(s.Stdin)
}

func promptFrom(file io.Reader) (string, error) {
	read, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), supervisor.MaxPrompt+1))
	if err != nil {
		return "", err
	}
	text := string(read)
	// Where line ends are mixed, as in a diff of a CRLF file, they are part of what is said. So is a CR by itself.
	if strings.Count(text, "\n") == strings.Count(text, "\r\n") && len(read) <= supervisor.MaxPrompt {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	return strings.TrimRight(text, " \t\r\n"), checkPrompt(text)
}

func checkPrompt(prompt string) error {
	switch {
	case strings.TrimSpace(prompt) == "":
		return control.Errorf(control.Invalid, "the prompt is empty")
	case len(prompt) > supervisor.MaxPrompt:
		return control.Errorf(control.Invalid, "the prompt is over the limit of %d MiB", supervisor.MaxPrompt>>20)
	}
	n := 0
	for line := range strings.Lines(prompt) {
		n++
		if !utf8.ValidString(line) {
			return control.Errorf(control.Invalid, "the prompt is not UTF-8 text, in line %d; save it as UTF-8", n)
		} else if strings.Contains(line, "\x00") {
			return control.Errorf(control.Invalid,
				"the prompt has a NUL in line %d, as UTF-16 without a BOM has; save it as UTF-8", n)
		}
	}
	return nil
}
