package replication

import (
	"context"
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// What a cluster keeps in the key-value area. The prefixes after the keys are followed by a relation's id.
const (
	clusterPrefix  = "cluster/"
	rosterKey      = clusterPrefix + "roster"
	storeSizeKey   = clusterPrefix + "store"
	decisionsKey   = clusterPrefix + "decisions"
	versionsPrefix = clusterPrefix + "stream/"
	sequencePrefix = clusterPrefix + "sequence/"
	pausePrefix    = clusterPrefix + "pause/"
)

// Roster says who is in a cluster, and who owns what. It travels in the catalog's log, so a
// statement that begins after a new owner's first write knows of that owner: no clock is trusted.
type Roster struct {
	Nodes map[string]Node
	// Owners has an entry for each partition.
	Owners []Owner
	// Moving is set until a single server's readings are all in the partitions' images.
	Moving bool
}

// Node is the process that now goes by a name.
type Node struct {
	Instance string
	Slot     int
}

// Owner names a partition's node, or none. Term rises with each change of hands.
type Owner struct {
	Node string
	Term uint64
}

// Give makes a node the owner of a partition.
func (r *Roster) Give(partition int, node string) {
	r.Owners[partition] = Owner{node, r.Owners[partition].Term + 1}
}

func (r *Roster) encode() []byte {
	encoded, _ := json.Marshal(r) // strings and numbers always have a JSON form
	return encoded
}

// decodedRoster spares each statement the decoding.
type decodedRoster struct {
	encoded []byte
	Roster
}

// RosterOf returns a state's roster, which must not be changed.
func (r *Replica) RosterOf(s *mvcc.State) *Roster {
	encoded := s.Entries.Get(rosterKey)
	if last := r.roster.Load(); last != nil && len(encoded) > 0 && &last.encoded[0] == &encoded[0] {
		return &last.Roster
	}
	decoded := &decodedRoster{encoded: encoded}
	if json.Unmarshal(encoded, &decoded.Roster) == nil {
		r.roster.Store(decoded)
	}
	return &decoded.Roster
}

// Roster returns the roster as this node last saw it. Don't change it.
func (r *Replica) Roster() *Roster { return r.RosterOf(r.Latest()) }

// ChangeRoster edits the roster. Edit may be called again, on a newer one.
func (r *Replica) ChangeRoster(ctx context.Context, edit func(*Roster) error) error {
	return r.Update(ctx, rosterKey, func(s *mvcc.State) ([]byte, error) {
		roster := *r.RosterOf(s)
		roster.Nodes, roster.Owners = maps.Clone(roster.Nodes), slices.Clone(roster.Owners)
		err := edit(&roster)
		return roster.encode(), err
	})
}

// Placer finds the partitions of channels, on one goroutine.
type Placer struct {
	Partitions int
	encoded    []byte
}

// PartitionOf places a channel, and is part of the format. Equal keys of different streams lie together.
func (p *Placer) PartitionOf(stream catalog.ID, key []types.Value) int {
	if p.encoded = mvcc.AppendKey(p.encoded[:0], key); len(key) == 0 {
		p.encoded = mvcc.AppendInts(p.encoded, int64(stream))
	}
	hash := fnv.New64a()
	_, _ = hash.Write(p.encoded) // it never fails
	// FNV's low bits follow the key's too closely.
	mixed := (hash.Sum64() ^ hash.Sum64()>>32) * 0x9e3779b97f4a7c15
	return int(mixed >> 32 * uint64(p.Partitions) >> 32)
}

// Position is how far a node's archive has applied the cluster's logs. It is stored with the data.
type Position struct {
	// lineage tells a cluster from any other that has had its name.
	lineage    string
	Catalog    uint64
	Partitions []Progress
}

// PositionOf returns nil for a single server's state.
func PositionOf(s *mvcc.State) *Position {
	position, _ := s.Position.(*Position)
	return position
}

// Progress is what a node has of a partition.
type Progress struct {
	// Whole is whether it has the effect of the log through applied, and Partial whether it has some of an image.
	Whole, Partial bool
	applied        uint64
	// Term is the one in which this process fenced the log, or 0. It is not stored.
	Term uint64
	// lastKept is set with Term: it is the record of the catalog's log that decided the last staged record to be applied.
	lastKept uint64
}

func (p *Position) with(partition int, h Progress) *Position {
	next := *p
	next.Partitions = slices.Clone(p.Partitions)
	next.Partitions[partition] = h
	return &next
}

// Encode is part of the format.
func (p *Position) Encode() []byte {
	encoded := mvcc.AppendInts(block.AppendBytes(nil, []byte(p.lineage)), int64(p.Catalog))
	for _, h := range p.Partitions {
		encoded = mvcc.AppendInts(mvcc.AppendFlag(mvcc.AppendFlag(encoded, h.Whole), h.Partial), int64(h.applied))
	}
	return encoded
}

func readPosition(in *block.Input) mvcc.Position {
	p := &Position{lineage: string(in.Bytes()), Catalog: uint64(in.Int())}
	for len(in.Data) > 0 {
		p.Partitions = append(p.Partitions, Progress{Whole: mvcc.ReadFlag(in), Partial: mvcc.ReadFlag(in), applied: uint64(in.Int())})
	}
	return p
}

// Versions has the numbers of some records of the catalog's log.
type Versions struct {
	// Created is when a stream was created or last emptied. What was written before is void.
	Created uint64
	// Narrowed is when it last changed so that earlier statements must not read or write it.
	Narrowed uint64
	// Loosened is when it last lost a constraint, on which earlier statements may rely as they read.
	Loosened uint64
	// Altered is when its declaration last changed at all.
	Altered uint64
}

func (s Versions) encode() []byte {
	return mvcc.EncodeInts(int64(s.Created), int64(s.Narrowed), int64(s.Loosened), int64(s.Altered))
}

// VersionsOf returns those of a stream.
func VersionsOf(s *mvcc.State, stream catalog.ID) Versions {
	in := block.Input{Data: s.Entries.Get(versionsPrefix + mvcc.IDKey(stream))}
	return Versions{uint64(in.Int()), uint64(in.Int()), uint64(in.Int()), uint64(in.Int())}
}
