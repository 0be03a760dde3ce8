package archive

import (
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// What a cluster keeps in the key-value area. All but the first are followed by a relation's id.
const (
	clusterPrefix  = "cluster/"
	rosterKey      = clusterPrefix + "roster"
	stampPrefix    = clusterPrefix + "stream/"
	sequencePrefix = clusterPrefix + "sequence/"
	pausePrefix    = clusterPrefix + "pause/"
)

// MaxNodes bounds a cluster. A node takes only the object ids and row ids that leave its slot as remainder.
const MaxNodes = 64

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

// rosterOf returns a state's roster, which must not be changed.
func (m *member) rosterOf(s *state) *Roster {
	encoded := s.entries[rosterKey]
	if last := m.roster.Load(); last != nil && len(encoded) > 0 && &last.encoded[0] == &encoded[0] {
		return &last.Roster
	}
	decoded := &decodedRoster{encoded: encoded}
	if json.Unmarshal(encoded, &decoded.Roster) == nil {
		m.roster.Store(decoded)
	}
	return &decoded.Roster
}

// Roster returns the roster as this node last saw it. Don't change it.
func (a *Archive) Roster() *Roster { return a.member.rosterOf(a.latest.Load()) }

// ChangeRoster edits the roster. Edit may be called again, on a newer one.
func (a *Archive) ChangeRoster(edit func(*Roster) error) error {
	return a.member.update(rosterKey, func(s *state) ([]byte, error) {
		roster := *a.member.rosterOf(s)
		roster.Nodes, roster.Owners = maps.Clone(roster.Nodes), slices.Clone(roster.Owners)
		err := edit(&roster)
		return roster.encode(), err
	})
}

// partitionOf places a channel, and is part of the format. Equal keys of different streams lie together.
func partitionOf(stream catalog.ID, key []types.Value, partitions int) int {
	var buffer [64]byte
	encoded := appendKey(buffer[:0], key)
	if len(key) == 0 {
		encoded = appendInts(encoded, int64(stream))
	}
	hash := fnv.New64a()
	_, _ = hash.Write(encoded) // it never fails
	// FNV's low bits follow the key's too closely.
	mixed := (hash.Sum64() ^ hash.Sum64()>>32) * 0x9e3779b97f4a7c15
	return int(mixed >> 32 * uint64(partitions) >> 32)
}

// placement is where a node's archive stands in the cluster's logs. It is stored with the data.
type placement struct {
	// lineage tells a cluster from any other that has had its name.
	lineage    string
	catalog    uint64
	partitions []holding
}

// holding is what a node has of a partition.
type holding struct {
	// whole is whether it has the effect of the log through applied, and partial whether it has some of an image.
	whole, partial bool
	applied        uint64
	// term is the one in which this process fenced the log, or 0. It is not stored.
	term uint64
}

func (p *placement) with(partition int, h holding) *placement {
	next := *p
	next.partitions = slices.Clone(p.partitions)
	next.partitions[partition] = h
	return &next
}

// encode returns nil for nil.
func (p *placement) encode() []byte {
	if p == nil {
		return nil
	}
	encoded := appendInts(block.AppendBytes(nil, []byte(p.lineage)), int64(p.catalog))
	for _, h := range p.partitions {
		encoded = appendInts(appendFlag(appendFlag(encoded, h.whole), h.partial), int64(h.applied))
	}
	return encoded
}

func readPlacement(in *block.Input) *placement {
	p := &placement{lineage: string(in.Bytes()), catalog: uint64(in.Int())}
	for len(in.Data) > 0 {
		p.partitions = append(p.partitions, holding{whole: readFlag(in), partial: readFlag(in), applied: uint64(in.Int())})
	}
	return p
}

// stamp has the numbers of some records of the catalog's log.
type stamp struct {
	// born is when a stream was created or last emptied. What was written before is void.
	born uint64
	// narrowed is when it last changed so that earlier statements must not read or write it.
	narrowed uint64
	// loosened is when it last lost a constraint, on which earlier statements may rely as they read.
	loosened uint64
	// altered is when its declaration last changed at all.
	altered uint64
}

func (s stamp) encode() []byte {
	return encodeInts(int64(s.born), int64(s.narrowed), int64(s.loosened), int64(s.altered))
}

func (s *state) stamp(stream catalog.ID) stamp {
	in := block.Input{Data: s.entries[stampPrefix+idKey(stream)]}
	return stamp{uint64(in.Int()), uint64(in.Int()), uint64(in.Int()), uint64(in.Int())}
}
