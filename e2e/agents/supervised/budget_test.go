package supervised

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/finis/finis/e2e/daemon"
	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/agents/agent/agenttest"
	"github.com/finis/finis/internal/testenv/tlstest"
	"github.com/finis/finis/llm"
	"github.com/finis/finis/sim"
)

// The makers' own models at their list prices, from a provider that stands in for each maker.
const makersConfig = `
providers:
  anthropic: {preset: anthropic, base_url: %q, api_key_env: PROVIDER_KEY}
  openai: {preset: openai, base_url: %[1]q, api_key_env: PROVIDER_KEY}
`

// onSmallBudget sets up Claude Code and Codex in turn, with their default models.
func onSmallBudget(t *testing.T, test func(t *testing.T, s *stage)) {
	for _, p := range programs[:2] {
		t.Run(p.name, func(t *testing.T) {
			s := &stage{program: p, gateway: true, dir: t.TempDir()}
			provider := tlstest.Start(t, &sim.Provider{Script: s.reply}).URL
			env := append(shell(p.install(t, "")), "PROVIDER_KEY="+agenttest.Key)
			s.Daemon = daemon.Start(t, fmt.Sprintf(makersConfig, provider), env...)
			s.launch = []string{"run", "--agent", p.kind, "--cwd", s.dir}
			test(t, s)
		})
	}
}

func TestAShortTurnFitsInOneDollar(t *testing.T) {
	if !daemon.Offline(t) {
		return
	}
	onSmallBudget(t, func(t *testing.T, s *stage) {
		file := filepath.Join(s.dir, "notes.txt")
		check(t, os.WriteFile(file, []byte("Buy milk."), 0o600))
		o := s.wait(t, s.begin(t, func(n int) sim.Reply {
			reply := agenttest.Saying("It says to buy milk.")
			if n == 0 {
				reply = agenttest.Calling(s.tool, fmt.Sprintf(`{%q:%q}`, s.arg, s.before+file))
			}
			reply.Usage = llm.Usage{} // which the provider then works out from the request's size
			return reply
		}, "What is in notes.txt?", "--budget", "1"))
		calls, _ := s.heard()
		if o.Ending.Reason != end.EndTurn || len(calls) != 2 {
			t.Fatalf("after %d calls: %+v\n%+v", len(calls), o, s.Calls(t))
		}
		t.Logf("%s: %d KB, a ceiling of %d, $%s", calls[0].Model, len(calls[0].Body)>>10, calls[0].MaxTokens, *o.Cost)
	})
}
