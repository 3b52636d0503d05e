package browser

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/finis/finis/e2e/daemon"
)

var accountCases = []pageCase{
	{"keys/a team, a key and its life", phone, manageTeamAndKey},
	{"keys/cancel empties the form", desktop, cancelNewKey},
	{"keys/revoking the last of page 2", desktop, revokeLastOfPage},
	{"keys/a team with less left than its key", desktop, showTheTighterTeam},
	{"keys/only an empty team offers Delete", desktop, deleteOnlyAnEmptyTeam},
	{"keys/a lead's session", phone, signInAsLead},
}

// choose picks an option by its text.
func (b *tab) choose(name, text string) {
	b.Helper()
	selector := "select[name=" + name + "]"
	b.see(selector, text)
	eval[bool](b, `{
	const e = %s;
	e.value = [...e.options].find(o => o.text.includes(%q)).value;
	e.dispatchEvent(new Event("input", {bubbles: true}));
}`, find(selector, text), text)
}

func (b *tab) takeSecret() string {
	b.Helper()
	b.see("output", "finis")
	secret := eval[string](b, `document.querySelector("output").textContent`)
	b.click("button", "Done")
	return secret
}

func manageTeamAndKey(b *tab, d *daemon.Daemon) {
	b.visit("/teams")
	b.click("button", "New team")
	b.fill("name", "search")
	b.fill("budget", "200")
	b.click("button", "Create team")
	b.see("#facts", "$200.00")

	b.visit("/keys")
	b.click("button", "New key")
	b.fill("name", "bob")
	b.choose("team", "search")
	b.fill("rpm", "60")
	b.fill("tpm", "9000")
	b.fill("concurrent", "4")
	b.click("button", "Create key")
	old := b.takeSecret()
	b.see("[id='key bob']", "60 a minute, 9,000 tokens a minute, 4 at once")

	b.click("#keys a", "bob")
	b.see("#above", "search")
	b.audit("key")
	b.click("button", "Edit")
	d.Run(b, "keys", "set", "bob", "--concurrent", "8") // the form is older than this, and must not undo it
	b.fill("rpm", "")
	b.fill("expires", "90d")
	b.click("button", "Save")
	b.see("#facts", "Limits9,000 tokens a minute, 8 at once, expires")

	b.click("button", "Rotate")
	b.choose("grace", "24 hours")
	b.click("button", "Rotate key")
	if secret := b.takeSecret(); secret == old || b.status(secret) != http.StatusOK || b.status(old) != http.StatusOK {
		b.Error("after a rotation with a grace period, both secrets must work")
	}
	b.click("button", "Revoke")
	b.click(".tabs a", "Changes")
	b.see("#changes", "rotated key bob")
	b.audit("changes")
}

func showTheTighterTeam(b *tab, d *daemon.Daemon) {
	b.api(d, "POST", "/teams", `{"name": "firm", "budget_usd": "3"}`)
	b.api(d, "POST", "/teams", `{"name": "lab", "team": "firm", "budget_usd": "7"}`)
	b.api(d, "POST", "/keys", `{"name": "dana", "team": "lab", "budget_usd": "50"}`)
	b.api(d, "POST", "/keys", `{"name": "eli", "team": "lab", "budget_usd": "2"}`)
	b.visit("/keys?team=lab")
	b.see("[id='key dana']", "firm has only $3.00")
	b.expectNone("[id='key eli']", "only")
}

func deleteOnlyAnEmptyTeam(b *tab, d *daemon.Daemon) {
	d.Run(b, "teams", "create", "leaving")
	d.Run(b, "keys", "create", "last", "--team", "leaving")
	id := b.open(d, "hello", "--team", "leaving")
	b.visit("/teams/show?name=leaving")
	b.expectNone("button", "Delete")
	d.Run(b, "keys", "revoke", "last")
	b.visit("/teams/show?name=leaving")
	b.expectNone("button", "Delete") // its agent is in no list of keys
	d.Run(b, "archive", id)
	b.click("button", "Delete")
	b.see("h1", "Teams")
	b.miss("#teams", "leaving")
}

func cancelNewKey(b *tab, _ *daemon.Daemon) {
	b.makeKey("half", "lots")
	b.see("dialog .error", "budget")
	b.click("button", "Cancel")
	b.click("button", "New key")
	b.until(`[...document.querySelectorAll("#new input, #new .error")].every(e => !e.value && !e.textContent)`)
}

// api sends a request as the owner, which is quicker than a command.
func (b *tab) api(d *daemon.Daemon, method, path, body string) {
	b.Helper()
	token, err := os.ReadFile(filepath.Join(d.Home, "token"))
	b.must(err)
	req, err := http.NewRequestWithContext(b.Context(), method, d.URL+"/api/v1"+path, strings.NewReader(body))
	b.must(err)
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	resp, err := http.DefaultClient.Do(req)
	b.must(err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		b.Fatalf("%s %s gives %d", method, path, resp.StatusCode)
	}
}

func revokeLastOfPage(b *tab, d *daemon.Daemon) {
	b.api(d, "POST", "/teams", `{"name": "many"}`)
	for n := range 51 {
		b.api(d, "POST", "/keys", fmt.Sprintf(`{"name": "many-%d", "team": "many"}`, n))
	}
	b.visit("/keys?team=many&page=1")
	b.click("[id='key many-0'] button", "Revoke")
	b.see("#keys", "many-50")
	b.miss("main", "No keys yet")
	for n := 1; n < 51; n++ {
		b.api(d, "DELETE", fmt.Sprint("/keys/many-", n), "")
	}
}

func signInAsLead(b *tab, d *daemon.Daemon) {
	d.Run(b, "teams", "create", "growth", "--budget", "80")
	b.visit("/tokens")
	b.click("button", "New token")
	b.fill("name", "lead")
	b.choose("role", "Admin")
	b.choose("team", "growth")
	b.click("button", "Create token")
	lead := &daemon.Daemon{Env: append(slices.Clone(d.Env), "FINIS_TOKEN="+b.takeSecret())}
	b.see("#tokens", "growth")
	b.audit("tokens")

	defer func() { b.signIn(strings.TrimSpace(d.Run(b, "open", "--print").Stdout)) }()
	b.signIn(strings.TrimSpace(lead.Run(b, "open", "--print").Stdout))
	b.see("#who", "lead, admin of growth")
	b.miss(".bar a", "Agents")
	b.makeKey("carol", "5")
	b.takeSecret()
	b.see("[id='key carol']", "in growth")
	b.miss("#keys", "sim-ci")
	b.visit("/teams/show?name=growth")
	b.see("#facts", "$80.00")
	b.miss("button", "Edit")
	b.audit("team-of-lead")

	d.Run(b, "tokens", "revoke", "lead")
	b.see("h1", "Sign in")
}
