//go:build unix

package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/go-json-experiment/json"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/billing/ledger"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/money"
)

// A rig is a home, and the daemon that serves it.
type rig struct {
	*testing.T
	home     string
	env      []string
	daemon   *exec.Cmd
	output   output
	url, key string
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.ReplaceAll(o.text.String(), "\r", "")
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, home: t.TempDir()}
	r.env = append(testenv.Env(t, filepath.Dir(binary(t))), "FINIS_HOME="+r.home, "NO_COLOR=1")
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%v\nthe daemon said:\n%s", err, &r.output)
	}
}

func (r *rig) until(what string, f func() bool) {
	r.Helper()
	if !eventually(f) {
		r.check(fmt.Errorf("gave up waiting for %s", what))
	}
}

// await returns the first match of pattern in the daemon's output, once there is one.
func (r *rig) await(pattern string) (match string) {
	r.Helper()
	r.until(pattern, func() bool {
		match = regexp.MustCompile(pattern).FindString(r.output.String())
		return match != ""
	})
	return match
}

func (r *rig) write(name, text string) {
	r.check(os.WriteFile(filepath.Join(r.home, name), []byte(text), 0o600))
}

func (r *rig) run(program string, args ...string) string {
	r.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = r.env, &r.output
	out, err := cmd.Output()
	r.check(err)
	return strings.TrimSpace(string(out))
}

func (r *rig) json(into any, args ...string) {
	r.Helper()
	r.check(json.Unmarshal([]byte(r.run(binary(r.T), append(args, "--json")...)), into))
}

func (r *rig) serve(stdout io.Writer) {
	cmd := exec.Command(binary(r.T), "serve", "--listen", "127.0.0.1:0")
	cmd.Env = r.env
	r.launch(cmd, stdout)
}

func (r *rig) launch(cmd *exec.Cmd, stdout io.Writer) {
	cmd.Stdout, cmd.Stderr = stdout, &r.output
	r.check(cmd.Start())
	r.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	d, err := awaitDaemon(func(name string) string { return map[string]string{"FINIS_HOME": r.home}[name] })
	r.check(err)
	r.daemon, r.url = cmd, d.URL
}

func configFor(p *provider) string {
	return `providers: {acme: {dialect: chat, base_url: "` + p.URL + `"}}
models:
  fast: {routes: [&route {provider: acme, max_output_tokens: 1000, price: {input: 2, output: 10}}]}
  slow: {routes: [*route]}
`
}

// start serves a provider's models, under more settings, to a key with a budget.
func (r *rig) start(more string) *provider {
	p := newProvider(r.T)
	r.write("finis.yaml", configFor(p)+more)
	r.key = r.run(binary(r.T), "keys", "create", "test", "--budget", "100000")
	r.serve(&r.output)
	return p
}

func (r *rig) ask(model string) (answer, string, error) {
	return request(http.DefaultClient, r.url+"/v1/chat/completions", r.key,
		`{"model": "`+model+`", "messages": [{"role": "user", "content": "Hello"}]}`)
}

// inFlight makes a slow call, and returns once the provider has it.
func (r *rig) inFlight(p *provider) <-chan string {
	done, before := make(chan string, 1), p.waiting.Load()
	go func() {
		a, body, err := r.ask("slow")
		done <- fmt.Sprint(a.status, " ", body, err)
	}()
	r.until("the call to reach the provider", func() bool { return p.waiting.Load() > before })
	return done
}

func (r *rig) signal(s os.Signal) { r.check(r.daemon.Process.Signal(s)) }

func (r *rig) wantOnly(want end.Reason) {
	r.Helper()
	var calls []ledger.Call
	if r.json(&calls, "calls"); len(calls) != 1 || calls[0].Ending.Reason != want {
		r.Errorf("want one call that ended as %s, got %+v", want, calls)
	}
}

// paste runs the commands that the daemon printed.
func (r *rig) paste(pattern string) {
	testenv.System(r.T, "curl")
	if out := r.run(testenv.System(r.T, "sh"), "-ec", r.await(pattern)); !strings.Contains(out, `"finish_reason"`) {
		r.Errorf("the answer was %s", out)
	}
	r.wantOnly(end.EndTurn)
}

func TestFirstStartIntoALog(t *testing.T) {
	r := newRig(t)
	r.serve(&r.output)
	r.paste(`(?s)KEY=.*sim/end_turn.*}'\n`)
	if text := r.output.String(); regexp.MustCompile(`finis(_|-owner-)\w{16}`).MatchString(text) {
		t.Errorf("a secret is in the log:\n%s", text)
	}
}

func TestFirstStartOnATerminal(t *testing.T) {
	r := newRig(t)
	r.write("finis.yaml", configFor(newProvider(t)))
	screen, terminal, err := pty.Open()
	r.check(err)
	defer screen.Close()
	defer terminal.Close()
	go io.Copy(&r.output, screen) //nolint:errcheck // it ends when the terminal closes
	r.serve(terminal)
	r.await(`dashboard.*http://127\.0\.0\.1:\d+/signin#\w+`)
	r.paste(`(?s)curl .*Bearer finis_.*"fast".*}'\n`)
}

func TestDrainLetsCallsFinish(t *testing.T) {
	r := newRig(t)
	p := r.start("drain: 1h")
	done := r.inFlight(p)
	r.signal(syscall.SIGTERM)
	r.until("new calls to be refused", func() bool {
		_, _, err := request(http.DefaultClient, r.url+"/readyz", "", "")
		return err != nil
	})
	close(p.release)
	if got := <-done; !strings.HasPrefix(got, "200") {
		t.Errorf("the caller got %s", got)
	}
	r.check(r.daemon.Wait())
	r.wantOnly(end.EndTurn)
}

func TestDrainEndsWhatIsLeft(t *testing.T) {
	for name, drain := range map[string]string{"in time": "50ms", "at a second signal": "1h"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			done := r.inFlight(r.start("drain: " + drain))
			r.signal(syscall.SIGTERM)
			if r.await("stopping"); drain == "1h" {
				r.signal(syscall.SIGTERM)
			}
			if got := <-done; !strings.Contains(got, `"shutdown"`) {
				t.Errorf("the caller got %s", got)
			}
			r.check(r.daemon.Wait())
			r.wantOnly(end.Shutdown)
		})
	}
}

func TestHangUpReloadsAndDropsNoCall(t *testing.T) {
	r := newRig(t)
	p := r.start("")
	done := r.inFlight(p)
	r.write("finis.yaml", "nonsense: 1")
	r.signal(syscall.SIGHUP)
	r.await("reload refused")
	r.write("finis.yaml", strings.Replace(configFor(p), "slow", "new", 1))
	r.signal(syscall.SIGHUP)
	r.await("reloaded")
	if a, body, err := r.ask("new"); a.status != http.StatusOK {
		t.Errorf("the new model: %s, %v", body, err)
	}
	close(p.release)
	if got := <-done; !strings.HasPrefix(got, "200") {
		t.Errorf("the call in flight got %s", got)
	}
}

func TestKillUnderLoad(t *testing.T) {
	r := newRig(t)
	p := r.start("")
	const slow = 3
	for range slow {
		r.inFlight(p)
	}
	var answered sync.Map
	var count atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for a, _, err := r.ask("fast"); err == nil; a, _, err = r.ask("fast") {
				answered.Store(a.call, true)
				count.Add(1)
			}
		})
	}
	r.until("load", func() bool { return count.Load() > 300 })
	r.signal(syscall.SIGKILL)
	callers.Wait()
	_ = r.daemon.Wait()

	r.audit(&answered, slow)
	r.serve(&r.output)
	r.audit(&answered, slow)
}

// audit checks that each answered call has its record, that the slow ones read
// shutdown, and that the key is charged their sum and holds nothing.
func (r *rig) audit(answered *sync.Map, slow int) {
	var calls []ledger.Call
	r.json(&calls, "calls", "--limit", "1000000")
	var sum money.USD
	reasons := map[any]end.Reason{}
	for _, c := range calls {
		reasons[c.ID.String()], sum = c.Ending.Reason, sum+*c.Cost
		if c.Model == "slow" && c.Ending.Reason == end.Shutdown {
			slow--
		}
	}
	for id := range answered.Range {
		if reasons[id] != end.EndTurn {
			r.Errorf("%s was answered, and reads %q", id, reasons[id])
		}
	}
	var keys []control.Key
	if r.json(&keys, "keys", "ls"); slow != 0 || keys[0].Budget.Held != 0 || keys[0].Budget.Spent != sum {
		r.Errorf("%d calls in flight do not read shutdown; calls cost %s, and the budget is %+v", slow, sum, keys[0].Budget)
	}
}

func TestTLS(t *testing.T) {
	r := newRig(t)
	donor := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	r.check(err)
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	r.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	r.start("tls: {cert: cert.pem, key: key.pem}")
	var settings struct {
		Env map[string]string `json:"env"`
	}
	r.json(&settings, "connect", "openai")
	if got, want := settings.Env["OPENAI_BASE_URL"], r.await(`https://\S+`)+"/v1"; got != want {
		t.Fatalf("tools are pointed at %s, not at %s", got, want)
	}
	a, body, err := request(donor.Client(), settings.Env["OPENAI_BASE_URL"]+"/chat/completions", r.key,
		`{"model": "fast", "messages": [{"role": "user", "content": "Hello"}]}`)
	if a.status != http.StatusOK {
		t.Errorf("got %s, %v", body, err)
	}
	r.wantOnly(end.EndTurn) // through the plain port
}
