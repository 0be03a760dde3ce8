package timefold

import (
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// Gains and changes are worked out in float8 for floats, and exactly, in numeric, for the rest.
// NULL is a bound that is missing, and so is the result of any operation on it.

func number(v types.Value) types.Value {
	if v.Rep() == types.RepInt {
		return types.NewObject(v.AsDecimal())
	}
	return v
}

// numbers returns the bounds of the values other than NULL.
func numbers(b nullsem.Bounds) nullsem.Bounds {
	return nullsem.Bounds{Low: number(b.Low), High: number(b.High), NoValue: b.NoValue}
}

func zeroOf(t types.Type) types.Value {
	if t.Rep() == types.RepFloat {
		return types.NewFloat(0)
	}
	return types.NewObject(types.Decimal{})
}

func add(a, b types.Value) types.Value {
	switch {
	case a.IsNull() || b.IsNull():
		return types.Null
	case a.Rep() == types.RepFloat:
		return types.NewFloat(a.Float() + b.Float())
	}
	return types.NewObject(a.Decimal().Add(b.Decimal()))
}

func sub(a, b types.Value) types.Value {
	switch {
	case a.IsNull() || b.IsNull():
		return types.Null
	case a.Rep() == types.RepFloat:
		return types.NewFloat(a.Float() - b.Float())
	}
	return types.NewObject(a.Decimal().Sub(b.Decimal()))
}

// shareOf returns v * part / whole, for 0 < part < whole.
func shareOf(v types.Value, part, whole int64) types.Value {
	if v.Rep() == types.RepFloat {
		return types.NewFloat(v.Float() * float64(part) / float64(whole))
	}
	share, _ := v.Decimal().Mul(types.DecimalFromInt(part)).Div(types.DecimalFromInt(whole))
	return types.NewObject(share.TrimScale())
}

func less(a, b types.Value) bool { return types.Compare(a, b) < 0 }

// atLeast returns the greater of a low bound and a floor.
func atLeast(v, floor types.Value) types.Value {
	if v.IsNull() || less(v, floor) {
		return floor
	}
	return v
}

// mayFall reports whether some value of the second set is below some value of the first.
func mayFall(from, to nullsem.Bounds) bool {
	return !from.NoValue && (from.High.IsNull() || to.Low.IsNull() || less(to.Low, from.High))
}

// difference bounds what a value of the second set is above one of the first.
func difference(from, to nullsem.Bounds) nullsem.Bounds {
	return nullsem.Bounds{Low: sub(to.Low, from.High), High: sub(to.High, from.Low)}
}

// numberWithin is within for a gain or a change.
func numberWithin(bounds nullsem.Bounds, estimate types.Value, of types.Type) nullsem.Value {
	if _, exact := bounds.Exact(); !exact && (bounds.HasNonFiniteEnd() || !estimate.IsFinite()) {
		return nullsem.AnyValue(of).WithEstimate(estimate)
	}
	return within(bounds, estimate)
}

// extent is when a channel's first and last values came.
type extent struct {
	// Each has the earliest, the likely and the latest time.
	first, last micros
}

func newExtent() extent {
	return extent{first: micros{Never, Never, Never}, last: micros{-Never, -Never, -Never}}
}

// add takes slots that may have values.
func (e *extent) add(s *Slots, known bool) {
	e.first.least, e.last.most = min(e.first.least, s.First), max(e.last.most, s.Last)
	if s.hasValue() {
		e.first.most, e.last.least = min(e.first.most, s.FirstBy), max(e.last.least, s.LastFrom)
	}
	if known {
		e.first.likely, e.last.likely = min(e.first.likely, s.First), s.Last
	}
}

// covered returns how much of a span lies between the first value and the last.
func (e *extent) covered(span Span) micros {
	between := func(first, last int64) int64 {
		if first, last = max(first, span.From), min(last, span.Until); first < last {
			return last - first
		}
		return 0
	}
	return micros{between(e.first.most, e.last.least), between(e.first.likely, e.last.likely), between(e.first.least, e.last.most)}
}

// edgesOf returns the times at which the spans begin, and that at which the last ends.
func edgesOf(buffer []int64, spans []Span) []int64 {
	buffer = buffer[:0]
	for _, span := range spans {
		buffer = append(buffer, span.From)
	}
	return append(buffer, spans[len(spans)-1].Until)
}
