package omp

import (
	"regexp"
	"strings"
	"sync"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
	"github.com/finis/finis/internal/agents/adapter/pirpc"
	"github.com/finis/finis/internal/agents/agent"
)

// describe says all that a tool would do. Whatever is in doubt is shown as its whole input.
func describe(h *agent.Host, a pirpc.Approval) agent.Permission {
	p := a.Plain()
	if strings.HasPrefix(a.Tool, "mcp__") {
		p.Always = agent.AnyUseOf(a.Tool)
		return p
	}
	var in struct {
		Command    string            `json:"command"`
		Dir        string            `json:"cwd"`
		Env        map[string]string `json:"env"`
		Background bool              `json:"async"`
		Path       string            `json:"path"`
		Content    string            `json:"content"`
		Patch      string            `json:"input"`
	}
	if jsonrpc.Unmarshal(a.Input, &in) != nil {
		return p
	}
	switch {
	case a.Tool == "bash" && len(in.Env) == 0 && !in.Background && (in.Dir == "" || isPlain(in.Dir)):
		return h.Shell(a.Tool, in.Command, in.Dir)
	case a.Tool == "write" && isPlain(in.Path):
		p.Files = []string{h.Abs(in.Path)}
		p.Detail = agent.WriteDiff(p.Files[0], in.Content)
	case a.Tool == "edit":
		p.Files = editedFiles(h, a)
		if in.Patch != "" {
			p.Detail = in.Patch
		}
		if len(a.Preview) > 0 {
			p.Detail = showPreview(a.Preview) + "\nThe edit as the model wrote it:\n" + p.Detail
		}
	}
	return p
}

// plainPath leaves out what OMP would expand, unwrap or shorten: ~, @, URLs,
// archive members, quotes and brackets.
var plainPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[A-Za-z]:)?[\pL\pN_./\\][\pL\pN_./\\ +()-]*$`)
})

func isPlain(path string) bool { return plainPath().MatchString(path) && !strings.Contains(path, "..") }

// moves matches a move in the JSON of each of OMP's edit formats.
var moves = regexp.MustCompile(`(?i)(\b|\\[nrt])(MV\b|Move to:)|"rename"`)

// editedFiles returns the files that OMP's dialog lists for an edit, or none if
// the edit moves one, since the dialog does not say where to.
func editedFiles(h *agent.Host, a pirpc.Approval) (files []string) {
	list, ok := strings.CutPrefix(a.Text, "File: ")
	if !ok || moves.Match(a.Input) {
		return nil
	}
	for path := range strings.SplitSeq(list, "\nFile: ") {
		if !isPlain(path) {
			return nil
		}
		files = append(files, h.Abs(path))
	}
	return files
}

// lineNumber is what OMP puts between the sign of a diff's line and its text.
var lineNumber = regexp.MustCompile(`(?m)^([-+ ]) *\d+\|`)

func showPreview(files []pirpc.FilePreview) string {
	var shown strings.Builder
	for _, f := range files {
		shown.WriteString("--- " + f.Path + "\n+++ " + f.Path + "\n")
		switch {
		case f.Error != "":
			shown.WriteString("OMP expects this edit to fail: " + f.Error + "\n")
		case f.Operation == "delete":
			shown.WriteString("The file is deleted.\n")
		}
		if f.Diff != "" {
			shown.WriteString(lineNumber.ReplaceAllString(f.Diff, "$1") + "\n")
		}
	}
	return shown.String()
}
