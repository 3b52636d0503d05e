package web

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/control"
)

// A visit is a page or a form, and the tokens that get through to it. $who is the token's name.
type visit struct{ line, form, allowed string }

const (
	noToken   = ""
	allTeams  = "admin viewer"
	payAdmins = "admin pay-admin"
	payTokens = "admin viewer pay-admin pay-viewer"
	anyAdmin  = "admin pay-admin ops-admin"
	anyToken  = payTokens + " ops-admin ops-viewer"
)

var visits = []visit{
	{"GET /", "", noToken},
	{"GET /agents/new", "", noToken},
	{"GET /agents/" + agentID(0), "", noToken},
	{"GET /routes", "", noToken},
	{"GET /schedules", "", noToken},
	{"GET /schedules/new", "", noToken},
	{"GET /schedules/any", "", noToken},
	{"GET /tokens", "", noToken},
	{"GET /calls", "", anyToken},
	{"GET /calls?by=agent", "", anyToken},
	{"GET /calls?by=team&last=all", "", anyToken},
	{"GET /calls?key=outer-key", "", anyToken},
	{"GET /calls?key=Task", "", anyToken},    // which for the owner finds an agent by its title
	{"GET /calls?model=model", "", anyToken}, // and this offers every model that is in use
	{"GET /calls?team=outer-corp", "", allTeams},
	{"GET /calls/$call", "", payTokens},
	{"GET /keys", "", anyToken},
	{"GET /keys?team=pay", "", payTokens},
	{"GET /keys/show?name=alice", "", payTokens},
	{"GET /keys/show?name=outer-key", "", allTeams + " ops-admin ops-viewer"},
	{"GET /teams", "", anyToken},
	{"GET /teams/show?name=pay", "", payTokens},
	{"GET /teams/show?name=outer-corp", "", allTeams},
	{"GET /audit", "", anyToken},
	{"GET /audit?team=pay", "", payTokens},

	{"POST /agents", "kind=any&prompt=hi&cwd=/", noToken},
	{"POST /agents/" + agentID(0) + "/stop", "", noToken},
	{"GET /agents/" + agentID(0) + "/diff", "", noToken},
	{"GET /agents/" + agentID(0) + "/diff/lines", "", noToken},
	{"POST /agents/" + agentID(0) + "/merge", "", noToken},
	{"POST /agents/" + agentID(0) + "/discard", "", noToken},
	{"POST /schedules", "when=1h&prompt=hi&to=" + agentID(0), noToken},
	{"POST /schedules/any/pause", "", noToken},
	{"POST /tokens", "name=more&role=admin", noToken},
	{"POST /tokens/revoke", "name=viewer", noToken},
	{"POST /keys", "name=new-$who", anyAdmin},
	{"POST /keys", "name=pay-$who&team=pay", payAdmins},
	{"POST /keys/set", "name=alice&rpm=5", payAdmins},
	{"POST /keys/rotate", "name=alice", payAdmins},
	{"POST /keys/revoke", "name=pay-$who", payAdmins},
	{"POST /teams", "name=pay-$who&team=pay", payAdmins},
	{"POST /teams/set", "name=pay-$who&rpm=5", payAdmins},
	{"POST /teams/set", "name=pay&rpm=5", "admin"},
	{"POST /teams/delete", "name=pay-$who", payAdmins},
}

func asOwner[In, Out any](s *site, op *control.Op[In, Out], in In) Out {
	s.Helper()
	out, err := op.Do(s.Context(), s.Service, control.Owner(), in)
	must(s, err)
	return out
}

// addCompany makes teams, in which all that the tokens of pay may not know of is
// named outer-. It returns each token by its name.
func (s *site) addCompany() map[string]string {
	under := func(name, team string) control.KeySettings {
		return control.KeySettings{Name: name, Limits: control.Limits{Team: team}}
	}
	asOwner(s, control.CreateTeam, under("outer-corp", ""))
	asOwner(s, control.CreateTeam, under("pay", "outer-corp"))
	asOwner(s, control.CreateTeam, under("outer-ops", "outer-corp"))
	asOwner(s, control.CreateKey, under("alice", "pay"))
	asOwner(s, control.CreateKey, under("outer-key", "outer-ops"))
	secrets := map[string]string{}
	for prefix, team := range map[string]string{"": "", "pay-": "pay", "ops-": "outer-ops"} {
		for _, role := range []control.Role{control.RoleAdmin, control.RoleViewer} {
			made := asOwner(s, control.CreateToken,
				control.TokenSettings{Name: prefix + string(role), Role: role, Team: team})
			secrets[made.Name] = made.Token
		}
	}
	return secrets
}

// addCallBy records a call of a key's, and returns its id.
func (s *site) addCallBy(name, agent string) string {
	key, err := s.Keys.Get(s.Context(), name)
	must(s, err)
	call := s.call(key, time.Now(), 1)
	call.Agent = agent
	call.Model = name + "_model"
	hold := s.ledger.NewHold(key, call)
	must(s, hold.Settle())
	return call.ID.String()
}

// linkWith does what `finis open` does with a token.
func (s *site) linkWith(token string) url.Values {
	p, err := s.Authenticate(s.Context(), token)
	must(s, err)
	link, err := control.CreateLink.Do(s.Context(), s.Service, p, control.None{})
	must(s, err)
	return url.Values{"link": {link.Path}}
}

func (s *site) follow(link url.Values) (cookie string) {
	cookie, _, _ = strings.Cut(s.ask("POST /signin", link).Header().Get("Set-Cookie"), ";")
	return cookie
}

func TestEveryPageAndFormWithEveryRole(t *testing.T) {
	s := newSite(t)
	s.addAgent(0, 1)
	secrets := s.addCompany()
	call := s.addCallBy("alice", agentID(0))
	s.addCallBy("outer-key", "")
	s.page("/calls") // the owner's look puts the agent's title in the cache

	tried := map[string]bool{}
	for name, secret := range secrets {
		cookie := s.follow(s.linkWith(secret))
		for _, v := range visits {
			expand := strings.NewReplacer("$who", name, "$call", call).Replace
			form, _ := url.ParseQuery(expand(v.form))
			method, path, _ := strings.Cut(expand(v.line), " ")
			_, pattern := s.mux.Handler(httptest.NewRequest(method, path, nil))
			tried[pattern] = true

			w := s.ask(expand(v.line), form, "Cookie", cookie)
			refused := slices.Contains([]int{http.StatusForbidden, http.StatusNotFound, http.StatusSeeOther}, w.Code)
			allowed := slices.Contains(strings.Fields(v.allowed), name)
			if allowed && w.Code != http.StatusOK || !allowed && !refused {
				t.Errorf("%s: %s %s gives %d", name, v.line, v.form, w.Code)
			}
			s.checkLeaks(name, v, w.Body.String())
		}
	}
	for path := range new(dashboard).views() {
		if !tried["GET "+path] {
			t.Errorf("add a visit to the page %s", path)
		}
	}
	for path := range actions {
		if !tried["POST "+path] {
			t.Errorf("add a visit to the form %s", path)
		}
	}
}

// checkLeaks looks for what a token may not know, and for links and buttons that it could not use.
func (s *site) checkLeaks(name string, v visit, page string) {
	unwanted := `Task 0|href="/(?:agents|routes|schedules|tokens)`
	if strings.HasPrefix(name, "pay-") {
		unwanted += `|outer-\w+`
	}
	if strings.HasSuffix(name, "viewer") {
		unwanted += `|action="/(?:keys|teams)`
	}
	for _, found := range all("("+unwanted+")", page) {
		if !strings.Contains(v.line, found) {
			s.Errorf("%s: %s shows %s", name, v.line, found)
		}
	}
}

func TestATokensSessionWorksOnEveryReplica(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, first *site) {
		second := *first
		second.Service = &control.Service{
			Home: home.Home(t.TempDir()), Keys: keys.NewStore(first.db), Records: first.Records,
			Agents: first.Agents,
		}
		second.restart("another-owner")
		secrets := first.addCompany()

		link := first.linkWith(secrets["pay-admin"])
		cookie := second.follow(link)
		first.expect(http.StatusUnauthorized, "POST /signin", link)
		first.expect(http.StatusOK, "GET /keys", nil, "Cookie", cookie)
		for _, replica := range []*site{first, &second} { // the answer was lost, and the form is sent again
			replica.expect(http.StatusOK, "POST /teams", url.Values{"name": {"once"}}, "Cookie", cookie,
				"Idempotency-Key", "1")
		}
		_, session, _ := strings.Cut(cookie, "=")
		first.expect(http.StatusUnauthorized, "GET /keys", nil, "Authorization", "Bearer "+session)
		first.expect(http.StatusUnauthorized, "GET /keys", nil, "Cookie", tokenCookie+"="+secrets["pay-admin"])

		other := first.follow(second.linkWith(secrets["pay-admin"]))
		second.expect(http.StatusOK, "POST /signout", nil, "Cookie", other)
		first.expect(http.StatusUnauthorized, "GET /keys", nil, "Cookie", other)

		asOwner(first, control.RevokeToken, control.KeyName{Name: "pay-admin"})
		asOwner(first, control.CreateToken, control.TokenSettings{Name: "pay-admin", Role: control.RoleAdmin})
		second.expect(http.StatusUnauthorized, "GET /keys", nil, "Cookie", cookie)
		second.expect(http.StatusUnauthorized, "GET /keys", nil, "Authorization", "Bearer "+secrets["pay-admin"])
	})
}

func onBothDatabases(t *testing.T, test func(*testing.T, *site)) {
	t.Run("sqlite", func(t *testing.T) { test(t, newSite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, openSite(t, home.Home(t.TempDir()), dbtest.Postgres(t))) })
}

func TestATokenEnds(t *testing.T) {
	s := newSite(t)
	asOwner(s, control.CreateTeam, control.KeySettings{Name: "gone"})
	create := func(in control.TokenSettings) string { return asOwner(s, control.CreateToken, in).Token }
	t.Run("with its team, although the name is used again", func(*testing.T) {
		token := create(control.TokenSettings{Name: "lead", Role: control.RoleAdmin, Team: "gone"})
		asOwner(s, control.DeleteTeam, control.KeyName{Name: "gone"})
		asOwner(s, control.CreateTeam, control.KeySettings{Name: "gone"})
		s.expect(http.StatusUnauthorized, "GET /keys", nil, "Authorization", "Bearer "+token)
	})
	t.Run("at its expiry, with its sessions", func(*testing.T) {
		token := create(control.TokenSettings{Name: "guest", Role: control.RoleViewer,
			ExpiresAt: time.Now().Add(time.Hour)})
		cookie := s.follow(s.linkWith(token))
		s.expect(http.StatusOK, "GET /keys", nil, "Cookie", cookie)
		_, err := s.db.Exec(s.Context(), "UPDATE tokens SET expires_at = expires_at - ?", time.Hour.Milliseconds())
		must(s, err)
		s.expect(http.StatusUnauthorized, "GET /keys", nil, "Cookie", cookie)
		s.expect(http.StatusUnauthorized, "GET /keys", nil, "Authorization", "Bearer "+token)
	})
}

func TestADeletedAgentsPromptIsGoneFromEveryPage(t *testing.T) {
	s := newSite(t)
	s.addAgent(0, 1)
	s.addCompany()
	call := s.addCallBy("alice", agentID(0))
	must(t, os.MkdirAll(s.Schedules.Dir, 0o700))
	settings := schedule.Settings{Name: "daily", To: agentID(0), Timing: schedule.Timing{Cron: "@daily"}}
	asOwner(s, control.CreateSchedule, control.NewSchedule{Settings: settings, Prompt: "Again."})
	paths := []string{"/", "/schedules", "/schedules/daily", "/calls", "/calls?by=agent", "/calls/" + call}
	for _, path := range paths {
		if !strings.Contains(s.page(path), "Task 0.0.") {
			t.Errorf("%s does not name the agent", path)
		}
	}
	asOwner(s, control.Archive, control.Archiving{Ref: control.Ref{ID: agentID(0)}, Delete: true})
	for _, path := range paths {
		if page := s.page(path); strings.Contains(page, "Task 0.0.") || strings.Contains(page, "/agents/"+agentID(0)) {
			t.Errorf("%s still shows the prompt, or links to the agent", path)
		}
	}
}
