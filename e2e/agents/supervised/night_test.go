package supervised

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/proc"
)

const (
	nightVar = "FINIS_TEST_NIGHT"
	// nightLimit is how long one night may take.
	nightLimit = 15 * time.Minute
)

func init() {
	flag.Func("night", "run every agent's whole bad night, with mishaps in the order that this `seed` gives",
		func(seed string) error { return os.Setenv(nightVar, seed) })
}

// longNight reports whether the outage and the limit last their two minutes, for every agent.
func longNight() bool { return os.Getenv(nightVar) != "" }

// shuffled returns the mishaps in the order in which a program meets them.
func shuffled(t *testing.T, p program) []mishap {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv(nightVar), "1"), 10, 64)
	check(t, err)
	which := slices.IndexFunc(programs, func(other program) bool { return other.name == p.name })
	order := slices.Clone(everyMishap)
	rand.New(rand.NewPCG(seed, uint64(which))).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	return order
}

// withUsualRetries is [program.install] with the retries that the program has by default.
func withUsualRetries(t *testing.T, p program, url string) agenttest.Subject {
	switch p.name {
	case "claude":
		user := p.install(t, url)
		user.Env = slices.DeleteFunc(user.Env, func(kv string) bool { return strings.HasPrefix(kv, "CLAUDE_CODE_MAX_RETRIES=") })
		return user
	case "codex":
		user := p.install(t, "")
		user.Env = append(user.Env, "ACME_KEY="+agenttest.Key)
		user.HomeFile(t, ".codex/config.toml", "model_provider = 'acme'\nweb_search = 'disabled'\n"+
			"[model_providers.acme]\nname = 'Acme'\nenv_key = 'ACME_KEY'\nbase_url = '"+url+"/v1'\n")
		return user
	}
	user := p.install(t, url)
	if settings, ok := map[string]string{"pi": "settings.json", "omp": "config.yml"}[p.name]; ok {
		user.PiFile(t, settings, "{}")
	}
	return user
}

// plainShell returns the call with which the model runs a command, asking for no special leave.
func plainShell(p program, user agenttest.Subject) func(string) (string, string) {
	if p.name != "codex" {
		return user.Shell
	}
	return func(command string) (string, string) { return "exec_command", fmt.Sprintf(`{"cmd":%q}`, command) }
}

// A night is one agent with the task, under a daemon of its own.
type night struct {
	*stage
	*weather
}

func beginNight(t *testing.T, p program, gateway, auto bool) night {
	w := newWeather(t, shuffled(t, p))
	w.lasting = !auto
	if !longNight() || !auto {
		w.outageLasts, w.limitLasts = 3*time.Second, 5*time.Second
	}
	var user agenttest.Subject
	settings, flags := "limits: {agent_retries: 15s}\n", []string{}
	switch {
	case gateway:
		user = p.install(t, "")
		user.Env = append(user.Env, "PROVIDER_KEY="+agenttest.Key)
		settings = fmt.Sprintf(config, p.dialect, w.url, user.Model)
		flags = append(flags, "--budget", budget)
	case auto && longNight():
		user, settings = withUsualRetries(t, p, w.url), ""
	default:
		user = p.install(t, w.url)
	}
	if auto {
		flags = append(flags, "--auto")
	}
	w.shell = plainShell(p, user)
	s := &stage{program: p, gateway: gateway, Daemon: daemon.Start(t, settings, shell(user)...)}
	var o outcome
	s.JSON(t, &o, append([]string{
		"run", "--agent", p.kind, "--cwd", w.dir, "--model", user.Model, "--mode", "full", "--check", stepCheck, "--detach", nightTask,
	}, flags...)...)
	s.agent = o.Agent
	return night{s, w}
}

// A nightTurn is what the test reads of a turn.
type nightTurn struct {
	Ending end.Ending
	Check  struct{ Passed bool }
}

// untilIdle does the killing that the weather asks for, and returns the agent's turns once it needs a person or is done.
func (n night) untilIdle(t *testing.T) []nightTurn {
	for deadline := time.Now().Add(nightLimit); time.Now().Before(deadline); {
		select {
		case m := <-n.kills:
			if m == killedAgent {
				check(t, syscall.Kill(n.process(t), syscall.SIGKILL))
			} else {
				n.Stop(syscall.SIGKILL)
				n.Serve(t)
			}
		case <-time.After(500 * time.Millisecond):
			var a struct {
				State string
				Turns []nightTurn
			}
			n.JSON(t, &a, "inspect", n.agent)
			if a.State == "idle" {
				return a.Turns
			}
		}
	}
	t.Fatalf("the night never ends:\n%s", n.Run(t, "inspect", n.agent).Stdout)
	return nil
}

// morning checks that the work was done, once, and that only the last turn says so.
func (n night) morning(t *testing.T, turns []nightTurn) {
	var reasons []end.Reason
	for i, turn := range turns {
		reasons = append(reasons, turn.Ending.Reason)
		if last := i == len(turns)-1; turn.Ending.Finished() != last || turn.Check.Passed != last {
			t.Errorf("turn %d of %d ended as %s", i+1, len(turns), turn.Ending.Reason)
		}
	}
	t.Logf("%d turns: %v", len(turns), slices.Compact(reasons))
	if n.steps() != allSteps || n.unmet() > 0 {
		t.Errorf("the steps were %q, with %d mishaps still to come", n.steps(), n.unmet())
	}
	if t.Failed() {
		t.Fatalf("%s%s", n.Run(t, "why", n.agent).Stdout, n.Run(t, "logs", n.agent, "--tail", "200").Stdout)
	}
}

func leftAlone(t *testing.T, p program, gateway bool) {
	n := beginNight(t, p, gateway, true)
	n.morning(t, n.untilIdle(t))
}

// resumedByHand has each mishap last until it has stopped the agent.
func resumedByHand(t *testing.T, p program, gateway bool) {
	n := beginNight(t, p, gateway, false)
	for i, want := range shuffled(t, p) {
		turns := n.untilIdle(t)
		got := turns[len(turns)-1].Ending
		if met := n.clear(); met != want || got.Reason != want.truth || len(turns) != i+1 {
			t.Fatalf("after the %s, turn %d ended as %#v:\n%s", want.name, len(turns), got, n.Run(t, "logs", n.agent, "--tail", "20").Stdout)
		}
		n.do(t, "resume", n.agent, "--detach")
	}
	n.morning(t, n.untilIdle(t))
}

// By default two agents have a short night, and with -all every agent.
// With -night all have the whole of it, and the bare programs too.
func TestABadNight(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	ways := []struct {
		name, row string
		gateway   bool
		play      func(*testing.T, program, bool)
		short     string // the program that has it by default
	}{
		{"auto,direct", "`--auto`, own login", false, leftAlone, "claude"},
		{"auto,gateway", "`--auto --budget`", true, leftAlone, ""},
		{"resume,direct", "`resume`, own login", false, resumedByHand, ""},
		{"resume,gateway", "`resume`, `--budget`", true, resumedByHand, "codex"},
	}
	var rows []string
	for _, way := range ways {
		rows = append(rows, way.row)
	}
	for _, m := range withoutFinis {
		rows = append(rows, "bare: "+m.name)
	}
	// A night is mostly waiting, so many run at once, whatever -parallel says.
	var nights []func()
	add := func(name, row string, p program, play func(t *testing.T) string) {
		nights = append(nights, func() {
			t.Run(p.name+","+name, func(t *testing.T) {
				if cell := play(t); longNight() {
					recordNight(t, rows, row, p, cell)
				}
			})
		})
	}
	for _, p := range programs {
		for _, way := range ways {
			if longNight() || os.Getenv(allVar) != "" || way.short == p.name {
				add(way.name, way.row, p, func(t *testing.T) string {
					way.play(t, p, way.gateway)
					return "✓"
				})
			}
		}
		for _, m := range withoutFinis {
			if longNight() {
				add("bare,"+m.name, "bare: "+m.name, p, func(t *testing.T) string { return bare(t, p, m) })
			}
		}
	}
	var running sync.WaitGroup
	slots := make(chan struct{}, 14)
	for _, night := range nights {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			night()
		})
	}
	running.Wait()
}

// unattended are the arguments with which each program takes a task, and asks nobody.
var unattended = map[string][]string{
	"claude":    {"--allowedTools", "Bash", "-p"},
	"codex":     {"exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"},
	"gemini":    {"--yolo", "--skip-trust", "-p"},
	"opencode1": {"run"},
	"opencode2": {"run", "--standalone"},
	"pi":        {"-p"},
	"omp":       {"-p"},
}

// bare says what a program manages by itself with one mishap, after the first step. One that
// stops could meet no other, so each mishap gets a night of its own.
func bare(t *testing.T, p program, m mishap) string {
	w := newWeather(t, []mishap{m})
	user := withUsualRetries(t, p, w.url)
	w.shell = plainShell(p, user)
	process, err := proc.Start(proc.Spec{
		Command: slices.Concat(user.Command, unattended[p.name], []string{nightTask, "--model", user.Model}),
		Dir:     w.dir, Env: append(user.Env, "PWD="+w.dir),
	})
	check(t, err)
	defer process.Stop(time.Second)
	process.Stdin.Close()
	go io.Copy(io.Discard, process.Stdout) //nolint:errcheck // only the steps and the exit status count
	select {
	case <-process.Done():
	case <-w.kills:
		process.Stop(0)
	case <-time.After(nightLimit / 2):
		return "hangs"
	}
	switch exit := process.Wait(); {
	case w.unmet() > 0:
		t.Fatalf("it never got as far as the mishap: %s, %s", exit.Text, process.Stderr())
	case w.steps() == allSteps:
		return "✓"
	case exit.Status == 0 && m != killedAgent:
		return "stops, **exit 0**"
	}
	return "stops"
}

// recordNight puts one cell into the table of the bad night.
func recordNight(t *testing.T, rows []string, played string, p program, cell string) {
	t.Logf("%s: %s", played, cell)
	section(t, testingPage, "night", func(old string) string {
		head := []string{""}
		for _, p := range programs {
			head = append(head, p.title)
		}
		text := row(head) + "|" + strings.Repeat("---|", len(head)) + "\n"
		for _, name := range rows {
			cells := append([]string{name}, slices.Repeat([]string{notRun}, len(programs))...)
			for line := range strings.Lines(old) {
				if strings.HasPrefix(line, "| "+name+" |") {
					copy(cells, strings.Split(strings.Trim(line, "| \n"), " | "))
				}
			}
			if name == played {
				cells[slices.Index(head, p.title)] = cell
			}
			text += row(cells)
		}
		return text
	})
}
