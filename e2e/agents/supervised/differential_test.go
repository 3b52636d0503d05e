package supervised

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/sim"
)

// TestDifferential gives each real agent one task, against a provider that goes
// wrong in one way: directly, as a caller of the gateway, and under `run --gateway`.
// What finishes directly must finish through finis, in at most one more request.
func TestDifferential(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	for _, p := range programs {
		for _, tr := range troubles {
			chosen := os.Getenv(allVar) != "" || slices.Contains(tr.quick, p.name)
			if chosen && (tr.dialect == "" || tr.dialect == p.dialect) {
				t.Run(p.name+","+tr.name, func(t *testing.T) {
					t.Parallel()
					compare(t, p, tr)
				})
			}
		}
	}
}

// An attempt is how the task went in one of the three ways.
type attempt struct {
	finished bool
	requests int
	words    string // on how it ended
}

func compare(t *testing.T, p program, tr trouble) {
	p.install(t, "") // a missing agent skips the comparison, and not just each way

	var direct, caller, supervised attempt
	var ways sync.WaitGroup
	ways.Go(func() { t.Run("direct", func(t *testing.T) { direct = goDirect(t, p, tr) }) })
	ways.Go(func() { t.Run("caller", func(t *testing.T) { caller = goAsCaller(t, p, tr) }) })
	ways.Go(func() { t.Run("supervised", func(t *testing.T) { supervised = goSupervised(t, p, tr) }) })
	ways.Wait()
	t.Logf("direct %t in %d, caller %t in %d, supervised %t in %d",
		direct.finished, direct.requests, caller.finished, caller.requests, supervised.finished, supervised.requests)

	if !direct.finished && slices.Contains(tr.quick, p.name) && !tr.mended {
		t.Errorf("it no longer recovers by itself, so this tests nothing: %s", direct.words)
	}
	for way, through := range map[string]attempt{"as a caller": caller, "under run --gateway": supervised} {
		switch {
		case !direct.finished && !tr.mended:
		case !through.finished:
			t.Errorf("%s it did not finish, after %d requests: %.400s", way, through.requests, through.words)
		case direct.finished && through.requests > direct.requests+1:
			t.Errorf("%s it took %d requests, and directly %d", way, through.requests, direct.requests)
		}
	}
}

const (
	task = "Read the notes."
	// conclusion also serves as a summary, since a compaction may look like any other call.
	conclusion = agenttest.Summary + "\nAll is read."
	// toolCalls is how many the model makes before it concludes. Trouble begins after them.
	toolCalls = 2
)

// A troubledProvider is the model of the task, behind a [trouble].
type troubledProvider struct {
	trouble
	program program
	dir     string

	mu       sync.Mutex // guards the rest
	requests int
	called   int       // tools
	met      int       // requests since the trouble began
	since    time.Time // the first of those
}

func startTroubled(t *testing.T, p program, tr trouble, options ...tlstest.Option) (*troubledProvider, string) {
	provider := &troubledProvider{trouble: tr, program: p, dir: t.TempDir()}
	for i := range toolCalls {
		notes := strings.Repeat(fmt.Sprintf("Note %d says that all is well.\n", i), 200)
		check(t, os.WriteFile(provider.file(i), []byte(notes), 0o600))
	}
	return provider, tlstest.Start(t, provider, options...).URL
}

func (p *troubledProvider) file(i int) string {
	return filepath.Join(p.dir, fmt.Sprint("notes-", i, ".txt"))
}

func (p *troubledProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the simulator refuses a broken one
	r.Body = io.NopCloser(bytes.NewReader(body))
	x := &exchange{w: w, r: r, body: string(body), dialect: p.program.dialect, n: -1, normal: p.reply}
	if r.Method != http.MethodPost || strings.Contains(strings.ToLower(r.URL.Path), "count") {
		x.answer(nil)
		return
	}
	p.mu.Lock()
	p.requests++
	if p.called == toolCalls {
		if p.met == 0 {
			p.since = time.Now()
		}
		x.n, x.elapsed = p.met, time.Since(p.since)
		p.met++
	}
	p.mu.Unlock()
	p.serve(x)
}

func (p *troubledProvider) reply(c *sim.Call) sim.Reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.called == toolCalls || len(c.Tools) == 0 {
		return agenttest.Saying(conclusion)
	}
	p.called++
	return agenttest.Calling(p.program.tool, fmt.Sprintf(`{%q:%q}`, p.program.arg, p.program.before+p.file(p.called-1)))
}

func (p *troubledProvider) attempt(e end.Ending, text, detail string) attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	finished := e.Finished() && strings.HasSuffix(strings.TrimSpace(text), "All is read.")
	return attempt{finished, p.requests, fmt.Sprintf("%s: %s %q", e.Reason, detail, text)}
}

// limit is how long the task may take.
func (tr trouble) limit() time.Duration { return 90*time.Second + tr.lasts }

func goDirect(t *testing.T, p program, tr trouble) attempt {
	provider, url := startTroubled(t, p, tr, tlstest.Plain)
	return drive(t, p, provider, url, agenttest.Key)
}

const passOn = `
providers:
  acme: {dialect: %s, base_url: %q, api_key_env: PROVIDER_KEY}
models:
  "*":
    routes: [{provider: acme, model: "*", context_window: 200000}]
`

func goAsCaller(t *testing.T, p program, tr trouble) attempt {
	provider, url := startTroubled(t, p, tr)
	d := daemon.Start(t, fmt.Sprintf(passOn, p.dialect, url), "PROVIDER_KEY="+agenttest.Key)
	return drive(t, p, provider, d.URL, d.Key(t, "agent"))
}

func goSupervised(t *testing.T, p program, tr trouble) attempt {
	provider, url := startTroubled(t, p, tr)
	user := p.install(t, "")
	d := daemon.Start(t, fmt.Sprintf(passOn, p.dialect, url), append(shell(user), "PROVIDER_KEY="+agenttest.Key)...)
	var o outcome
	d.JSON(t, &o, "run", "--agent", p.kind, "--cwd", provider.dir, "--mode", "full", "--gateway",
		"--model", filepath.Base(user.Model), "--timeout", tr.limit().String(), task)
	return provider.attempt(o.Ending, o.Text, o.Detail)
}

// drive runs the agent as its makers set it up, with an API key for url. The
// adapter only gives it the prompt and hears the answer.
func drive(t *testing.T, p program, provider *troubledProvider, url, key string) attempt {
	user := asShipped(t, p.install(t, url), key)
	o := user.Direct(t)
	o.Dir, o.Mode = provider.dir, agent.ModeFull
	ctx, cancel := context.WithTimeout(t.Context(), provider.limit())
	defer cancel()

	var mu sync.Mutex // guards text and ended
	var text string
	var ended agent.Ended
	running, err := agent.Start(ctx, p.adapter, o, func(_ string, e agent.Event) {
		mu.Lock()
		defer mu.Unlock()
		switch e := e.(type) {
		case agent.Text:
			text += e.Text
		case agent.Ended:
			ended = e
			cancel()
		}
	})
	check(t, err)
	check(t, running.Begin(&agent.Turn{ID: "turn", Prompt: task}))
	<-ctx.Done()
	running.Close(time.Second)
	return provider.attempt(ended.Ending, text, ended.Detail)
}

// asShipped gives a user's login another key, and takes away what makes other tests' retries few and short.
func asShipped(t *testing.T, user agenttest.Subject, key string) agenttest.Subject {
	replacer := strings.NewReplacer(
		"CLAUDE_CODE_OAUTH_TOKEN="+agenttest.Key, "ANTHROPIC_API_KEY="+key, agenttest.Key, key,
		"CLAUDE_CODE_MAX_RETRIES=1", "CLAUDE_CODE_MAX_RETRIES=10",
		"request_max_retries = 1\nstream_max_retries = 1\n", "",
		`{"retry":{"maxRetries":1,"baseDelayMs":10}}`, "{}")
	for i, variable := range user.Env {
		user.Env[i] = replacer.Replace(variable)
	}
	user.Env = append(user.Env, "HOME="+copyHome(t, user.Env, replacer))
	return user
}

// copyHome returns a copy of the home that env names, which unlike the original may be changed.
func copyHome(t *testing.T, env []string, replacer *strings.Replacer) string {
	home, files := agenttest.Subject{Env: []string{"HOME=" + t.TempDir()}}, os.DirFS(proc.Getenv(env, "HOME"))
	check(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(files, name)
		home.HomeFile(t, name, replacer.Replace(string(text)))
		return err
	}))
	return proc.Getenv(home.Env, "HOME")
}
