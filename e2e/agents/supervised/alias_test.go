package supervised

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/sim"
)

// Claude Code takes a name that it does not know for the newest model, and asks for what Haiku 4.5 lacks.
func TestClaudeCodeRunsOnAnAliasOfAnOlderModel(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	tooNew := regexp.MustCompile(`"type":"adaptive"|"effort":"|"role":"system"`)
	model := &sim.Provider{Script: func(context.Context, *sim.Call) sim.Reply { return agenttest.Saying("Done.") }}
	var rejected atomic.Int64
	server := tlstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the simulator refuses one that broke off
		if tooNew.Match(body) {
			rejected.Add(1)
			http.Error(w, `{"type":"error","error":{"type":"invalid_request_error"}}`, http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		model.ServeHTTP(w, r)
	}))
	const config = `
providers: {acme: {dialect: anthropic, base_url: %q}}
models: {fast: {routes: [{provider: acme, model: claude-haiku-4-5}]}}
`
	claude := programs[0]
	d := daemon.Start(t, fmt.Sprintf(config, server.URL), shell(claude.install(t, ""))...)
	if o := runOnce(t, d, claude, t.TempDir(), "fast"); o.Ending.Reason != end.EndTurn || rejected.Load() > 0 {
		t.Errorf("it ended %s after %d rejections: %s", o.Ending.Reason, rejected.Load(), o.Detail)
	}
}
