package automation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/observe/hooks"
)

// scripts make a tree of three levels. Each agent starts its own children.
var scripts = map[string]string{
	"root":   "sh finis run --agent fake -d <middle; finis run --agent fake -d <broken\nchild\nsleep 100ms",
	"middle": "sh finis run --agent fake -d --auto <leaf\nsleep 50ms\nsay done",
	"leaf":   "sleep 150ms\nresult {\"stopReason\":\"max_tokens\"}",
	"broken": "say going\nexit 1",
}

const killConfig = `
limits: {agents_running: 4}
hooks:
  - {on: turn_ended, command: %s}
  - {on: turn_ended, url: %q}
`

func TestNothingIsLostToKills(t *testing.T) {
	kills := must(strconv.Atoi(cmp.Or(os.Getenv("FINIS_TEST_KILLS"), "10")))
	var mu sync.Mutex
	var posted []hooks.Event
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		var e hooks.Event
		if body, err := io.ReadAll(req.Body); err == nil && json.Unmarshal(body, &e) == nil {
			mu.Lock()
			defer mu.Unlock()
			posted = append(posted, e)
		}
	}))
	defer webhook.Close()
	r := newRig(t, fmt.Sprintf(killConfig, recorder, webhook.URL))
	for name, script := range scripts {
		check(os.WriteFile(filepath.Join(r.dir, name), []byte(script), 0o600))
	}
	var plan schedule.Inspection
	r.JSON(t, &plan, "schedule", "create", "--every", "1s", "--overlap", "allow", "--agent", "fake", "--cwd", r.dir, "sleep 200ms\nsay done")

	runs := map[int64]schedule.Run{}
	collect := func() { // only the last runs are kept
		var now schedule.Inspection
		r.JSON(t, &now, "schedule", "inspect", plan.ID)
		for _, run := range now.Runs {
			runs[run.Number] = run
		}
	}

	var accepted []string
	for i := range kills {
		accepted = append(accepted, r.run(r.owner(), scripts["root"]).Turn)
		time.Sleep(rand.N(1200 * time.Millisecond))
		r.Stop(os.Kill)
		switch i % 5 {
		case 1: // a command recovers the home
			r.Run(t, "ls")
		case 3: // the next daemon dies while it recovers
			doomed := r.Command(t, "serve", "--listen", "127.0.0.1:0")
			check(doomed.Start())
			time.Sleep(rand.N(200 * time.Millisecond))
			check(doomed.Process.Kill())
			_ = doomed.Wait() // it was killed
		}
		if r.Serve(t); i%10 == 0 {
			collect()
		}
	}
	r.Run(t, "schedule", "pause", plan.ID)
	r.settle()

	turns := r.checkNotices()
	for _, id := range accepted {
		if turns[id].Ending == nil {
			t.Errorf("%s was accepted and lost", id)
		}
	}
	collect()
	checkFirings(t, slices.Collect(maps.Values(runs)), turns)
	r.Stop(syscall.SIGTERM)
	checkEvents(t, "the command", r.recorded(), turns)
	mu.Lock()
	defer mu.Unlock()
	checkEvents(t, "the webhook", posted, turns)
	if left := processesIn(r.dir, r.Home); len(left) > 0 {
		t.Errorf("processes are left: %q", left)
	}
	reasons := map[end.Reason]int{}
	for _, turn := range turns {
		reasons[turn.Ending.Reason]++
	}
	t.Logf("%d kills, %d turns %v, %d firings", kills, len(turns), reasons, len(runs))
	if reasons[end.Shutdown] == 0 {
		t.Error("no kill met a turn")
	}
}

// settle waits until nothing has been running or owed for a second.
func (r rig) settle() {
	calm := time.Now()
	daemon.Until(r.t, "the agents and hooks to be done", func() bool {
		if slices.ContainsFunc(r.list(), func(a supervisor.Agent) bool { return a.State != supervisor.Idle }) || len(r.owed()) > 0 {
			calm = time.Now()
		}
		return time.Since(calm) > time.Second
	})
}

// checkNotices demands that each turn has ended and that its parent was told once.
func (r rig) checkNotices() map[string]supervisor.Turn {
	turns, parents, told := map[string]supervisor.Turn{}, map[string]string{}, map[string][]string{}
	for _, a := range r.list() {
		for _, turn := range r.inspect(a.ID).Turns {
			if turn.Ending == nil {
				r.t.Fatalf("%s has no ending", turn.ID)
			}
			turns[turn.ID], parents[turn.ID] = turn, a.Parent
			for _, subject := range turn.Notices {
				told[subject] = append(told[subject], a.ID)
			}
		}
	}
	for id, parent := range parents {
		if parent != "" && !slices.Equal(told[id], []string{parent}) {
			r.t.Errorf("%s ended under %s, and %q were told", id, parent, told[id])
		}
	}
	if len(told) == 0 {
		r.t.Error("no parent was told anything")
	}
	return turns
}

// checkEvents demands one event for each turn, however often it was delivered.
func checkEvents(t *testing.T, hook string, events []hooks.Event, turns map[string]supervisor.Turn) {
	ids := map[string]string{}
	for _, e := range events {
		if first, ok := ids[e.Turn]; ok && first != e.ID || turns[e.Turn].Ending == nil || *e.Ending != *turns[e.Turn].Ending {
			t.Errorf("%s heard of a second ending of %s: %+v", hook, e.Turn, e.Ending)
		}
		ids[e.Turn] = e.ID
	}
	if len(ids) != len(turns) {
		t.Errorf("%s heard of %d turns of %d", hook, len(ids), len(turns))
	}
	t.Logf("%s got %d repeats", hook, len(events)-len(ids))
}

// checkFirings demands that each second is one run, or is counted as missed by the next.
func checkFirings(t *testing.T, runs []schedule.Run, turns map[string]supervisor.Turn) {
	slices.SortFunc(runs, func(a, b schedule.Run) int { return cmp.Compare(a.Number, b.Number) })
	for i, run := range runs {
		if run.Status != schedule.Ended || turns[run.Turn].Ending == nil {
			t.Errorf("run %+v has no ending", run)
		}
		if i > 0 && run.DueAt.Sub(runs[i-1].DueAt) != time.Duration(run.MissedBefore+1)*time.Second {
			t.Errorf("run %+v does not follow %+v", run, runs[i-1])
		}
	}
	fired := 0
	for _, turn := range turns {
		if turn.By == turns[runs[0].Turn].By {
			fired++
		}
	}
	if fired != len(runs) {
		t.Errorf("%d runs started %d turns", len(runs), fired)
	}
}

// processesIn lists the processes that work in one of dirs.
func processesIn(dirs ...string) (found []string) {
	for _, link := range must(filepath.Glob("/proc/[0-9]*/cwd")) {
		if dir, err := os.Readlink(link); err == nil && slices.Contains(dirs, dir) {
			name, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "comm"))
			found = append(found, link+" "+string(name))
		}
	}
	return found
}

func TestAWaitingParentIsToldOnceOfARestart(t *testing.T) {
	r := newRig(t, "limits: {agents_running: 1}")
	parent := r.run(r.owner(), `sh id=$(finis run --agent fake -d hi) && finis wait $id && finis send $id hang`)
	var child supervisor.Inspection
	daemon.Until(t, "the child's second turn", func() bool {
		for _, a := range r.list() {
			if a.Parent == parent.Agent {
				child = r.inspect(a.ID)
			}
		}
		return len(child.Turns) == 2 && child.State == supervisor.Running
	})
	for range 2 {
		r.Stop(os.Kill)
		r.Serve(t)
		r.settle()
	}
	child = r.inspect(child.ID)
	if child.Turns[0].Ending.Reason != end.EndTurn || child.Turns[1].Ending.Reason != end.Shutdown {
		t.Errorf("the child's turns: %+v", child.Turns)
	}
	if turns := r.inspect(parent.Agent).Turns; len(turns) != 2 || !slices.Equal(turns[1].Notices, []string{child.Turns[1].ID}) {
		t.Errorf("the parent's turns: %+v", turns)
	}
}
