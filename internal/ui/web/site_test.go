package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/gateway"
	"github.com/finis/finis/internal/gateway/route"
)

const ownerToken = "made-up-token"

// A site is the dashboard of a home whose agents are only records.
type site struct {
	testing.TB
	*control.Service
	db     *sqldb.DB
	ledger *ledger.Ledger
	mux    *http.ServeMux
	close  func()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t testing.TB) *site {
	h := home.Home(t.TempDir())
	return openSite(t, h, h.Database())
}

func openSite(t testing.TB, h home.Home, database string) *site {
	db, err := sqldb.Open(t.Context(), database)
	must(t, err)
	l, err := ledger.Open(t.Context(), db)
	must(t, err)
	store := keys.NewStore(db)
	agents, err := supervisor.Open(t.Context(), supervisor.Config{DB: db, Keys: store, Ledger: usage.NewReader(db), Dir: string(h), Host: "here"})
	must(t, err)
	var spec route.Spec
	gateway.SimSpec(&spec)
	table, err := route.New(spec)
	must(t, err)
	s := &site{TB: t, db: db, ledger: l, Service: &control.Service{
		Home: h, Token: ownerToken, Keys: store, Records: usage.NewReader(db), Agents: agents,
		Schedules: schedule.View(schedule.Config{DB: db, Agents: agents, Host: "here", Dir: h.Path("schedules")}),
		Routes:    func() (*route.Table, error) { return table, nil },
	}}
	s.close = sync.OnceFunc(func() {
		agents.Close()
		must(t, cmp.Or(l.Close(context.Background()), db.Close()))
	})
	t.Cleanup(s.close)
	s.restart(ownerToken)
	return s
}

// restart forgets all that is not on the disk.
func (s *site) restart(token string) {
	s.Service = &control.Service{
		Home: s.Home, Token: token, DB: s.db, Keys: s.Keys, Records: s.Records, Agents: s.Agents,
		Schedules: s.Schedules, Routes: s.Routes, Mode: control.Supervising, Hosts: control.SoleHost{},
	}
	s.mux = http.NewServeMux()
	Register(s.mux, s.Service, Options{})
}

// ask sends "GET /path" or "POST /path", with headers as pairs.
func (s *site) ask(line string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, "http://localhost:7878"+path, strings.NewReader(form.Encode())), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	s.mux.ServeHTTP(w, r)
	return w
}

func (s *site) page(path string) string {
	s.Helper()
	w := s.ask("GET "+path, nil, "Authorization", "Bearer "+ownerToken)
	if w.Code != http.StatusOK {
		s.Fatalf("%s: %d %s", path, w.Code, w.Body)
	}
	return w.Body.String()
}

func agentID(n int) string { return fmt.Sprintf("agent_%012d", n) }

// addAgent stores an idle agent, the later the higher n, with turns of 100 entries each.
func (s *site) addAgent(n, turns int, ancestors ...int) {
	a := struct {
		supervisor.Agent
		Lineage string `json:"lineage"`
	}{supervisor.Agent{ID: agentID(n), State: supervisor.Idle, Ending: new(end.New(end.MaxTokens, end.FromAgent)), UpdatedAt: time.Now()}, "/"}
	for _, id := range append(ancestors, n) {
		a.Lineage += agentID(id) + "/"
	}
	log, err := s.Agents.Transcripts().Writer(a.ID)
	must(s, err)
	defer log.Close()
	must(s, s.db.Write(s.Context(), func(tx *sqldb.Tx) error {
		for i := range turns {
			t := supervisor.Turn{ID: fmt.Sprintf("turn_%06d%06d", n, i), Agent: a.ID, Ending: a.Ending, StartedAt: a.UpdatedAt, Offset: log.Size()}
			for _, e := range turnEntries(fmt.Sprintf("Task %d.%d.", n, i), t.Ending) {
				e.Turn = t.ID
				_, err := log.Append(e)
				must(s, err)
			}
			record, err := json.Marshal(t)
			must(s, err)
			tx.Queue("INSERT INTO turns (id, agent, place, ended_at, record) VALUES (?, ?, ?, 1, ?)", t.ID, a.ID, i, record)
			a.Turn = t.ID
		}
		record, err := json.Marshal(a)
		tx.Queue(`INSERT INTO agents (id, host, lineage, token_hash, busy, archived, attention, updated_at, record)
			VALUES (?, 'here', ?, '', 0, 0, 1, ?, ?)`, a.ID, a.Lineage, n, record)
		return err
	}))
}

func turnEntries(prompt string, e *end.Ending) []transcript.Entry {
	entries := []transcript.Entry{{Kind: transcript.Prompt, Text: prompt}, {Kind: transcript.Began}}
	for i := range 10 {
		entries = append(entries,
			transcript.Entry{Kind: transcript.ToolCall, ID: fmt.Sprint(i), Name: "Shell", Text: `{"command": "ls"}`},
			transcript.Entry{Kind: transcript.ToolResult, ID: fmt.Sprint(i), Text: strings.Repeat("a file\n", 20)})
	}
	for len(entries) < 99 {
		entries = append(entries, transcript.Entry{Kind: transcript.Text, Text: "some *more* words "})
	}
	return append(entries, transcript.Entry{Kind: transcript.Ended, Ending: e})
}
