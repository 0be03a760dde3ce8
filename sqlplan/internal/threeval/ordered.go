package threeval

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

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

// inOrder reads each channel's slots in order, for windows that count slots.
func (s *streamScan) inOrder(out *writer) error {
	extent, err := s.extent.Extent()
	if err != nil {
		return err
	}
	s.gapsSeen = 0
	use := func(found *timelines) error {
		if s.forgets {
			s.ForgetChannels()
		}
		return s.emitTimelines(found, out)
	}
	if s.Last <= shortTimeline {
		return eachChunk(s.Builder, extent.Channels, s.findTimelines, use)
	}
	// Long timelines are held one at a time.
	var found timelines
	for i := 0; err == nil && i < len(extent.Channels); i++ {
		if err = s.findTimelines(extent.Channels[i:i+1], &found); err == nil {
			err = use(&found)
		}
	}
	return err
}

// timelines is the last slots of some channels.
type timelines struct {
	readings *vector.Batch
	// doubtful has the channels with a gap, or with a reading that may lack a value. The other readings are sure rows.
	doubtful []channelTimeline
}

// channelTimeline is a timeline whose readings start at a row of those of many channels.
type channelTimeline struct {
	timeline
	channel archive.Channel
	row     int
}

// findTimelines may run on any goroutine.
func (s *streamScan) findTimelines(channels []archive.Channel, found *timelines) error {
	if found.readings == nil {
		found.readings = exec.NewBatch(s.whole.Output)
	}
	found.readings.Reset()
	found.doubtful = found.doubtful[:0]
	for _, channel := range channels {
		row := found.readings.Len
		gaps, err := s.appendLast(found.readings, channel)
		if err != nil {
			return err
		}
		if len(gaps) > 0 || len(s.marks) > 0 || s.mayLack(found.readings, row) {
			found.doubtful = append(found.doubtful, channelTimeline{s.merge(found.readings.Slice(row, found.readings.Len), gaps), channel, row})
		}
	}
	return nil
}

// mayLack reports whether the rows of a batch, from one on, have a measure that is NULL or NaN.
func (s *streamScan) mayLack(readings *vector.Batch, from int) bool {
	for c, source := range s.whole.Source {
		if column := readings.Cols[c]; len(column.Nulls)+len(column.Floats)+len(column.Objects) > 0 && s.Stream.IsMeasure(source) {
			for row := from; row < readings.Len; row++ {
				if v := column.Value(row); v.IsNull() || archive.IsNaN(v) {
					return true
				}
			}
		}
	}
	return false
}

func (s *streamScan) emitTimelines(found *timelines, out *writer) (err error) {
	defer out.settle()
	row := 0
	emitSure := func(end int) {
		for ; err == nil && row < end; row++ {
			err = out.rowOf(found.readings, row)
		}
	}
	for _, line := range found.doubtful {
		if emitSure(line.row); err == nil {
			err = s.emitTimeline(line.channel, line.timeline, out)
		}
		row += line.readings.Len
	}
	emitSure(found.readings.Len)
	return err
}

func (s *streamScan) timelineOf(channel archive.Channel) (timeline, error) {
	readings := exec.NewBatch(s.whole.Output)
	gaps, err := s.appendLast(readings, channel)
	if err != nil {
		return timeline{}, err
	}
	return s.merge(readings, gaps), nil
}

// appendLast adds a channel's last readings to a batch of the whole scan's columns, and returns the gaps among and after them.
func (s *streamScan) appendLast(readings *vector.Batch, channel archive.Channel) ([]archive.Gap, error) {
	if s.Last == 0 {
		return nil, nil
	}
	if s.OnlyExpected {
		if status, err := s.Snapshot.Status(s.Relation, channel.ID, s.To); err != nil || !status.Expected && !status.Paused {
			return nil, err
		}
	}
	from, first := s.From, readings.Len
	if err := s.Snapshot.AppendLast(readings, s.Relation, channel.ID, s.To, s.Last, s.whole.Source); err != nil {
		return nil, err
	}
	if int64(readings.Len-first) == s.Last {
		// A gap that ends at this reading must not be cut down to an instant that seems to follow it.
		from = readings.Cols[s.position(s.Stream.Time)].Ints[first] - 1
	}
	due, err := s.Due(channel.ID, from, s.To)
	return due.Gaps, err
}

// merge puts a channel's last readings and its gaps in order.
func (s *streamScan) merge(readings *vector.Batch, gaps []archive.Gap) timeline {
	line := timeline{readings: readings, times: readings.Cols[s.position(s.Stream.Time)].Ints}
	if slices.ContainsFunc(gaps, func(gap archive.Gap) bool { return isBlanket(&gap) }) {
		slices.SortStableFunc(gaps, func(a, b archive.Gap) int { return cmp.Compare(placeOf(&a), placeOf(&b)) })
	}
	for i := 0; i < line.readings.Len || len(gaps) > 0; {
		if len(gaps) > 0 && (i == line.readings.Len || s.precedes(&gaps[0], line, i)) {
			line.stretches, gaps = append(line.stretches, stretch{gap: &gaps[0]}), gaps[1:]
		} else {
			line.stretches, i = append(line.stretches, stretch{reading: i}), i+1
		}
	}
	line.stretches = s.lastSlots(line.stretches)
	return line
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
	if len(line.stretches) > 0 && s.state.WantsStats && (firstGap >= 0 || slices.ContainsFunc(line.readings.Cols, func(v *vector.Vector) bool { return len(v.Nulls) > 0 })) {
		s.Channel(channel).From, _ = line.span(0)
	}
	for _, next := range line.stretches {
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
			if err := s.gapRows(s.Channel(channel), *next.gap, emit); err != nil {
				return err
			}
			continue
		}
		row, err := s.readingRow(channel, line.readings, next.reading)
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
