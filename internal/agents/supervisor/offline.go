package supervisor

import "context"

// Recover does what [Open] does about an earlier run, and starts no turn. It
// needs no URL and no Kinds.
func Recover(ctx context.Context, cfg Config) error {
	return atRest(ctx, cfg, func(*Supervisor) error { return nil })
}

// StopAtRest is [Supervisor.Stop] while no daemon runs. It ends the queued turns,
// which the next daemon would begin at once. It needs what [Recover] does.
func StopAtRest(ctx context.Context, cfg Config, id, by string) error {
	return atRest(ctx, cfg, func(s *Supervisor) error { return s.Stop(ctx, id, by) })
}

// atRest runs f on a Supervisor that starts no turn.
func atRest(ctx context.Context, cfg Config, f func(*Supervisor) error) error {
	s, err := build(cfg)
	if err != nil {
		return err
	}
	s.offline = true
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	defer s.Close()
	return f(s)
}

// View returns a closed Supervisor, which reads agents and refuses commands.
// It needs what [Recover] does.
func View(cfg Config) (*Supervisor, error) {
	s, err := build(cfg)
	if err == nil {
		s.Close()
	}
	return s, err
}
