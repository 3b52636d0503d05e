//go:build unix

package proc

import "syscall"

// ownGroup also takes the terminal away, so that no prompt can stop the group.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func sameName(a, b string) bool { return a == b }

func signal(pid int, kill bool) {
	sig := syscall.SIGTERM
	if kill {
		sig = syscall.SIGKILL
	}
	_ = syscall.Kill(pid, sig) // the next look at the table shows what it did
}
