// Package membership decides which partitions a node holds, keeps its leases on them,
// and reports on the other nodes. docs/internals/cluster.md describes it.
//
// Nothing here bears on safety. Leases only say when to take over; the roster and the
// logs' fences keep two nodes that disagree from losing a write or giving a stale answer.
package membership

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive/cluster/bus"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/internal/sqlerr"
	"lacuna/internal/wait"
)

// Options configure a node.
type Options struct {
	// Options.Instance is made here.
	bus.Options
	Node string
	// Partitions and MoveIn are for the node that founds the cluster.
	Partitions int
	MoveIn     bool
	// SyncAlways and StoreSize are the operator's word for the NATS servers' sync_interval and max_file_store.
	SyncAlways bool
	StoreSize  int64
}

// MaxPartitions keeps the number of NATS streams within what three servers carry well.
const MaxPartitions = 256

const (
	// tick is how often a node looks at what it should hold.
	tick = 100 * time.Millisecond
	// longestLeave is how long a node that is stopping waits for the others to take its partitions.
	longestLeave = 10 * time.Second
	// loadsAtOnce bounds the memory that loading partitions takes.
	loadsAtOnce = 4
)

// Node is a server's place in a cluster.
type Node struct {
	options Options
	bus     *bus.Bus
	log     zerolog.Logger
	replica *replication.Replica

	address string
	leaving atomic.Bool
	// planned has the node that should own each partition, or is nil while this one can't tell.
	planned atomic.Pointer[[]string]
	loads   chan struct{}

	stop    context.CancelFunc
	running sync.WaitGroup
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)

// Check refuses options that no cluster could have.
func (o Options) Check() error {
	switch {
	case !validName.MatchString(o.Node):
		return fmt.Errorf("the node's name %q must be 1 to 63 letters, digits, - and _", o.Node)
	case o.Partitions < 1 || o.Partitions > MaxPartitions:
		return fmt.Errorf("a cluster has from 1 to %d partitions, not %d", MaxPartitions, o.Partitions)
	case o.Lease < time.Second:
		return fmt.Errorf("a lease of %v is too short; the least is 1s", o.Lease)
	}
	return nil
}

// Connect reaches NATS. Open a cluster's archive with the node's Config, and then call Start.
func Connect(ctx context.Context, options Options) (*Node, error) {
	options.Instance = options.Node + "-" + rand.Text()[:10]
	connected, err := bus.Connect(ctx, options.Options)
	if err != nil {
		return nil, err
	}
	n := &Node{options: options, bus: connected, log: options.Log, loads: make(chan struct{}, loadsAtOnce)}
	n.bus.Announce(encode(&rpc.NodeStatus{Joining: true}))
	return n, nil
}

// Config is for cluster.Open.
func (n *Node) Config() replication.Config {
	return replication.Config{Network: n.bus, Node: n.options.Node, Instance: n.options.Instance,
		PartitionCount: n.options.Partitions, MoveIn: n.options.MoveIn, CreateLogs: n.bus.EnsurePartitions,
		Unstated: n.options.unstated(), StatedSize: n.options.StoreSize, TakeRoom: n.bus.TakeRoom}
}

// Start has the node serve calls and take its share of the partitions. Address is what lacuna.nodes shows.
// It calls expel if another process takes the node's place.
func (n *Node) Start(replica *replication.Replica, handler rpc.Handler, address string, expel func(error)) error {
	n.replica, n.address = replica, address
	// A node that may not ask would never stop writing. Any other failure is tried again.
	if err := n.bus.MeasureRoom(replica.Lifetime, replica.StoreSize()); sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		return err
	}
	var serve rpc.Handler = func(ctx context.Context, request *rpc.Request, reply rpc.Sink) error {
		if _, ok := request.Body.(*rpc.Request_Status); ok {
			return reply(&rpc.Reply{Status: n.withCounts(n.status())})
		}
		return handler(ctx, request, reply)
	}
	if err := n.bus.Serve(serve.Serve); err != nil {
		return err
	}
	var ctx context.Context
	ctx, n.stop = context.WithCancel(context.Background())
	n.running.Go(func() { n.keepAnnouncing(ctx) })
	n.running.Go(func() { n.keepPlanning(ctx, expel) })
	n.running.Go(func() { n.keepCompacting(ctx) })
	n.running.Go(func() { n.keepMeasuring(ctx) })
	for partition := range n.replica.Roster().Owners {
		n.running.Go(func() { n.reconcile(ctx, partition) })
	}
	return nil
}

// AwaitService waits until every partition is served, but no longer than it takes to give up on a silent node.
func (n *Node) AwaitService(ctx context.Context) {
	every(ctx, tick/4, 2*n.options.Lease, func() bool {
		members, _ := n.members()
		return len(unservedBy(members, len(n.replica.Roster().Owners))) > 0
	})
}

// Leave hands the node's partitions to the others, if there are any, and stops. Call it before closing the engine.
func (n *Node) Leave() {
	n.leaving.Store(true)
	owns := func(r *replication.Roster) bool { return len(ownedBy(r, n.options.Node)) > 0 }
	every(context.Background(), tick, longestLeave, func() bool {
		members, _ := n.members()
		return n.replica.Replaced() == nil && owns(n.replica.Roster()) && slices.ContainsFunc(members, member.isWilling)
	})
	n.stop()
	n.running.Wait()
	if _, attentive := n.bus.Peers(); attentive == 0 || owns(n.replica.Roster()) || n.replica.Replaced() != nil {
		return
	}
	err := n.replica.ChangeRoster(n.replica.Lifetime, func(r *replication.Roster) error {
		if !owns(r) {
			delete(r.Nodes, n.options.Node)
		}
		return nil
	})
	if err != nil {
		n.log.Warn().Err(err).Msg("could not take this node off the roster")
	}
}

// Close disconnects. Call it after closing the engine.
func (n *Node) Close() { n.bus.Close() }

// started puts the ticks of all the node's goroutines together, so that the process wakes once for them.
var started = time.Now()

// every calls again at an interval for as long as it returns true, until ctx ends or, if it is not 0, limit has passed.
func every(ctx context.Context, interval, limit time.Duration, again func() bool) {
	for began := time.Now(); again() && (limit == 0 || time.Since(began) < limit); {
		if !wait.Sleep(ctx, interval-time.Since(started)%interval) {
			return
		}
	}
}

// Backup writes all that a cluster holds to a new file, from NATS alone.
func Backup(ctx context.Context, options bus.Options, file string) error {
	options.Instance, options.MustExist = "backup-"+rand.Text()[:10], true
	connected, err := bus.Connect(ctx, options)
	if err != nil {
		return err
	}
	defer connected.Close()
	return replication.Backup(ctx, connected, file)
}
