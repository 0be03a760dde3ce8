// Package nullsem reasons about what is not known. It is pure: no SQL, no I/O.
//
// A world gives every unknown a value. Bounds say what a value can be across
// worlds; a Value is exact or a term over unknowns; a condition is a boolean
// Value, so its bounds are its set of possible truth values; a Row is values, a
// condition for being present, and a number of copies.
//
// Every function here may say "perhaps" where the worlds agree, and never
// decides what they don't.
package nullsem

import (
	"math"

	"lacuna/internal/types"
)

// Bounds is a set of values: an interval, and perhaps SQL's NULL. The zero
// Bounds is every value but NULL.
type Bounds struct {
	// Low and High are NULL where there is no bound.
	Low, High types.Value
	// LowOpen and HighOpen leave the bound itself out. Integers are never open.
	LowOpen, HighOpen bool
	// NoValue empties the interval.
	NoValue bool
	// OrNull adds SQL's NULL.
	OrNull bool
}

var (
	nothing  = Bounds{NoValue: true}
	onlyNull = Bounds{NoValue: true, OrNull: true}
)

// Anything is every value, NULL included.
func Anything() Bounds { return Bounds{OrNull: true} }

// OfType is every value of a type but NULL.
func OfType(t types.Type) Bounds {
	if t.Is(types.Bool) {
		return AnyTruth().NotNull()
	}
	return Bounds{}
}

// AnyTruth is every value that a condition can have.
func AnyTruth() Bounds { return truths(true, true, true) }

// Only is the set of one value, which may be NULL.
func Only(v types.Value) Bounds {
	if v.IsNull() {
		return onlyNull
	}
	return Bounds{Low: v, High: v}
}

// Range is the values from low to high, both included. NULL is no bound.
func Range(low, high types.Value) Bounds { return Bounds{Low: low, High: high}.tidy() }

// Above is the values greater than v.
func Above(v types.Value) Bounds { return Bounds{Low: v, LowOpen: true}.tidy() }

// Below is the values less than v.
func Below(v types.Value) Bounds { return Bounds{High: v, HighOpen: true}.tidy() }

// IsEmpty reports whether no world gives a value, not even NULL.
func (b Bounds) IsEmpty() bool { return b.NoValue && !b.OrNull }

// Exact returns the only member of the set, if it has just one.
func (b Bounds) Exact() (types.Value, bool) {
	switch {
	case b.NoValue:
		return types.Null, b.OrNull
	case !b.OrNull && b.isPoint():
		return b.Low, true
	}
	return types.Null, false
}

// NotNull returns the set without NULL.
func (b Bounds) NotNull() Bounds {
	b.OrNull = false
	return b
}

// Size counts the values other than NULL, or gives Unbounded.
func (b Bounds) Size() int64 {
	switch {
	case b.NoValue:
		return 0
	case b.isPoint():
		return 1
	case b.Low.Rep() != types.RepInt || b.High.IsNull():
		return Unbounded
	}
	return int64(min(uint64(b.High.Int()-b.Low.Int()), uint64(Unbounded-1))) + 1
}

// Intersect returns the values in both sets.
func (b Bounds) Intersect(other Bounds) Bounds {
	b.OrNull = b.OrNull && other.OrNull
	if b.NoValue || other.NoValue {
		return Bounds{NoValue: true, OrNull: b.OrNull}
	}
	if compareLows(other, b) > 0 {
		b.Low, b.LowOpen = other.Low, other.LowOpen
	}
	if compareHighs(other, b) < 0 {
		b.High, b.HighOpen = other.High, other.HighOpen
	}
	return b.tidy()
}

// Hull returns the smallest Bounds that holds both sets.
func (b Bounds) Hull(other Bounds) Bounds {
	orNull := b.OrNull || other.OrNull
	switch {
	case b.NoValue:
		b = other
	case !other.NoValue:
		if compareLows(other, b) < 0 {
			b.Low, b.LowOpen = other.Low, other.LowOpen
		}
		if !b.reachesNaN() && (other.reachesNaN() || compareHighs(other, b) > 0) {
			b.High, b.HighOpen = other.High, other.HighOpen
		}
	}
	b.OrNull = orNull
	return b
}

// Covers reports whether every member of other is in b.
func (b Bounds) Covers(other Bounds) bool {
	if other.OrNull && !b.OrNull {
		return false
	}
	return other.NoValue || !b.NoValue && compareLows(b, other) <= 0 && compareHighs(b, other) >= 0
}

// Overlaps reports whether the sets have a member in common, which may be NULL.
func (b Bounds) Overlaps(other Bounds) bool { return !b.Intersect(other).IsEmpty() }

// AppendKey appends bytes that are equal only for equal sets.
func (b Bounds) AppendKey(key []byte) []byte {
	var flags byte
	for bit, set := range [...]bool{b.LowOpen, b.HighOpen, b.NoValue, b.OrNull} {
		if set {
			flags |= 1 << bit
		}
	}
	return b.High.AppendKey(b.Low.AppendKey(append(key, flags)))
}

// HasNonFiniteEnd reports whether a bound is NaN or an infinity, past which arithmetic keeps no order.
func (b Bounds) HasNonFiniteEnd() bool { return !b.Low.IsFinite() || !b.High.IsFinite() }

// UpToNaN returns the set with NaN for its high bound, if type t has one.
func (b Bounds) UpToNaN(t types.Type) Bounds {
	if !t.IsNumber() {
		return b
	}
	return b.upToNaN(t.Rep())
}

func (b Bounds) upToNaN(number types.Rep) Bounds {
	switch number {
	case types.RepFloat:
		b.High = types.NewFloat(math.NaN())
	case types.RepObject:
		b.High = types.NewObject(types.DecimalNaN())
	}
	return b
}

// reachesNaN reports whether the high bound is NaN, the greatest number. That holds
// as much as no bound does, and also says that arithmetic may not keep to its order.
func (b Bounds) reachesNaN() bool {
	if d, ok := b.High.Object().(types.Decimal); ok {
		return !b.HighOpen && d.IsNaN()
	}
	return !b.HighOpen && b.High.Rep() == types.RepFloat && math.IsNaN(b.High.Float())
}

func (b Bounds) isPoint() bool {
	return !b.NoValue && !b.Low.IsNull() && !b.High.IsNull() && types.Compare(b.Low, b.High) == 0
}

// tidy closes open integer bounds and notices an empty interval.
func (b Bounds) tidy() Bounds {
	empty := b.NoValue
	if b.LowOpen && b.Low.Rep() == types.RepInt {
		empty = empty || b.Low.Int() == math.MaxInt64
		b.Low, b.LowOpen = types.NewInt(b.Low.Int()+1), false
	}
	if b.HighOpen && b.High.Rep() == types.RepInt {
		empty = empty || b.High.Int() == math.MinInt64
		b.High, b.HighOpen = types.NewInt(b.High.Int()-1), false
	}
	if !empty && !b.Low.IsNull() && !b.High.IsNull() {
		order := types.Compare(b.Low, b.High)
		empty = order > 0 || order == 0 && (b.LowOpen || b.HighOpen)
	}
	if empty {
		return Bounds{NoValue: true, OrNull: b.OrNull}
	}
	return b
}

// compareLows orders two intervals by where they start.
func compareLows(a, b Bounds) int {
	if a.Low.IsNull() || b.Low.IsNull() {
		return compareFlags(b.Low.IsNull(), a.Low.IsNull())
	}
	if order := types.Compare(a.Low, b.Low); order != 0 {
		return order
	}
	return compareFlags(a.LowOpen, b.LowOpen)
}

// compareHighs orders two intervals by where they end.
func compareHighs(a, b Bounds) int {
	if a.High.IsNull() || b.High.IsNull() {
		return compareFlags(a.High.IsNull(), b.High.IsNull())
	}
	if order := types.Compare(a.High, b.High); order != 0 {
		return order
	}
	return compareFlags(b.HighOpen, a.HighOpen)
}

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// canPrecede reports whether some value of a is less than some value of b.
func canPrecede(a, b Bounds) bool {
	return !a.NoValue && !b.NoValue && (a.Low.IsNull() || b.High.IsNull() || types.Compare(a.Low, b.High) < 0)
}
