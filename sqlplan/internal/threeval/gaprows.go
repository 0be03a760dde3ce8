package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/streamview"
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

// Slots that may each be more than this many periods from their nominal times are not worth telling apart.
const maxSlack = 256

// channelGaps emits a channel's gaps, as one row if nothing in the query can tell them apart.
func (s *streamScan) channelGaps(viewed *streamview.Channel, gaps []archive.Gap, emit rowSink) error {
	if s.gapsSeen > maxDistinctGaps && s.slotsAreAlike() && areAlike(gaps) {
		all := gaps[0]
		for i := range gaps[1:] {
			all.Min, all.Max = all.Min+gaps[i+1].Min, all.Max+gaps[i+1].Max
		}
		if _, err := s.findLimits(viewed, all); err != nil {
			return err
		}
		return emit(s.gapRow(viewed, all))
	}
	for _, gap := range gaps {
		if err := s.gapRows(viewed, gap, emit); err != nil {
			return err
		}
	}
	return nil
}

func areAlike(gaps []archive.Gap) bool {
	for i := range gaps {
		if !gaps[i].Spaced() || streamview.WasRemoved(gaps[i].Reason) {
			return false
		}
	}
	return true
}

// slotsAreAlike reports whether every missing slot of a channel has the same values and bounds.
func (s *streamScan) slotsAreAlike() bool {
	return !slices.ContainsFunc(s.node.Source, func(source int) bool {
		return source == s.Stream.Time || source == s.Stream.Sequence || s.declarations.Vary(source)
	})
}

// findLimits sets limits for a gap, and reports whether they differ from slot to slot.
func (s *streamScan) findLimits(channel *streamview.Channel, gap archive.Gap) (tapers bool, err error) {
	for c, source := range s.node.Source {
		if s.Stream.IsMeasure(source) && (s.limits[c].Type.OID == 0 || s.limits[c].Origin != nil || streamview.WasRemoved(gap.Reason)) {
			if s.limits[c], err = s.declarations.Limits(channel, source, gap.First, gap.Last, gap.Reason); err != nil {
				return false, err
			}
			tapers = tapers || s.limits[c].MaxChangePer > 0 && gap.Spaced()
		}
	}
	return tapers, nil
}

// gapRows emits the rows that stand for a gap's slots.
func (s *streamScan) gapRows(channel *streamview.Channel, gap archive.Gap, emit rowSink) error {
	if err := s.checkServed(channel, gap); err != nil {
		return err
	}
	s.gapsSeen++
	if s.Explain(gap); gap.Spaced() && gap.Slack()/maxSlack > gap.Period.Microseconds() && !gap.Numbered {
		gap = gap.Loose(gap.Min, gap.Max)
	}
	tapers, err := s.findLimits(channel, gap)
	if err != nil {
		return err
	}
	if gap.Min != gap.Max && !gap.Spaced() {
		return emit(s.gapRow(channel, gap))
	}
	if tapers && gap.Max > 1 && s.sieve != nil && s.failsWhole(channel, gap) {
		return nil
	}
	for from := int64(0); from < gap.Max; {
		if err := s.state.tick(); err != nil {
			return err
		}
		to := from + s.partLength(gap, from, tapers)
		if err := s.emitPart(channel, gap.Slice(from, to), emit); err != nil {
			return err
		}
		from = to
	}
	if s.state.unknowns == nil {
		return nil
	}
	return s.state.memory.Resize(int64(len(s.state.unknowns)) * rowBytes(0))
}

func (s *streamScan) emitPart(channel *streamview.Channel, gap archive.Gap, emit rowSink) error {
	if s.folder != nil && gap.Spaced() && s.isGeneric(gap) && !streamview.WasRemoved(gap.Reason) {
		if taken, err := s.folder.take(s, channel, gap); taken || err != nil {
			return err
		}
	}
	return emit(s.gapRow(channel, gap))
}

func (s *streamScan) isGeneric(gap archive.Gap) bool {
	return gap.Max > 1 || s.gapsSeen > maxDistinctGaps
}

// failsWhole reports whether even the widest bounds of a gap's slots fail the
// filter, as most do when a sensor is far from its alarm.
func (s *streamScan) failsWhole(channel *streamview.Channel, gap archive.Gap) bool {
	if s.Stream.Modulus > 0 && slices.Contains(s.node.Source, s.Stream.Sequence) {
		return false
	}
	passed := exec.NewStop()
	return s.sieve(s.gapRow(channel, gap), func(nullsem.Row) error { return passed }) == nil
}

// partLength returns how many slots, starting at from, make the next row. They all must exist, or none need.
func (s *streamScan) partLength(gap archive.Gap, from int64, tapers bool) int64 {
	length := gap.Max - from
	switch {
	case gap.Max <= s.state.expandGaps && s.gapsSeen <= maxDistinctGaps, s.state.Fills && gap.Spaced(), tapers && gap.Max <= maxSlotBySlot:
		return 1
	case tapers:
		length = min(from, length) / partGrowth
	}
	end := gap.Max
	if from < gap.Min {
		end = gap.Min
	}
	if gap.Numbered && s.Stream.Modulus > 0 && slices.Contains(s.node.Source, s.Stream.Sequence) {
		// A Series never falls.
		length = min(length, s.Stream.Modulus-gap.NumberAt(from))
	}
	return max(1, min(length, end-from))
}

// timesOf returns the time of a gap's slots.
func (s *streamScan) timesOf(channel *streamview.Channel, gap archive.Gap) nullsem.Value {
	switch {
	case gap.First == gap.Last:
		return nullsem.Exact(types.NewInt(gap.First))
	case gap.Timed:
		return nullsem.NewSeries(new(gap).TimeAt, gap.Max)
	case gap.Spaced():
		return nullsem.NewRoughSeries(new(gap), gap.Max, channel.Ordinal()+1)
	}
	return nullsem.Instant(nullsem.Range(earliest(gap), types.NewInt(gap.Last)), nullsem.Unchained)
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

// slotIDOf returns nil unless another scan that meets the gap's one slot is sure to see it alike.
func slotIDOf(gap *archive.Gap) *slotID {
	switch {
	case gap.Numbered && gap.Min == 1:
		return &slotID{earliest: gap.First, latest: gap.Last, number: gap.NumberAt(0)}
	case gap.Spaced() && gap.Slack() <= gap.Period.Microseconds()/2:
		return &slotID{earliest: gap.First, latest: gap.Last}
	}
	return nil
}

// presence stands for a slot's existence among its columns.
const presence = -1

// gapRow returns one row for a gap. If that is Spaced, its slots all must exist, or none need.
func (s *streamScan) gapRow(channel *streamview.Channel, gap archive.Gap) nullsem.Row {
	first := gap.First
	if gap.Spaced() {
		first = gap.TimeAt(0)
	}
	from := min(s.From, channel.From)
	row := nullsem.Row{Present: nullsem.True, Copies: nullsem.Exactly(1), Slots: gap.Max, Generic: s.isGeneric(gap), Blame: channel.Blame(max(first, from))}
	var id *slotID
	if !row.Generic {
		id = slotIDOf(&gap)
	}
	usesTime := slices.Contains(s.node.Source, s.Stream.Time)
	switch {
	case gap.Min == gap.Max:
	case !row.Generic:
		row.Present = s.identified(channel, id, presence, nullsem.Perhaps)
	case gap.Spaced() && usesTime:
		row.Copies.Min = 0
	default:
		row.Copies, row.Slots = nullsem.Count{Min: gap.Min, Max: gap.Max}, 1
	}
	var time nullsem.Value
	if outside := gap.First < from || gap.Last > s.To; outside || usesTime {
		if time = s.identified(channel, id, s.Stream.Time, func() nullsem.Value { return s.timesOf(channel, gap) }); outside {
			row.Present = nullsem.And(row.Present, nullsem.Compare(nullsem.Less|nullsem.Equal, time, nullsem.Exact(types.NewInt(s.To))))
		}
		if outside && from != catalog.Always {
			row.Present = nullsem.And(nullsem.Compare(nullsem.Greater|nullsem.Equal, time, nullsem.Exact(types.NewInt(from))), row.Present)
		}
	}
	values := make([]nullsem.Value, len(s.node.Source))
	for c, source := range s.node.Source {
		switch key := slices.Index(s.Stream.Key, source); {
		case key >= 0:
			values[c] = nullsem.Exact(channel.Key[key])
		case source == s.Stream.Time:
			values[c] = time
		case source == s.Stream.Sequence:
			values[c] = s.numbersOf(gap)
		default:
			values[c] = s.identified(channel, id, source, func() nullsem.Value { return s.missingIn(c, gap, row.Generic) })
		}
	}
	if row = row.WithValues(values); gap.Spaced() && row.Slots > 1 && row.Blame != nil {
		row = row.AtTimes(new(gap).TimeAt)
	}
	return row
}

// missingIn returns a column's value in the slots of a gap whose limits have been found.
func (s *streamScan) missingIn(c int, gap archive.Gap, generic bool) nullsem.Value {
	if generic && s.limits[c].Origin == nil {
		if s.generic[c].IsExact() {
			s.generic[c] = s.limits[c].Missing(0, 0, 0, false)
		}
		return s.generic[c]
	}
	at := gap.First
	if gap.Spaced() {
		at = gap.TimeAt(0)
	}
	return s.limits[c].Missing(gap.First, gap.Last, at, gap.Spaced() && gap.Max == 1)
}

func (s *streamScan) numbersOf(gap archive.Gap) nullsem.Value {
	switch {
	case gap.Numbered && gap.Min == gap.Max:
		return nullsem.NewSeries(gap.NumberAt, gap.Min)
	case s.Stream.Modulus > 0:
		return nullsem.Unknown(nullsem.Range(types.NewInt(0), types.NewInt(s.Stream.Modulus-1)))
	}
	return nullsem.Unknown(nullsem.Bounds{})
}
