package shape

import (
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// numberOf returns n as a value of a numeric type.
func numberOf(t types.Type, n int64) types.Value {
	switch t.Rep() {
	case types.RepInt:
		return types.NewInt(n)
	case types.RepFloat:
		return types.NewFloat(float64(n))
	}
	return types.NewObject(types.DecimalFromInt(n))
}

// signed is the part of some bounds that lies on one side of zero.
type signed struct {
	bounds nullsem.Bounds
	sign   trend
}

// bySign cuts argument i at zero. Products and powers have one trend in each part.
func (o *Function) bySign(args []nullsem.Bounds, i int) []signed {
	zero := numberOf(o.call.ArgTypes[i], 0)
	negative := args[i].Intersect(nullsem.Range(types.Null, zero))
	positive := args[i].Intersect(nullsem.Range(zero, types.Null))
	switch {
	case args[i].Intersect(nullsem.Below(zero)).NoValue:
		return []signed{{positive, rises}}
	case args[i].Intersect(nullsem.Above(zero)).NoValue:
		return []signed{{negative, falls}}
	}
	return []signed{{negative, falls}, {positive, rises}}
}

// overSigns joins the bounds over every combination of signs of two arguments.
func (o *Function) overSigns(args []nullsem.Bounds, trends func(left, right trend) (trend, trend)) (nullsem.Bounds, bool) {
	hull := nullsem.Bounds{NoValue: true}
	for _, left := range o.bySign(args, 0) {
		for _, right := range o.bySign(args, 1) {
			first, second := trends(left.sign, right.sign)
			part, ok := o.corners([]nullsem.Bounds{left.bounds, right.bounds}, first, second)
			if !ok {
				return part, false
			}
			hull = hull.Hull(part)
		}
	}
	return hull, true
}

func (o *Function) mayBeZero(args []nullsem.Bounds, i int) bool {
	return args[i].Covers(nullsem.Only(numberOf(o.call.ArgTypes[i], 0)))
}

func product(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	return o.overSigns(args, func(left, right trend) (trend, trend) { return right, left })
}

func quotient(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	if o.mayBeZero(args, 1) {
		return o.open(false), false
	}
	return o.overSigns(args, func(left, right trend) (trend, trend) { return right, -left })
}

// remainder has its dividend's sign, and is nearer to zero than an integer divisor.
func remainder(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	if o.mayBeZero(args, 1) {
		return o.open(false), false
	}
	bounds := args[0].NotNull().Hull(nullsem.Only(numberOf(o.call.ResultType, 0)))
	if divisor := args[1]; divisor.Low.Rep() == types.RepInt && !divisor.High.IsNull() {
		most := max(-(divisor.Low.Int() + 1), divisor.High.Int()-1)
		bounds = bounds.Intersect(nullsem.Range(types.NewInt(-most), types.NewInt(most)))
	}
	return bounds, true
}

// magnitude is the rule for a function that grows with distance from zero.
func magnitude(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	hull := nullsem.Bounds{NoValue: true}
	for _, part := range o.bySign(args, 0) {
		bounds, ok := o.corners(append([]nullsem.Bounds{part.bounds}, args[1:]...), part.sign)
		if !ok {
			return bounds, false
		}
		hull = hull.Hull(bounds)
	}
	return hull, true
}

// power knows exact exponents: an even one, an odd one, or any above zero of a base that is not negative.
func power(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	exponent, exact := args[1].NotNull().Exact()
	n := exponent.AsFloat()
	switch {
	case !exact || n <= 0:
		return o.open(false), true
	case n != float64(int64(n)):
		return ofPositive(o, args)
	case int64(n)%2 == 0:
		return magnitude(o, args)
	}
	return o.corners(args, rises)
}

// ofPositive is the rule for a rising function that fails below zero.
func ofPositive(o *Function, args []nullsem.Bounds) (nullsem.Bounds, bool) {
	if args[0].Low.IsNull() {
		return o.open(false), false
	}
	return o.corners(args, rises)
}

func wave(*Function, []nullsem.Bounds) (nullsem.Bounds, bool) {
	return nullsem.Range(types.NewFloat(-1), types.NewFloat(1)), true
}
