package connect

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Shell is a syntax for commands.
type Shell struct {
	set, unset, apostrophe string
	// call goes before a program's name in quotes.
	call string
}

// ShellOf returns PowerShell for Windows, and the POSIX shell for the rest.
func ShellOf(goos string) Shell {
	if goos == "windows" {
		return Shell{"$env:", "Remove-Item env:", `''`, "& "}
	}
	return Shell{"export ", "unset ", `'\''`, ""}
}

var bare = regexp.MustCompile(`^[\w./:-]+$`)

func (sh Shell) quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", sh.apostrophe) + "'"
}

// Command returns a line that runs words.
func (sh Shell) Command(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !bare.MatchString(word) {
			words[i] = sh.quote(word)
		}
	}
	if strings.HasPrefix(words[0], "'") {
		words[0] = sh.call + words[0]
	}
	return strings.Join(words, " ")
}

// Variables returns the lines that set the environment. With no key, the first has the program
// finis make one called keyName.
func (sh Shell) Variables(s Settings, key, finis, keyName string) []string {
	value := sh.quote(key)
	if key == "" {
		value = `"$(` + sh.Command([]string{finis, "keys", "create", keyName}) + `)"`
	}
	lines := []string{sh.set + s.KeyVariable + "=" + value}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		lines = append(lines, sh.set+name+"="+sh.quote(s.Env[name]))
	}
	for _, name := range s.Unset {
		lines = append(lines, sh.unset+name)
	}
	return lines
}
