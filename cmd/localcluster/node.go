package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"lacuna/internal/child"
	"lacuna/internal/localnats"
)

// stopPatience is how long the nodes get to stop by themselves.
const stopPatience = 15 * time.Second

// node is a lacuna server, running or not.
type node struct {
	name, logPath string
	command       []string

	process *os.Process
	exited  <-chan struct{}
	// logStart is where the latest process's part of the log begins.
	logStart             int
	address, httpAddress string
}

func newNode(binary, natsURLs string, c config, i int) *node {
	name := fmt.Sprint("node", i+1)
	address := func(first int) string {
		if first == 0 {
			return "127.0.0.1:0"
		}
		return fmt.Sprint("127.0.0.1:", first+i)
	}
	return &node{name: name, logPath: filepath.Join(c.dataDir, name+".log"), command: []string{
		binary, "serve", "--nats", natsURLs, "--node", name, "--data", filepath.Join(c.dataDir, name),
		"--nats-sync-always", "--nats-store", localnats.StoreSize,
		"--listen", address(c.port), "--http", address(c.httpPort),
	}}
}

func (n *node) start() error {
	n.logStart = len(n.log())
	command := exec.Command(n.command[0], n.command[1:]...)
	// The user's settings are for some other server, and could point at its data or its NATS.
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "LACUNA_") })
	exited, err := child.Start(command, n.logPath)
	if err != nil {
		return err
	}
	n.process, n.exited = command.Process, exited
	return nil
}

func (n *node) log() string {
	log, _ := os.ReadFile(n.logPath) // there is none before the first run
	return string(log)
}

func (n *node) latestLog() string {
	log := n.log()
	return log[min(n.logStart, len(log)):]
}

func (n *node) awaitReady(ctx context.Context) error {
	for {
		for line := range strings.Lines(n.latestLog()) {
			var event struct{ Message, Listen, HTTP string }
			if json.Unmarshal([]byte(line), &event) == nil && event.Message == "ready" {
				n.address, n.httpAddress = event.Listen, event.HTTP
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-n.exited:
			return fmt.Errorf("%s did not start:\n%s", n.name, strings.TrimSpace(n.latestLog()))
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func stopAll(nodes []*node) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.process == nil })
	signalAll := func(signal syscall.Signal) {
		for _, n := range nodes {
			_ = n.process.Signal(signal) // fails only if it has exited
		}
	}
	signalAll(syscall.SIGTERM)
	signalAll(syscall.SIGCONT)
	defer time.AfterFunc(stopPatience, func() { signalAll(syscall.SIGKILL) }).Stop()
	for _, n := range nodes {
		<-n.exited
	}
}
