package archive

import (
	"math"

	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Known is a reading's time and its value in one column. A measure's value is known unless it
// is NULL or NaN, or its unknown_when is true of the reading.
type Known struct {
	Time  int64
	Value types.Value
}

// Compiler prepares a condition that a stream declares as text: a measure's unknown_when, or the
// choice of a producer's channels. It is a pure function, and is called concurrently.
type Compiler func(stream *catalog.Relation, condition string) (Condition, error)

// Condition is a compiled condition, ready to run on any goroutine.
type Condition struct {
	// Columns are those of the stream that it needs.
	Columns []int
	// Mark sets marks[i] for each row i, of a batch of Columns, of which it is true.
	Mark func(batch *vector.Batch, marks []bool) error
	// Requires is nil unless it is true only where some expressions have certain values.
	Requires *Equalities
}

// Equalities lets a row be matched with many conditions by one look-up.
type Equalities struct {
	// Subject is the same for two conditions of a stream only if the expressions are.
	Subject string
	// Of returns their values, as a key, for the one row of a batch of the condition's Columns.
	Of func(row *vector.Batch) (string, error)
	// Values lists the keys for which the condition may be true.
	Values []string
}

// IsNaN reports whether a value is the NaN of a float or a numeric.
func IsNaN(v types.Value) bool {
	if d, ok := v.Object().(types.Decimal); ok {
		return d.IsNaN()
	}
	return v.Rep() == types.RepFloat && math.IsNaN(v.Float())
}

// Motion is what a measure of a channel did in a range of time, by its known values.
// Its steps include those into the range and out of it: see their fields Steepest,
// SteepestAt, Falls and FallsAt.
type Motion struct {
	series.Steps
	// Min and Max are NULL if the range has no known value.
	Min, Max types.Value
	// Removed is whether a reading that took part is gone, or can't be read. It may have done anything.
	Removed bool
}

// Outruns reports whether a step was steeper than a measure's max_change.
func (m Motion) Outruns(declared catalog.Measure) bool {
	const rounding = 1 + 0x1p-48
	return declared.MaxChangePer > 0 && m.Steepest*float64(declared.MaxChangePer.Microseconds()) > declared.MaxChange*rounding
}

// Term is what is declared about a measure of a channel from one instant to another, both included.
type Term struct {
	catalog.Measure
	From, To int64
	// Producer is the one that the channel then follows, or nil. The others are those that
	// declare the max_change, the nondecreasing and the range, or nil for the stream.
	Producer, RateBy, DirectionBy, RangeBy *catalog.Producer
}

// DeclaredRange reads the Low and High of a measure of type t. An end with no bound is NULL.
func DeclaredRange(t types.Type, low, high string) (ends [2]types.Value, err error) {
	for i, text := range [...]string{low, high} {
		if text != "" && err == nil {
			ends[i], err = types.Parse(t, text, types.DefaultStyle())
		}
	}
	return ends, err
}
