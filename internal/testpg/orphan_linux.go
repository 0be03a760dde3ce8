package testpg

import "syscall"

// stopWithParent keeps a test that panics or times out from leaving a server behind.
func stopWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGQUIT }
