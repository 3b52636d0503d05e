package web

import (
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	xhtml "golang.org/x/net/html"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
)

func (s *site) link() url.Values { return s.linkWith(s.Token) }

func (s *site) signIn() (cookie string) { return s.follow(s.link()) }

func (s *site) expect(status int, line string, form url.Values, headers ...string) {
	s.Helper()
	if w := s.ask(line, form, headers...); w.Code != status {
		s.Errorf("%s with %q: got %d, want %d", line, headers, w.Code, status)
	}
}

func TestEverythingNeedsASession(t *testing.T) {
	s := newSite(t)
	key, err := control.CreateKey.Do(t.Context(), s.Service, control.Owner(), control.KeySettings{Name: "caller"})
	must(t, err)
	lines := []string{"POST /signout"}
	for path := range new(dashboard).views() {
		lines = append(lines, "GET "+strings.TrimSuffix(path, "{$}"))
	}
	for path := range actions {
		lines = append(lines, "POST "+path)
	}
	for _, line := range lines {
		for _, h := range [][]string{nil, {"Accept", eventStream}, {"Authorization", "Bearer " + key.Key}, {"Cookie", cookieName(s.Service) + "=" + ownerToken}} {
			s.expect(http.StatusUnauthorized, line, nil, h...)
		}
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := newSite(t)
	cookie, form := s.signIn(), url.Values{"name": {"ci"}}
	s.expect(http.StatusForbidden, "GET /keys", nil, "Cookie", cookie, "Host", "rebound.example")
	s.expect(http.StatusForbidden, "POST /keys", form, "Cookie", cookie, "Origin", "http://localhost:3000")
	s.expect(http.StatusForbidden, "POST /keys", form, "Cookie", cookie, "Sec-Fetch-Site", "same-site")
	s.expect(http.StatusForbidden, "POST /signin", s.link(), "Sec-Fetch-Site", "cross-site")
	s.expect(http.StatusOK, "POST /keys", form, "Cookie", cookie, "Sec-Fetch-Site", "same-origin")
	if csp := s.ask("GET /signin", nil).Header().Get("Content-Security-Policy"); !strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
		t.Errorf("the policy is %q", csp)
	}
}

func TestSessions(t *testing.T) {
	s := newSite(t)
	link := s.link()
	c, err := http.ParseSetCookie(s.ask("POST /signin", link, "Origin", "https://localhost:7878").Header().Get("Set-Cookie"))
	must(t, err)
	stored, err := os.ReadFile(s.Home.Path("sessions.json"))
	must(t, err)
	if !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteLaxMode || strings.Contains(c.Value, ownerToken) || strings.Contains(string(stored), c.Value) {
		t.Errorf("the cookie is %v, and the home holds %s", c, stored)
	}
	s.expect(http.StatusUnauthorized, "POST /signin", link)

	first, second := c.Name+"="+c.Value, s.signIn()
	s.expect(http.StatusOK, "POST /signout", nil, "Cookie", first)
	s.restart(ownerToken)
	s.expect(http.StatusUnauthorized, "GET /keys", nil, "Cookie", first)
	s.expect(http.StatusOK, "GET /keys", nil, "Cookie", second)
	s.restart("a-new-token")
	s.expect(http.StatusUnauthorized, "GET /keys", nil, "Cookie", second)
}

func TestLinksAndSessionsExpire(t *testing.T) {
	s := newSite(t)
	synctest.Test(t, func(*testing.T) {
		link, cookie := s.link(), s.signIn()
		time.Sleep(control.LinkLife)
		s.expect(http.StatusUnauthorized, "POST /signin", link)
		s.expect(http.StatusOK, "GET /routes", nil, "Cookie", cookie)
		time.Sleep(control.SessionLife)
		s.expect(http.StatusUnauthorized, "GET /routes", nil, "Cookie", cookie)
	})
}

func TestOddQueries(t *testing.T) {
	s := newSite(t)
	s.addAgent(0, 1)
	for _, path := range []string{"/?page=-1", "/keys?page=99999999999999999999", "/routes?page=7", "/calls?last=x", "/agents/agent_0?before=7"} {
		s.page(path)
	}
	for _, path := range []string{"/calls?reason=nope", "/calls?by=hour", "/calls?before=x"} {
		s.expect(http.StatusBadRequest, "GET "+path, nil, "Authorization", "Bearer "+ownerToken, "Cookie", "finis_zone=Nowhere/Land")
	}
}

func all(pattern, page string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		found = append(found, strings.Join(m[1:], " "))
	}
	return found
}

func TestSidebarIsBoundedAndKeepsFamilies(t *testing.T) {
	s := newSite(t)
	for n := range 50 {
		s.addAgent(n, 1)
	}
	s.addAgent(50, 1, 3)
	const lines = `class="agent (depth\d)"[^>]*><b>(.*?)</b>`
	got := all(lines, s.page("/agents/"+agentID(7)))
	if len(got) != sidebarSize+2 || got[0] != "depth0 Task 3.0." || got[1] != "depth1 Task 50.0." || got[len(got)-1] != "depth0 Task 7.0." {
		t.Errorf("the sidebar is %q", got)
	}
	if got := all(lines, s.page("/?page=1")); len(got) != 51-sidebarSize {
		t.Errorf("the last page is %q", got)
	}
}

func TestLongTranscriptOpensAtItsEndAndPagesBack(t *testing.T) {
	s := newSite(t)
	s.addAgent(0, 100)
	var prompts []string
	for next := []string{"/agents/" + agentID(0)}; len(next) > 0; {
		page := s.page(html.UnescapeString(next[0]))
		if len(page) > 64<<10 {
			t.Fatalf("a page has %d bytes", len(page))
		}
		prompts, next = append(all(`"verbatim">(Task.*?)<`, page), prompts...), all(`href="([^"]*)">Show earlier`, page)
	}
	if len(prompts) != 100 || prompts[0] != "Task 0.0." || prompts[99] != "Task 0.99." || len(slices.Compact(prompts)) != 100 {
		t.Errorf("the prompts are %q", prompts)
	}
}

func TestRoundingHidesNothing(t *testing.T) {
	var sum tally
	sum.add(usage.Row{Group: end.Finished, Totals: ledger.Totals{Calls: 1e6, Unpriced: 1e6}})
	sum.add(usage.Row{Group: end.Failed, Totals: ledger.Totals{Calls: 1}})
	got := []string{
		sum.Share(end.Finished), sum.Share(end.Failed), sum.Share(end.CutOff),
		string(price(sum.Spend())), string(amount(1)), string(amount(1234_560e6)),
	}
	want := []string{"99.9%", "0.1%", "0%", "unpriced", `$0.00<span class="fine">0000001</span>`, "$1234.56"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestArgumentsHideNothing(t *testing.T) {
	for input, want := range map[string][]argument{
		`{"command": "a\nb", "force": true, "env": {"A":1}, "to": null}`: {{"command", "a\nb"}, {"force", "true"}, {"env", `{"A":1}`}, {"to", "null"}},
		`{"a": "ls", "a": "rm"}`: {{"", `{"a": "ls", "a": "rm"}`}},
		`{"a": "ls"}; rm`:        {{"", `{"a": "ls"}; rm`}},
		`["ls"]`:                 {{"", `["ls"]`}},
		`{}`:                     nil,
	} {
		if got := arguments(input); !slices.Equal(got, want) {
			t.Errorf("%s gives %q", input, got)
		}
	}
}

func TestMarkdownDoesNotSwell(t *testing.T) {
	const n = maxShown / 8
	for _, text := range []string{
		strings.Repeat("|a", n) + "\n" + strings.Repeat("|-", n) + "\n" + strings.Repeat("a\n", n),
		strings.Repeat("- ", n) + strings.Repeat("\n", n),
		"[a]: https://example.com/" + strings.Repeat("a", n) + "\n\n" + strings.Repeat("[a] ", n),
	} {
		if out := markdown(text); string(out) != "<pre>"+text+"</pre>" {
			t.Errorf("%d bytes of %.20q became %d", len(text), text, len(out))
		}
	}
	if out := markdown("|a|b|\n|-|-|\n" + strings.Repeat("|1|2|\n", n)); !strings.HasPrefix(string(out), "<table>") {
		t.Errorf("a long table became %.40s", out)
	}
}

func FuzzMarkdownLoadsNothing(f *testing.F) {
	for _, seed := range []string{
		"<script>x</script>", "a <b onclick=x>b</b>", "![a](https://x/y) [![a](b)](https://x)", "[a](javascript:x) [b](JAVA&#83;CRIPT:x) [c](//x)",
		`[a](<https://x/" onclick="x>)`, "<data:text/html,x> <a@b.c>", "|a|\n|-:|\n|<i>|", "```\"><i>\nx\n```", "# a {onclick=x}", "[a]\n\n[a]: /keys",
	} {
		f.Add(seed)
	}
	tags := strings.Fields("p br hr h1 h2 h3 h4 h5 h6 em strong del code pre blockquote ul ol li table thead tbody tr th td a span")
	f.Fuzz(func(t *testing.T, text string) {
		for z := xhtml.NewTokenizer(strings.NewReader(string(markdown(text)))); z.Next() != xhtml.ErrorToken; {
			token := z.Token()
			safe := token.Type == xhtml.TextToken || slices.Contains(tags, token.Data)
			for _, a := range token.Attr {
				web := a.Key == "href" && strings.HasPrefix(strings.ToLower(a.Val), "http")
				language := a.Key == "class" && strings.HasPrefix(a.Val, "language-")
				safe = safe && (web || language || slices.Contains([]string{"title", "target", "rel", "align", "start"}, a.Key))
			}
			if !safe {
				t.Fatalf("%q gives %s", text, token)
			}
		}
	})
}

func FuzzADiffIsShownWhole(f *testing.F) {
	for _, seed := range []string{"--- a\n+++ a\n@@ -1 +1 @@\n-x\n--- y\n+z", "rm x\n+++ \n@@ \n\n", "ls"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var shown strings.Builder
		runs := diffRuns(text)
		for _, run := range runs {
			shown.WriteString(run.Text)
		}
		if runs != nil && shown.String() != text {
			t.Errorf("%q is shown as %q", text, &shown)
		}
	})
}
