package threeval

import (
	"math"
	"slices"
	"strconv"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/nullsem/shape"
)

// measureLimits is what the declarations say of one measure in one gap.
type measureLimits struct {
	declared nullsem.Bounds
	of       types.Type
	// options holds the rate and the direction, if they are trusted here.
	options catalog.Measure
	// origin holds the known values on either side, if anything needs them. It is
	// nil only if the limits hold for other gaps too.
	origin *nullsem.Origin
	// slack is half a period, in microseconds.
	slack float64
	// tapers is whether the bounds differ from slot to slot.
	tapers bool
}

func (s *streamScan) needsNeighbours(column int) bool { return s.checks[column] != nil }

// wasRemoved reports whether a gap stands for readings that arrived and are gone. Any of
// them may have broken any declaration: one rejected for its range did.
func wasRemoved(reason archive.GapReason) bool {
	return reason == archive.GapDeleted || reason == archive.GapRetention
}

// limitsOf looks up what bounds a column's missing values, which lie in [first, last].
// The reason is their gap's, or empty for a reading that lacks the value.
func (s *streamScan) limitsOf(channel *watchedChannel, column int, first, last int64, reason archive.GapReason) (measureLimits, error) {
	l := measureLimits{of: s.relation.Columns[column].Type}
	if l.declared = nullsem.OfType(l.of); wasRemoved(reason) {
		l.origin = &nullsem.Origin{}
	} else {
		l.declared = l.declared.Intersect(s.Ranges[column])
	}
	l.declared.OrNull = s.stream.Measures[column].Optional
	check, err := s.checkOf(channel, column)
	if check == nil || err != nil || wasRemoved(reason) && !s.state.Fills {
		return l, err
	}
	if err := s.findNeighbours(check, column, first, last); err != nil {
		return l, err
	}
	if l.origin = new(check.neighbours); wasRemoved(reason) || !slices.ContainsFunc(check.terms, isBounded) {
		return l, nil
	}
	period, err := s.periodAt(check, first)
	if err != nil {
		return l, err
	}
	l.slack = float64(period.Microseconds()) / 2
	if err := s.trusted(&l, check, column, first, last); err != nil {
		return l, err
	}
	if zone := s.relation.StoredZone(); zone != time.UTC {
		// A local clock that goes back hides some of the time that passes.
		from, to := l.origin.BeforeAt, l.origin.AfterAt
		if l.origin.Before.IsNull() {
			from = first
		}
		l.slack += float64(shape.Setback(from, max(to, last), zone))
	}
	if l.between(first, first).NoValue || l.between(last, last).NoValue {
		// The declarations contradict each other here.
		l.options = catalog.Measure{}
	}
	l.tapers = l.options.MaxChangePer > 0
	return l, nil
}

// findNeighbours sets a check's neighbours to the known values on either side of [first, last].
func (s *streamScan) findNeighbours(check *measureCheck, column int, first, last int64) error {
	// A reading at the same instant as the missing one may lie on either side of it.
	instant := first == last
	if instant {
		first, last = first-1, last+1
	}
	if n := &check.neighbours; check.adjacent && (n.Before.IsNull() || n.BeforeAt <= first) && (n.After.IsNull() || last <= n.AfterAt) {
		return nil
	}
	before, _, err := s.Snapshot.KnownBefore(s.relation, check.channel.ID, column, first)
	if err != nil {
		return err
	}
	after, found, err := s.Snapshot.KnownAfter(s.relation, check.channel.ID, column, last)
	if !found {
		after = archive.Known{Time: s.end}
	}
	check.neighbours = nullsem.Origin{Before: before.Value, BeforeAt: before.Time, After: after.Value, AfterAt: after.Time}
	// Only where a time has one reading can none that is known lie between the two.
	check.adjacent = err == nil && instant && s.stream.Keyed && s.stream.Sequence < 0
	return err
}

// lacking returns a new unknown for a reading that arrived without the value, but perhaps with one stored in its place.
func (l *measureLimits) lacking(at int64, stored types.Value) nullsem.Value {
	if stored.IsNull() {
		return nullsem.Blank(l.missing(at, at, true))
	}
	if l.origin == nil {
		l.origin = &nullsem.Origin{}
	}
	l.origin.Stored = stored
	return l.missing(at, at, true)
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
	if !v.IsFinite() {
		return types.Null
	}
	return v
}

// reach returns the values that can be reached from a known one in some microseconds.
func (l *measureLimits) reach(known types.Value, elapsed int64) nullsem.Bounds {
	change := shortest(l.options.MaxChange * (float64(elapsed) + l.slack) / float64(l.options.MaxChangePer.Microseconds()))
	switch {
	case known.IsNull() || !known.IsFinite() || !l.of.IsNumber() || change > 1<<62:
		return nullsem.Bounds{}
	case known.Rep() == types.RepFloat:
		return nullsem.Range(types.FloatOf(l.of, shortest(known.Float()-change)), types.FloatOf(l.of, shortest(known.Float()+change)))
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
