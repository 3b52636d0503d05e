//go:build unix

package memory

import "syscall"

// dataLimit returns what can be used of the limit that ulimit -d sets. Linux applies that to
// the heap's addresses, which Go never gives back, so the gaps between large buffers count too.
func dataLimit() (uint64, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit)
	return uint64(limit.Cur) / 3 * 2, err //nolint:unconvert // it is signed on FreeBSD
}
