package agent

import "slices"

// An Attacher is an [Adapter] whose agent has a terminal interface that can go on with its conversation.
type Attacher interface {
	// Terminal prepares that interface for [Options.Resume]. It returns the
	// arguments and variables to add, as [Host.Spawn] takes them, and spawns nothing.
	Terminal(h *Host) (args, env []string, err error)
}

// A Finder is an [Adapter] that can tell whether a conversation exists without starting the agent.
type Finder interface {
	// Find returns a [*StartError] if the agent has no conversation [Options.Resume].
	Find(o Options) error
}

// A Watcher is a [Session] that can tell when another process has gone on with its conversation.
type Watcher interface {
	// Overtaken reports whether that has happened since the last turn. The next prompt would then fork it.
	Overtaken() bool
}

// A Terminal is how to open an agent's own interface.
type Terminal struct {
	Command []string `json:"command"`
	// Env is the whole environment, and may hold a key.
	Env []string `json:"env"`
	Dir string   `json:"cwd"`
}

// NewTerminal returns the terminal interface of a, which must be an [Attacher].
func NewTerminal(a Adapter, o Options) (Terminal, error) {
	h := &Host{Options: o, info: a.Info(), sink: func(string, Event) {}}
	if len(h.Command) == 0 {
		h.Command = h.info.Command
	}
	args, env, err := a.(Attacher).Terminal(h)
	return Terminal{slices.Concat(h.Command, args, h.Args), slices.Concat(h.Env, env), h.Dir}, err
}

// Overtaken reports whether the session is a [Watcher] that says so.
func (r *Running) Overtaken() bool {
	watcher, ok := r.Session.(Watcher)
	return ok && watcher.Overtaken()
}
