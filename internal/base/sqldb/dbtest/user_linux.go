package dbtest

import (
	"os"
	"syscall"
)

// unprivileged says how to run PostgreSQL in dir: never as root, which it
// refuses, and no longer than the test binary, even if that panics.
func unprivileged(dir string) (*syscall.SysProcAttr, error) {
	const nobody = 65534
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return attr, nil
	}
	attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return attr, os.Chown(dir, nobody, nobody)
}
