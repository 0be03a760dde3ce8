package archive

import (
	"cmp"
	"context"
	"math"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
)

// Share is those of some channels that are in one place.
type Share struct {
	Node     string
	Channels []Channel
	Unserved bool
	// Here is set if they are on this node, or not served. In it the stream has just these channels.
	Here *snap

	spread *spread
	home   *home
	stream catalog.ID
}

// Shares divides a stream's channels by where they are, in a fixed order. It is for a Spread snapshot.
func (s *snap) shares(stream *catalog.Relation, channels []Channel) ([]Share, error) {
	shares, err := s.divide(stream, channels)
	for i := 0; i < len(shares) && err == nil; i++ {
		switch share := &shares[i]; {
		case share.Unserved:
			data, _ := s.state()
			share.Here = s.variant(data.with(data.content(stream.ID).only(share.Channels)), true)
		case share.home.here != nil:
			var c *content
			if c, err = share.local(); err == nil {
				share.Here = s.archive.snapshotOf(share.home.here.state.with(c.only(c.translate(share.Channels))))
			}
		}
	}
	return shares, err
}

// divide is Shares with no Here.
func (s *snap) divide(stream *catalog.Relation, channels []Channel) (shares []Share, err error) {
	p := s.spread.Load()
	if _, err := s.stream(stream); err != nil {
		return nil, err
	}
	partitions, first := make([]int, len(channels)), map[*home]int{}
	for i, channel := range channels {
		partitions[i] = partitionOf(stream.ID, channel.Key, len(p.member.tending))
	}
	for i, h := range p.homesOf(partitions) {
		if h.why != nil && !s.tolerant {
			return nil, new(*h.why)
		}
		at, seen := first[h]
		if !seen {
			at, first[h] = len(shares), len(shares)
			shares = append(shares, Share{Node: h.node, Unserved: h.why != nil, spread: p, home: h, stream: stream.ID})
		}
		shares[at].Channels = append(shares[at].Channels, channels[i])
	}
	return shares, nil
}

// local returns the stream as this node has pinned it.
func (share Share) local() (*content, error) {
	return share.home.here.state.streamFor(share.spread.request(opAsk, share.home, share.stream))
}

// Run has the share's node call Options.Work, and gives reply the frames that it sends.
func (share Share) Run(ctx context.Context, work []byte, reply func(frame []byte) error) error {
	return share.read(ctx, opWork, work, reply)
}

func (share Share) read(ctx context.Context, what op, body []byte, reply func([]byte) error) error {
	return share.spread.read(ctx, share.home, what, share.stream, append(appendChannels(nil, share.Channels), body...), reply)
}

func appendChannels(dst []byte, channels []Channel) []byte {
	dst = block.AppendCount(dst, len(channels))
	for _, channel := range channels {
		dst = appendValues(append(dst, 0), channel.Key) // so that even an empty key takes room
	}
	return dst
}

// readChannels gives another node's channels this one's ids.
func (c *content) readChannels(in *block.Input) []Channel {
	channels := make([]Channel, in.Count(len(in.Data)))
	for i := range channels {
		in.Take(1)
		if channels[i].Key = readKey(in, c.def.relation); in.Err() != nil {
			return nil
		}
	}
	return c.translate(channels)
}

func (c *content) translate(channels []Channel) []Channel {
	translated := make([]Channel, len(channels))
	for i, channel := range channels {
		id, known := c.def.registry.find(channel.Key)
		if !known {
			id = c.def.registry.register(channel.Key, math.MaxInt)
		}
		translated[i] = Channel{id, channel.Key}
	}
	return translated
}

// only returns a stream with just the given channels.
func (c *content) only(channels []Channel) *content {
	some := &content{def: c.def, version: c.version, listing: &listing{closed: true}, whole: cmp.Or(c.whole, c)}
	some.listing.once.Do(func() {
		some.listing.channels = slices.SortedFunc(slices.Values(channels), func(a, b Channel) int { return cmp.Compare(a.ID, b.ID) })
	})
	edit := &trie.Edit{}
	for _, channel := range channels {
		if p := c.parts.Get(uint32(channel.ID)); p != nil {
			some.parts, some.count, some.channels = some.parts.Set(edit, uint32(channel.ID), p), some.count+p.rows.Count(), some.channels+1
		}
	}
	return some
}

// hides reports whether a channel is one that only left out.
func (l *listing) hides(id ChannelID) bool {
	if !l.closed {
		return false
	}
	_, listed := slices.BinarySearchFunc(l.channels, id, func(c Channel, id ChannelID) int { return cmp.Compare(c.ID, id) })
	return !listed
}

func (s *state) with(c *content) *state {
	next := *s
	next.contents = next.contents.Set(nil, uint32(c.def.relation.ID), c)
	return &next
}

// Owners finds the nodes that hold a stream's channels, so that work can be run there.
type Owners interface {
	// Shares divides channels by owner, in a fixed order.
	Shares(snapshot Snapshot, stream *catalog.Relation, channels []Channel) ([]Share, error)
}

// Shares implements Owners.
func (a *Archive) Shares(snapshot Snapshot, stream *catalog.Relation, channels []Channel) ([]Share, error) {
	return snapshot.shares(stream, channels)
}
