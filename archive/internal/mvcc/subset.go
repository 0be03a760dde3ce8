package mvcc

import (
	"cmp"
	"math"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
)

// AddChannel makes a channel one that has been seen, if it isn't.
func (d *Draft) AddChannel(id archive.ChannelID) {
	if d.Parts.Get(uint32(id)) == nil {
		d.Set(uint32(id), series.Series{}, d.Def.Registry.newState(id))
		d.Volume += BytesPerChannel
	}
}

// IsEmpty reports whether a channel, if it is there at all, has nothing but its key.
func (p *Part) IsEmpty() bool {
	return p == nil || p.Rows.Count() == 0 && p.Channel != nil && p.Channel.equal(&ChannelState{})
}

// WithoutReadings returns the state for one who is to read no channels in its streams.
func (s *State) WithoutReadings() *State {
	hollow := *s
	hollow.hollow = true
	return &hollow
}

// Translate gives the channels of another archive this content's ids.
func (c *Content) Translate(channels []archive.Channel) []archive.Channel {
	translated := make([]archive.Channel, len(channels))
	for i, channel := range channels {
		id, known := c.Def.Registry.Find(channel.Key)
		if !known {
			id = c.Def.Registry.Register(channel.Key, math.MaxInt)
		}
		translated[i] = archive.Channel{ID: id, Key: channel.Key}
	}
	return translated
}

// Only returns a stream with just the given channels.
func (c *Content) Only(channels []archive.Channel) *Content {
	some := &Content{Def: c.Def, Version: c.Version, Listing: &Listing{closed: true}, whole: cmp.Or(c.whole, c)}
	some.Listing.once.Do(func() {
		some.Listing.channels = slices.SortedFunc(slices.Values(channels), func(a, b archive.Channel) int { return cmp.Compare(a.ID, b.ID) })
	})
	edit := &trie.Edit{}
	for _, channel := range channels {
		if p := c.Parts.Get(uint32(channel.ID)); p != nil {
			some.Parts, some.Count, some.Channels = some.Parts.Set(edit, uint32(channel.ID), p), some.Count+p.Rows.Count(), some.Channels+1
		}
	}
	return some
}

// hides reports whether a channel is one that Only left out.
func (l *Listing) hides(id archive.ChannelID) bool {
	if !l.closed {
		return false
	}
	_, listed := slices.BinarySearchFunc(l.channels, id, func(c archive.Channel, id archive.ChannelID) int { return cmp.Compare(c.ID, id) })
	return !listed
}

// With returns the state with one content replaced.
func (s *State) With(c *Content) *State {
	next := *s
	next.Contents = next.Contents.Set(nil, uint32(c.Def.Relation.ID), c)
	return &next
}

// Redefined returns the same rows under another declaration.
func (c *Content) Redefined(def *Definition) *Content {
	redeclared := *c
	redeclared.Def, redeclared.Listing = def, &Listing{}
	return &redeclared
}
