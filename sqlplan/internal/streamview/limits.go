package streamview

import (
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/nullsem"
	"lacuna/nullsem/shape"
)

// Declarations finds the limits of the values that one scan lacks. It is fastest if a channel's gaps come together.
type Declarations struct {
	*View
	// checks has the measures whose limits differ from gap to gap.
	checks map[int]*measureCheck
}

// Declarations returns those of the columns that a scan reads.
func (v *View) Declarations(columns []int) *Declarations {
	d := &Declarations{View: v, checks: map[int]*measureCheck{}}
	for _, column := range columns {
		if v.Stream.IsMeasure(column) && (v.views.label.Fills || v.Stream.Bounds(column)) {
			d.checks[column] = &measureCheck{motions: map[[2]int64]archive.Motion{}}
		}
	}
	return d
}

// Vary reports whether a column is a measure whose limits differ from gap to gap.
func (d *Declarations) Vary(column int) bool { return d.checks[column] != nil }

// WasRemoved reports whether a gap stands for readings that arrived and are gone. Any of
// them may have broken any declaration: one rejected for its range did.
func WasRemoved(reason archive.GapReason) bool {
	return reason == archive.GapDeleted || reason == archive.GapRetention
}

// Limits looks up what bounds a column's missing values, which lie in [first, last].
// The reason is their gap's, or empty for a reading that lacks the value.
func (d *Declarations) Limits(channel *Channel, column int, first, last int64, reason archive.GapReason) (nullsem.Limits, error) {
	l := nullsem.Limits{Type: d.Relation.Columns[column].Type}
	if l.Declared = nullsem.OfType(l.Type); WasRemoved(reason) {
		l.Origin = &nullsem.Origin{}
	} else {
		l.Declared = l.Declared.Intersect(d.Ranges[column])
	}
	l.Declared.OrNull = d.Stream.Measures[column].Optional
	check, err := d.checkOf(channel, column)
	if check == nil || err != nil || WasRemoved(reason) && !d.views.label.Fills {
		return l, err
	}
	if err := d.findNeighbours(check, column, first, last); err != nil {
		return l, err
	}
	if l.Origin = new(check.neighbours); WasRemoved(reason) || !slices.ContainsFunc(check.terms, archive.Term.IsBounded) {
		return l, nil
	}
	period, err := d.periodAt(check, first)
	if err != nil {
		return l, err
	}
	l.Slack = float64(period.Microseconds()) / 2
	if err := d.trusted(&l, check, column, first, last); err != nil {
		return l, err
	}
	if zone := d.Relation.StoredZone(); zone != time.UTC {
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
func (d *Declarations) findNeighbours(check *measureCheck, column int, first, last int64) error {
	// A reading at the same instant as the missing one may lie on either side of it.
	instant := first == last
	if instant {
		first, last = first-1, last+1
	}
	if n := &check.neighbours; check.adjacent && (n.Before.IsNull() || n.BeforeAt <= first) && (n.After.IsNull() || last <= n.AfterAt) {
		return nil
	}
	before, _, err := d.views.snapshot.KnownBefore(d.Relation, check.channel.ID, column, first)
	if err != nil {
		return err
	}
	after, found, err := d.views.snapshot.KnownAfter(d.Relation, check.channel.ID, column, last)
	if !found {
		after = archive.Known{Time: d.End}
	}
	check.neighbours = nullsem.Origin{Before: before.Value, BeforeAt: before.Time, After: after.Value, AfterAt: after.Time}
	// Only where a time has one reading can none that is known lie between the two.
	check.adjacent = err == nil && instant && d.Stream.Keyed && d.Stream.Sequence < 0
	return err
}
