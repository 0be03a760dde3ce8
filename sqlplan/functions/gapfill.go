package functions

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// Limit says that the times to fill are Op Value.
type Limit struct {
	Op    plan.CompareOp
	Value plan.Expr
}

const maxBuckets = 10_000_000

// Buckets returns the set-returning call that gives the start of each bucket within the limits.
func Buckets(bucket *plan.Call, limits []Limit) *plan.Call {
	args := lists.Map(limits, func(limit Limit) plan.Expr { return limit.Value })
	args = append(append(args, bucket.Args[0], &plan.Const{Of: bucket.Type()}), bucket.Args[2:]...)
	f := &builtin.Function{
		Name: "time_bucket_gapfill", Kind: builtin.KindSet, Args: typesOf(args), Result: bucket.Type(), TakesNull: true,
		Volatility: bucket.Func.Volatility, Uses: bucket.Func.Uses,
	}
	f.Rows = func(c *builtin.Call, args []types.Value, emit func([]types.Value) error) error {
		start, finish, err := span(limits, args, bucket.Type())
		if err != nil || start >= finish {
			return err
		}
		w := &bucketWalk{call: builtin.Call{Resolved: bucket.Func, Env: c.Env}, args: slices.Clone(args[len(limits):]), width: 1}
		if w.args[1] = types.NewInt(start); slices.ContainsFunc(w.args, types.Value.IsNull) {
			return errNullInGapfill()
		}
		for t := w.floor(start); t < finish && w.err == nil; t = w.next(t, finish) {
			// From the second bucket on, the width tells about how many are left.
			if t > start && uint64(finish-t)/w.width > maxBuckets {
				return sqlerr.New(sqlerr.ProgramLimitExceeded, "time_bucket_gapfill would make more than %d buckets", maxBuckets).
					WithHint("Use wider buckets, or a shorter range.")
			}
			w.err = emit([]types.Value{types.NewInt(t)})
		}
		return w.err
	}
	return &plan.Call{Func: builtin.Resolved{Function: f, ArgTypes: f.Args, ResultType: f.Result}, Args: args}
}

// Filled returns a bucket's value in a history query: its own if it keeps that, and else an unknown. Either prints as the guess, for want of another estimate.
func Filled(own, keeps, guess plan.Expr) plan.Expr {
	return InternalCall("filled", own, keeps, guess)
}

func init() {
	d := historyFunction(func(args []nullsem.Value, t types.Type) (nullsem.Value, error) {
		v, estimate := args[0], args[0].Shown()
		if estimate.IsNull() {
			estimate = args[2].Shown()
		}
		if !args[1].MustBeTrue() {
			v = nullsem.AnyValue(t)
		}
		return v.WithEstimate(estimate), nil
	})
	d.Schema, d.Internal, d.Guesses = internalSchema, true, true
	d.Plain = func(call *plan.Call) plan.Expr {
		return &plan.Case{Whens: []plan.When{{Cond: call.Args[1], Then: call.Args[0]}}, Else: call.Args[2]}
	}
	d.define("filled", types.AnyElement, types.AnyElement, types.Bool, types.AnyElement)
}

func errNullInGapfill() error {
	return sqlerr.New(sqlerr.NullValueNotAllowed, "an argument of time_bucket_gapfill is null")
}

// span returns the times [start, finish) that are within all the limits.
func span(limits []Limit, values []types.Value, t types.Type) (start, finish int64, err error) {
	start, finish = math.MinInt64, math.MaxInt64
	for i, limit := range limits {
		at := values[i].Int()
		if values[i].IsNull() {
			return 0, 0, errNullInGapfill()
		} else if (limit.Op == plan.Gt || limit.Op == plan.Le) && types.IsFinite(at) {
			at++
		}
		if limit.Op == plan.Gt || limit.Op == plan.Ge {
			start = max(start, at)
		} else {
			finish = min(finish, at)
		}
	}
	if !t.IsInteger() && (!types.IsFinite(start) || !types.IsFinite(finish)) {
		return 0, 0, sqlerr.New(sqlerr.InvalidParameterValue, "time_bucket_gapfill's start and finish must be finite")
	}
	return start, finish, nil
}

// bucketWalk finds buckets by asking time_bucket, since they differ in length.
type bucketWalk struct {
	call builtin.Call
	args []types.Value
	// width is that of the last bucket, and so likely that of the next.
	width uint64
	err   error
}

func (w *bucketWalk) floor(t int64) int64 {
	start := types.NewInt(t)
	if w.args[1] = start; w.err == nil {
		start, w.err = w.call.Apply(w.args)
	}
	return start.Int()
}

// next returns the start of the bucket after the one that starts at t, or end if that is sooner.
func (w *bucketWalk) next(t, end int64) int64 {
	short, long := uint64(0), uint64(end-t)
	try := func(width uint64) {
		switch {
		case width <= short || width >= long:
		case w.floor(t+int64(width)) <= t:
			short = width
		default:
			long = width
		}
	}
	try(w.width - 1)
	for try(w.width); long-short > 1; {
		try(short + (long-short)/2)
	}
	if long < uint64(end-t) {
		w.width = long
	}
	return t + int64(long)
}

// Between returns the number of type t, at a time, on the line through two others. Any of the values may be NULL.
func Between(t types.Type, at, beforeAt, before, afterAt, after types.Value) types.Value {
	if before.IsNull() || at == beforeAt {
		return before
	}
	return interpolate(&nullsem.Origin{At: at.Int(), Timed: true, Before: before, BeforeAt: beforeAt.Int(), After: after, AfterAt: afterAt.Int()}, t)
}
