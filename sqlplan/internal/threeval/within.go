package threeval

import (
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// selectTimes is streamview.Views.Select. It searches by the bounds of the condition,
// so it sees through buckets, casts and time zones.
func (b *builder) selectTimes(clause *plan.HistoryWindow, from, to int64) (first, last int64, err error) {
	test, err := b.compile([]plan.Expr{clause.Within}, []plan.Column{clause.Time})
	mayHold := func(x, y int64) bool {
		row := nullsem.SureRow([]nullsem.Value{nullsem.Unknown(nullsem.Range(types.NewInt(min(x, y)), types.NewInt(max(x, y))))})
		// An error is left to the rows.
		result, _, err := test.compute(row)
		return err != nil || nullsem.Decide(result.values[0]).MayBeTrue()
	}
	start := max(from, yearOne)
	if err != nil || start > to || !mayHold(start, to) {
		return from, to, err
	}
	if first = nearest(start, to, 1, mayHold); first == start {
		return from, nearest(to, start, -1, mayHold), nil
	}
	return first, nearest(to, first, -1, mayHold), nil
}

// nearest goes from one time towards another, as far as it can tell that a condition does not hold.
func nearest(at, limit, step int64, mayHold func(x, y int64) bool) int64 {
	// Bounds over a long time are loose, so a search may stop short. The next begins closer.
	for range 3 {
		for far := limit; at != far && !mayHold(at, at); {
			if middle := at + (far-at)/2; mayHold(at, middle) {
				far = middle
			} else {
				at = middle + step
			}
		}
	}
	return at
}
