package control

import "context"

// A Daemon is the running process.
type Daemon interface {
	// Reload reads the configuration again. On an error nothing changes.
	Reload() (Setup, error)
	// Reroute builds the routes again from the configuration in use and the home's catalog.
	Reroute() error
	// Shutdown begins to stop, and returns at once.
	Shutdown(now bool)
}

// A Setup sums up a configuration.
type Setup struct {
	Config       string   `json:"config,omitzero" jsonschema:"The file, if there is one."`
	Providers    []string `json:"providers"`
	Models       []string `json:"models" jsonschema:"The models that the file names."`
	Warnings     []string `json:"warnings,omitempty" jsonschema:"What is valid, but may not be what was meant."`
	NeedsRestart []string `json:"needs_restart,omitempty" jsonschema:"Settings whose new value only a restart applies."`
}

var Reload = declare(Op[None, Setup]{
	name:    "reload",
	summary: "Read the configuration again.",
	access:  ownerOnly,
	needs:   needsDaemon,
	run:     (*Service).reload,
})

func (s *Service) reload(context.Context, Principal, None) (Setup, error) {
	setup, err := s.Daemon.Reload()
	if err != nil {
		return setup, Errorf(Conflict, "%v (nothing was changed)", err)
	}
	return setup, nil
}

// Shutdown says how to stop.
type Shutdown struct {
	Now  bool `json:"now,omitzero" jsonschema:"End calls in flight at once."`
	Idle bool `json:"idle,omitzero" jsonschema:"Start no new turn, and stop only when the running ones have ended."`
}

var BeginShutdown = declare(Op[Shutdown, None]{
	name:    "shutdown",
	summary: "Begin to stop.",
	access:  ownerOnly,
	needs:   needsDaemon,
	run:     (*Service).beginShutdown,
})

func (s *Service) beginShutdown(_ context.Context, _ Principal, in Shutdown) (None, error) {
	if !in.Idle {
		s.Daemon.Shutdown(in.Now)
		return None{}, nil
	}
	drained := s.Agents.Drain()
	go func() {
		<-drained
		s.Daemon.Shutdown(in.Now)
	}()
	return None{}, nil
}
