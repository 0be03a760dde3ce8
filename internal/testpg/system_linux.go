package testpg

import "syscall"

const unicodeLocale = "C.UTF-8"

// stopWithParent keeps a test that panics or times out from leaving a server behind.
func stopWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGQUIT }
