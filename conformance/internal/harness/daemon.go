package harness

import (
	"net"
	"os/exec"
	"strings"
	"testing"
)

// FreeAddress returns one on loopback that nothing listens on.
func FreeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

// StartDaemon starts a program and waits until it listens. It ends with the test, or when stop is called.
func StartDaemon(t *testing.T, address string, command *exec.Cmd) (stop func()) {
	t.Helper()
	var log strings.Builder
	command.Stdout, command.Stderr = &log, &log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() {
		_ = command.Process.Kill() // fails only if it has exited
		_ = command.Wait()
	}
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Logf("the log of %s:\n%s", command.Path, &log)
		}
	})
	Eventually(t, command.Path+" to listen", func() bool {
		socket, err := net.Dial("tcp", address)
		return err == nil && socket.Close() == nil
	})
	return stop
}
