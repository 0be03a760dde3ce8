package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/server/cluster/bus"
)

// status is what a node's heartbeats carry. They are its lease.
type status struct {
	Joining, Leaving, Failed bool `json:",omitempty"`
	Address                  string
	Catalog                  uint64
	Serving                  []int
	// Loading has how far it has got with each partition that it holds and doesn't serve.
	Loading               map[int]uint64 `json:",omitempty"`
	Readings, Bytes, Sent int64
}

func (s status) encode() []byte {
	encoded, _ := json.Marshal(s) // strings and numbers always have a JSON form
	return encoded
}

func (n *Node) status() status {
	standing := n.archive.Standing()
	sent, _ := n.bus.Traffic()
	s := status{Leaving: n.leaving.Load(), Failed: n.archive.ReadOnly() != nil, Address: n.address, Loading: map[int]uint64{},
		Catalog: standing.Catalog, Readings: standing.Readings, Bytes: standing.Bytes, Sent: int64(sent)}
	for partition, holding := range standing.Partitions {
		if holding.Serving {
			s.Serving = append(s.Serving, partition)
		} else if holding.Held {
			s.Loading[partition] = holding.Applied
		}
	}
	return s
}

// keepAnnouncing waits for nothing but the clock, or a stalled log would cost the node its lease.
func (n *Node) keepAnnouncing(ctx context.Context) {
	var last []byte
	every(ctx, tick, 0, func() bool {
		if current := n.status().encode(); !slices.Equal(current, last) {
			n.bus.Announce(current)
			last = current
		}
		return true
	})
}

// member is a node of the roster, as this one sees it.
type member struct {
	name string
	status
	// heard is whether there is a status, and live whether its lease holds. Lapsed is whether
	// this node has listened long enough to say that it doesn't.
	heard, live, lapsed bool
}

// isWilling reports whether it will take more partitions.
func (m member) isWilling() bool { return m.live && !m.Joining && !m.Leaving && !m.Failed }

// members lists the roster by name, and reports whether this node can hear the others at all.
func (n *Node) members() (members []member, listening bool) {
	roster := n.archive.Roster()
	peers, attentive := n.bus.Peers()
	for _, name := range slices.Sorted(maps.Keys(roster.Nodes)) {
		m, instance := member{name: name, lapsed: attentive > n.options.Lease}, roster.Nodes[name].Instance
		if i := slices.IndexFunc(peers, func(p bus.Peer) bool { return p.Instance == instance }); instance == n.options.Instance {
			m.status, m.heard, m.live, m.lapsed = n.status(), true, true, false
		} else if i >= 0 && json.Unmarshal(peers[i].Status, &m.status) == nil {
			m.heard, m.live = true, !peers[i].Gone && peers[i].Silent < n.options.Lease
			m.lapsed = peers[i].Gone || m.lapsed && !m.live
		}
		// It may not know yet what it has lost.
		m.Serving = slices.DeleteFunc(m.Serving, func(p int) bool { return !m.live || p >= len(roster.Owners) || roster.Owners[p].Node != name })
		members = append(members, m)
	}
	return members, attentive > 0
}

func unservedBy(members []member, partitions int) (unserved []int) {
	for partition := range partitions {
		if !slices.ContainsFunc(members, func(m member) bool { return slices.Contains(m.Serving, partition) }) {
			unserved = append(unserved, partition)
		}
	}
	return unserved
}

// idleSync is how often a node reads the catalog's log when nobody says that there is news.
const idleSync = 5 * time.Second

func (n *Node) keepPlanning(ctx context.Context, expel func(error)) {
	var synced time.Time
	var trouble complaints
	every(ctx, tick, 0, func() bool {
		if time.Since(synced) > idleSync || n.isBehind() {
			trouble.note(ctx, n.log, n.archive.Sync(ctx), "could not follow the catalog")
			synced = time.Now()
		}
		if err := n.archive.Replaced(); err != nil {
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
	own := n.archive.Standing().Catalog
	peers, _ := n.bus.Peers()
	return slices.ContainsFunc(peers, func(p bus.Peer) bool {
		var s status
		return json.Unmarshal(p.Status, &s) == nil && s.Catalog > own
	})
}

// plan returns nil if this node can't tell who is there.
func (n *Node) plan() *[]string {
	roster := n.archive.Roster()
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

func ownedBy(roster *archive.Roster, node string) (partitions []int) {
	for partition, owner := range roster.Owners {
		if owner.Node == node {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}
