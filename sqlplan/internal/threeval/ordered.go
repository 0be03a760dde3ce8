package threeval

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

func slotValue(source int, channel archive.ChannelID, from, until nullsem.Value) nullsem.Value {
	switch source {
	case plan.SlotChannel:
		return nullsem.Exact(types.NewInt(int64(channel)))
	case plan.SlotFrom:
		return from
	}
	return until
}

// shortTimeline is how many slots a channel may have for many channels to be read at once.
const shortTimeline = 32

// stretch is one reading of a channel, or one gap.
type stretch struct {
	gap     *archive.Gap // nil for a reading
	reading int
	// perhaps is whether only some worlds have it in the window.
	perhaps bool
}

// timeline is a channel's slots in order.
type timeline struct {
	readings  *vector.Batch
	times     []int64
	stretches []stretch
	// status is at the window's end.
	status archive.ChannelStatus
	// end is where the last slot stops holding, and blankets are the gaps that may have slots among the readings.
	end      int64
	blankets []archive.Gap
}

// isBlanket reports whether a gap covers a time in which readings arrived too.
func isBlanket(gap *archive.Gap) bool {
	return gap.Reason == archive.GapUnscheduled || gap.Reason == archive.GapWrongClock
}

// placeOf returns the time by which a gap is put in order.
func placeOf(gap *archive.Gap) int64 {
	if isBlanket(gap) {
		return gap.Last
	}
	return gap.First
}

// inOrder reads each channel's slots in order, for windows that count slots and
// for aggregates that need to know when each slot ends.
func (s *streamScan) inOrder(out *writer) error {
	extent, err := s.extent.Extent()
	if err != nil {
		return err
	}
	s.gapsSeen = 0
	if s.ByRows && s.Last <= shortTimeline {
		return eachChannel(s.Builder, extent.Channels, s.timelineOf, func(channel archive.Channel, line timeline) error {
			return s.emitTimeline(channel, line, out)
		})
	}
	// Long timelines are held one at a time.
	for _, channel := range extent.Channels {
		line, err := s.timelineOf(channel)
		if err == nil {
			err = s.emitTimeline(channel, line, out)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *streamScan) timelineOf(channel archive.Channel) (line timeline, err error) {
	line.status, err = s.Snapshot.Status(s.Relation, channel.ID, s.To)
	if err != nil || s.OnlyExpected && !line.status.Expected && !line.status.Paused || s.ByRows && s.Last == 0 {
		return line, err
	}
	from := s.From
	if s.ByRows {
		line.readings, err = s.Snapshot.LastReadings(s.Relation, channel.ID, s.To, s.Last, s.whole.Source)
	} else {
		line.readings, err = s.Snapshot.Readings(s.Relation, channel.ID, s.From, s.To, s.whole.Source)
	}
	if err != nil {
		return line, err
	}
	line.times = line.readings.Cols[s.position(s.Stream.Time)].Ints
	if s.ByRows && int64(line.readings.Len) == s.Last {
		// A gap that ends at this reading must not be cut down to an instant that seems to follow it.
		from = line.times[0] - 1
	}
	due, err := s.Due(channel.ID, from, s.To)
	gaps := due.Gaps
	if line.end = s.End; due.End < s.To {
		line.end = due.End + 1
	}
	for i := range gaps {
		if isBlanket(&gaps[i]) {
			line.blankets = append(line.blankets, gaps[i])
		}
	}
	if len(line.blankets) > 0 {
		slices.SortStableFunc(gaps, func(a, b archive.Gap) int { return cmp.Compare(placeOf(&a), placeOf(&b)) })
	}
	for i := 0; i < line.readings.Len || len(gaps) > 0; {
		if len(gaps) > 0 && (i == line.readings.Len || s.precedes(&gaps[0], line, i)) {
			line.stretches, gaps = append(line.stretches, stretch{gap: &gaps[0]}), gaps[1:]
		} else {
			line.stretches, i = append(line.stretches, stretch{reading: i}), i+1
		}
	}
	if s.ByRows {
		line.stretches = s.lastSlots(line.stretches)
	}
	return line, err
}

func (s *streamScan) precedes(gap *archive.Gap, line timeline, reading int) bool {
	if at := line.times[reading]; at != gap.First || at != gap.Last || !gap.Numbered {
		return placeOf(gap) < at
	}
	return gap.NumberAt(0) < line.readings.Cols[s.position(s.Stream.Sequence)].Ints[reading]
}

// lastSlots keeps what is, or may be, among the window's last slots.
func (s *streamScan) lastSlots(stretches []stretch) []stretch {
	var kept []stretch
	room := nullsem.Exactly(s.Last)
	for _, next := range slices.Backward(stretches) {
		gap, size := next.gap, nullsem.Exactly(1)
		switch {
		case room.Max == 0:
		case gap == nil:
			kept = append(kept, stretch{reading: next.reading, perhaps: room.Min == 0})
		case gap.Last > s.To:
			// The window ends among slots of unknown time, so any of them may be last.
			size = nullsem.Count{Max: gap.Max}
			kept = append(kept, stretch{gap: gap, perhaps: gap.Max > room.Min})
		case gap.Min != gap.Max:
			size = nullsem.Count{Min: gap.Min, Max: gap.Max}
			part := gap.Loose(min(gap.Min, room.Min), min(gap.Max, room.Max))
			if gap.Max <= room.Min {
				part = *gap
			} else if gap.Spaced() && room.IsExact() && gap.Min >= room.Max {
				part = gap.LastOf(room.Max)
			}
			kept = append(kept, stretch{gap: &part})
		default:
			size = nullsem.Exactly(gap.Min)
			firstSure, firstPossible := max(0, gap.Min-room.Min), max(0, gap.Min-room.Max)
			sure, possible := gap.Slice(firstSure, gap.Min), gap.Slice(firstPossible, firstSure)
			kept = append(kept, stretch{gap: &sure}, stretch{gap: &possible, perhaps: true})
		}
		room = room.Minus(size)
	}
	slices.Reverse(kept)
	return slices.DeleteFunc(kept, func(s stretch) bool { return s.gap != nil && s.gap.Max == 0 })
}

func (s *streamScan) emitTimeline(channel archive.Channel, line timeline, out *writer) error {
	firstGap := slices.IndexFunc(line.stretches, func(s stretch) bool { return s.gap != nil })
	if s.ByRows && len(line.stretches) > 0 && s.state.WantsStats && (firstGap >= 0 || slices.ContainsFunc(line.readings.Cols, func(v *vector.Vector) bool { return len(v.Nulls) > 0 })) {
		s.Channel(channel).From, _ = line.span(0)
	}
	timed := slices.Contains(s.node.Source, plan.SlotUntil)
	for i, next := range line.stretches {
		var until nullsem.Value
		if timed {
			until = line.holdsUntil(i)
		}
		emit := func(row nullsem.Row) error {
			if next.perhaps {
				row, _ = row.Where(nullsem.Perhaps())
			}
			if !row.IsSure() && row.Blame == nil && firstGap >= 0 {
				row.Blame = s.Channel(channel).Blame(line.stretches[firstGap].gap.First)
			}
			return out.row(row)
		}
		if next.gap != nil {
			if err := s.gapRows(s.Channel(channel), *next.gap, until, emit); err != nil {
				return err
			}
			continue
		}
		row, err := s.readingRow(channel, line.readings, next.reading, until)
		if err == nil {
			err = emit(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// span returns the earliest and latest time of a stretch's slots.
func (l timeline) span(i int) (first, last int64) {
	if gap := l.stretches[i].gap; gap != nil {
		return gap.First, gap.Last
	}
	return l.times[l.stretches[i].reading], l.times[l.stretches[i].reading]
}

// holdsUntil returns when stretch i stops holding.
func (l timeline) holdsUntil(i int) nullsem.Value {
	from, _ := l.span(i)
	first, last := l.endOf(i)
	for _, gap := range l.blankets {
		if gap.Last >= from {
			first = min(first, max(gap.First, from))
		}
	}
	return nullsem.Unknown(nullsem.Range(types.NewInt(first), types.NewInt(max(first, last))))
}

// endOf returns the earliest and latest time of the slot after stretch i, or else the window's end.
func (l timeline) endOf(i int) (first, last int64) {
	first = l.end
	for _, next := range l.stretches[i+1:] {
		switch gap := next.gap; {
		case gap == nil:
			return min(first, l.times[next.reading]), l.times[next.reading]
		case isBlanket(gap):
		case gap.Min == 0:
			first = min(first, gap.First)
		case gap.Spaced():
			return min(first, gap.First), gap.LatestAt(0)
		default:
			return min(first, gap.First), min(gap.Last, l.end)
		}
	}
	last = l.end
	if _, at := l.span(len(l.stretches) - 1); !l.status.Expected && l.status.Period > 0 {
		last = min(last, at+l.status.Period.Microseconds())
		// If the stretches after this one need not exist, this one's period may be the last.
		_, at = l.span(i)
		first = min(first, at+l.status.Period.Microseconds())
	}
	return first, last
}
