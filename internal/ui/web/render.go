package web

import (
	"crypto/sha256"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
)

// A page is what a template is given.
type page struct {
	template string
	Title    string
	Section  string
	// Still is set for a page with no live updates, and Bare for one with no navigation either.
	Still, Bare bool
	Data        any
	// Focus is the id of what waits for the viewer, where the first Tab leads.
	Focus string

	Demo bool
	Now  time.Time
	Who  control.Principal
	May  rights
	// Needy counts the agents that need a person, for the tab's title.
	Needy int64
	// NameOf names the agent with an id.
	NameOf func(string) agentName
	path   string
	query  url.Values
}

// rights say which sections and buttons a page offers.
type rights struct {
	Agents, RunAgents, Routes, ManageKeys, Tokens, Schedules, FireSchedules bool
}

func rightsOf(r *request) rights {
	return rights{
		Agents:        control.Roster.Available(r.service, r.who),
		RunAgents:     control.Run.Available(r.service, r.who),
		Routes:        control.ListModels.Available(r.service, r.who),
		ManageKeys:    control.CreateKey.Available(r.service, r.who),
		Tokens:        control.ListTokens.Available(r.service, r.who),
		Schedules:     control.ListSchedules.Available(r.service, r.who),
		FireSchedules: control.RunSchedule.Available(r.service, r.who),
	}
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		// Figures and times.
		"count": format.Count, "counted": format.Counted, "took": format.Took, "when": format.When, "ago": ago,
		"cost": cost, "amount": amount, "price": price, "meter": meterOf, "tokens": format.UsageInWords,
		"timing": format.Timing, "limits": format.Limits, "expiry": format.Expiry,
		// Endings.
		"remedy": format.Remedy, "witness": format.Witness, "machineWords": format.MachineWords,
		"groups": end.Groups, "words": words[end.Group],
		// Text.
		"firstLine": firstLine, "clip": clip, "withCode": withCode, "markdown": markdown, "join": strings.Join,
		"gist": gist, "arguments": arguments, "diffRuns": diffRuns, "fitsCard": fitsCard,
		// The rest.
		"changes": format.Changes, "conflicts": format.Conflicts, "isAgent": isAgent,
		"dimensionName": dimensionName, "tags": format.Tags, "edition": edition, "at": at, "accountPath": accountPath,
	}).ParseFS(files, "templates/*.html"))
})

// edition changes with the static files, so that browsers may keep them for ever.
var edition = sync.OnceValue(func() string {
	sum := sha256.New()
	entries, _ := files.ReadDir("static") // they are in the binary
	for _, e := range entries {
		data, _ := files.ReadFile("static/" + e.Name())
		sum.Write(data)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func (d *dashboard) render(r *request, p *page) (string, error) {
	p.Demo, p.Now = d.Demo, r.now
	p.Who, p.May = r.who, rightsOf(r)
	p.path, p.query = r.URL.Path, r.query
	p.Needy, _ = do(r, control.CountNeedy, control.None{}) // a visitor who may not know sees none
	p.NameOf = func(id string) agentName { return d.nameOf(r, id) }
	var b strings.Builder
	err := templates().ExecuteTemplate(&b, p.template, p)
	return strings.Map(visible, b.String()), err
}

// visible shows the characters that would reorder or hide text, or that a
// terminal would obey if they were pasted there.
func visible(r rune) rune {
	switch {
	case r == '\n' || r == '\t' || ' ' <= r && r <= '~':
		return r
	case r == '\r':
		return -1
	case r < ' ':
		return '␀' + r
	case unicode.IsControl(r), '\u202a' <= r && r <= '\u202e', '\u2066' <= r && r <= '\u2069':
		return unicode.ReplacementChar
	}
	return r
}

// Query returns a value of the page's query.
func (p *page) Query(name string) string { return p.query.Get(name) }

// With returns the page's address with one value of its query changed, back at the list's beginning.
func (p *page) With(name, value string) string {
	q := maps.Clone(p.query)
	q.Del("before")
	q.Del("page")
	q.Set(name, value)
	maps.DeleteFunc(q, func(_ string, v []string) bool { return v[0] == "" })
	return (&url.URL{Path: p.path, RawQuery: q.Encode()}).String()
}

// A pager holds the addresses of the pages before and after, where there are any.
type pager struct{ Previous, Next string }

// Pager is for a list that goes by number.
func (p *page) Pager(more bool) (to pager) {
	n, _ := strconv.Atoi(p.Query("page"))
	if n > 0 {
		to.Previous = p.With("page", strconv.Itoa(n-1))
	}
	if more {
		to.Next = p.With("page", strconv.Itoa(max(n, 0)+1))
	}
	return to
}

// A moment is a value with the viewer's present, for a template that shows times.
type moment struct {
	Now time.Time
	It  any
}

func at(now time.Time, it any) moment { return moment{now, it} }

// cost is exact. Unknown is never shown as free.
func cost(amount *money.USD) string {
	if amount == nil {
		return "unpriced"
	}
	return amount.Display()
}

// amount is exact too, as in the commands. The digits after the cents are set lighter, for a column to be read.
func amount(usd money.USD) template.HTML {
	text := usd.Display() // has no markup
	cents := strings.IndexByte(text, '.') + len(".00")
	if cents >= len(text) {
		return template.HTML(text)
	}
	return template.HTML(text[:cents] + `<span class="fine">` + text[cents:] + "</span>")
}

// price is [amount] for a cost that may be unknown.
func price(usd *money.USD) template.HTML {
	if usd == nil {
		return "unpriced"
	}
	return amount(*usd)
}

var backticked = regexp.MustCompile("`([^`]+)`")

// withCode sets the commands in one of finis's sentences as code.
func withCode(sentence string) template.HTML {
	return template.HTML(backticked.ReplaceAllString(template.HTMLEscapeString(sentence), "<code>$1</code>"))
}

func ago(t, now time.Time) string {
	switch d := now.Sub(t); {
	case d < time.Minute:
		return "now"
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 24*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

// words turns cut_off into "Cut off".
func words[S ~string](name S) string {
	if name == "" {
		return ""
	}
	return strings.ToUpper(string(name[:1])) + strings.ReplaceAll(string(name[1:]), "_", " ")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if short := fmt.Sprintf("%.120s", line); len(short) < len(line) {
		return short + "…"
	}
	return strings.Clone(line) // it may be kept, and text may be long
}

// maxShown is the most of one text that a page holds.
const maxShown = 128 << 10

func clip(text string) string {
	if len(text) <= maxShown {
		return text
	}
	return fmt.Sprintf("%s\n\n… %s more bytes, which `finis logs` shows",
		strings.ToValidUTF8(text[:maxShown], ""), format.Count(int64(len(text)-maxShown)))
}
