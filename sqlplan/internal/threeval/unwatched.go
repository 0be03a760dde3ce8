package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/witness"
)

// unwatchedScan makes the rows of a stream's unwatched time.
type unwatchedScan struct {
	*streamScan
	above wants
	// aboutChannels is whether a condition depends on a key column. If none does, no row is
	// about some channels rather than others, and only the time before the stream began counts.
	aboutChannels bool
	// conds are all the scan's conditions, and filter their rowFunc once it is needed.
	conds  []plan.Expr
	filter rowFunc

	named *witness.Named
	// absent is what absentKeys returns, once known.
	absent      [][]types.Value
	knowsAbsent bool
	// oldest is what oldestOf returns, once known.
	oldest *unwatchedTime
	// stranger is made when first needed.
	stranger nullsem.Row
	// pinsChannel is whether the conditions leave one channel at most.
	pinsChannel bool
}

// scanWithUnwatched is scan, with rows for the channels that were asked for in vain, and phantoms if they are wanted.
func (b *builder) scanWithUnwatched(n *plan.Scan) (relation, error) {
	rel, scan, err := b.scan(n)
	if err != nil || scan == nil {
		return rel, err
	}
	s := b.newUnwatchedScan(scan, n)
	open := rel.open
	rel.open = func(emit rowSink) error {
		if err := open(emit); err != nil || s.ByRows && s.Last == 0 {
			return err
		}
		return s.emitUnwatched(emit)
	}
	return rel, nil
}

// newUnwatchedScan is given the plan's node, which also has the conditions that may be unknown.
func (b *builder) newUnwatchedScan(scan *streamScan, n *plan.Scan) *unwatchedScan {
	s := &unwatchedScan{streamScan: scan, above: b.wants, conds: n.Filter, named: witness.NamedBy(n, b.Value)}
	for i, column := range n.Output {
		s.aboutChannels = s.aboutChannels || slices.Contains(s.Stream.Key, n.Source[i]) && b.state.tested.Any(column)
	}
	if n == b.state.Scan {
		b.state.onlyScan = s
	}
	s.pinsChannel = s.above.phantoms && physical.PartitioningOf(s.whole).DeterminesChannel(nil)
	return s
}

func (s *unwatchedScan) emitUnwatched(emit rowSink) error {
	// A run that sees only some of the channels need not speak for the others.
	seesAll := !s.IsFragment && s.Only == nil && s.slice == 0
	if s.Buckets || !s.above.phantoms && (!seesAll || s.named.IsEmpty() && len(s.Snapshot.Channels(s.Relation)) > 0) {
		return nil
	}
	extent, err := s.extent.Extent()
	if err != nil {
		return err
	}
	filtered := func(row nullsem.Row) (err error) {
		if s.filter == nil {
			if s.filter, err = s.filterFunc(plan.AllOf(s.conds), s.node.Output); err != nil {
				return err
			}
		}
		return s.filter(row, func(row nullsem.Row) error {
			if row.IsStranger() && !s.above.strangers {
				return nil
			}
			return emit(row)
		})
	}
	if seesAll {
		if err := s.emitAbsent(extent.Channels, filtered); err != nil {
			return err
		}
	}
	switch {
	case !s.above.phantoms || extent.From > extent.To:
		return nil
	case !s.aboutChannels:
		return s.emitBeforeStream(extent.Channels, filtered)
	}
	if seesAll && (!s.pinsChannel || len(extent.Channels) == 0) {
		if err := s.emitStranger(filtered); err != nil {
			return err
		}
	}
	return s.emitPhantoms(extent.Channels, filtered)
}

func (s *unwatchedScan) emitPhantoms(channels []archive.Channel, emit rowSink) error {
	return eachChunk(s.Builder, channels, func(channels []archive.Channel, found *[]unwatchedTime) error {
		*found = (*found)[:0]
		for _, channel := range channels {
			if gaps, err := s.gapsBefore(channel); err != nil {
				return err
			} else if len(gaps) > 0 {
				*found = append(*found, unwatchedTime{channel, gaps})
			}
		}
		return nil
	}, func(found *[]unwatchedTime) error {
		for _, before := range *found {
			if err := s.emitGapsOf(before.Channel, before.gaps, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *unwatchedScan) emitGapsOf(channel archive.Channel, gaps []archive.Gap, emit rowSink) error {
	for _, gap := range gaps {
		row := s.unwatchedRow(nullsem.ExactValues(channel.Key), timeIn(gap), gap)
		if err := emit(row.AsPhantom(s.Channel(channel).BlameUnwatched(firstOf(gap)))); err != nil {
			return err
		}
	}
	return nil
}

// emitBeforeStream emits the phantoms of the time before the stream's first reading. The channels are all of the stream's.
func (s *unwatchedScan) emitBeforeStream(channels []archive.Channel, emit rowSink) (err error) {
	if s.oldest == nil {
		if s.oldest, err = s.oldestOf(channels); err != nil {
			return err
		}
	}
	return s.emitGapsOf(s.oldest.Channel, s.oldest.gaps, emit)
}

// unwatchedTime is that of one channel.
type unwatchedTime struct {
	archive.Channel
	gaps []archive.Gap
}

// oldestOf takes the first channel to report among those with unwatched time. It has no gaps if a channel watched the whole window.
func (s *unwatchedScan) oldestOf(channels []archive.Channel) (*unwatchedTime, error) {
	oldest, at, watched := &unwatchedTime{}, catalog.Forever, catalog.Forever
	for _, channel := range channels {
		gaps, err := s.gapsBefore(channel)
		if err != nil {
			return nil, err
		}
		known, found, err := s.Snapshot.KnownAfter(s.Relation, channel.ID, -1, catalog.Always)
		switch {
		case err != nil || found && len(gaps) == 0 && (s.ByRows || s.From == catalog.Always || known.Time <= s.Earliest()):
			return &unwatchedTime{}, err
		case len(gaps) > 0 && (oldest.gaps == nil || found && known.Time < at):
			if oldest.Channel, oldest.gaps = channel, gaps; found {
				at = known.Time
			}
		case found && len(gaps) == 0 && known.Time < watched:
			status, err := s.Snapshot.Status(s.Relation, channel.ID, known.Time)
			if watched = min(watched, known.Time-status.Period.Microseconds()); err != nil {
				return nil, err
			}
		}
	}
	oldest.gaps = slices.DeleteFunc(oldest.gaps, func(gap archive.Gap) bool { return gap.First >= watched })
	for i := range oldest.gaps {
		oldest.gaps[i].Last = min(oldest.gaps[i].Last, watched-1)
	}
	return oldest, nil
}

// gapsBefore returns the unwatched time in a channel's window. It may run on any goroutine.
func (s *unwatchedScan) gapsBefore(channel archive.Channel) ([]archive.Gap, error) {
	if !s.ByRows {
		return s.Unwatched(channel.ID)
	}
	// A window of n slots reaches back that far only on a channel that has fewer.
	readings, err := s.Snapshot.LastReadings(s.Relation, channel.ID, s.To, s.Last, []int{s.Stream.Time})
	if err != nil || int64(readings.Len) == s.Last {
		return nil, err
	}
	due, err := s.Due(channel.ID, catalog.Always, s.To)
	room := s.Last - int64(readings.Len)
	for _, gap := range due.Gaps {
		if gap.Last <= s.To {
			room -= min(room, gap.Min)
		}
	}
	if err != nil || room == 0 {
		return nil, err
	}
	gaps, err := s.Snapshot.Unwatched(s.Relation, channel.ID, catalog.Always+1, s.To)
	for i := range gaps {
		gaps[i].Max = room
	}
	return gaps, err
}

// unwatchedRow returns any number of readings in a gap. Only their declared ranges bound them:
// a limit on change says nothing of a sensor before it was in place.
func (s *unwatchedScan) unwatchedRow(key []nullsem.Value, time nullsem.Value, gap archive.Gap) nullsem.Row {
	values := make([]nullsem.Value, len(s.node.Source))
	for c, source := range s.node.Source {
		switch part := slices.Index(s.Stream.Key, source); {
		case part >= 0:
			values[c] = key[part]
		case source == s.Stream.Time:
			values[c] = time
		case source == s.Stream.Sequence:
			values[c] = s.numbersOf(gap)
		default:
			bounds := s.Ranges[source].Intersect(nullsem.OfType(s.Relation.Columns[source].Type))
			bounds.OrNull = s.Stream.Measures[source].Optional
			values[c] = nullsem.Missing(bounds, &nullsem.Origin{})
		}
	}
	row := nullsem.SureRow(values)
	row.Generic, row.Copies = true, nullsem.Count{Max: gap.Max}
	return row
}

// timeIn returns the time of a reading in a gap, which has no start in a window that has none.
func timeIn(gap archive.Gap) nullsem.Value {
	first := types.NewInt(gap.First)
	if gap.First < yearOne {
		first = types.Null
	}
	return nullsem.Unknown(nullsem.Range(first, types.NewInt(gap.Last)))
}

// firstOf returns when a gap begins, which is minus infinity in a window with no start.
func firstOf(gap archive.Gap) int64 {
	if gap.First < yearOne {
		return catalog.Always
	}
	return gap.First
}
