package web

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/ui/api"
)

// cookieName differs by home, since the daemons of one machine share their cookies.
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
	if c, err := r.Cookie(d.cookie); err == nil {
		return c.Value
	}
	return ""
}

// authenticate takes a browser's session, or else the owner's token.
func (d *dashboard) authenticate(r *request) (err error) {
	r.who, err = d.service.Session(d.session(r.Request))
	if token := api.Bearer(r.Request); err != nil && token != "" {
		if r.who, err = d.service.Authenticate(r.Context(), token); err == nil && r.who != control.Owner() {
			err = control.Errorf(control.Forbidden, "the dashboard is the owner's alone")
		}
	}
	return err
}

func (d *dashboard) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: d.cookie, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"), // a proxy may end the TLS
	})
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	if err := readForm(w, r, 4<<10); err != nil {
		refuse(w, err)
		return
	}
	link := strings.TrimSpace(r.PostFormValue("link"))
	session, err := d.service.SignIn(link[strings.LastIndexByte(link, '#')+1:])
	if err == nil {
		d.setCookie(w, r, session, int(control.SessionLife.Seconds()))
	} else if _, out := d.service.Session(d.session(r)); out != nil { // an old link is no matter to one who is in
		refuse(w, err)
		return
	}
	w.Header().Set("Location", "/")
}

func (d *dashboard) signOut(w http.ResponseWriter, r *request) (string, error) {
	d.setCookie(w, r.Request, "", -1)
	return control.SignInPath, d.service.SignOut(d.session(r.Request))
}
