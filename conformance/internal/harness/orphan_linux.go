package harness

import "syscall"

// StopWithParent keeps a test that panics or times out from leaving a process behind.
func StopWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
