package web

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/money"
)

// An action does what a form asks.
type action func(*request) (outcome, error)

// An outcome is what the script does after an action. With nothing set, it stays on the page.
type outcome struct {
	// next is a page to go to, and notice a sentence to show there.
	next, notice string
	// secret is shown once, in the form's own dialog.
	secret string
}

var actions = map[string]action{
	"/agents":                run,
	"/agents/{id}/{verb}":    orderAgent,
	"/agents/{id}/merge":     mergeWork,
	"/agents/{id}/discard":   discardWork,
	"/keys":                  createKey,
	"/keys/set":              setKey,
	"/keys/rotate":           rotateKey,
	"/keys/revoke":           revokeKey,
	"/teams":                 createTeam,
	"/teams/set":             setTeam,
	"/teams/delete":          deleteTeam,
	"/tokens":                createToken,
	"/tokens/revoke":         revokeToken,
	"/schedules":             createSchedule,
	"/schedules/{id}/{verb}": orderSchedule,
}

// acting answers the script: with an error's sentence, or else with the outcome.
func (d *dashboard) acting(a action) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		// A phone that loses its connection must not leave an action half done.
		r := d.visit(hr.WithContext(context.WithoutCancel(hr.Context())))
		if err := d.authenticate(r); err != nil {
			refuse(w, err)
			return
		}
		if err := readForm(w, r.Request, maxForm); err != nil {
			refuse(w, err)
			return
		}
		out, err := actOnce(r, a)
		if err != nil {
			refuse(w, err)
			return
		}
		if out.next != "" {
			w.Header().Set("Location", out.next)
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, cmp.Or(out.secret, strings.Map(visible, out.notice))) // the viewer may have gone
	}
}

// gaveSecret is stored in place of the page that an action led to, since the secret itself cannot be.
const gaveSecret = "secret"

// actOnce keeps a form from acting again when its first answer was lost.
// The script sends the same Idempotency-Key until it has had an answer.
func actOnce(r *request, a action) (outcome, error) {
	key := r.Header.Get("Idempotency-Key")
	if key == "" {
		return a(r)
	}
	var first outcome
	id := key + "\n" + r.URL.Path + "\n" + r.PostForm.Encode() // a form that was edited since is another request
	next, repeated, err := r.service.Once(r.Context(), r.who, id, func() (_ string, err error) {
		first, err = a(r)
		if first.secret != "" {
			return gaveSecret, err
		}
		return first.next, err
	})
	switch {
	case err != nil || !repeated:
		return first, err
	case next == gaveSecret:
		return outcome{}, control.Errorf(control.Conflict,
			"this was done the first time, but the secret was lost on its way; rotate the key, or make the token anew")
	}
	return outcome{next: next, notice: "finis had received this already, and did not do it again."}, nil
}

func readForm(w http.ResponseWriter, r *http.Request, limit int64) error {
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	if r.ParseForm() != nil {
		return control.Errorf(control.Invalid, "the form is too large, or did not arrive whole")
	}
	return nil
}

// field returns a form's one-line value.
func (r *request) field(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }

// optional reads a field that may be left empty, and then gives the zero value.
func optional[T any](r *request, name string, parse func(string) (T, error)) (value T, err error) {
	if r.field(name) == "" {
		return value, nil
	}
	value, err = parse(r.field(name))
	if err != nil {
		return value, control.Errorf(control.Invalid, "%s: %v", name, err)
	}
	return value, nil
}

func parseBudget(text string) (*money.USD, error) {
	amount, err := money.Parse(text)
	return &amount, err
}
