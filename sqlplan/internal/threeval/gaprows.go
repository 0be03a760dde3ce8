package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// Where max_change gives each slot its own bounds, a gap of up to maxSlotBySlot is
// one row a slot. A longer one is cut into parts that grow with their distance
// from its ends, each with its slots' widest bounds: some hundreds of rows at most.
const (
	maxSlotBySlot = 1024
	partGrowth    = 16
)

// After this many gaps a scan stops telling their slots apart: a rare needless
// candidate is the price of working out each expression once for them all.
const maxDistinctGaps = 256

// channelGaps emits a channel's gaps, as one row if nothing in the query can tell them apart.
func (s *streamScan) channelGaps(watched *watchedChannel, gaps []archive.Gap, emit rowSink) error {
	if s.gapsSeen > maxDistinctGaps && s.slotsAreAlike() && !slices.ContainsFunc(gaps, func(gap archive.Gap) bool { return !gap.Timed || wasRemoved(gap.Reason) }) {
		all := gaps[0]
		for _, gap := range gaps[1:] {
			all.Min += gap.Min
		}
		all.Max = all.Min
		if _, err := s.findLimits(watched, all); err != nil {
			return err
		}
		return emit(s.gapRow(watched, all, nullsem.Value{}))
	}
	for _, gap := range gaps {
		if err := s.gapRows(watched, gap, nullsem.Value{}, emit); err != nil {
			return err
		}
	}
	return nil
}

// slotsAreAlike reports whether every missing slot of a channel has the same values and bounds.
func (s *streamScan) slotsAreAlike() bool {
	return !slices.ContainsFunc(s.node.Source, func(source int) bool {
		return source == s.stream.Time || source == s.stream.Sequence || s.stream.IsMeasure(source) && s.needsNeighbours(source)
	})
}

// findLimits sets limits for a gap, and reports whether they differ from slot to slot.
func (s *streamScan) findLimits(channel *watchedChannel, gap archive.Gap) (tapers bool, err error) {
	for c, source := range s.node.Source {
		if source >= 0 && s.stream.IsMeasure(source) && (s.limits[c].of.OID == 0 || s.limits[c].origin != nil || wasRemoved(gap.Reason)) {
			if s.limits[c], err = s.limitsOf(channel, source, gap.First, gap.Last, gap.Reason); err != nil {
				return false, err
			}
			tapers = tapers || s.limits[c].tapers && gap.Timed
		}
	}
	return tapers, nil
}

// gapRows emits the rows that stand for a gap's slots. Until is when its last slot ends.
func (s *streamScan) gapRows(channel *watchedChannel, gap archive.Gap, until nullsem.Value, emit rowSink) error {
	if err := s.checkServed(channel, gap); err != nil {
		return err
	}
	s.gapsSeen++
	tapers, err := s.findLimits(channel, gap)
	if err != nil {
		return err
	}
	if gap.Min != gap.Max {
		return emit(s.gapRow(channel, gap, until))
	}
	if tapers && gap.Min > 1 && s.sieve != nil && s.failsWhole(channel, gap) {
		return nil
	}
	for from := int64(0); from < gap.Min; {
		if err := s.state.tick(); err != nil {
			return err
		}
		to := from + s.partLength(gap, from, tapers)
		partUntil := until
		if to < gap.Min && gap.Timed && slices.Contains(s.node.Source, SlotUntil) {
			partUntil = s.timesOf(gap.Slice(from+1, to+1))
		}
		if err := s.emitPart(channel, gap.Slice(from, to), partUntil, emit); err != nil {
			return err
		}
		from = to
	}
	if s.state.unknowns == nil {
		return nil
	}
	return s.state.memory.Resize(int64(len(s.state.unknowns)) * rowBytes(0))
}

func (s *streamScan) emitPart(channel *watchedChannel, gap archive.Gap, until nullsem.Value, emit rowSink) error {
	if s.shortcut != nil && gap.Timed && s.isGeneric(gap) && !wasRemoved(gap.Reason) {
		if taken, err := s.shortcut.take(channel, gap); taken || err != nil {
			return err
		}
	}
	return emit(s.gapRow(channel, gap, until))
}

func (s *streamScan) isGeneric(gap archive.Gap) bool {
	return gap.Max > 1 || s.gapsSeen > maxDistinctGaps
}

// failsWhole reports whether even the widest bounds of a gap's slots fail the
// filter, as most do when a sensor is far from its alarm.
func (s *streamScan) failsWhole(channel *watchedChannel, gap archive.Gap) bool {
	if s.stream.Modulus > 0 && slices.Contains(s.node.Source, s.stream.Sequence) {
		return false
	}
	passed := exec.NewStop()
	return s.sieve(s.gapRow(channel, gap, nullsem.Value{}), func(nullsem.Row) error { return passed }) == nil
}

// partLength returns how many slots, starting at from, make the next row.
func (s *streamScan) partLength(gap archive.Gap, from int64, tapers bool) int64 {
	length := gap.Min - from
	switch {
	case gap.Min <= s.state.expandGaps && s.gapsSeen <= maxDistinctGaps, s.state.Fills && gap.Timed, tapers && gap.Min <= maxSlotBySlot:
		return 1
	case tapers:
		length = min(from, length) / partGrowth
	}
	if slices.Contains(s.node.Source, SlotUntil) {
		// The last slot ends at the next reading, not a period on.
		length = min(length, gap.Min-from-1)
	}
	if gap.Numbered && s.stream.Modulus > 0 && slices.Contains(s.node.Source, s.stream.Sequence) {
		// A Series never falls.
		length = min(length, s.stream.Modulus-gap.NumberAt(from))
	}
	return max(1, length)
}

// timesOf returns the time of a gap's slots.
func (s *streamScan) timesOf(gap archive.Gap) nullsem.Value {
	switch {
	case gap.First == gap.Last:
		return nullsem.Exact(types.NewInt(gap.First))
	case gap.Timed:
		return nullsem.NewSeries(gap.TimeAt, gap.Min)
	}
	return nullsem.Unknown(nullsem.Range(earliest(gap), types.NewInt(gap.Last)))
}

// yearOne is when year 1 begins, in microseconds since 1970.
const yearOne = -62_135_596_800 * types.MicrosPerSecond

// earliest is the lower bound on the times of a gap's slots. In a window with no start, an
// unserved channel's gap begins at the least timestamp, which is no bound worth printing.
func earliest(gap archive.Gap) types.Value {
	if gap.Reason == archive.GapUnserved && gap.First < yearOne {
		return types.Null
	}
	return types.NewInt(gap.First)
}

func (s *streamScan) gapRow(channel *watchedChannel, gap archive.Gap, until nullsem.Value) nullsem.Row {
	row := nullsem.Row{Present: nullsem.True, Copies: nullsem.Exactly(1), Slots: gap.Min, Generic: s.isGeneric(gap), Blame: s.blame(channel, max(gap.First, s.from))}
	if gap.Min != gap.Max {
		row.Copies, row.Slots = nullsem.Count{Min: gap.Min, Max: gap.Max}, 1
	}
	var id *slotID
	switch {
	case row.Generic || gap.Min != gap.Max:
	case gap.Numbered:
		id = &slotID{earliest: gap.First, latest: gap.Last, number: gap.NumberAt(0)}
	case gap.Timed:
		id = &slotID{earliest: gap.First, latest: gap.Last}
	}
	var time nullsem.Value
	if !gap.Timed {
		time = s.identified(channel, id, s.stream.Time, func() nullsem.Value { return s.timesOf(gap) })
		row.Present = nullsem.Compare(nullsem.Less|nullsem.Equal, time, nullsem.Exact(types.NewInt(s.to)))
		if s.from != catalog.Always {
			row.Present = nullsem.And(nullsem.Compare(nullsem.Greater|nullsem.Equal, time, nullsem.Exact(types.NewInt(s.from))), row.Present)
		}
	} else if slices.Contains(s.node.Source, s.stream.Time) || slices.Contains(s.node.Source, SlotFrom) {
		time = s.timesOf(gap)
	}
	values := make([]nullsem.Value, len(s.node.Source))
	for c, source := range s.node.Source {
		switch key := slices.Index(s.stream.Key, source); {
		case source == SlotUntil && !gap.Timed:
			values[c] = nullsem.Unknown(nullsem.Range(earliest(gap), until.Bounds().High))
		case source < 0:
			values[c] = slotValue(source, channel.ID, time, until)
		case key >= 0:
			values[c] = nullsem.Exact(channel.Key[key])
		case source == s.stream.Time:
			values[c] = time
		case source == s.stream.Sequence:
			values[c] = s.numbersOf(gap)
		case row.Generic && s.limits[c].origin == nil:
			if s.generic[c].IsExact() {
				s.generic[c] = s.limits[c].missing(0, 0, false)
			}
			values[c] = s.generic[c]
		default:
			values[c] = s.identified(channel, id, source, func() nullsem.Value { return s.limits[c].missing(gap.First, gap.Last, gap.Timed && gap.Max == 1) })
		}
	}
	if row = row.WithValues(values); gap.Timed && row.Slots > 1 && row.Blame != nil {
		row = row.AtTimes(gap.TimeAt)
	}
	return row
}

func (s *streamScan) numbersOf(gap archive.Gap) nullsem.Value {
	switch {
	case gap.Numbered && gap.Min == gap.Max:
		return nullsem.NewSeries(gap.NumberAt, gap.Min)
	case s.stream.Modulus > 0:
		return nullsem.Unknown(nullsem.Range(types.NewInt(0), types.NewInt(s.stream.Modulus-1)))
	}
	return nullsem.Unknown(nullsem.Bounds{})
}
