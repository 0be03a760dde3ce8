package child

import (
	"os"
	"os/exec"
)

// Start runs a command with its output appended to a log, and returns a channel that is closed
// when it has ended. A terminal's Ctrl-C reaches only the parent, which stops its children in order.
func Start(command *exec.Cmd, logPath string) (<-chan struct{}, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the child has its own copy
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = StopWithParent()
	command.SysProcAttr.Setpgid = true
	if err := command.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // the log says why
		close(exited)
	}()
	return exited, nil
}
