//go:build !linux

package child

import "syscall"

// StopWithParent needs a parent-death signal, which only Linux has.
func StopWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
