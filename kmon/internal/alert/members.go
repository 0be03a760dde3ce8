package alert

import (
	"errors"
	"slices"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/kmon/internal/watch"
	"lacuna/sqlplan"
)

// member is one of an instance's channels: those that the query selects, and whose keys agree with its identity.
type member struct {
	stream  *catalog.Relation
	channel archive.ChannelID
}

// memberID is the same for a channel under any declaration of its stream.
type memberID struct {
	stream  catalog.ID
	channel archive.ChannelID
}

func (m member) id() memberID { return memberID{m.stream.ID, m.channel} }

// census answers questions about instances' channels, during one update.
type census struct {
	*watch.Update
	query *sqlplan.AlertQuery
	style *types.Style
	// indexes has a source's channels by some parts of their keys.
	indexes map[indexKey]map[string][]archive.Channel
	// keys has those of the instances in each past update that was needed.
	keys map[*watch.Update]map[string]bool
	// untied is whether a source's ties could not be computed.
	untied bool
}

type indexKey struct {
	source int
	// parts has a 1 for each part of the key that it goes by.
	parts string
	// tied is whether those are the source's tied columns instead.
	tied bool
}

func (c *census) membersOf(in *instance) ([]member, error) {
	if in.members != nil {
		return in.members, nil
	}
	if in.owner != archive.NoChannel {
		in.members = []member{{c.query.Stream, in.owner}}
		return in.members, nil
	}
	members, err := c.gather(in, c.tiedTo)
	// A table may have lost the instance's rows, or an expression may fail on a key that the query never
	// gets to. Neither shows a recovery, so every channel that could be the instance's then counts.
	if len(members) == 0 {
		members, err = c.gather(in, c.channelsOf)
	}
	in.members = members
	return members, err
}

func (c *census) gather(in *instance, channelsOf func(*instance, int) ([]archive.Channel, error)) ([]member, error) {
	members := []member{}
	for at, source := range c.query.Sources {
		channels, err := channelsOf(in, at)
		if err != nil {
			return nil, err
		}
		for _, channel := range channels {
			members = append(members, member{source.Stream, channel.ID})
		}
	}
	return members, nil
}

// tiedTo is channelsOf, less the channels that the query's tables and expressions give to other instances or to none.
func (c *census) tiedTo(in *instance, at int) ([]archive.Channel, error) {
	source := c.query.Sources[at]
	if !source.HasTies() || c.untied {
		return c.channelsOf(in, at)
	}
	values, parts := make([]types.Value, len(source.Tied)), make([]byte, len(source.Tied))
	for i, column := range source.Tied {
		if text, known := in.Identity[c.query.Columns[column].Name]; known {
			if value, err := types.Parse(source.TiedTypes[i], text, c.style); err == nil {
				values[i], parts[i] = value, 1
			}
		}
	}
	name := indexKey{at, string(parts), true}
	if c.indexes[name] == nil {
		index := map[string][]archive.Channel{}
		if err := c.query.Ties(source, c.Moment, func(channel archive.Channel, values []types.Value) {
			key := project(values, parts)
			if list := index[key]; len(list) == 0 || list[len(list)-1].ID != channel.ID {
				index[key] = append(list, channel)
			}
		}); err != nil {
			// It is not tried again for each instance.
			c.untied = true
			return nil, err
		}
		c.indexes[name] = index
	}
	return c.indexes[name][project(values, parts)], nil
}

// project returns a map's key for those values whose part is 1.
func project(values []types.Value, parts []byte) string {
	var key []byte
	for part, value := range values {
		if parts[part] == 1 {
			key = value.AppendKey(key)
		}
	}
	return string(key)
}

func (c *census) channelsOf(in *instance, at int) ([]archive.Channel, error) {
	source := c.query.Sources[at]
	key, parts := make([]types.Value, len(source.Shown)), make([]byte, len(source.Shown))
	for part, column := range source.Shown {
		if column < 0 {
			continue
		}
		if text, known := in.Identity[c.query.Columns[column].Name]; known {
			// A value that the key's type can't hold stays NULL, and matches no channel.
			key[part], _ = types.Parse(source.Stream.Columns[source.Stream.Stream.Key[part]].Type, text, c.style)
			parts[part] = 1
		}
	}
	if !slices.ContainsFunc(key, types.Value.IsNull) {
		if channel, ok := c.Snapshot.Channel(source.Stream, key); ok {
			return source.Select([]archive.Channel{channel})
		}
		return nil, nil
	}
	name := indexKey{at, string(parts), false}
	if c.indexes[name] == nil {
		selected, err := source.Select(c.Snapshot.Channels(source.Stream))
		if err != nil {
			return nil, err
		}
		index := map[string][]archive.Channel{}
		for _, channel := range selected {
			shown := project(channel.Key, parts)
			index[shown] = append(index[shown], channel)
		}
		c.indexes[name] = index
	}
	return c.indexes[name][project(key, parts)], nil
}

// newest returns the time of a channel's newest reading, or catalog.Always if it has none or is not served.
func (c *census) newest(m member) (at int64, served bool, _ error) {
	if c.Snapshot.Unserved(m.stream, m.channel) != nil {
		return catalog.Always, false, nil //nolint:nilerr // served says so
	}
	known, found, err := c.Snapshot.KnownBefore(m.stream, m.channel, -1, m.stream.ToStored(c.At.UnixMicro()))
	if !found {
		known.Time = catalog.Always
	}
	return known.Time, true, err
}

// lastGap returns when the last gap in the window began, on an instance's only channel. It is empty if that can't be said.
func (c *census) lastGap(in *instance) string {
	members, err := c.membersOf(in)
	if err != nil || len(members) != 1 {
		return ""
	}
	stream, from := members[0].stream, catalog.Always
	if length, _ := c.query.Window(c.At); length > 0 {
		from = stream.ToStored(c.At.UnixMicro() - length - schedule.MostHeld(stream.Stream))
	}
	now := stream.ToStored(c.At.UnixMicro())
	due, err := c.Snapshot.Due(stream, members[0].channel, schedule.Window{From: from, To: now, End: now, Queried: true, Open: true})
	if err != nil || len(due.Gaps) == 0 {
		return ""
	}
	return plainText(builtin.AppendJSON(nil, stream.Columns[stream.Stream.Time].Type, types.NewInt(due.Gaps[len(due.Gaps)-1].First), c.style))
}

// mark notes the newest reading of each of an instance's channels, and returns the newest of all.
func (c *census) mark(in *instance) (newest int64, _ error) {
	members, err := c.membersOf(in)
	if err != nil {
		return 0, err
	}
	if newest = catalog.Always; in.marks == nil {
		in.marks = make(map[memberID]int64, len(members))
	}
	for _, m := range members {
		at, served, err := c.newest(m)
		if err != nil {
			return 0, err
		}
		// One that can't be read may have reported anything so far.
		if !served {
			at = m.stream.ToStored(c.At.UnixMicro())
		}
		in.marks[m.id()], newest = at, max(newest, at)
	}
	return newest, nil
}

func (c *census) isRetired(m member) (bool, error) {
	if s := m.stream.Stream; s.RetireAfter == 0 && s.Producers.Len() == 0 && s.Expectations.Len() == 0 {
		return false, nil
	}
	status, err := c.Snapshot.Tolerant().Status(m.stream, m.channel, m.stream.ToStored(c.At.UnixMicro()))
	return status.Retired, err
}

// allRetired reports whether an instance has channels, and all are retired.
func (c *census) allRetired(in *instance) (bool, error) {
	members, err := c.membersOf(in)
	for _, m := range members {
		if gone, err := c.isRetired(m); !gone || err != nil {
			return false, err
		}
	}
	return len(members) > 0, err
}

// allReported reports whether each of an instance's channels has reported since it was marked, or is retired.
func (c *census) allReported(in *instance) (bool, error) {
	members, err := c.membersOf(in)
	for _, m := range members {
		at, served, err := c.newest(m)
		if mark, marked := in.marks[m.id()]; err == nil && served && (at > mark || !marked) {
			continue
		}
		if gone, otherErr := c.isRetired(m); !gone || err != nil || otherErr != nil {
			return false, errors.Join(err, otherErr)
		}
	}
	return err == nil, err
}

// nextReadingBy returns by when the next reading must come, on those of an instance's channels that have not
// reported since its row was certain, and whose period is longer than the window. It is 0 if none is still due.
func (c *census) nextReadingBy(in *instance) (by int64, _ error) {
	length, _ := c.query.Window(c.At)
	if length == 0 || in.Certain == 0 {
		return 0, nil
	}
	members, err := c.membersOf(in)
	for _, m := range members {
		at, served, err := c.newest(m)
		if err != nil {
			return 0, err
		} else if mark, marked := in.marks[m.id()]; !served || !marked || at > mark || at == catalog.Always {
			continue
		}
		status, err := c.Snapshot.Status(m.stream, m.channel, at)
		if err != nil {
			return 0, err
		} else if period := status.Period.Microseconds(); period > length {
			by = max(by, m.stream.FromStored(at)+period+schedule.MostHeld(m.stream.Stream))
		}
	}
	if by < c.At.UnixMicro() {
		by = 0
	}
	return by, err
}
