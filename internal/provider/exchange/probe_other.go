//go:build !unix

package exchange

import "net"

// Only [http.Transport] can tell here that an idle connection was closed.
const canProbe = false

func isQuiet(net.Conn) bool { return false }
