// Package testpg starts a throwaway PostgreSQL on loopback, as the oracle of tests and the peer of benchmarks.
package testpg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	startTimeout = 60 * time.Second
	pollInterval = 20 * time.Millisecond
	// Another process may take a free port before the server binds it.
	portAttempts = 3
)

// Options changes the defaults: no fsync, UTC, UTF-8 that sorts by bytes and changes case by Unicode.
type Options struct {
	// Durable leaves fsync on.
	Durable bool
	// Settings are server settings, such as "work_mem": "64MB".
	Settings map[string]string
}

// Server is a running PostgreSQL that trusts the user postgres.
type Server struct {
	Port    int
	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// New starts a server that stops when the test ends.
func New(tb testing.TB, options Options) *Server {
	tb.Helper()
	server, err := Start(options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(server.Stop)
	return server
}

// Start starts a server in a temporary directory. The caller must Stop it.
func Start(options Options) (*Server, error) {
	install, err := findInstallation()
	if err != nil {
		return nil, err
	}
	dir, err := install.tempDir()
	if err != nil {
		return nil, err
	}
	server := &Server{dir: dir}
	output, err := install.command(dir, "initdb", "--pgdata=data", "--username=postgres", "--auth=trust",
		"--encoding=UTF8", "--locale=C", "--lc-ctype="+unicodeLocale, "--no-sync").CombinedOutput()
	if err != nil {
		server.Stop()
		return nil, fmt.Errorf("initdb: %w\n%s", err, output)
	}
	for range portAttempts {
		if err = server.launch(install, options); err == nil {
			return server, nil
		}
		server.halt()
	}
	server.Stop()
	return nil, err
}

func (s *Server) launch(install installation, options Options) (err error) {
	if s.Port, err = freePort(); err != nil {
		return err
	}
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port), "-k", "", "-c", "timezone=UTC"}
	if !options.Durable {
		args = append(args, "-c", "fsync=off", "-c", "full_page_writes=off")
	}
	for name, value := range options.Settings {
		args = append(args, "-c", name+"="+value)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	process := install.command(s.dir, "postgres", args...)
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // the log says why it ended
		close(exited)
	}()
	if err := s.awaitReady(); err != nil {
		logged, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, logged)
	}
	return nil
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, s.URL())
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// URL returns the connection string, for pgx or psql.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", s.Port)
}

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

// Stop ends the server at once and removes its data.
func (s *Server) Stop() {
	s.halt()
	_ = os.RemoveAll(s.dir) // a leftover temporary directory fails no test
}

func (s *Server) halt() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // fails only if it has exited
		<-s.exited
		s.process = nil
	}
}
