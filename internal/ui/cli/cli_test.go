package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"pgregory.net/rapid"
)

var (
	shellWord   = regexp.MustCompile(`'[^']*'|"[^"]*"|[^\s'"|&<>()#;]+`)
	commandLine = regexp.MustCompile(`(?m)(?:^ *|[(|&] ?)finis((?: +(?:` + shellWord.String() + `))*)`)
)

func TestEachCommandHasAnExampleThatParses(t *testing.T) {
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			args := shellWord.FindAllString(line[1], -1)
			for i, arg := range args {
				args[i] = strings.Trim(arg, `'"`)
			}
			if err := parse(args); err != nil {
				t.Errorf("%s: %v", line[0], err)
			}
		}
		for _, child := range cmd.Commands() {
			walk(child)
		}
	}
	walk(new(session).root())
}

func render(f func(*screen)) string {
	var b strings.Builder
	s := newScreen(&b, func(string) string { return "" })
	f(s)
	_ = s.flush()
	return b.String()
}

func TestTextStaysText(t *testing.T) {
	runes := rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune("\x1b\x07\r\n\t\x7f\u009b\u202e\u2028=+-@ ")))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(runes).Draw(t, "text")
		row := render(func(s *screen) { s.table(&table{rows: [][]span{{plain.of(text + "\x9b")}}}) })
		asJSON := render(func(s *screen) { _ = s.json(text) })
		for _, out := range []string{row, asJSON, csvText(text)} {
			if strings.ContainsFunc(strings.TrimSuffix(out, "\n"), acts) {
				t.Fatalf("%q", out)
			}
		}
		var back string
		if err := json.Unmarshal([]byte(asJSON), &back); err != nil || back != text {
			t.Fatalf("JSON gave %q, %v", back, err)
		}
		if strings.IndexAny(strings.TrimSpace(csvText(text)), "=+-@") == 0 {
			t.Fatalf("a formula: %q", csvText(text))
		}
	})
}

func TestTableAlignsWideText(t *testing.T) {
	tab := newTable("KEY", ">N", "")
	tab.add(plain.of("日本語"), plain.of(count(1234567)), span{})
	tab.add(plain.of("a"), plain.of("1"), plain.of("x"))
	want := "KEY             N\n日本語  1,234,567\na               1  x\n"
	if got := render(func(s *screen) { s.table(tab) }); got != want {
		t.Errorf("got:\n%s", got)
	}
}
