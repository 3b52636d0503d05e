// Package demo fills a throwaway finis with simulated calls and agents.
//
// Only the providers, the agents and the past day's records are made up. Each
// ending from now on is decided by the real gateway and supervisor.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/sim"
)

// The models. A provider's name says that it is simulated, wherever it is shown.
const (
	large = "sim-large"
	small = "sim-small"
	plan  = "sim-plan"
)

const configuration = `listen: 127.0.0.1:0
drain: 1s
retry: {attempts: 2}
providers:
  sim-east: {dialect: anthropic, base_url: %[1]q}
  sim-west: {dialect: responses, base_url: %[1]q}
models:
  sim-large:
    routes:
      - {provider: sim-east, model: large, context_window: 200000, max_output_tokens: 32000, price: {input: 3, output: 15, cache_read: 0.3}}
      - {provider: sim-west, model: large, context_window: 400000, max_output_tokens: 32000, price: {input: 3, output: 15, cache_read: 0.3}}
  sim-small:
    routes:
      - {provider: sim-west, model: small, context_window: 128000, max_output_tokens: 16000, price: {input: 0.5, output: 2, cache_read: 0.05}}
  sim-plan:
    routes:
      - {provider: sim-east, model: plan, context_window: 200000, max_output_tokens: 32000, price: {input: 3, output: 15, cache_read: 0.3}}
`

// A Stage is a temporary home, and the provider that its configuration names.
type Stage struct {
	home     home.Home
	provider *http.Server
	secrets  []string // of the callers' keys
}

// Set makes a home with keys and a day of calls.
func Set(ctx context.Context) (*Stage, error) {
	dir, err := os.MkdirTemp("", "finis-demo-")
	if err != nil {
		return nil, err
	}
	s := &Stage{
		home:     home.Home(dir),
		provider: &http.Server{Handler: &sim.Provider{Script: reply}, ReadHeaderTimeout: time.Minute},
	}
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		go s.provider.Serve(port) //nolint:errcheck // it ends with Close
		err = os.WriteFile(s.home.Config(), fmt.Appendf(nil, configuration, "http://"+port.Addr().String()), 0o600)
	}
	if err == nil {
		err = s.writeHistory(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Getenv is the daemon's whole environment, so that it finds no real provider.
func (s *Stage) Getenv(name string) string {
	if name == "FINIS_HOME" {
		return string(s.home)
	}
	return ""
}

// Close removes everything. Stop the daemon first.
func (s *Stage) Close() error { return errors.Join(s.provider.Close(), os.RemoveAll(string(s.home))) }
