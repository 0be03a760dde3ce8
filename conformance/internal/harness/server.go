package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/internal/child"
)

// Patience is how long a test waits for something that should be prompt, on a busy machine.
const Patience = 4 * time.Minute

const pollInterval = 5 * time.Millisecond

// Options change how a server is started.
type Options struct {
	// Args are added to `lacuna serve`, and Env to its environment.
	Args, Env []string
	// DataDir is empty for a new temporary directory.
	DataDir string
	// Adjust may change the command just before it starts.
	Adjust func(*exec.Cmd)
}

// Server is a lacuna process on loopback.
type Server struct {
	// Address and HTTPAddress are host:port. A restart changes them.
	Address, HTTPAddress string
	DataDir              string

	tb          testing.TB
	options     Options
	process     *exec.Cmd
	exited      chan struct{}
	frozen      bool
	stdout, log *transcript
}

// Start starts a server on free ports. When the test ends the server is stopped,
// and the test fails unless it exits cleanly.
func Start(tb testing.TB, options Options) *Server {
	tb.Helper()
	s := newServer(tb, options)
	s.launch()
	return s
}

func newServer(tb testing.TB, options Options) *Server {
	s := &Server{tb: tb, options: options, DataDir: options.DataDir}
	if s.DataDir == "" {
		s.DataDir = tb.TempDir()
	}
	tb.Cleanup(func() {
		s.Stop()
		if tb.Failed() && s.log != nil {
			tb.Logf("the server's log:\n%s", s.Log())
		}
	})
	return s
}

// Command returns lacuna with the given arguments, deaf to the user's own LACUNA_* variables.
func Command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	command := exec.Command(Binary(tb), args...)
	command.Env = environmentWithout("LACUNA_")
	command.SysProcAttr = child.StopWithParent()
	return command
}

func environmentWithout(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, prefix) })
}

func (s *Server) launch() {
	s.tb.Helper()
	s.spawn()
	s.awaitReady()
}

func (s *Server) spawn() {
	s.tb.Helper()
	args := []string{"serve", "--data", s.DataDir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	process := Command(s.tb, append(args, s.options.Args...)...)
	process.Env = append(process.Env, s.options.Env...)
	s.stdout, s.log = &transcript{}, &transcript{}
	process.Stdout, process.Stderr = s.stdout, s.log
	if s.options.Adjust != nil {
		s.options.Adjust(process)
	}
	if err := process.Start(); err != nil {
		s.tb.Fatal(err)
	}
	exited := make(chan struct{})
	s.process, s.exited, s.frozen = process, exited, false
	go func() {
		_ = process.Wait() // Stop reads ProcessState
		close(exited)
	}()
}

func (s *Server) awaitReady() {
	s.tb.Helper()
	Eventually(s.tb, "the server to be ready", func() bool {
		select {
		case <-s.exited:
			state := s.process.ProcessState
			s.process = nil
			s.tb.Fatalf("the server did not start: %v", state)
		default:
		}
		return s.readAddresses()
	})
}

func (s *Server) readAddresses() bool {
	for line := range strings.Lines(s.Log()) {
		var event struct{ Message, Listen, HTTP string }
		if json.Unmarshal([]byte(line), &event) == nil && event.Message == "ready" {
			s.Address, s.HTTPAddress = event.Listen, event.HTTP
			return true
		}
	}
	return false
}

// Stop shuts the server down with SIGTERM, if it is running, and expects exit status 0.
func (s *Server) Stop() {
	s.tb.Helper()
	if s.process == nil {
		return
	}
	if s.frozen {
		s.Thaw()
	}
	_ = s.process.Process.Signal(syscall.SIGTERM) // fails only if it has exited
	select {
	case <-s.exited:
	case <-time.After(Patience):
		_ = s.process.Process.Signal(syscall.SIGQUIT) // puts every goroutine's stack in the log
		<-s.exited
	}
	if state := s.process.ProcessState; !state.Success() {
		s.tb.Errorf("the server did not stop cleanly: %v", state)
	}
	s.process = nil
}

// Kill ends the server as kill -9 does, if it is running.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill() // fails only if it has exited
		<-s.exited
		s.process = nil
	}
}

// Restart starts the server again on the same directory, after a Stop if it is running.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Stop()
	s.launch()
}

// RestartEmpty is Restart after the loss of everything in the data directory.
func (s *Server) RestartEmpty() {
	s.tb.Helper()
	s.Stop()
	if err := os.RemoveAll(s.DataDir); err != nil {
		s.tb.Fatal(err)
	}
	s.launch()
}

// Freeze suspends the running process, and leaves its connections open.
func (s *Server) Freeze() {
	_ = s.process.Process.Signal(syscall.SIGSTOP) // fails only if it has exited
	s.frozen = true
}

// Thaw undoes Freeze.
func (s *Server) Thaw() {
	_ = s.process.Process.Signal(syscall.SIGCONT) // fails only if it has exited
	s.frozen = false
}

// PID returns the id of the running process.
func (s *Server) PID() int { return s.process.Process.Pid }

// Log returns what the latest process has logged.
func (s *Server) Log() string { return s.log.String() }

// Stdout returns what the latest process has printed.
func (s *Server) Stdout() string { return s.stdout.String() }

// URL returns the connection string, for pgx or psql.
func (s *Server) URL() string { return "postgres://lacuna@" + s.Address + "/lacuna?sslmode=disable" }

// Connect opens a connection that closes when the test ends.
func (s *Server) Connect(tb testing.TB) *pgx.Conn {
	tb.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Eventually waits until done reports true, and fails the test if Patience runs out.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

// transcript is a process's output, which can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
