// Package web renders the operations of package control as the dashboard.
//
// A [view] gathers what one page shows, and a template writes it. The same view,
// asked for as an event stream, is sent again whenever it changes, and
// static/app.js patches the page in place. An [action] is a form's operation, which static/forms.js sends.
// Nothing here decides about an ending, and nothing is parsed until a page is asked for.
package web

import (
	"embed"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

//go:embed static templates
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// maxForm leaves room for the longest prompt with every byte escaped.
const maxForm = 3*supervisor.MaxPrompt + 1<<20

// Options describe the daemon.
type Options struct {
	// Hosts are the names that it goes by, as for [api.Guard].
	Hosts []string
	// Demo labels every page as simulated.
	Demo bool
	// Stopping is closed when the daemon begins to stop, which ends the pages' streams.
	Stopping <-chan struct{}
}

type dashboard struct {
	Options
	service *control.Service
	cookie  string                        // the session cookie's name
	titles  *lru.Cache[string, string]    // by agent
	diffs   *lru.Cache[string, *keptDiff] // by agent and digest
	zones   *lru.Cache[string, *time.Location]
}

// A request is a visit by someone who may look.
type request struct {
	*http.Request
	service *control.Service
	who     control.Principal
	query   url.Values
	now     time.Time // in the viewer's zone
	// from is where a live transcript goes on, and -1 on a first look.
	from int64
	// agentNames are those that this look has asked about.
	agentNames map[string]agentName
}

// do runs an operation as the visitor.
func do[In, Out any](r *request, op *control.Op[In, Out], in In) (Out, error) {
	return op.Do(r.Context(), r.service, r.who, in)
}

// A view names a template, and gathers its data.
type view func(*request) (*page, error)

func (d *dashboard) views() map[string]view {
	return map[string]view{
		"/{$}":                    d.agents,
		"/agents/new":             d.newAgent,
		"/agents/{id}":            d.agent,
		"/agents/{id}/diff":       d.diff,
		"/agents/{id}/diff/lines": d.diffLines,
		"/calls":                  d.calls,
		"/calls/{id}":             callPage,
		"/routes":                 routesPage,
		"/keys":                   keysPage,
		"/keys/show":              keyPage,
		"/teams":                  teamsPage,
		"/teams/show":             teamPage,
		"/tokens":                 tokensPage,
		"/audit":                  auditPage,
		"/schedules":              schedulesPage,
		"/schedules/new":          d.newSchedule,
		"/schedules/{id}":         schedulePage,
	}
}

// Register adds the dashboard's paths to mux.
func Register(mux *http.ServeMux, s *control.Service, o Options) {
	d := &dashboard{Options: o, service: s, cookie: cookieName(s)}
	d.titles, _ = lru.New[string, string](1024) // only a size below one fails
	d.diffs, _ = lru.New[string, *keptDiff](keptDiffs)
	d.zones, _ = lru.New[string, *time.Location](16)
	sameOrigin := http.NewCrossOriginProtection()
	handle := func(pattern string, h http.HandlerFunc) {
		mux.Handle(pattern, api.Guard(o.Hosts, sameOrigin.Handler(secured(h))))
	}
	handle("GET /static/{file}", static)
	handle("GET "+control.SignInPath, func(w http.ResponseWriter, r *http.Request) {
		d.show(w, d.visit(r), signInPage(), http.StatusOK)
	})
	handle("POST "+control.SignInPath, d.signIn)
	handle("POST /signout", d.signOut)
	for path, v := range d.views() {
		handle("GET "+path, d.viewing(v))
	}
	for path, a := range actions {
		handle("POST "+path, d.acting(a))
	}
}

func secured(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cache-Control", "no-store")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		next(w, r)
	}
}

func static(w http.ResponseWriter, r *http.Request) {
	name := "static/" + r.PathValue("file")
	if _, err := fs.Stat(files, name); err != nil {
		http.NotFound(w, r)
		return
	}
	if r.URL.RawQuery == edition() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, name)
}

func (d *dashboard) visit(r *http.Request) *request {
	return &request{
		Request: r, service: d.service, query: r.URL.Query(), now: time.Now().In(d.zone(r)),
		from: -1, agentNames: map[string]agentName{},
	}
}

// zone is the viewer's, which the script keeps in a cookie.
func (d *dashboard) zone(r *http.Request) *time.Location {
	c, err := r.Cookie("finis_zone")
	if err != nil {
		return time.Local
	}
	zone, ok := d.zones.Get(c.Value)
	if !ok {
		zone, err = time.LoadLocation(c.Value)
		if err != nil {
			return time.Local
		}
		d.zones.Add(c.Value, zone)
	}
	return zone
}

func (d *dashboard) viewing(v view) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		r := d.visit(hr)
		if hr.Header.Get("Accept") == eventStream {
			d.live(w, r, v)
			return
		}
		p, err := d.gather(r, v)
		if err == nil {
			d.show(w, r, p, http.StatusOK)
			return
		}
		switch e := control.AsError(err); {
		case e.Kind == control.Unauthenticated:
			d.show(w, r, signInPage(), api.Status(e.Kind))
		case e.Kind == control.Forbidden && hr.URL.Path == "/" && r.who.Token() != "":
			http.Redirect(w, hr, "/calls", http.StatusSeeOther) // the first page that a token may see
		default:
			d.show(w, r, problemPage(e), api.Status(e.Kind))
		}
	}
}

// gather authenticates each time, so that a stream ends with its session.
func (d *dashboard) gather(r *request, v view) (*page, error) {
	if err := d.authenticate(r); err != nil {
		return nil, err
	}
	clear(r.agentNames)
	return v(r)
}

func (d *dashboard) show(w http.ResponseWriter, r *request, p *page, status int) {
	text, err := d.render(r, p)
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // the viewer may have gone
}

func refuse(w http.ResponseWriter, err error) {
	e := control.AsError(err)
	http.Error(w, e.Message, api.Status(e.Kind))
}

// number returns a query's count or offset. Anything else is zero.
func (r *request) number(name string) int64 {
	n, _ := strconv.ParseInt(r.query.Get(name), 10, 48)
	return max(n, 0)
}
