package dbtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/finis/finis/internal/testenv"
)

// A server is a real PostgreSQL on a loopback port.
type server struct {
	dir, addr string
	command   func(name string, args ...string) *exec.Cmd
	cmd       *exec.Cmd
	schemas   int
}

var (
	mu     sync.Mutex
	shared *server
)

// Postgres returns the URL of an empty schema on the test binary's server.
func Postgres(t testing.TB) string {
	t.Helper()
	bin := filepath.Dir(testenv.Tool(t, "postgres/bin/initdb"))
	mu.Lock()
	defer mu.Unlock()
	if shared == nil {
		s := new(server)
		if err := s.start(bin); err != nil {
			s.stop()
			t.Fatalf("start PostgreSQL: %v", err)
		}
		shared = s
	}
	shared.schemas++
	schema := fmt.Sprint("test", shared.schemas)
	if err := shared.exec("CREATE SCHEMA " + schema); err != nil {
		t.Fatal(err)
	}
	return shared.url() + "&search_path=" + schema
}

// Stop ends the server, for a TestMain that cannot use [Main].
func Stop() {
	mu.Lock()
	defer mu.Unlock()
	if shared != nil {
		shared.stop()
		shared = nil
	}
}

// Crash ends the server with no checkpoint, runs meanwhile, and starts the
// server again on its port, where it recovers from its log.
func Crash(t testing.TB, meanwhile func()) {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	if err := shared.cmd.Process.Signal(syscall.SIGQUIT); err != nil {
		t.Fatal(err)
	}
	_ = shared.cmd.Wait()
	meanwhile()
	if err := shared.serve(); err != nil {
		t.Fatalf("start PostgreSQL again: %v", err)
	}
}

func (s *server) url() string { return "postgres://finis@" + s.addr + "/postgres?sslmode=disable" }

func (s *server) start(bin string) (err error) {
	s.dir, err = os.MkdirTemp("", "finis-pg")
	if err != nil {
		return err
	}
	attr, err := unprivileged(s.dir)
	if err != nil {
		return err
	}
	s.command = func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append(args, "-D", s.dir)...)
		cmd.Dir = s.dir
		cmd.Env = []string{"PATH=/usr/bin:/bin", "TZ=UTC"}
		cmd.SysProcAttr = attr
		return cmd
	}
	if out, err := s.command("initdb", "-U", "finis", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").
		CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.addr = free.Addr().String()
	_ = free.Close()
	return s.serve()
}

func (s *server) serve() error {
	_, port, _ := net.SplitHostPort(s.addr)
	cmd := s.command(
		"postgres",
		"-h",
		"127.0.0.1",
		"-p",
		port,
		"-k",
		"",
		"-F",
		"-N",
		"200",
		"-c",
		"shared_buffers=32MB",
	)
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := s.exec("SELECT 1"); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (s *server) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

func (s *server) stop() {
	if s.cmd != nil {
		if s.cmd.Process.Signal(os.Interrupt) != nil {
			_ = s.cmd.Process.Kill()
		}
		_ = s.cmd.Wait()
	}
	_ = os.RemoveAll(s.dir)
}
