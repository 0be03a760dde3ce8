package pgcatalog

import (
	"cmp"
	"slices"
	"sort"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

func init() {
	defineView(lacunaSchema, "resends", `producer text, stream text, channel jsonb, first_ts timestamptz, last_ts timestamptz,
		missing int8, first_number int8, last_number int8`, resendRows)
}

// resendRows lists the gaps that a producer can still fill, each cut to what the producer keeps.
func resendRows(s *scope, out *output) {
	handovers := map[catalog.ID][]int64{}
	for stream, channel := range s.channels(out) {
		if stream.Stream.Producers.Len() == 0 {
			continue
		}
		if handovers[stream.ID] == nil {
			handovers[stream.ID] = handoversOf(stream)
		}
		out.fail(s.addResends(out, stream, channel, handovers[stream.ID]))
	}
}

func (s *scope) addResends(out *output, stream *catalog.Relation, channel archive.Channel, handovers []int64) error {
	end := stream.ToStored(s.end())
	gaps, err := s.gapsOf(stream, channel.ID, catalog.Always, end)
	if err != nil || len(gaps) == 0 {
		return err
	}
	key, err := s.channelKey(stream, channel)
	if err != nil {
		return err
	}
	for _, whole := range gaps {
		if whole.Reason == archive.GapRetention || whole.Reason == archive.GapDeleted || whole.Reason == archive.GapUnscheduled || whole.Reason == archive.GapWrongClock {
			continue
		}
		for _, gap := range splitAtHandovers(handovers, whole) {
			status, err := s.snapshot.Status(stream, channel.ID, min(gap.Last, end))
			if err != nil {
				return err
			}
			if status.Producer == nil {
				continue
			}
			if gap, kept := gap.Clip(keptFrom(stream.Stream, status.Producer, end), catalog.Forever); kept {
				first, last := numberRange(gap)
				out.add(text(status.Producer.Name), streamName(stream), key, storedInstant(stream, gap.First), storedInstant(stream, gap.Last),
					size(gap), first, last)
			}
		}
	}
	return nil
}

// handoversOf returns, in order, the times at which a producer starts or has ended.
func handoversOf(stream *catalog.Relation) (times []int64) {
	for _, producer := range stream.Stream.Producers.All() {
		times = append(times, stream.ToStored(producer.Starts), min(stream.ToStored(producer.Ends), catalog.Forever-1)+1)
	}
	slices.Sort(times)
	return times
}

// splitAtHandovers cuts a gap at each, so that each part is one producer's.
func splitAtHandovers(handovers []int64, gap archive.Gap) (parts []archive.Gap) {
	for gap.Timed {
		next := sort.Search(len(handovers), func(i int) bool { return handovers[i] > gap.First })
		if next == len(handovers) || handovers[next] > gap.Last {
			break
		}
		count := gap.SlotsBefore(handovers[next])
		parts, gap = append(parts, gap.Slice(0, count)), gap.Slice(count, gap.Min)
	}
	return append(parts, gap)
}

// keptFrom is the oldest time that a producer still has and its stream would take. With no source_retention it may have any.
func keptFrom(stream *catalog.Stream, producer *catalog.Producer, end int64) int64 {
	kept := cmp.Or(producer.SourceRetention, stream.Retention)
	if kept == 0 {
		return catalog.Always
	}
	return end - min(kept, cmp.Or(stream.Retention, kept)).Microseconds()
}

func numberRange(gap archive.Gap) (first, last types.Value) {
	if !gap.Numbered || gap.Min == 0 || gap.Max == archive.Unbounded {
		return null, null
	}
	return number(gap.NumberAt(0)), number(gap.NumberAt(gap.Min - 1))
}
