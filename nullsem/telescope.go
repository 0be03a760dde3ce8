package nullsem

import "slices"

// Subtraction is an Operation that may be the exact difference of two numbers.
type Subtraction interface{ Subtracts() bool }

// telescope cancels the unknowns in a sum of differences, such as (x - a) + (b - x). So the steps
// from one reading to the next add up across a gap.
type telescope struct{ open []steps }

// steps is a sum of differences that comes to last - first.
type steps struct {
	first, last Value
	count       int64
	// row and value are those of one of the differences.
	row   Row
	value Value
}

// mostOpen is how many sums wait for the step that follows. Steps come in order, so few do.
const mostOpen = 16

// isStep reports whether a row has, in every world, one value that is a difference and not NULL.
func isStep(row Row, v Value) bool {
	if v.term == nil || v.estimated || v.MayBeNull() || !row.IsSingle() || !row.Present.MustBeTrue() {
		return false
	}
	op, ok := v.term.op.(Subtraction)
	return ok && op.Subtracts()
}

// add takes a step, and returns a sum that can wait no longer or has no unknown end.
func (t *telescope) add(row Row, v Value) (done steps, ok bool) {
	joined := steps{first: v.term.args[1], last: v.term.args[0], count: 1, row: row, value: v}
	t.open = slices.DeleteFunc(t.open, func(other steps) bool {
		switch {
		case other.last.term != nil && other.last.term == joined.first.term:
			joined.first = other.first
		case other.first.term != nil && other.first.term == joined.last.term:
			joined.last = other.last
		default:
			return false
		}
		joined.count += other.count
		return true
	})
	if joined.first.IsExact() && joined.last.IsExact() {
		return joined, true
	}
	if t.open = append(t.open, joined); len(t.open) <= mostOpen {
		return steps{}, false
	}
	done = t.open[0]
	t.open = slices.Delete(t.open, 0, 1)
	return done, true
}

// addTo adds the sum to what is known of a total, or else to its input.
func (s steps) addTo(numbers arithmetic, known *Total, input *Input) {
	switch {
	case s.first.IsExact() && s.last.IsExact():
		*known = known.plus(numbers, s.last.shown, 1)
		known.Sum = numbers.addTimes(known.Sum, s.first.shown, -1)
	case s.count == 1:
		input.Add(s.row, s.value)
	default:
		input.Add(s.row, Derive(s.value.term.op, s.last, s.first))
	}
	*known = known.plus(numbers, numbers.zero(), s.count-1)
}
