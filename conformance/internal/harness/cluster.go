package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/internal/localnats"
)

// NATS is three NATS servers on loopback. Their methods kill, restart, freeze and thaw them.
type NATS = localnats.Cluster

// StartNATS starts servers that last until the test ends. Its subtests' clusters can share them.
func StartNATS(tb testing.TB) *NATS {
	tb.Helper()
	return StartNATSWith(tb, localnats.Options{})
}

// StartNATSWith is StartNATS with options, whose Dir it sets.
func StartNATSWith(tb testing.TB, options localnats.Options) *NATS {
	tb.Helper()
	options.Dir = tb.TempDir()
	nats, err := localnats.Start(options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(nats.Stop)
	return nats
}

// ClusterOptions change how a cluster is started.
type ClusterOptions struct {
	// Nodes is 3 by default, Partitions 12 and Lease 2 s.
	Nodes, Partitions int
	Lease             time.Duration
	// NATS is nil for servers of the cluster's own.
	NATS *NATS
	// Reach, if set, returns the URLs by which a node reaches NATS.
	Reach func(node int) string
	// Name is by default one that no other cluster has.
	Name string
	// Node applies to every node, except that its DataDir is the first node's alone.
	Node Options
}

// Cluster is lacuna nodes on loopback, and their NATS servers.
type Cluster struct {
	// Nodes are named n1, n2 and so on.
	Nodes      []*Server
	NATS       *NATS
	Name       string
	Partitions int
	// URL gives the connection string by which WaitBalanced asks a node. Change it once there are users.
	URL func(*Server) string

	tb      testing.TB
	options ClusterOptions
}

const defaultPartitions = 12

var clusters atomic.Int64

// StartCluster starts the nodes together, and waits until they are balanced. When the test
// ends they are stopped, and the test fails unless they exit cleanly.
func StartCluster(tb testing.TB, options ClusterOptions) *Cluster {
	tb.Helper()
	c := LaunchCluster(tb, options)
	c.WaitBalanced()
	return c
}

// LaunchCluster is StartCluster, but waits only until each node is ready.
func LaunchCluster(tb testing.TB, options ClusterOptions) *Cluster {
	tb.Helper()
	c := &Cluster{
		NATS:       options.NATS,
		Name:       cmp.Or(options.Name, fmt.Sprint("test", clusters.Add(1))),
		Partitions: cmp.Or(options.Partitions, defaultPartitions),
		URL:        (*Server).URL,
		tb:         tb,
		options:    options,
	}
	if c.NATS == nil {
		c.NATS = StartNATS(tb)
	}
	for range cmp.Or(options.Nodes, 3) {
		c.spawnNode()
	}
	for _, node := range c.Nodes {
		node.awaitReady()
	}
	return c
}

// AddNode starts one more node, with an empty directory, and waits until it is ready.
func (c *Cluster) AddNode() *Server {
	c.tb.Helper()
	node := c.spawnNode()
	node.awaitReady()
	return node
}

// NodeName returns the name of Nodes[i].
func NodeName(i int) string { return fmt.Sprint("n", i+1) }

func (c *Cluster) spawnNode() *Server {
	c.tb.Helper()
	options := c.options.Node
	if len(c.Nodes) > 0 {
		options.DataDir = ""
	}
	urls := c.NATS.URLs()
	if c.options.Reach != nil {
		urls = c.options.Reach(len(c.Nodes))
	}
	args := []string{
		"--nats-sync-always", "--nats-store", localnats.StoreSize,
		"--nats", urls, "--cluster", c.Name, "--node", NodeName(len(c.Nodes)),
		"--lease", cmp.Or(c.options.Lease, 2*time.Second).String(),
	}
	if c.options.Partitions != 0 {
		args = append(args, "--partitions", strconv.Itoa(c.Partitions))
	}
	options.Args = append(args, options.Args...)
	node := newServer(c.tb, options)
	node.spawn()
	c.Nodes = append(c.Nodes, node)
	return node
}

// RestartNATS starts NATS.Servers[i] again, after killing it if it is running.
func (c *Cluster) RestartNATS(i int) {
	c.tb.Helper()
	if err := c.NATS.Servers[i].Restart(); err != nil {
		c.tb.Fatal(err)
	}
}

// WaitBalanced waits until each node that is running and not frozen says that just those
// nodes are live, and that they serve all the partitions, in shares that differ by at most one.
func (c *Cluster) WaitBalanced() {
	c.tb.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * pollInterval) {
		err := c.imbalance()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.tb.Fatalf("gave up waiting for the cluster to balance: %v", err)
		}
	}
}

func (c *Cluster) imbalance() error {
	awake := map[string]*Server{}
	for i, node := range c.Nodes {
		if node.process == nil || node.frozen {
			continue
		}
		select {
		case <-node.exited:
			c.tb.Fatalf("node %s has exited: %v", NodeName(i), node.process.ProcessState)
		default:
			awake[NodeName(i)] = node
		}
	}
	if len(awake) == 0 {
		c.tb.Fatal("no node is running")
	}
	for name, node := range awake {
		shares, err := c.sharesSeenBy(node)
		if err != nil {
			return fmt.Errorf("asking %s: %w", name, err)
		}
		if !balanced(shares, awake, c.Partitions) {
			return fmt.Errorf("%s says that the live nodes serve %v", name, shares)
		}
	}
	return nil
}

type share struct {
	Node    string
	Serving []int
}

func (c *Cluster) sharesSeenBy(node *Server) ([]share, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, c.URL(node))
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	rows, _ := conn.Query(ctx, "SELECT node, serving FROM lacuna.nodes WHERE live ORDER BY node") // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[share])
}

func balanced(shares []share, awake map[string]*Server, partitions int) bool {
	var served, sizes []int
	for _, s := range shares {
		if awake[s.Node] == nil {
			return false
		}
		served, sizes = append(served, s.Serving...), append(sizes, len(s.Serving))
	}
	for p := range partitions {
		if !slices.Contains(served, p) {
			return false
		}
	}
	return len(shares) == len(awake) && len(served) == partitions && slices.Max(sizes)-slices.Min(sizes) <= 1
}
