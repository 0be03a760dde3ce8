//go:build !linux

package testpg

import "syscall"

const unicodeLocale = "en_US.UTF-8"

// stopWithParent needs a parent-death signal, which only Linux has.
func stopWithParent(*syscall.SysProcAttr) {}
