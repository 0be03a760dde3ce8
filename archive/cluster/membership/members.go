package membership

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"lacuna/archive/cluster/bus"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
)

// encode makes what a node's heartbeats carry. They are its lease.
func encode(status *rpc.NodeStatus) []byte {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(status) // only an address that is not UTF-8 could fail
	return encoded
}

// status has all but the counts, which take longer to find.
func (n *Node) status() *rpc.NodeStatus {
	s := &rpc.NodeStatus{Leaving: n.leaving.Load(), Failed: n.replica.Local.ReadOnly() != nil, Address: n.address, Loading: map[uint32]uint64{}}
	for partition := range n.replica.Partitions.Count() {
		if held := n.replica.Partitions.StatusOf(partition); held.Serving {
			s.Serving = append(s.Serving, uint32(partition))
		} else if held.Held {
			s.Loading[uint32(partition)] = held.Applied
		}
	}
	return s
}

func (n *Node) withCounts(s *rpc.NodeStatus) *rpc.NodeStatus {
	applied := n.replica.Status()
	sent, _ := n.bus.Traffic()
	s.Catalog, s.Readings, s.Bytes, s.Sent = applied.Catalog, applied.Readings, applied.Bytes, int64(sent)
	return s
}

// countInterval is how often a node tells the others its counts, unless it has more to tell.
const countInterval = time.Second

// keepAnnouncing waits for nothing but the clock, or a stalled log would cost the node its lease.
func (n *Node) keepAnnouncing(ctx context.Context) {
	var last []byte
	var roster *replication.Roster
	var announced time.Time
	every(ctx, tick, 0, func() bool {
		status := n.status()
		if current := encode(status); !slices.Equal(current, last) || n.replica.Roster() != roster || time.Since(announced) > countInterval {
			last, roster, announced = current, n.replica.Roster(), time.Now()
			n.bus.Announce(encode(n.withCounts(status)))
		}
		return true
	})
}

// member is a node of the roster, as this one sees it.
type member struct {
	name string
	*rpc.NodeStatus
	// serving is Serving, less what the roster has since given to others.
	serving []int
	// heard is whether there is a status, and live whether its lease holds. Lapsed is whether
	// this node has listened long enough to say that it doesn't.
	heard, live, lapsed bool
}

// isWilling reports whether it will take more partitions.
func (m member) isWilling() bool { return m.live && !m.Joining && !m.Leaving && !m.Failed }

// members lists the roster by name, and reports whether this node can hear the others at all.
func (n *Node) members() (members []member, listening bool) {
	roster := n.replica.Roster()
	peers, attentive := n.bus.Peers()
	for _, name := range slices.Sorted(maps.Keys(roster.Nodes)) {
		m, instance := member{NodeStatus: &rpc.NodeStatus{}, name: name, lapsed: attentive > n.options.Lease}, roster.Nodes[name].Instance
		if i := slices.IndexFunc(peers, func(p bus.Peer) bool { return p.Instance == instance }); instance == n.options.Instance {
			m.NodeStatus, m.heard, m.live, m.lapsed = n.status(), true, true, false
		} else if i >= 0 && proto.Unmarshal(peers[i].Status, m.NodeStatus) == nil {
			m.heard, m.live = true, !peers[i].Gone && peers[i].Silent < n.options.Lease
			m.lapsed = peers[i].Gone || m.lapsed && !m.live
		}
		m.serving = slices.DeleteFunc(rpc.Ints[int](m.Serving), func(p int) bool { return !m.live || p >= len(roster.Owners) || roster.Owners[p].Node != name })
		members = append(members, m)
	}
	return members, attentive > 0
}

func unservedBy(members []member, partitions int) (unserved []int) {
	for partition := range partitions {
		if !slices.ContainsFunc(members, func(m member) bool { return slices.Contains(m.serving, partition) }) {
			unserved = append(unserved, partition)
		}
	}
	return unserved
}

// idleSync is how often a node reads the catalog's log when nobody says that there is news.
const idleSync = 5 * time.Second

func (n *Node) keepPlanning(ctx context.Context, expel func(error)) {
	var synced time.Time
	var failures failureLog
	every(ctx, tick, 0, func() bool {
		if time.Since(synced) > idleSync || n.isBehind() {
			failures.note(ctx, n.log, n.replica.Sync(ctx), "could not follow the catalog")
			synced = time.Now()
		}
		if err := n.replica.Replaced(); err != nil {
			expel(err)
			return false
		}
		n.planned.Store(n.plan())
		return true
	})
	n.planned.Store(nil)
}

// isBehind reports whether some process has more of the catalog's log.
func (n *Node) isBehind() bool {
	own := replication.PositionOf(n.replica.Latest()).Catalog
	peers, _ := n.bus.Peers()
	return slices.ContainsFunc(peers, func(p bus.Peer) bool {
		var s rpc.NodeStatus
		return proto.Unmarshal(p.Status, &s) == nil && s.Catalog > own
	})
}

// plan returns nil if this node can't tell who is there.
func (n *Node) plan() *[]string {
	roster := n.replica.Roster()
	members, listening := n.members()
	var holders []string
	for _, m := range members {
		// One that is starting, or may only seem silent, keeps its share for now.
		if m.isWilling() || !m.lapsed && !m.Leaving && !m.Failed && len(ownedBy(roster, m.name)) > 0 {
			holders = append(holders, m.name)
		}
	}
	if !listening || roster.Moving || len(holders) == 0 {
		return nil
	}
	return new(balance(roster.Owners, holders))
}

func ownedBy(roster *replication.Roster, node string) (partitions []int) {
	for partition, owner := range roster.Owners {
		if owner.Node == node {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}
