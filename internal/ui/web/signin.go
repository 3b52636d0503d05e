package web

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

// tokenCookie holds a session that was begun with a token, and so has one name on every replica.
const tokenCookie = "finis_session"

// cookieName is for the owner's session. It differs by home, since the daemons of one machine share their cookies.
func cookieName(s *control.Service) string {
	return fmt.Sprintf("finis_%.4x", sha256.Sum256([]byte(s.Home)))
}

func signInPage() *page { return &page{template: "signin", Title: "Sign in", Bare: true} }

func problemPage(e *control.Error) *page {
	title := "That did not work"
	if e.Kind == control.NotFound {
		title = "Not found"
	}
	return &page{template: "problem", Title: title, Still: true, Data: e.Message}
}

func (d *dashboard) session(r *http.Request) string {
	for _, name := range []string{d.cookie, tokenCookie} {
		if c, err := r.Cookie(name); err == nil {
			return c.Value
		}
	}
	return ""
}

// authenticate takes a browser's session, or else a script's token.
func (d *dashboard) authenticate(r *request) (err error) {
	r.who, err = d.service.Session(r.Context(), d.session(r.Request))
	if token := api.Bearer(r.Request); err != nil && token != "" {
		r.who, err = d.service.Authenticate(r.Context(), token)
	}
	if r.who.Role() == control.RoleAgent {
		return control.Errorf(control.Forbidden, "the dashboard is for people; an agent has the API")
	}
	return err
}

// beginSession replaces the session that the browser had, of either kind.
func (d *dashboard) beginSession(w http.ResponseWriter, r *http.Request, session string) {
	name, other := d.cookie, tokenCookie
	if control.IsRoleSecret(session) {
		name, other = other, name
	}
	setCookie(w, r, name, session, int(control.SessionLife.Seconds()))
	setCookie(w, r, other, "", -1)
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"), // a proxy may end the TLS
	})
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	if err := readForm(w, r, 4<<10); err != nil {
		refuse(w, err)
		return
	}
	link := strings.TrimSpace(r.PostFormValue("link"))
	session, err := d.service.SignIn(r.Context(), link[strings.LastIndexByte(link, '#')+1:])
	switch {
	case err == nil:
		d.beginSession(w, r, session)
	case d.authenticate(d.visit(r)) != nil: // an old link is no matter to one who is in
		refuse(w, err)
		return
	}
	w.Header().Set("Location", "/")
}

func (d *dashboard) signOut(w http.ResponseWriter, r *http.Request) {
	if err := d.authenticate(d.visit(r)); err != nil {
		refuse(w, err)
		return
	}
	if err := d.service.SignOut(r.Context(), d.session(r)); err != nil {
		refuse(w, err)
		return
	}
	for _, name := range []string{d.cookie, tokenCookie} {
		setCookie(w, r, name, "", -1)
	}
	w.Header().Set("Location", control.SignInPath)
}
