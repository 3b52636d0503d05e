package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/bench/internal/wire"
)

// Prices in USD per million tokens, which is millionths of a dollar per token.
const inputPrice, outputPrice = 2, 10

func buildFinis(ctx context.Context, to string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", to, "./cmd/finis")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build finis: %w: %s", err, out)
	}
	return nil
}

func (b *bench) finisConfig(listen, database string) []byte {
	config := fmt.Appendf(nil, "listen: %s\n", listen)
	if database != "" {
		config = fmt.Appendf(config, "database: %q\n", database)
	}
	providers, models := "providers:\n", "models:\n"
	for _, d := range wire.Dialects {
		base := b.mockURL
		if d == wire.Chat || d == wire.Responses {
			base += "/v1"
		}
		providers += fmt.Sprintf("  mock-%s: {dialect: %[1]s, base_url: %q, api_key_env: MOCK_API_KEY}\n", d, base)
		models += fmt.Sprintf(
			"  %s:\n    routes:\n      - {provider: mock-%s, model: %[1]s, context_window: 50000000, "+
				"max_output_tokens: 8192, price: {input: %[3]d, output: %d, cache_read: 0.2, cache_write: 2.5}}\n",
			d.Model(),
			d,
			inputPrice,
			outputPrice,
		)
	}
	return append(config, providers+models...)
}

// serveFinis starts a daemon. With no database, it keeps its ledger in SQLite.
func (b *bench) serveFinis(ctx context.Context, database string) (*gateway, *site, error) {
	s, err := b.newSite()
	if err != nil {
		return nil, nil, err
	}
	s.env = append(s.env, "FINIS_HOME="+s.dir, "MOCK_API_KEY="+mockKey)
	config := filepath.Join(s.dir, "finis.yaml")
	if err := os.WriteFile(config, b.finisConfig(s.addr, database), 0o600); err != nil {
		return nil, nil, err
	}
	g, err := s.serve(ctx, "/readyz", b.finis, "serve", "--config", config)
	if err != nil {
		return nil, nil, err
	}
	g.headers = map[wire.Dialect]http.Header{}
	for _, d := range wire.Dialects {
		g.headers[d] = http.Header{"Finis-Tags": {"project=atlas, env=ci"}}
	}
	return g, s, nil
}

// startFinis runs finis as its users do: with a team, a key, their budgets, tags and the ledger.
func (b *bench) startFinis(ctx context.Context) (*gateway, error) {
	g, s, err := b.serveFinis(ctx, b.database)
	if err != nil {
		return nil, err
	}
	a, err := b.openAccounts(s, 1)
	if err != nil {
		g.stop()
		return nil, err
	}
	g.key = a.keys[0]
	g.audit = a.audit
	return g, nil
}

// accounts are a team's keys, and the means to compare its spend with what is owed.
type accounts struct {
	keys  []string
	audit func(microUSD int64) error
}

func (b *bench) openAccounts(s *site, keys int) (*accounts, error) {
	// A database can outlive the run, and a name is taken once.
	team := "bench-" + strings.ToLower(rand.Text()[:8])
	if err := b.askFinis(s, new(keyState), "teams", "create", team, "--budget", "1000000", "--json"); err != nil {
		return nil, err
	}
	a := &accounts{audit: func(microUSD int64) error {
		var teams []keyState
		if err := b.askFinis(s, &teams, "teams", "ls", "--json"); err != nil {
			return err
		}
		return audit(teams, team, microUSD)
	}}
	for i := range keys {
		var created struct {
			Key string `json:"key"`
		}
		name := fmt.Sprint(team, "-", i)
		err := b.askFinis(s, &created, "keys", "create", name, "--team", team, "--budget", "1000000", "--json")
		if err != nil {
			return nil, err
		}
		a.keys = append(a.keys, created.Key)
	}
	return a, nil
}

func (b *bench) askFinis(s *site, into any, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var said strings.Builder
	cmd := exec.CommandContext(ctx, b.finis, args...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, into)
	}
	if err != nil {
		return fmt.Errorf("finis %s: %w: %s", strings.Join(args, " "), err, &said)
	}
	return nil
}

type keyState struct {
	Name   string `json:"name"`
	Budget struct {
		Spent big.Rat `json:"spent_usd"`
		Held  big.Rat `json:"held_usd"`
	} `json:"budget"`
}

// audit requires that the account has spent exactly what its calls cost, and that nothing is held.
func audit(keys []keyState, name string, microUSD int64) error {
	owed := big.NewRat(microUSD, 1e6)
	for _, k := range keys {
		if k.Name != name {
			continue
		}
		if k.Budget.Spent.Cmp(owed) != 0 || k.Budget.Held.Sign() != 0 {
			return fmt.Errorf("finis's ledger shows $%s spent and $%s held, but the calls cost $%s",
				k.Budget.Spent.FloatString(12), k.Budget.Held.FloatString(12), owed.FloatString(12))
		}
		return nil
	}
	return fmt.Errorf("finis does not list the account %s", name)
}
