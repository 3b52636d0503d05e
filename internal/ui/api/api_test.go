package api

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/finis/finis/internal/base/sqldb"
	"github.com/finis/finis/internal/billing/keys"
	"github.com/finis/finis/internal/billing/usage"
	"github.com/finis/finis/internal/control"
)

var update = flag.Bool("update", false, "write docs/openapi.json")

func newService(t *testing.T) *control.Service {
	db, err := sqldb.Open(t.Context(), filepath.Join(t.TempDir(), "finis.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return &control.Service{
		Token: "owner", Hosts: control.SoleHost{}, DB: db, Keys: keys.NewStore(db), Records: usage.NewReader(db),
	}
}

func TestEachOperationChecksWhoAsks(t *testing.T) {
	s := newService(t)
	key, err := CreateKey.Call(t.Context(), Local(s), control.KeySettings{Name: "caller"})
	if err != nil {
		t.Fatal(err)
	}
	handler := Handler(s)
	for _, e := range endpoints {
		d := e.describe()
		r := httptest.NewRequest(d.method, Prefix+d.path, nil)
		for _, token := range []string{"", "owne", key.Key} {
			w := httptest.NewRecorder()
			r.Header.Set("Authorization", "Bearer "+token)
			if handler.ServeHTTP(w, r); w.Code != http.StatusUnauthorized {
				t.Errorf("%s with %q: %d", d.name, token, w.Code)
			}
		}
		err := e.serve(httptest.NewRecorder(), r, s, control.Principal{})
		if err == nil || control.AsError(err).Kind != control.Forbidden {
			t.Errorf("%s for nobody: %v", d.name, err)
		}
	}
}

func TestRequests(t *testing.T) {
	handler := Guard([]string{"*.Example.com"}, Handler(newService(t)))
	for _, c := range []struct {
		request, origin, body string
		status                int
	}{
		{"GET http://localhost:1/api/v1/keys", "http://localhost:1", "", 200},
		{"GET http://[::1]:1/api/v1/keys", "", "", 200},
		{"GET http://finis.example.com/api/v1/keys", "https://finis.example.com", "", 200},
		{"GET http://localhost.test/api/v1/keys", "", "", 403},
		{"GET http://localhost:1/api/v1/keys", "http://localhost:2", "", 403},
		{"GET http://localhost/api/v1/keys", "null", "", 403},
		{"GET http://localhost/api/v1/nothing", "", "", 404},
		{"GET http://localhost/api/v1/calls?reasn=user", "", "", 400},
		{"GET http://localhost/api/v1/calls?key=a&key=b", "", "", 400},
		{"GET http://localhost/api/v1/calls?limit=10001", "", "", 400},
		{"POST http://localhost/api/v1/keys", "", `{"name": "a", "budget_usd": "$5"}`, 200},
		{"POST http://localhost/api/v1/keys", "", `{"name": "a"}`, 409},
		{"POST http://localhost/api/v1/keys", "", `{"name": "b", "budget": "5"}`, 400},
		{"POST http://localhost/api/v1/keys", "", strings.Repeat(" ", MaxBody+1), 413},
	} {
		method, url, _ := strings.Cut(c.request, " ")
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, url, strings.NewReader(c.body))
		r.Header.Set("Authorization", "bearer owner")
		r.Header.Set("Origin", c.origin)
		if handler.ServeHTTP(w, r); w.Code != c.status {
			t.Errorf("%s from %q: %d %s", c.request, c.origin, w.Code, w.Body)
		}
	}
}

func TestAnyKeyNameSurvivesThePath(t *testing.T) {
	server := httptest.NewServer(Handler(newService(t)))
	defer server.Close()
	c := Remote(server.URL, "owner")
	for _, name := range []string{"..", "a/b", "a?b#c", "100%", "日本 語"} {
		if _, err := CreateKey.Call(t.Context(), c, control.KeySettings{Name: name}); err != nil {
			t.Fatal(err)
		}
		if got, err := RevokeKey.Call(t.Context(), c, control.KeyName{Name: name}); err != nil || got.Name != name {
			t.Errorf("%q: %v, %v", name, got, err)
		}
	}
}

func TestQueryRoundTrip(t *testing.T) {
	want := control.UsageQuery{Filter: control.Filter{Key: "a&b", Since: time.Unix(9, 5).In(time.FixedZone("", 3600))}, By: []string{"key", "day"}}
	target, err := Usage.target(&want)
	if err != nil {
		t.Fatal(err)
	}
	var got control.UsageQuery
	if err := Usage.read(nil, httptest.NewRequest(http.MethodGet, target, nil), &got); err != nil || !cmp.Equal(want, got) {
		t.Errorf("%s gave %+v, %v", target, got, err)
	}
}

func TestOpenAPIIsCommitted(t *testing.T) {
	const file = "../../../docs/openapi.json"
	doc, err := OpenAPI()
	if err == nil && *update {
		err = os.WriteFile(file, doc, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if committed, _ := os.ReadFile(file); string(committed) != string(doc) {
		t.Error("out of date; run: go test ./internal/ui/api -update")
	}
}
