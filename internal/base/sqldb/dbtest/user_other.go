//go:build !linux

package dbtest

import "syscall"

// unprivileged leaves PostgreSQL to run as the user who runs the tests.
func unprivileged(string) (*syscall.SysProcAttr, error) { return nil, nil }
