package builtin

import "lacuna/internal/types"

// Shape is how a scalar function's result moves with its arguments. From it, package
// nullsem/shape bounds the result over ranges of arguments. A wrong one makes wrong labels.
type Shape uint8

// The shapes. Arguments that one does not mention must be exact for anything to be known.
const (
	NoShape Shape = iota
	// Rising never falls as its first argument rises. RisingFromZero also fails below zero.
	Rising
	RisingFromZero
	// Falling never rises as its first argument does.
	Falling
	// Magnitude rises with its argument's distance from zero.
	Magnitude
	// Wave stays between -1 and 1.
	Wave

	// These are the shapes of the operations that they are named for.
	Sum
	Difference
	Product
	Quotient
	Remainder
	Power
	Maximum
	Minimum
	// Histogram rises with its first argument, if its second is less than its third.
	Histogram

	// Bin rises with its second argument, a time.
	Bin
	// Bucket rises with the local time of its second argument. A third may name the zone.
	Bucket
	// ToLocal rises with the local time of its last argument, and FromLocal takes that to be
	// a local time. A first of two names the zone.
	ToLocal
	FromLocal
	// TimeOfDay drops the date of its argument.
	TimeOfDay
	// DateField is the field, which its first argument names, of its second.
	DateField
	// Picture prints a time by the format in its second argument.
	Picture
)

// Trend is how a result moves as something rises.
type Trend int8

// The trends.
const (
	Falls Trend = iota - 1
	NoTrend
	Rises
)

// WithShape says how f moves with its arguments.
func (f *Function) WithShape(shape Shape) *Function {
	f.Shape = shape
	return f
}

// AsRounded marks f as giving a numeric whose last digits depend on its arguments' scales.
func (f *Function) AsRounded() *Function {
	f.Rounds = true
	return f
}

func castShape(from, to types.Type) Shape {
	switch {
	case from.IsNumber() && to.IsNumber(), from.IsInstant() && (from.Is(to) || from.Is(types.Date) && to.IsInstant()):
		return Rising
	case !from.IsInstant():
	case to.Is(types.Date) || to.Is(types.Timestamp):
		return ToLocal
	case to.Is(types.TimestampTZ):
		return FromLocal
	case to.Is(types.Time):
		return TimeOfDay
	}
	return NoShape
}
