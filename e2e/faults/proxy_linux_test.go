package faults

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/finis/finis/client"
	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/base/sqldb/dbtest"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/llm"
)

// nginx runs deploy/nginx.conf before the rig's two replicas.
func (r *rig) nginx() *replica {
	site, err := os.ReadFile("../../deploy/nginx.conf")
	r.check(err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	address, dir := free.Addr().String(), r.TempDir()
	r.check(free.Close())
	config := "daemon off; master_process off; pid pid; events {} http { access_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path temp;\n"
	}
	config += strings.NewReplacer("listen 7878", "listen "+address,
		"finis-1:7878", *r.replicas[0].address.Load(), "finis-2:7878", *r.replicas[1].address.Load()).Replace(string(site))
	r.check(os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config+"}"), 0o600))
	cmd := exec.Command(testenv.System(r, "nginx"), "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Env = testenv.Env(r)
	r.check(cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p := &replica{Daemon: &daemon.Daemon{URL: "http://" + address}, name: "nginx"}
	p.announce()
	daemon.Until(r, "nginx", p.ready)
	return p
}

func TestBehindNginx(t *testing.T) {
	source := dbtest.Postgres(t)
	r := newRig(t, true, source, source)
	r.key("team")
	front := r.nginx()
	call := func(s *story) *story {
		c := r.caller(front, "team")
		defer c.hangUp()
		s.ceiling = 16
		c.call(s)
		return s
	}
	for _, s := range []*story{{}, {stream: true}, {stream: true, manner: readsSlowly}, {manner: writesSlowly}} {
		if !call(s).answered {
			t.Errorf("%v", s)
		}
		t.Log(s)
	}

	t.Run("the Go client has the record's cost, though nginx drops trailers", func(t *testing.T) {
		s := &story{stream: true, ceiling: 16}
		r.stories.add(s)
		endpoint, err := client.Gateway(front.URL, r.secrets["team"])
		r.check(err)
		req := &llm.Request{Model: "m", MaxTokens: s.ceiling, Messages: []llm.Message{llm.Say(llm.User, fmt.Sprint("#", s.serial))}}
		res, err := client.New(endpoint).Complete(t.Context(), req, client.Accept(end.MaxTokens))
		r.stories.mu.Lock()
		defer r.stories.mu.Unlock()
		if err != nil || res.Cost == nil || int64(*res.Cost) != s.servings[0].cost() || res.Text() != s.answer() {
			t.Errorf("%v: got %q for %v: %v", s, res.Text(), res.Cost, err)
		}
	})

	// The provider goes on only after a second, so this also shows that nothing is buffered.
	daemon.Until(t, "a hang-up to reach finis", func() bool {
		call(&story{stream: true, manner: leavesLate})
		return len(r.replicas[0].Calls(t, "--reason", string(end.User))) > 0
	})

	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, front.URL+"/v1/messages", strings.NewReader(strings.Repeat(" ", 8<<20)))
	r.check(err)
	req.Header.Set("X-Api-Key", r.secrets["team"])
	res, err := http.DefaultClient.Do(req)
	r.check(err)
	defer res.Body.Close()
	if res.Header.Get("Finis-Reason") != string(end.InvalidRequest) {
		t.Errorf("a large body did not reach finis: %s", res.Status)
	}

	token, err := os.ReadFile(filepath.Join(r.replicas[0].Home, "token"))
	r.check(err)
	remote := &daemon.Daemon{Env: append(testenv.Env(t), "FINIS_URL="+front.URL, "FINIS_TOKEN="+strings.TrimSpace(string(token)))}
	want(t, remote, 0, line("keys", "ls"), "team")

	r.replicas[0].Stop(syscall.SIGTERM)
	for range 4 {
		if s := call(&story{}); !s.answered {
			t.Errorf("with one replica stopped, %v", s)
		}
	}
}
