// Package proc starts a program in a process group of its own, and later ends
// it together with everything that it started, also after finis itself crashed.
package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// TailBytes is how much of a process's standard error is kept.
const TailBytes = 8 << 10

// drain bounds the wait for a pipe that a process out of reach still holds.
const drain = 5 * time.Second

// ErrNotFound is returned, wrapped, for a program that is not installed.
var ErrNotFound = exec.ErrNotFound

// A Spec says what to run.
type Spec struct {
	// Command is the program and its arguments. A bare name is looked for on
	// the PATH in Env, never on finis's own.
	Command []string
	Dir     string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	// Mark is one from [Reserve], or zero for a new one.
	Mark uint64
}

// An Exit says how a process ended.
type Exit struct {
	// Status is -1 if a signal ended the process.
	Status int
	// Text reads "exit status 1" or "signal: killed".
	Text string
}

// A Process is a running program. When it exits, what it left behind is ended.
type Process struct {
	Stdin io.WriteCloser
	// Stdout reaches its end soon after the process does. The caller closes it.
	Stdout io.ReadCloser
	ID     ID

	stop chan time.Duration
	done chan struct{}
	exit Exit // set before done closes
	tail tail
}

// Start runs the program.
func Start(s Spec) (*Process, error) {
	path, err := s.Find()
	if err != nil {
		return nil, err
	}
	// The pipes are ours, so that reaping neither closes nor waits for them.
	var ours, theirs [3]*os.File
	defer closeAll(theirs[:])
	for i := range ours {
		ours[i], theirs[i], err = os.Pipe()
		if err != nil {
			closeAll(ours[:])
			return nil, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	cmd := exec.Command(path, s.Command[1:]...)
	cmd.Dir = s.Dir
	cmd.Env = append([]string{}, s.Env...)
	cmd.SysProcAttr = ownGroup()
	cmd.Stdin = theirs[0]
	cmd.Stdout = theirs[1]
	cmd.Stderr = theirs[2]
	id, reaped, err := startBound(cmd, cmp.Or(s.Mark, Reserve().Mark))
	if err != nil {
		closeAll(ours[:])
		return nil, err
	}
	p := &Process{
		Stdin: ours[0], Stdout: ours[1], ID: id,
		stop: make(chan time.Duration, 1), done: make(chan struct{}),
	}
	go p.watch(cmd, reaped, ours[1], ours[2])
	return p, nil
}

// startBound starts cmd and reaps it. Where the system allows, cmd is told to
// terminate if finis dies, which may be before its ID has been stored.
func startBound(cmd *exec.Cmd, mark uint64) (id ID, reaped chan struct{}, err error) {
	bind(cmd)
	started, reaped := make(chan error), make(chan struct{})
	go func() {
		defer close(reaped)
		runtime.LockOSThread() // the signal follows the thread, not the process
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if err == nil {
			id = identify(cmd.Process.Pid, mark)
		}
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState tells the same
		}
	}()
	err = <-started
	return id, reaped, err
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// Find returns the file that s would run.
func (s Spec) Find() (string, error) {
	if len(s.Command) == 0 {
		return "", errors.New("no command to run")
	}
	name := s.Command[0]
	candidates := []string{name}
	if filepath.Base(name) == name {
		candidates = nil
		for _, dir := range filepath.SplitList(Getenv(s.Env, "PATH")) {
			if filepath.IsAbs(dir) { // or a checkout could supply the program
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	for _, c := range candidates {
		if path, err := exec.LookPath(c); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s: %w", name, ErrNotFound)
}

// Getenv returns the last value that env gives to name.
func Getenv(env []string, name string) (value string) {
	for _, kv := range env {
		if k, v, _ := strings.Cut(kv, "="); sameName(k, name) {
			value = v
		}
	}
	return value
}

func (p *Process) watch(cmd *exec.Cmd, reaped <-chan struct{}, stdout, stderr *os.File) {
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&p.tail, stderr)
	}()
	grace := time.Second
	select {
	case <-reaped:
	case grace = <-p.stop:
	}
	p.ID.end(grace, true)
	_ = cmd.Process.Kill() // in case the process table cannot be read
	<-reaped
	p.Stdin.Close()
	time.AfterFunc(drain, func() { closeAll([]*os.File{stdout, stderr}) })
	<-copied
	stderr.Close()
	p.exit = Exit{cmd.ProcessState.ExitCode(), cmd.ProcessState.String()}
	close(p.done)
}

// Stop asks the process and its descendants to terminate, kills those still
// there after grace, and returns once all are gone. It may be called again.
func (p *Process) Stop(grace time.Duration) {
	select {
	case p.stop <- grace:
	default:
	}
	<-p.done
}

// Done is closed once the process is reaped and its descendants are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for [Process.Done].
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Stderr returns the last [TailBytes] of standard error. It is free text.
func (p *Process) Stderr() string {
	p.tail.mu.Lock()
	defer p.tail.mu.Unlock()
	return strings.ToValidUTF8(string(p.tail.b), "")
}

type tail struct {
	mu sync.Mutex
	b  []byte
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.b = append(t.b, b...)
	t.b = t.b[:copy(t.b, t.b[max(0, len(t.b)-TailBytes):])]
	return len(b), nil
}
