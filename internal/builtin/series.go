package builtin

import (
	"math"
	"sort"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	for _, t := range integerTypes[1:] {
		DefineSet("generate_series", t, integerSeries, t, t)
		DefineSet("generate_series", t, integerSeries, t, t, t)
	}
	numeric, float8, int4 := types.Numeric, types.Float8, types.Int4
	DefineSet("generate_series", numeric, decimalSeries, numeric, numeric)
	DefineSet("generate_series", numeric, decimalSeries, numeric, numeric, numeric)
	Define("width_bucket", int4, widthBucket, float8, float8, float8, int4).WithShape(Histogram)
	Define("width_bucket", int4, widthBucket, numeric, numeric, numeric, int4).WithShape(Histogram)
	Define("width_bucket", int4, thresholdBucket, types.AnyCompatible, types.AnyCompatibleArray)
}

func zeroStep() error { return sqlerr.New(sqlerr.InvalidParameterValue, "step size cannot equal zero") }

func integerSeries(_ *Call, args []types.Value, emit func([]types.Value) error) error {
	stop, step := args[1].Int(), int64(1)
	if len(args) == 3 {
		step = args[2].Int()
	}
	if step == 0 {
		return zeroStep()
	}
	row := make([]types.Value, 1)
	for n, ok := args[0].Int(), true; ok && (step > 0 && n <= stop || step < 0 && n >= stop); n, ok = addInts(n, step) {
		row[0] = types.NewInt(n)
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

func decimalSeries(_ *Call, args []types.Value, emit func([]types.Value) error) error {
	for i, arg := range args {
		if d := arg.Decimal(); !d.IsFinite() {
			return sqlerr.New(sqlerr.InvalidParameterValue, "%s cannot be %s", [...]string{"start value", "stop value", "step size"}[i], d)
		}
	}
	stop, step := args[1].Decimal(), decimalOne
	if len(args) == 3 {
		step = args[2].Decimal()
	}
	if step.IsZero() {
		return zeroStep()
	}
	row := make([]types.Value, 1)
	for n := args[0].Decimal(); n.Cmp(stop) != step.Sign(); n = n.Add(step) {
		row[0] = types.NewObject(n)
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

func badBucket(message string) error {
	return sqlerr.New(sqlerr.InvalidArgumentForWidthBucketFunction, "%s", message)
}

func widthBucket(c *Call, args []types.Value) (types.Value, error) {
	x, first, last, count := args[0], args[1], args[2], args[3].Int()
	if count <= 0 {
		return types.Null, badBucket("count must be greater than zero")
	}
	exact := c.ArgTypes[0].Is(types.Numeric)
	for i, arg := range args[:3] {
		switch {
		case exact && arg.Decimal().IsNaN(), !exact && math.IsNaN(arg.Float()):
			return types.Null, badBucket("operand, lower bound, and upper bound cannot be NaN")
		case i > 0 && (exact && arg.Decimal().IsInf() || !exact && isInf(arg.Float())):
			return types.Null, badBucket("lower and upper bounds must be finite")
		}
	}
	switch direction := types.Compare(last, first); {
	case direction == 0:
		return types.Null, badBucket("lower bound cannot equal upper bound")
	case types.Compare(first, x) == direction:
		return types.NewInt(0), nil
	case types.Compare(last, x) != direction:
		return CheckedInt(types.Int4, count+1, true)
	case !exact:
		bucket := float64(count)*(x.Float()-first.Float())/(last.Float()-first.Float()) + 1
		return CheckedInt(types.Int4, int64(bucket), isFinite(bucket))
	}
	before, err := x.Decimal().Sub(first.Decimal()).Mul(types.DecimalFromInt(count)).DivTrunc(last.Decimal().Sub(first.Decimal()))
	n, _ := before.Int64() // it is below count
	return types.NewInt(n + 1), err
}

func thresholdBucket(_ *Call, args []types.Value) (types.Value, error) {
	thresholds := args[1].Array()
	if len(thresholds.Dims) > 1 {
		return types.Null, sqlerr.New(sqlerr.ArraySubscriptError, "thresholds must be one-dimensional array")
	}
	if hasNull(thresholds.Values) {
		return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "thresholds array must not contain NULLs")
	}
	passed := sort.Search(len(thresholds.Values), func(i int) bool { return types.Compare(args[0], thresholds.Values[i]) < 0 })
	return types.NewInt(int64(passed)), nil
}
