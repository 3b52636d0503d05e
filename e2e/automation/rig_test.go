package automation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/control"
	"github.com/finis/finis/internal/observe/hooks"
	"github.com/finis/finis/internal/ui/api"
)

func TestMain(m *testing.M) {
	agenttest.MaybeFake()
	daemon.Main(m)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A rig is a daemon with an agent named fake, and a folder for that to work in.
type rig struct {
	*daemon.Daemon
	t   testing.TB
	dir string
}

func newRig(t testing.TB, config string, env ...string) rig {
	fake := fmt.Sprintf("agents:\n  fake: {protocol: acp, command: %s}\n", must(json.Marshal(agenttest.FakeCommand())))
	dir := t.TempDir() // first, so that it outlasts the daemon
	return rig{daemon.Start(t, fake+config, env...), t, dir}
}

func (r rig) owner() *api.Client {
	return api.Remote(r.URL, strings.TrimSpace(string(must(os.ReadFile(filepath.Join(r.Home, "token"))))))
}

func (r rig) run(as *api.Client, script string) control.Queued {
	return must(api.Run.Call(r.t.Context(), as, control.Launch{Kind: "fake", Dir: r.dir, Prompt: script}))
}

func (r rig) wait(id string) control.Outcome {
	return must(api.Wait.Call(r.t.Context(), r.owner(), control.Subject{ID: id}))
}

// agent starts an agent, and returns its id and its token once it is idle.
func (r rig) agent(as *api.Client) (id, token string) {
	o := r.wait(r.run(as, "env FINIS_TOKEN").Turn)
	return o.Agent, o.Text
}

func (r rig) inspect(id string) supervisor.Inspection {
	return must(api.InspectAgent.Call(r.t.Context(), r.owner(), control.Ref{ID: id}))
}

func (r rig) list() []supervisor.Agent {
	return must(api.ListAgents.Call(r.t.Context(), r.owner(), control.AgentQuery{}))
}

func (r rig) owed() []hooks.Delivery {
	return must(api.ListDeliveries.Call(r.t.Context(), r.owner(), control.None{}))
}

// recorder is a hook's command that appends each event to a file in the home.
const recorder = `[sh, -c, 'cat >> events']`

func (r rig) recorded() (events []hooks.Event) {
	text, _ := os.ReadFile(filepath.Join(r.Home, "events"))
	for line := range bytes.Lines(text) {
		events = append(events, hooks.Event{})
		check(json.Unmarshal(line, &events[len(events)-1]))
	}
	return events
}
