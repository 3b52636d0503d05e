//go:build !linux

package proc

import "os/exec"

func bind(*exec.Cmd) {}

func mark(ID, uint64) uint64 { return 0 }

func markOf(int) uint64 { return 0 }
