//go:build !linux

package testpg

import "syscall"

// stopWithParent needs a parent-death signal, which only Linux has.
func stopWithParent(*syscall.SysProcAttr) {}
