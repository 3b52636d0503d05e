package supervised

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	claudecode "github.com/finis/finis/internal/agents/adapter/claude"
	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/testenv"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/internal/ui/api"
	"github.com/finis/finis/sim"
)

// race runs two things by turns, and returns the milliseconds of the best run of each:
// the one that the rest of the machine disturbed least.
func race(b *testing.B, first, second func()) (float64, float64) {
	var times [2][]float64
	for b.Loop() {
		for i, f := range []func(){first, second} {
			start := time.Now()
			f()
			times[i] = append(times[i], time.Since(start).Seconds()*1000)
		}
	}
	b.ReportMetric(0, "ns/op")
	return slices.Min(times[0]), slices.Min(times[1])
}

// BenchmarkTurn sets a whole finis command against the same Claude Code on its
// own pipes. The provider answers at once. Of-allowed is the time through finis
// over 1.1 times the direct time plus 50 ms.
func BenchmarkTurn(b *testing.B) {
	if all, _ := net.Interfaces(); slices.ContainsFunc(all, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		testenv.Missing(b, "a network with only loopback; see the package's comment")
	}
	for _, gateway := range []bool{false, true} {
		for _, command := range []string{"run", "send"} {
			b.Run(command+","+tableName(gateway), func(b *testing.B) { benchmarkTurn(b, command, gateway) })
		}
	}
}

func benchmarkTurn(b *testing.B, command string, gateway bool) {
	s := newStage(b, programs[0], gateway)
	s.wait(b, s.begin(b, always(agenttest.Saying(answer)), "Hello."))
	// The gateway's provider has a certificate that only the daemon trusts.
	plain := tlstest.Start(b, &sim.Provider{Script: s.reply}, tlstest.Plain)
	user := claude(b, plain.URL)
	start := func() *agenttest.Driver {
		return agenttest.MustStart(b, claudecode.Adapter{}, agent.Options{
			Command: user.Command, Env: user.Env, Model: user.Model, Dir: s.dir, StateDir: b.TempDir(),
		})
	}
	d := start()
	d.Ask("Hello.")
	args := []string{"send", s.agent}
	if command == "run" {
		args = s.launch
	}
	direct, through := race(b, func() {
		if command == "run" {
			d = start()
		}
		if got := d.Ask("Hello."); !got.Ending.Finished() {
			b.Fatalf("%+v", got)
		}
	}, func() { s.do(b, append(args, "Hello.")...) })
	b.ReportMetric(direct, "direct-ms")
	b.ReportMetric(through, "finis-ms")
	b.ReportMetric(through/(1.1*direct+50), "of-allowed")
}

// crowd returns a daemon that has given each of 1,000 agents a turn.
func crowd(b *testing.B) *daemon.Daemon {
	fake := agenttest.FakeCommand()
	d := daemon.Start(b, fmt.Sprintf("agents: {fake: {protocol: acp, command: [%q, %s]}}", fake[0], fake[1]))
	found, err := home.FindDaemon(func(name string) string { return proc.Getenv(d.Env, name) })
	check(b, err)
	c, ctx, dir := api.Remote(found.URL, found.Token), b.Context(), b.TempDir()
	for range 1000 {
		q, err := api.Run.Call(ctx, c, control.Launch{Kind: "fake", Dir: dir, Prompt: `result {"stopReason":"max_tokens"}`})
		check(b, err)
		_, err = api.Wait.Call(ctx, c, control.Subject{ID: q.Turn})
		check(b, err)
		_, err = api.ReloadAgent.Call(ctx, c, control.Reloading{Ref: control.Ref{ID: q.Agent}})
		check(b, err)
	}
	return d
}

// BenchmarkThousandAgents sets `finis ls` against `finis version`, and weighs the daemon.
func BenchmarkThousandAgents(b *testing.B) {
	d := crowd(b)
	for _, args := range [][]string{{"ls"}, {"ls", "--json"}} {
		b.Run(strings.Join(args, ""), func(b *testing.B) {
			if n := strings.Count(d.Run(b, args...).Stdout, "agent_"); n != 1000 {
				b.Fatalf("it lists %d agents", n)
			}
			version, ls := race(b, func() { check(b, d.Command(b, "version").Run()) }, func() { check(b, d.Command(b, args...).Run()) })
			b.ReportMetric(version, "version-ms")
			b.ReportMetric(ls, "ls-ms")
			b.ReportMetric(ls/version, "times")
		})
	}
	time.Sleep(25 * time.Second) // for the runtime to give back what it can
	b.Run("idle", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		all, mapped := resident(b, d)
		b.ReportMetric(all, "MB")
		b.ReportMetric(mapped, "mapped-MB")
	})
}

// resident returns the daemon's resident megabytes, and how many of them are files that the kernel has mapped, its binary above all.
func resident(b *testing.B, d *daemon.Daemon) (all, mapped float64) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", d.Process().Pid))
	check(b, err)
	var size, pages, shared float64
	_, err = fmt.Sscan(string(statm), &size, &pages, &shared)
	check(b, err)
	page := float64(os.Getpagesize()) / 1e6
	return pages * page, shared * page
}
