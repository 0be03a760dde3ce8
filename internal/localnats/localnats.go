// Package localnats runs a NATS cluster on loopback, for tests and for trying Lacuna out.
// The servers are processes of the nats-server that go.mod names as a tool.
package localnats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"lacuna/internal/child"
	"lacuna/internal/lists"
)

// Options change how a cluster is started.
type Options struct {
	// Dir gets a folder for each server. A cluster started on it again has the same streams.
	Dir string
	// Servers is 3 by default. A single server runs unclustered.
	Servers int
	// Config is added to each server's configuration, and JetStream to its jetstream block.
	Config, JetStream string
	// Links, if set, carry all that three servers say to each other. Clients then learn of no other server.
	Links *Links
}

// StoreSize is what to tell a node of these servers' stores. They take what the disk has, unless Options.JetStream says otherwise.
const StoreSize = "100GB"

// Cluster is a set of NATS servers with JetStream.
type Cluster struct{ Servers []*Server }

// Server is one nats-server, running or not. Its methods are for one goroutine at a time.
type Server struct {
	Name string
	// Address is the host:port for clients. A restart keeps it.
	Address string

	dir     string
	process *os.Process
	exited  <-chan struct{}
}

const startPatience = 2 * time.Minute

// Binary returns the path of nats-server, which the go command builds once and keeps in its
// cache. The working directory must be within the repository.
var Binary = sync.OnceValues(func() (string, error) {
	var complaint bytes.Buffer
	command := exec.Command("go", "tool", "-n", "nats-server")
	command.Stderr = &complaint
	path, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("building nats-server: %w\n%s", err, &complaint)
	}
	return strings.TrimSpace(string(path)), nil
})

var errPortTaken = errors.New("its port is taken")

// Start returns when the servers accept clients. JetStream elects its leader a moment later.
func Start(options Options) (c *Cluster, err error) {
	options.Servers = cmp.Or(options.Servers, 3)
	if _, err := Binary(); err != nil {
		return nil, err
	}
	for range 5 {
		if c, err = start(options); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return c, err
}

func start(options Options) (*Cluster, error) {
	addresses, err := freeAddresses(2 * options.Servers)
	if err != nil {
		return nil, err
	}
	c, routes := &Cluster{}, addresses[options.Servers:]
	for i := range options.Servers {
		name := fmt.Sprintf("nats%d", i+1)
		s := &Server{Name: name, Address: addresses[i], dir: filepath.Join(options.Dir, name)}
		c.Servers = append(c.Servers, s)
		if err = s.configure(options, i, slices.Clone(routes)); err == nil {
			err = s.Restart()
		}
		if err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

// freeAddresses looks below the ports that the system hands out, so that no outgoing
// connection takes a server's port while it is down.
func freeAddresses(n int) (addresses []string, err error) {
	for tries := 0; len(addresses) < n; tries++ {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		listener, err := net.Listen("tcp", address)
		if err == nil {
			defer func() { _ = listener.Close() }()
			addresses = append(addresses, address)
		} else if tries > 1000 {
			return nil, err
		}
	}
	return addresses, nil
}

func (s *Server) configure(options Options, self int, routes []string) error {
	config := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream {\n  store_dir: \".\"\n  sync_interval: always\n  %s\n}\n",
		s.Name, s.Address, options.JetStream)
	var hidden string
	if options.Links != nil {
		var err error
		if hidden, err = options.Links.route(self, routes); err != nil {
			return err
		}
	}
	if len(routes) > 1 {
		config += fmt.Sprintf("cluster {\n  name: local\n  listen: %q\n  routes: [\"nats://%s\"]\n%s}\n",
			routes[self], strings.Join(routes, `", "nats://`), hidden)
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.dir, "nats.conf"), []byte(config+options.Config+"\n"), 0o600)
}

// URLs returns the servers' URLs, separated by commas.
func (c *Cluster) URLs() string {
	return strings.Join(lists.Map(c.Servers, func(s *Server) string { return "nats://" + s.Address }), ",")
}

// Stop kills the servers. What they have acknowledged is on disk.
func (c *Cluster) Stop() {
	for _, s := range c.Servers {
		s.Kill()
	}
}

// Restart starts the server on its directory, after a Kill if it is running.
func (s *Server) Restart() error {
	s.Kill()
	binary, err := Binary()
	if err != nil {
		return err
	}
	earlier := len(s.Log())
	command := exec.Command(binary, "--config", "nats.conf")
	command.Dir = s.dir
	exited, err := child.Start(command, s.logPath())
	if err != nil {
		return err
	}
	s.process, s.exited = command.Process, exited
	return s.awaitReady(earlier)
}

func (s *Server) awaitReady(logOffset int) error {
	for deadline := time.Now().Add(startPatience); ; time.Sleep(10 * time.Millisecond) {
		running := s.running()
		log := s.Log()[logOffset:]
		switch {
		case strings.Contains(log, "address already in use"):
			s.Kill()
			return fmt.Errorf("NATS server %s did not start: %w", s.Name, errPortTaken)
		case !running || time.Now().After(deadline):
			s.Kill()
			return fmt.Errorf("NATS server %s did not start:\n%s", s.Name, log)
		case strings.Contains(log, "Server is ready"):
			return nil
		}
	}
}

func (s *Server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// Kill ends the server as kill -9 does, if it is running.
func (s *Server) Kill() {
	if s.running() {
		_ = s.process.Kill() // fails only if it has exited
		<-s.exited
	}
}

// Freeze suspends the server, and leaves its connections open.
func (s *Server) Freeze() error { return s.process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() error { return s.process.Signal(syscall.SIGCONT) }

// PID returns the id of the latest process.
func (s *Server) PID() int { return s.process.Pid }

// Exited is closed when the latest process has ended.
func (s *Server) Exited() <-chan struct{} { return s.exited }

// Log returns what the server has logged in all of its runs.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.logPath()) // there is none before the first run
	return string(log)
}

func (s *Server) logPath() string { return filepath.Join(s.dir, "nats.log") }
