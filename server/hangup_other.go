//go:build !linux

package server

import "net"

// hungUp can't tell here; the next write finds out.
func hungUp(net.Conn) bool { return false }
