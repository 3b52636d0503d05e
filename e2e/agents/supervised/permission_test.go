package supervised

import (
	"html"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
)

// card returns the words of a request's form on the agent's page.
func (s *stage) card(t *testing.T, r request) string {
	t.Helper()
	token, err := os.ReadFile(filepath.Join(s.Home, "token"))
	check(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/agents/"+s.agent, nil)
	check(t, err)
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	res, err := http.DefaultClient.Do(req)
	check(t, err)
	defer res.Body.Close()
	page, err := io.ReadAll(res.Body)
	check(t, err)
	form := regexp.MustCompile(`(?s)<form id="` + r.ID + `".*?</form>`).Find(page)
	return html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(string(form), ""))
}

func TestARequestShowsWhatThenHappens(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			s, user := newStage(t, p, true), p.install(t, "")
			list, notes := filepath.Join(s.dir, "list.txt"), filepath.Join(s.dir, "sub", "notes.md")
			check(t, os.WriteFile(list, []byte(agenttest.ThreeLines), 0o600))
			check(t, os.Mkdir(filepath.Dir(notes), 0o700))
			const command = "cd sub && echo done > notes.md"
			replies := append(user.RemoveLine(list), agenttest.Calling(user.Shell(command)), agenttest.Saying("Done."))
			turn := s.begin(t, inOrder(replies...), "Tidy up.")

			for _, want := range []struct{ shown, grant, file, before string }{
				{" one\n-two\n three", "edit the files in its folder", list, agenttest.ThreeLines},
				{command, "run exactly this command", notes, ""},
			} {
				r := s.awaitRequest(t)
				inspected := strings.ReplaceAll(s.Run(t, "inspect", s.agent).Stdout, "  │ ", "")
				for place, text := range map[string]string{"the card": s.card(t, r), "inspect": inspected} {
					if !strings.Contains(text, want.shown) || !strings.Contains(text, want.grant) {
						t.Errorf("%s lacks %q or %q:\n%s", place, want.shown, want.grant, text)
					}
				}
				expectFile(t, want.file, want.before)
				s.do(t, "permit", s.agent, "--request", r.ID)
			}
			if o := s.wait(t, turn); o.Ending.Reason != end.EndTurn {
				t.Errorf("it ended %+v", o)
			}
			expectFile(t, list, "one\nthree\n")
			expectFile(t, notes, "done\n")
		})
	}
}

// expectFile takes a missing file for an empty one.
func expectFile(t *testing.T, file, want string) {
	t.Helper()
	if got, _ := os.ReadFile(file); string(got) != want {
		t.Errorf("%s holds %q, want %q", filepath.Base(file), got, want)
	}
}
