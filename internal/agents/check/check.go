// Package check runs the command that says whether an agent's work is done, and
// tells whether the files that it depends on have changed.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"github.com/finis/finis/internal/base/proc"
)

// Of a long output, the beginning and the end are kept.
const (
	headBytes = 256 << 10
	tailBytes = 768 << 10
)

// A Spec says what to run.
type Spec struct {
	// Command is for the shell, which runs in Dir with Env and no input.
	Command, Dir string
	Env          []string
	// After Timeout the command and its descendants are asked to end, and killed after Grace.
	Timeout, Grace time.Duration
	// Mark is as in [proc.Spec]. Started, if set, hears of the process.
	Mark    uint64
	Started func(proc.ID)
}

// A Result says how a check ran.
type Result struct {
	// Exit is -1 if a signal ended it, or if it could not be started.
	Exit int
	// Output is standard output and standard error, as they came.
	Output   string
	TimedOut bool
	// Stopped is set if the context ended first, so that the check says nothing of the work.
	Stopped bool
}

// Passed reports whether the check ran to its end, and exited with 0.
func (r Result) Passed() bool { return r.Exit == 0 && !r.TimedOut && !r.Stopped }

// Run runs a check, and returns once none of its processes is left.
func Run(ctx context.Context, s Spec) Result {
	if ctx.Err() != nil {
		return Result{Exit: -1, Stopped: true}
	}
	p, err := proc.Start(proc.Spec{Command: shell(s.Command), Dir: s.Dir, Env: s.Env, Mark: s.Mark})
	if err != nil {
		return Result{Exit: -1, Output: "finis could not start the check: " + err.Error()}
	}
	defer p.Stdout.Close()
	p.Stdin.Close()
	if s.Started != nil {
		s.Started(p.ID)
	}
	var out output
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&out, p.Stdout) // it ends with the process, one way or another
	}()

	var r Result
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	select {
	case <-p.Done():
	case <-limited.Done():
		r.TimedOut = errors.Is(limited.Err(), context.DeadlineExceeded)
		r.Stopped = !r.TimedOut
		p.Stop(s.Grace)
	}
	<-copied
	r.Exit = p.Wait().Status
	r.Output = out.String() + p.Stderr() // which has the shell's own complaints about the syntax
	if r.TimedOut {
		r.Output += fmt.Sprintf("\n[finis ended the check after %s]\n", s.Timeout)
	}
	return r
}

func shell(command string) []string {
	if runtime.GOOS == "windows" {
		return []string{"cmd.exe", "/d", "/c", "(" + command + ") 2>&1"}
	}
	return []string{"/bin/sh", "-c", "exec 2>&1; " + command}
}

// output keeps the two ends of what is written to it.
type output struct {
	head, tail []byte
	total      int64
}

func (o *output) Write(b []byte) (int, error) {
	o.total += int64(len(b))
	n := min(len(b), headBytes-len(o.head))
	o.head = append(o.head, b[:n]...)
	o.tail = append(o.tail, b[n:]...)
	if len(o.tail) > 2*tailBytes {
		o.tail = o.tail[:copy(o.tail, o.tail[len(o.tail)-tailBytes:])]
	}
	return len(b), nil
}

func (o *output) String() string {
	tail := o.tail[max(0, len(o.tail)-tailBytes):]
	var gap string
	if dropped := o.total - int64(len(o.head)+len(tail)); dropped > 0 {
		gap = fmt.Sprintf("\n[finis left out %d bytes]\n", dropped)
	}
	return strings.ToValidUTF8(string(o.head)+gap+string(tail), "\uFFFD")
}
