//go:build !linux

package pgwire

import "net"

// hungUp can't tell here; the next write finds out.
func hungUp(net.Conn) bool { return false }
