//go:build unix

package exchange

import (
	"errors"
	"net"
	"syscall"
)

const canProbe = true

// isQuiet reports whether an idle connection is open, with nothing to read.
func isQuiet(conn net.Conn) (quiet bool) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, err := syscall.Read(int(fd), b[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return err == nil && quiet
}
