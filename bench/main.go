// Bench measures what a call costs in finis and in other gateways, beside nginx and a bare proxy.
// See README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/finis/finis/bench/internal/mock"
	"github.com/finis/finis/bench/internal/proc"
)

// The program starts itself in three more roles.
const (
	self         = "/proc/self/exe"
	roleVariable = "FINIS_BENCH_ROLE"
	roleMock     = "mock"
	roleFloor    = "floor"
	roleIsolated = "isolated"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	switch os.Getenv(roleVariable) {
	case roleFloor:
		log.Fatal(serveFloor(os.Args[1], os.Args[2]))
	case roleMock:
		if err := mock.Serve(os.Args[1], os.Args[2], os.Stdin, os.Stdout); err != nil {
			log.Fatal(err)
		}
		return
	}
	o, err := parseOptions()
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if o.chart != "" {
		err = chart(o.chart, os.Stdout)
	} else {
		err = prepareAndRun(o)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// prepareAndRun does what needs the network, and then leaves the network behind if it can.
func prepareAndRun(o *options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "finis-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if os.Getenv(roleVariable) == roleIsolated {
		if err := proc.RaiseLoopback(); err != nil {
			return fmt.Errorf("bring up loopback: %w", err)
		}
		return run(ctx, o, dir)
	}
	// A peer or a database cannot be reached from a new namespace.
	stay := len(o.peers) > 0 || o.database != ""
	if o.portkey != "" {
		if stay && !proc.Isolated() {
			return errors.New(
				"-portkey listens on every interface: with -peer or -database, run them all in one network namespace",
			)
		}
		if err := installPortkey(ctx, o.portkey); err != nil {
			return err
		}
	}
	if o.finis == "" {
		o.finis = filepath.Join(dir, "finis")
		if err := buildFinis(ctx, o.finis); err != nil {
			return err
		}
	}
	if stay {
		return run(ctx, o, dir)
	}
	cmd := exec.CommandContext(ctx, self, append(os.Args[1:], "-finis", o.finis)...)
	cmd.Env = []string{roleVariable + "=" + roleIsolated, "PATH=" + os.Getenv("PATH") + ":/usr/sbin", "TMPDIR=" + dir}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := proc.Isolate(cmd); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("enter a network namespace: %w", err)
	}
	return cmd.Wait()
}
