package child

import "syscall"

// StopWithParent keeps a program that is killed, or a test that times out, from leaving a process behind.
func StopWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
