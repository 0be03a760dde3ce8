// Package localcluster follows the guide that cmd/localcluster prints.
package localcluster

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/child"
)

type session struct {
	t              *testing.T
	command        *exec.Cmd
	keyboard       io.Writer
	screen, tmpDir string
	exited         chan struct{}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T) string {
	harness.Binary(t) // so that a change to the server reruns this test
	binary := filepath.Join(t.TempDir(), "localcluster")
	if output, err := exec.Command("go", "build", "-o", binary, "lacuna/cmd/localcluster").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func start(t *testing.T, binary string, args ...string) *session {
	s := &session{t: t, screen: filepath.Join(t.TempDir(), "screen"), tmpDir: t.TempDir(), exited: make(chan struct{})}
	screen, err := os.Create(s.screen)
	must(t, err)
	s.command = exec.Command(binary, append([]string{"--port", "0", "--http-port", "0"}, args...)...)
	s.command.Dir, s.command.Env = harness.Root(), append(os.Environ(), "TMPDIR="+s.tmpDir)
	s.command.Stdout, s.command.Stderr, s.command.SysProcAttr = screen, screen, child.StopWithParent()
	s.keyboard, err = s.command.StdinPipe()
	must(t, err)
	must(t, errors.Join(s.command.Start(), screen.Close()))
	go func() {
		_ = s.command.Wait() // interrupt reads ProcessState
		close(s.exited)
	}()
	t.Cleanup(func() {
		_ = s.command.Process.Signal(os.Interrupt) // fails only if it has exited
		<-s.exited
		if t.Failed() {
			t.Log(s.text())
		}
	})
	s.await(`Ctrl-C (stops)`)
	return s
}

func (s *session) text() string {
	text, err := os.ReadFile(s.screen)
	must(s.t, err)
	return string(text)
}

// await returns the first group of each match, once there is one.
func (s *session) await(pattern string) (found []string) {
	s.t.Helper()
	harness.Eventually(s.t, pattern, func() bool {
		select {
		case <-s.exited:
			s.t.Fatalf("it ended before printing %s", pattern)
		default:
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(s.text(), -1) {
			found = append(found, match[1])
		}
		return found != nil
	})
	return found
}

// connect uses the last port printed for a node.
func (s *session) connect(node string) *pgx.Conn {
	ports := s.await(node + ` .* psql -h 127.0.0.1 -p (\d+)`)
	conn, err := pgx.Connect(s.t.Context(), "postgres://lacuna@127.0.0.1:"+ports[len(ports)-1]+"/lacuna?sslmode=disable")
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (s *session) signal(pid string, signal syscall.Signal) error {
	n, err := strconv.Atoi(pid)
	must(s.t, err)
	return syscall.Kill(n, signal)
}

func (s *session) interrupt() {
	pids := s.await(`pid (\d+)`)
	must(s.t, s.command.Process.Signal(os.Interrupt))
	<-s.exited
	if !s.command.ProcessState.Success() {
		s.t.Errorf("Ctrl-C gave %v", s.command.ProcessState)
	}
	for _, pid := range pids {
		if s.signal(pid, 0) == nil {
			s.t.Errorf("process %s is still there", pid)
		}
	}
	if left, err := os.ReadDir(s.tmpDir); err != nil || len(left) > 0 {
		s.t.Errorf("temporary files are left: %v, %v", left, err)
	}
}

// awaitReadings allows errors while partitions change hands, but no wrong answer.
func (s *session) awaitReadings(node string) {
	conn := s.connect(node)
	var count int
	harness.Eventually(s.t, "an answer from "+node, func() bool {
		return conn.QueryRow(s.t.Context(), "SELECT count(*) FROM temps").Scan(&count) == nil
	})
	if count != 100 {
		s.t.Errorf("%s counts %d readings, want 100", node, count)
	}
}

func TestTheGuide(t *testing.T) {
	binary, dir := build(t), t.TempDir()
	s := start(t, binary, "--data", dir)
	if pids := s.await(`pid (\d+)`); len(pids) != 6 {
		t.Fatalf("%d processes are listed", len(pids))
	}
	answers := harness.Text(t, s.connect("node1"), "SELECT count(*) FROM lacuna.nodes WHERE live")
	for _, statement := range s.await(`(?m)^  (.*;)$`) {
		answers += " " + harness.Text(t, s.connect("node2"), statement)
	}
	if !strings.HasPrefix(answers, "3 ") || !strings.HasSuffix(answers, " 100") {
		t.Errorf("the guide's statements gave %s", answers)
	}

	must(t, s.signal(s.await(`kill -9 (\d+)`)[0], syscall.SIGKILL))
	s.await(`(node3) has stopped`)
	s.awaitReadings("node1")
	must(t, s.signal(s.await(`nats2 +pid (\d+)`)[0], syscall.SIGKILL))
	s.await(`(nats2) has stopped`)
	_, err := io.WriteString(s.keyboard, "\n")
	must(t, err)
	s.await(`(?s)nats2 is back.*node3 is back.*(http)`)
	s.awaitReadings("node3")
	s.interrupt()

	s = start(t, binary, "--data", dir)
	s.awaitReadings("node2")
	s.interrupt()
}
