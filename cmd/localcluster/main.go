// Localcluster runs a Lacuna cluster and its three NATS servers on loopback, to try it out.
// Run it from the repository: go run ./cmd/localcluster
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"lacuna/internal/localnats"
)

type config struct {
	dataDir               string
	nodes, port, httpPort int
}

func main() {
	var c config
	flag.StringVar(&c.dataDir, "data", "", "keep the data and the logs in `DIR` (default: a temporary directory, removed at the end)")
	flag.IntVar(&c.nodes, "nodes", 3, "the `NUMBER` of nodes")
	flag.IntVar(&c.port, "port", 5433, "the first node's `PORT` for PostgreSQL clients; the others follow it, and 0 takes free ones")
	flag.IntVar(&c.httpPort, "http-port", 8433, "the first node's `PORT` for HTTP, likewise")
	flag.Parse()
	if flag.NArg() > 0 || c.nodes < 1 {
		fmt.Fprintln(os.Stderr, "localcluster takes only flags, and needs at least one node")
		flag.Usage()
		os.Exit(2)
	}
	signal.Ignore(syscall.SIGTTIN) // or reading the terminal would suspend a background job
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := run(ctx, c); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "localcluster:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, c config) (err error) {
	scratch, err := os.MkdirTemp("", "lacuna-cluster-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	c.dataDir = cmp.Or(c.dataDir, scratch)
	fmt.Println("Building lacuna and nats-server, which takes a few minutes the first time.")
	binary := filepath.Join(scratch, "lacuna")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "lacuna/cmd/lacuna")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build lacuna; run this within its repository: %w\n%s", err, output)
	}
	nats, err := localnats.Start(localnats.Options{Dir: c.dataDir})
	if err != nil {
		return err
	}
	defer nats.Stop()

	nodes := make([]*node, c.nodes)
	for i := range nodes {
		nodes[i] = newNode(binary, nats.URLs(), c, i)
	}
	defer stopAll(nodes)
	for _, n := range nodes {
		if err := n.start(); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		if err := n.awaitReady(ctx); err != nil {
			return err
		}
	}
	printGuide(nodes, nats, c.dataDir)
	supervise(ctx, nodes, nats)
	fmt.Println("\nStopping.")
	return nil
}

// supervise says when a process ends, and starts such processes again when Enter is pressed.
func supervise(ctx context.Context, nodes []*node, nats *localnats.Cluster) {
	enter, ended := make(chan struct{}), make(chan string, len(nodes)+len(nats.Servers))
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			enter <- struct{}{}
		}
	}()
	watch := func(name string, exited <-chan struct{}) {
		<-exited
		ended <- name
	}
	for _, s := range nats.Servers {
		go watch(s.Name, s.Exited())
	}
	for _, n := range nodes {
		go watch(n.name, n.exited)
	}
	down := map[string]bool{}
	revive := func(name string, restart func() (about string, exited <-chan struct{}, err error)) {
		if !down[name] {
			return
		}
		about, exited, err := restart()
		if err != nil {
			fmt.Println(err)
			return
		}
		delete(down, name)
		go watch(name, exited)
		fmt.Printf("%s is back:\n%s\n", name, about)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case name := <-ended:
			down[name] = true
			fmt.Printf("%s has stopped. Press Enter to start it again.\n", name)
		case <-enter:
			for _, s := range nats.Servers {
				revive(s.Name, func() (string, <-chan struct{}, error) {
					err := s.Restart()
					return describeNATS(s), s.Exited(), err
				})
			}
			for _, n := range nodes {
				revive(n.name, func() (string, <-chan struct{}, error) {
					err := n.start()
					if err == nil {
						err = n.awaitReady(ctx)
					}
					return n.describe(), n.exited, err
				})
			}
		}
	}
}
