package pgcatalog

import (
	"cmp"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

func init() {
	defineView(lacunaSchema, "gaps", `stream text, channel jsonb, first_ts timestamptz, last_ts timestamptz,
		missing int8, reason text, recoverable bool`, gapRows)
	defineView(lacunaSchema, "channels", `stream text, channel jsonb, producer text, live bool, first_ts timestamptz,
		last_ts timestamptz, expected int8, received int8, coverage numeric, period interval, observed_period interval,
		schedule text`,
		channelRows)
}

// pending is the reason shown for a slot that is still within its stream's grace.
const pending archive.GapReason = "pending"

// observedReadings is how many of a channel's last readings its observed period is taken from.
const observedReadings = 64

// end is the time that the lacuna schema takes as the present.
func (s *scope) end() int64 {
	if end, ok := s.conn.HistoryEnd(); ok {
		return end
	}
	return s.env.TransactionStart.UnixMicro()
}

// streamName leaves out the usual schema, whatever the search path, so that it can be compared with a constant.
func streamName(stream *catalog.Relation) types.Value {
	return text(either(stream.Schema == "public", "", stream.Schema+".") + stream.Name)
}

func (s *scope) channelKey(stream *catalog.Relation, channel archive.Channel) (types.Value, error) {
	members := make([]types.JSONMember, len(channel.Key))
	for i, index := range stream.Stream.Key {
		column := stream.Columns[index]
		value, err := types.ParseJSON(string(builtin.AppendJSON(nil, column.Type, channel.Key[i], s.env.Style)))
		if err != nil {
			return null, err
		}
		members[i] = types.JSONMember{Key: column.Name, Value: value}
	}
	return types.NewObject(types.NewJSONObject(members)), nil
}

// gapsOf returns a channel's gaps in [from, to] as its schedule gives them, whatever the doubt about their sizes and times.
func (s *scope) gapsOf(stream *catalog.Relation, channel archive.ChannelID, from, to int64) ([]archive.Gap, error) {
	gaps, err := s.snapshot.Gaps(stream, channel, from, to)
	for i := range gaps {
		gaps[i] = gaps[i].Nominal()
	}
	return slices.DeleteFunc(gaps, func(gap archive.Gap) bool { return gap.Max == 0 }), err
}

// storedInstant returns a time of a stream as a timestamptz.
func storedInstant(stream *catalog.Relation, t int64) types.Value {
	if -archive.Horizon < t && t < archive.Horizon {
		t = stream.FromStored(t)
	}
	return instant(t)
}

// size is NULL for a gap of unknown size.
func size(gap archive.Gap) types.Value {
	return when(gap.Max != archive.Unbounded, number(gap.Likely()))
}

func gapRows(s *scope, out *output) {
	for stream, channel := range s.channels(out) {
		end := stream.ToStored(s.end())
		gaps, err := s.gapsOf(stream, channel.ID, catalog.Always, end)
		if out.fail(err) || len(gaps) == 0 {
			continue
		}
		key, err := s.channelKey(stream, channel)
		out.fail(err)
		name := streamName(stream)
		for _, whole := range gaps {
			for _, gap := range splitPending(stream.Stream, whole, end) {
				recoverable, err := s.recoverable(stream, channel, gap, end)
				out.fail(err)
				out.add(name, key, storedInstant(stream, gap.First), storedInstant(stream, gap.Last), size(gap), text(string(gap.Reason)), recoverable)
			}
		}
	}
}

// splitPending sets apart the slots of a gap that may still be on their way.
func splitPending(stream *catalog.Stream, gap archive.Gap, end int64) []archive.Gap {
	overdue := end - schedule.Grace(stream, gap.Period).Microseconds()
	switch {
	case gap.Last <= overdue || gap.Reason == archive.GapDeleted || gap.Reason == archive.GapRetention || gap.Reason == archive.GapUnscheduled:
	case gap.First > overdue:
		gap.Reason = pending
	case gap.Timed:
		count := gap.SlotsBefore(overdue + 1)
		recent := gap.Slice(count, gap.Min)
		recent.Reason = pending
		return []archive.Gap{gap.Slice(0, count), recent}
	}
	return []archive.Gap{gap}
}

// recoverable says whether some of a gap can still be sent again, or is NULL if nothing declared tells.
func (s *scope) recoverable(stream *catalog.Relation, channel archive.Channel, gap archive.Gap, end int64) (types.Value, error) {
	if gap.Reason == archive.GapRetention {
		return flag(false), nil
	}
	if stream.Stream.Producers.Len() == 0 {
		return null, nil
	}
	status, err := s.snapshot.Status(stream, channel.ID, min(gap.Last, end))
	if err != nil || status.Producer == nil || status.Producer.SourceRetention == 0 {
		return null, err
	}
	kept := status.Producer.SourceRetention
	kept = min(kept, cmp.Or(stream.Stream.Retention, kept))
	return flag(gap.Last >= end-kept.Microseconds()), nil
}

func channelRows(s *scope, out *output) {
	for stream, channel := range s.channels(out) {
		out.fail(s.addChannel(out, stream, channel))
	}
}

func (s *scope) addChannel(out *output, stream *catalog.Relation, channel archive.Channel) error {
	end := stream.ToStored(s.end())
	key, keyErr := s.channelKey(stream, channel)
	status, statusErr := s.snapshot.Status(stream, channel.ID, end)
	summary, summaryErr := s.snapshot.Summarize(stream, channel.ID, catalog.Always, end, nil)
	gaps, gapsErr := s.gapsOf(stream, channel.ID, catalog.Always, end)
	observed, observedErr := s.observedPeriod(stream, channel, end)
	if err := cmp.Or(keyErr, statusErr, summaryErr, gapsErr, observedErr); err != nil {
		return err
	}
	// A gap of unknown size counts as its least.
	expected := summary.Received
	for _, gap := range gaps {
		expected += min(gap.Likely(), archive.Unbounded-expected)
	}
	share := coverage(summary.Received, expected)
	// With a counter, such a gap is no more than a restart or the time since the last reading.
	if stream.Stream.Sequence < 0 && slices.ContainsFunc(gaps, func(gap archive.Gap) bool { return gap.Max == archive.Unbounded }) {
		share = null
	}
	producer := null
	if status.Producer != nil {
		producer = text(status.Producer.Name)
	}
	heard := summary.Received > 0
	out.add(streamName(stream), key, producer, flag(status.Live), when(heard, storedInstant(stream, summary.First)),
		when(heard, storedInstant(stream, summary.Last)), number(expected), number(summary.Received), share,
		interval(status.Period), interval(observed), text(string(status.Schedule)))
	return nil
}

// coverage has four decimals, and is 1 only if nothing is missing.
func coverage(received, expected int64) types.Value {
	if expected == 0 {
		return null
	}
	const decimals, whole = 4, 10_000
	share := int64(float64(received)/float64(expected)*whole + 0.5)
	if received < expected {
		share = min(share, whole-1)
	}
	return types.NewObject(types.NewDecimal(share, decimals).TrimScale())
}

// observedPeriod is the median time between a channel's last readings, which gaps and strays don't move.
func (s *scope) observedPeriod(stream *catalog.Relation, channel archive.Channel, end int64) (time.Duration, error) {
	last, err := s.snapshot.LastReadings(stream, channel.ID, end, observedReadings, []int{stream.Stream.Time})
	if err != nil || last == nil {
		return 0, err
	}
	return micros(medianStep(last.Cols[0].Ints)), nil
}
