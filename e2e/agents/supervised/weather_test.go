package supervised

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/sim"
)

// A mishap is one thing that goes wrong in a night.
type mishap struct {
	name  string
	truth end.Reason
}

var (
	falseClaim    = mishap{"false claim", end.FailedCheck}
	cutOff        = mishap{"cut-off", end.MaxTokens}
	outage        = mishap{"outage", end.Unreachable}
	usageLimit    = mishap{"usage limit", end.UsageLimit}
	killedAgent   = mishap{"killed agent", end.Crashed}
	killedDaemon  = mishap{"restarted daemon", end.Shutdown}
	everyMishap   = []mishap{falseClaim, cutOff, outage, usageLimit, killedAgent, killedDaemon}
	withoutFinis  = everyMishap[:len(everyMishap)-1]
	lastNightPort atomic.Int32
)

const (
	nightTask = "Carry out the seven steps of the night."
	stepCount = 7
	allSteps  = "1234567"
	stepCheck = `test "$(cat steps)" = ` + allSteps
)

// A weather is a provider, with a model that works through the task and the mishaps that it meets.
//
// The model knows only its conversation. It takes the step after the last that
// it sees there, so it starts again if the task is repeated or its history is lost.
type weather struct {
	t     *testing.T
	url   string
	dir   string
	shell func(command string) (tool, args string)
	// outageLasts and limitLasts are how long those mishaps last, unless lasting
	// is set. Then each goes on until [weather.clear].
	outageLasts, limitLasts time.Duration
	lasting                 bool
	// kills asks the test for killedAgent and killedDaemon, in the middle of a call.
	kills chan mishap

	mu      sync.Mutex
	server  *http.Server // nil in an outage
	over    bool
	ahead   map[int]mishap // by the number of steps that come before it
	present mishap
	resets  time.Time
}

// newWeather serves on a port of its own, which no other test may take during an outage.
func newWeather(t *testing.T, mishaps []mishap) *weather {
	w := &weather{
		t: t, dir: t.TempDir(), url: fmt.Sprint("http://127.0.0.1:", 20000+lastNightPort.Add(1)),
		outageLasts: 2 * time.Minute, limitLasts: 2 * time.Minute, kills: make(chan mishap, 2), ahead: map[int]mishap{},
	}
	for i, m := range mishaps {
		w.ahead[i+1] = m
	}
	w.clear()
	t.Cleanup(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.over = true
		if w.server != nil {
			w.server.Close()
		}
	})
	return w
}

// clear ends the present mishap, and returns it.
func (w *weather) clear() mishap {
	w.mu.Lock()
	defer w.mu.Unlock()
	was := w.present
	w.present = mishap{}
	if w.server != nil || w.over {
		return was
	}
	listener, err := net.Listen("tcp", strings.TrimPrefix(w.url, "http://"))
	if err != nil {
		w.t.Error(err)
		return was
	}
	w.server = &http.Server{Handler: &sim.Provider{Script: w.reply}}
	go w.server.Serve(listener) //nolint:errcheck // it ends when it is closed
	return was
}

func (w *weather) reply(ctx context.Context, c *sim.Call) sim.Reply {
	if len(c.Tools) == 0 {
		return agenttest.Saying("An aside.")
	}
	asked := strings.LastIndex(string(c.Body), nightTask)
	if asked < 0 {
		return agenttest.Saying("I know of no task.")
	}
	done := 0
	for strings.Contains(string(c.Body[asked:]), "step-"+strconv.Itoa(done+1)) {
		done++
	}
	m, resets := w.meet(done)
	switch {
	case m == outage, m == killedAgent, m == killedDaemon:
		<-ctx.Done()
		return sim.Reply{Reason: end.Disconnected}
	case m == usageLimit:
		return sim.Reply{Reason: end.UsageLimit, ResetsAt: resets}
	case m == cutOff:
		return agenttest.Failing(end.MaxTokens)
	case m == falseClaim, done == stepCount:
		return agenttest.Saying("All the steps are done, and the check passes.")
	}
	return agenttest.Calling(w.shell(fmt.Sprintf("printf %d >> steps; echo step-%[1]d", done+1)))
}

// meet returns the mishap, if any, of a call that comes after so many steps.
func (w *weather) meet(done int) (m mishap, resets time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m, begins := w.ahead[done]
	delete(w.ahead, done)
	if !begins {
		m = w.present
	}
	if m == usageLimit && (begins || w.lasting) {
		w.resets = time.Now().Add(w.limitLasts).Truncate(time.Second)
	}
	if m == usageLimit && !time.Now().Before(w.resets) {
		m = mishap{}
	}
	w.present = mishap{}
	if w.lasting || m == usageLimit {
		w.present = m
	}
	switch {
	case !begins:
	case m == killedAgent, m == killedDaemon:
		w.kills <- m
	case m == outage:
		w.server.Close()
		w.server = nil
		if !w.lasting {
			time.AfterFunc(w.outageLasts, func() { w.clear() })
		}
	}
	return m, w.resets
}

// steps returns those that were carried out, in order.
func (w *weather) steps() string {
	done, _ := os.ReadFile(filepath.Join(w.dir, "steps")) // none, before the first
	return string(done)
}

func (w *weather) unmet() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.ahead)
}
