package watch

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
)

// timers holds an instant for each channel. Putting one off is a single store, which
// matters since nearly every reading does, and almost none ever falls due.
type timers struct {
	at []int64
	// earliest has a lower bound for each block of them.
	earliest []int64
}

const timersABlock = 256

func (t *timers) set(id archive.ChannelID, at int64) {
	for int(id) >= len(t.at) {
		t.at, t.earliest = append(t.at, slices.Repeat([]int64{catalog.Forever}, timersABlock)...), append(t.earliest, catalog.Forever)
	}
	t.at[id] = at
	t.earliest[id/timersABlock] = min(t.earliest[id/timersABlock], at)
}

// next returns an instant before which none falls due.
func (t *timers) next() int64 {
	if len(t.earliest) == 0 {
		return catalog.Forever
	}
	return slices.Min(t.earliest)
}

// take clears the timers that are due, up to about so many, and returns their channels in order.
func (t *timers) take(snapshot archive.Snapshot, stream *catalog.Relation, now int64, most int) (due []archive.Channel) {
	for block := 0; block < len(t.earliest) && len(due) < most; block++ {
		if t.earliest[block] > now {
			continue
		}
		t.earliest[block] = catalog.Forever
		for id := block * timersABlock; id < (block+1)*timersABlock; id++ {
			if t.at[id] > now {
				t.earliest[block] = min(t.earliest[block], t.at[id])
				continue
			}
			t.at[id] = catalog.Forever
			due = appendChannel(due, snapshot.Channels(stream), archive.ChannelID(id))
		}
	}
	return due
}

// appendChannel adds the one of all a stream's channels that has an id, if any does.
func appendChannel(some, all []archive.Channel, id archive.ChannelID) []archive.Channel {
	if i, found := slices.BinarySearchFunc(all, archive.Channel{ID: id}, byID); found {
		return append(some, all[i])
	}
	return some
}

func byID(a, b archive.Channel) int { return cmp.Compare(a.ID, b.ID) }

// distinct puts channels in order, once each.
func distinct(channels []archive.Channel) []archive.Channel {
	slices.SortFunc(channels, byID)
	return slices.CompactFunc(channels, func(a, b archive.Channel) bool { return a.ID == b.ID })
}

// grown returns a slice that has an element for a channel.
func grown[T any](all []T, id archive.ChannelID) []T {
	if int(id) < len(all) {
		return all
	}
	return append(all, make([]T, int(id)+1-len(all))...)
}
