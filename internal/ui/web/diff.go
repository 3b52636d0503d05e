package web

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/worktree"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/internal/ui/patch"
)

// A diff opens with its first lines only. static/diff.js fetches the other chunks as they come near the screen.
const (
	firstLines = 400
	chunkLines = 200
	maxFiles   = 2000
	// keptDiffs is how many patches stay in memory, so that a chunk fits the page that asks for it, and costs no git.
	keptDiffs = 4
)

// A keptDiff is a patch that a page has been shown.
type keptDiff struct {
	agent   string
	changes []worktree.FileChange
	files   []patch.File
}

type diffData struct {
	supervisor.Agent
	Self line
	// Problem says why there is no diff.
	Problem string
	Total   string
	Files   []diffFile
	// Unlisted counts the files past maxFiles.
	Unlisted int
	// Turns are those that changed something. The page shows one if its query names it.
	Turns                            []diffTurn
	MayComment, MayMerge, MayDiscard bool
}

type diffTurn struct{ ID, Label string }

type diffFile struct {
	worktree.FileChange
	Note   string
	Chunks []diffChunk
}

// A diffChunk has its Rows, or else the address to fetch them From.
type diffChunk struct {
	Lines int
	Rows  template.HTML
	From  string
}

func (d *dashboard) diff(r *request) (*page, error) {
	a, err := do(r, control.InspectAgent, control.Ref{ID: r.PathValue("id")})
	if err != nil {
		return nil, err
	}
	mayOrder := control.Merge.Available(r.service, r.who) && !a.HostDown
	hasWork := a.Checkout != nil && (!a.Archived || a.MergedInto == "")
	data := &diffData{
		Agent: a.Agent, Self: d.line(r, a.Agent),
		MayComment: mayOrder && !a.Archived,
		MayMerge:   mayOrder && hasWork && a.State == supervisor.Idle,
		MayDiscard: mayOrder && hasWork,
	}
	for i, t := range a.Turns {
		if t.Changes != nil && t.Changes.Files > 0 {
			data.Turns = append(data.Turns, diffTurn{t.ID, fmt.Sprintf("Turn %d: %s", i+1, format.Changes(*t.Changes))})
		}
	}
	diff, err := do(r, control.Diff, control.DiffQuery{Ref: control.Ref{ID: a.ID}, Turn: r.query.Get("turn")})
	if err == nil {
		d.addFiles(data, diff)
	} else { // its work can still be merged or discarded
		data.Problem = control.AsError(err).Message
	}
	return &page{template: "diff", Section: "agents", Title: "Changes: " + data.Self.Title, Still: true,
		Data: data}, nil
}

func (d *dashboard) addFiles(data *diffData, diff supervisor.Diff) {
	kept := &keptDiff{agent: diff.Agent, changes: diff.Files, files: patch.Parse(string(diff.Patch))}
	if len(kept.files) != len(kept.changes) {
		data.Problem = "finis cannot read this patch; `finis diff " + diff.Agent + "` prints it"
		return
	}
	key := fmt.Sprintf("%s-%.8x", diff.Agent, sha256.Sum256(diff.Patch))
	data.Total = format.Changes(diff.Changes)
	data.Unlisted = max(len(kept.files)-maxFiles, 0)
	shown := 0
	for i, file := range kept.files[:len(kept.files)-data.Unlisted] {
		f := diffFile{FileChange: kept.changes[i], Note: file.Note}
		for from := 0; from < len(file.Lines); from += chunkLines {
			chunk := diffChunk{Lines: min(len(file.Lines)-from, chunkLines)}
			if shown < firstLines {
				chunk.Rows = kept.rows(i, from)
			} else {
				query := url.Values{"patch": {key}, "file": {strconv.Itoa(i)}, "line": {strconv.Itoa(from)}}
				chunk.From = data.Self.Link + "/diff/lines?" + query.Encode()
				d.diffs.Add(key, kept)
			}
			shown += chunk.Lines
			f.Chunks = append(f.Chunks, chunk)
		}
		data.Files = append(data.Files, f)
	}
}

func (d *dashboard) diffLines(r *request) (*page, error) {
	a, err := do(r, control.InspectAgent, control.Ref{ID: r.PathValue("id")}) // the viewer's right to it
	if err != nil {
		return nil, err
	}
	kept, ok := d.diffs.Get(r.query.Get("patch"))
	file, from := int(r.number("file")), int(r.number("line"))
	if !ok || kept.agent != a.ID || file >= len(kept.files) || from >= len(kept.files[file].Lines) {
		return nil, control.Errorf(control.NotFound, "these lines are no longer at hand; load the page again")
	}
	return &page{template: "diff-lines", Still: true, Data: kept.rows(file, from)}, nil
}

// rows writes a chunk. It is not a template, which would take ten times as long over so many small pieces.
func (k *keptDiff) rows(file, from int) template.HTML {
	f := k.files[file]
	var b strings.Builder
	for _, row := range f.Rows(k.changes[file].Path, from, min(from+chunkLines, len(f.Lines))) {
		fmt.Fprintf(&b, `<div class="%s">`, row.Kind)
		if number := cmp.Or(row.New, row.Old); number > 0 {
			fmt.Fprintf(&b, `<button type="button" aria-label="Comment on line %d">%[1]d</button>`, number)
		}
		b.WriteString("<code>")
		for _, piece := range row.Pieces {
			writePiece(&b, piece)
		}
		if row.Hidden > 0 {
			fmt.Fprintf(&b, "<small> … and %s</small>", format.Counted(int64(row.Hidden), "more byte"))
		}
		b.WriteString("</code></div>")
	}
	return template.HTML(b.String()) // all of the agent's text is escaped in writePiece
}

func writePiece(b *strings.Builder, p patch.Piece) {
	text := template.HTMLEscapeString(p.Text)
	switch {
	case p.Changed:
		fmt.Fprintf(b, `<mark class="%s">%s</mark>`, p.Class, text)
	case p.Class != "":
		fmt.Fprintf(b, `<span class="%s">%s</span>`, p.Class, text)
	default:
		b.WriteString(text)
	}
}

// reviewed returns the form's agent, unless it has had a turn since the viewer read its changes.
func reviewed(r *request) (control.Ref, error) {
	a, err := do(r, control.InspectAgent, control.Ref{ID: r.PathValue("id")})
	if err == nil && a.Turn != r.field("seen") {
		err = control.Errorf(control.Conflict,
			"it has had another turn since you opened this page; load the page again")
	}
	return control.Ref{ID: a.ID}, err
}

func mergeWork(r *request) (outcome, error) {
	ref, err := reviewed(r)
	if err != nil {
		return outcome{}, err
	}
	result, err := do(r, control.Merge, control.Merging{
		Ref: ref, Into: r.field("into"), Message: r.field("message"),
		Squash: r.field("squash") != "", SendBack: r.field("send-back") != "",
	})
	if err != nil {
		return outcome{}, err
	}
	said := format.Merged(result)
	switch {
	case result.SentBack != "":
		return outcome{next: "/agents/" + ref.ID, notice: said + " It was sent back."}, nil
	case result.Outcome != supervisor.MergeDone:
		return outcome{}, control.Errorf(control.Conflict, "%s", strings.Map(visible, said+"\n"+result.CheckOutput))
	case result.Worktree != nil && result.Worktree.Branch != "":
		folder, branch := format.Remains(*result.Worktree)
		said += " " + folder + " " + branch
	}
	return outcome{next: "/", notice: said}, nil
}

func discardWork(r *request) (outcome, error) {
	ref, err := reviewed(r)
	if err != nil {
		return outcome{}, err
	}
	return archive(r, control.Archiving{Ref: ref, Discard: true})
}
