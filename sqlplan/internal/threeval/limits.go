package threeval

import (
	"math"
	"strconv"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// measureLimits is what the declarations say of one measure in one gap.
type measureLimits struct {
	declared nullsem.Bounds
	of       types.Type
	options  catalog.Measure
	// origin holds the known values on either side, if anything needs them. It is
	// nil only if the limits hold for other gaps too.
	origin *nullsem.Origin
	// slack is half a period, in microseconds.
	slack float64
	// tapers is whether the bounds differ from slot to slot.
	tapers bool
}

func (s *streamScan) needsNeighbours(column int) bool {
	options := s.stream.Measures[column]
	return s.state.Fills || options.Nondecreasing || options.MaxChangePer > 0
}

// wasRemoved reports whether a gap stands for readings that arrived and are gone. Any of
// them may have broken any declaration: one rejected for its range did.
func wasRemoved(reason archive.GapReason) bool {
	return reason == archive.GapDeleted || reason == archive.GapRetention
}

// limitsOf looks up what bounds a column's missing values, which lie in [first, last].
// The reason is their gap's, or empty for a reading that lacks the value.
func (s *streamScan) limitsOf(channel *watchedChannel, column int, first, last int64, reason archive.GapReason) (measureLimits, error) {
	l := measureLimits{declared: s.Ranges[column], of: s.relation.Columns[column].Type, options: s.stream.Measures[column]}
	if wasRemoved(reason) {
		l.declared, l.options, l.origin = nullsem.Bounds{}, catalog.Measure{Optional: l.options.Optional}, &nullsem.Origin{}
	}
	l.declared = l.declared.Intersect(typeBounds(l.of))
	l.declared.OrNull = l.options.Optional
	if !s.needsNeighbours(column) || wasRemoved(reason) && !s.state.Fills {
		return l, nil
	}
	// A reading at the same instant as the missing one may lie on either side of it.
	beforeAt, afterAt := first, last
	if first == last {
		beforeAt, afterAt = first-1, last+1
	}
	before, _, err := s.Snapshot.KnownBefore(s.relation, channel.ID, column, beforeAt)
	if err != nil {
		return l, err
	}
	after, found, err := s.Snapshot.KnownAfter(s.relation, channel.ID, column, afterAt)
	if err != nil {
		return l, err
	}
	if !found {
		after = archive.Known{Time: s.end}
	}
	l.origin = &nullsem.Origin{Before: before.Value, BeforeAt: before.Time, After: after.Value, AfterAt: after.Time}
	if l.options.MaxChangePer > 0 {
		status, err := s.Snapshot.Status(s.relation, channel.ID, first)
		if err != nil {
			return l, err
		}
		l.slack = float64(status.Period.Microseconds()) / 2
	}
	if l.between(first, first).NoValue || l.between(last, last).NoValue {
		// The readings on either side break the declarations, so they say nothing here.
		l.options = catalog.Measure{}
	}
	l.tapers = l.options.MaxChangePer > 0
	return l, nil
}

// missing returns a new unknown for a slot in [first, last]; timed says that it is at first.
func (l *measureLimits) missing(first, last int64, timed bool) nullsem.Value {
	return l.missingAt(first, last, first, timed)
}

// missingAt is missing for a slot that interpolate takes to be at a time between the two.
func (l *measureLimits) missingAt(first, last, at int64, timed bool) nullsem.Value {
	if l.origin == nil {
		return nullsem.Missing(l.declared, nil)
	}
	origin := *l.origin
	origin.At, origin.Timed = at, timed
	bounds := l.between(first, last)
	if bounds.NoValue {
		bounds = l.declared
	}
	return nullsem.Missing(bounds, &origin)
}

// between returns the bounds of a value at some time in [first, last].
func (l *measureLimits) between(first, last int64) nullsem.Bounds {
	bounds := nullsem.Bounds{}
	if l.options.Nondecreasing {
		bounds = nullsem.Range(finiteOrNull(l.origin.Before), finiteOrNull(l.origin.After))
	}
	if l.options.MaxChangePer > 0 {
		bounds = bounds.Intersect(l.reach(l.origin.Before, last-l.origin.BeforeAt)).Intersect(l.reach(l.origin.After, l.origin.AfterAt-first))
	}
	bounds.OrNull = true
	return bounds.Intersect(l.declared)
}

func finiteOrNull(v types.Value) types.Value {
	if !isFinite(v) {
		return types.Null
	}
	return v
}

// reach returns the values that can be reached from a known one in some microseconds.
func (l *measureLimits) reach(known types.Value, elapsed int64) nullsem.Bounds {
	change := shortest(l.options.MaxChange * (float64(elapsed) + l.slack) / float64(l.options.MaxChangePer.Microseconds()))
	switch {
	case known.IsNull() || !isFinite(known) || !isNumber(l.of) || change > 1<<62:
		return nullsem.Bounds{}
	case known.Rep() == types.RepFloat:
		return nullsem.Range(floatOf(l.of, shortest(known.Float()-change)), floatOf(l.of, shortest(known.Float()+change)))
	case known.Rep() == types.RepObject:
		step := types.DecimalFromFloat(change, 64)
		return nullsem.Range(types.NewObject(known.Decimal().Sub(step)), types.NewObject(known.Decimal().Add(step)))
	}
	var bounds nullsem.Bounds
	if step := int64(change); known.Int() >= math.MinInt64+step {
		bounds.Low = types.NewInt(known.Int() - step)
	}
	if step := int64(change); known.Int() <= math.MaxInt64-step {
		bounds.High = types.NewInt(known.Int() + step)
	}
	return bounds
}

// shortest undoes the rounding of decimal arithmetic in binary: 20.1 + 0.3 is 20.4.
func shortest(f float64) float64 {
	var buffer [32]byte
	short, err := strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], f, 'e', 13, 64)), 64)
	if err != nil || math.Abs(short-f) > math.Abs(f)*0x1p-47 {
		return f
	}
	return short
}
