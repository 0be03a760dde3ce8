package threeval

import (
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/nullsem"
	"lacuna/nullsem/shape"
)

func (s *streamScan) needsNeighbours(column int) bool { return s.checks[column] != nil }

// wasRemoved reports whether a gap stands for readings that arrived and are gone. Any of
// them may have broken any declaration: one rejected for its range did.
func wasRemoved(reason archive.GapReason) bool {
	return reason == archive.GapDeleted || reason == archive.GapRetention
}

// limitsOf looks up what bounds a column's missing values, which lie in [first, last].
// The reason is their gap's, or empty for a reading that lacks the value.
func (s *streamScan) limitsOf(channel *watchedChannel, column int, first, last int64, reason archive.GapReason) (nullsem.Limits, error) {
	l := nullsem.Limits{Type: s.relation.Columns[column].Type}
	if l.Declared = nullsem.OfType(l.Type); wasRemoved(reason) {
		l.Origin = &nullsem.Origin{}
	} else {
		l.Declared = l.Declared.Intersect(s.Ranges[column])
	}
	l.Declared.OrNull = s.stream.Measures[column].Optional
	check, err := s.checkOf(channel, column)
	if check == nil || err != nil || wasRemoved(reason) && !s.state.Fills {
		return l, err
	}
	if err := s.findNeighbours(check, column, first, last); err != nil {
		return l, err
	}
	if l.Origin = new(check.neighbours); wasRemoved(reason) || !slices.ContainsFunc(check.terms, isBounded) {
		return l, nil
	}
	period, err := s.periodAt(check, first)
	if err != nil {
		return l, err
	}
	l.Slack = float64(period.Microseconds()) / 2
	if err := s.trusted(&l, check, column, first, last); err != nil {
		return l, err
	}
	if zone := s.relation.StoredZone(); zone != time.UTC {
		// A local clock that goes back hides some of the time that passes.
		from, to := l.Origin.BeforeAt, l.Origin.AfterAt
		if l.Origin.Before.IsNull() {
			from = first
		}
		l.Slack += float64(shape.Setback(from, max(to, last), zone))
	}
	if l.Between(first, first).NoValue || l.Between(last, last).NoValue {
		// The declarations contradict each other here.
		l.Nondecreasing, l.MaxChangePer = false, 0
	}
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
