package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/ui/api"
)

const (
	daemonLog = "daemon.log"
	startPoll = 5 * time.Millisecond
	// startPatience allows for migrations, and for ending what a crash left.
	startPatience = time.Minute
	// rivalPatience is how long a daemon that someone else starts gets, once ours has exited.
	rivalPatience = 500 * time.Millisecond
)

// ensureDaemon is [session.daemon] that starts one in the background if none runs.
func (s *session) ensureDaemon(ctx context.Context) (*api.Client, home.Daemon, error) {
	c, d, err := s.daemon()
	if !errors.Is(err, home.ErrNoDaemon) {
		return c, d, err
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	h, err := home.Find(s.Getenv)
	if err == nil {
		err = errors.Join(h.Create(), h.WaitFree(ctx))
	}
	if err == nil {
		err = s.startDaemon(ctx, h)
	}
	if err != nil {
		return nil, d, fmt.Errorf("start the daemon: %w", err)
	}
	return s.daemon()
}

func (s *session) startDaemon(ctx context.Context, h home.Home) error {
	// One command at a time, or a spare daemon would take over when the first is shut down.
	lock := flock.New(h.Path("daemon.start"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, startPoll); err != nil {
		return err
	}
	if _, _, err := s.daemon(); err == nil {
		return nil // another command was quicker
	}
	exited, err := s.spawnDaemon(h)
	if err != nil {
		return err
	}
	var failed <-chan time.Time
	for {
		if _, d, err := s.daemon(); err == nil {
			s.errOut.line(dim.f("Started finis in the background, on %s. `finis shutdown` stops it.", d.URL))
			return s.errOut.flush()
		}
		select {
		case <-exited:
			exited, failed = nil, time.After(rivalPatience)
		case <-failed:
			log, _ := os.ReadFile(h.Path(daemonLog)) // without it there is still the exit to report
			_, cause, _ := strings.Cut(string(log[max(0, strings.LastIndex(string(log), "finis: ")):]), "finis: ")
			return fmt.Errorf("%s (from %s)", strings.TrimSpace(cause), h.Path(daemonLog))
		case <-ctx.Done():
			return fmt.Errorf("it is not ready yet; see %s", h.Path(daemonLog))
		case <-time.After(startPoll):
		}
	}
}

// spawnDaemon serves the configuration that the last daemon did, since that names the database.
func (s *session) spawnDaemon(h home.Home) (exited <-chan struct{}, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "serve")
	if config := s.config; config != "" {
		config, err = filepath.Abs(config)
		if err != nil {
			return nil, err
		}
		cmd.Args = append(cmd.Args, "--config", config)
	} else if last := h.LastConfig(); last != h.Config() {
		cmd.Args = append(cmd.Args, "--config", last)
	}
	log, err := os.OpenFile(h.Path(daemonLog), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Dir = string(h)
	cmd.Env = append(s.Environ(), "FINIS_HOME="+string(h))
	cmd.Stdout = log
	cmd.Stderr = log
	proc.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says why
		close(done)
	}()
	return done, nil
}
