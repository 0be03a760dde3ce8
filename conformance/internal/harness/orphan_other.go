//go:build !linux

package harness

import "syscall"

// StopWithParent needs a parent-death signal, which only Linux has.
func StopWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
