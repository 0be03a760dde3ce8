package functions

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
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

// Buckets returns the set-returning call behind time_bucket_gapfill. It is given a group's bucket, its number
// in its series and the next group's bucket. It gives that bucket and the empty ones after it, and for the
// first group those before it too. A number that is NULL stands for a series with no groups.
func Buckets(bucket *plan.Call, own, number, next plan.Expr, limits []Limit) *plan.Call {
	args := []plan.Expr{own, number, next}
	for _, limit := range limits {
		args = append(args, limit.Value)
	}
	grid := len(args)
	args = append(append(args, bucket.Args[0], own), bucket.Args[2:]...)
	f := &builtin.Function{
		Name: "time_bucket_gapfill", Kind: builtin.KindSet, Args: typesOf(args), Result: bucket.Type(), TakesNull: true,
		Volatility: bucket.Func.Volatility, Uses: bucket.Func.Uses,
	}
	f.Rows = func(c *builtin.Call, args []types.Value, emit func([]types.Value) error) error {
		w, ok := c.Memo.(*bucketWalk)
		if !ok {
			w = &bucketWalk{call: builtin.Call{Resolved: bucket.Func}, width: 1}
			c.Memo = w
		}
		if w.call.Env, w.args = c.Env, append(w.args[:0], args[grid:]...); !args[1].IsNull() && args[0].IsNull() {
			return errNullInGapfill()
		}
		start, finish, err := span(limits, args[3:grid], bucket.Type())
		if err != nil {
			return err
		}
		return w.around(args[0], args[1].Int() == 1, args[2], start, finish, emit)
	}
	return &plan.Call{Func: builtin.Resolved{Function: f, ArgTypes: f.Args, ResultType: f.Result}, Args: args}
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

func (w *bucketWalk) around(own types.Value, first bool, next types.Value, start, finish int64, emit func([]types.Value) error) error {
	w.args[1], w.err = types.NewInt(start), nil
	if slices.ContainsFunc(w.args, types.Value.IsNull) {
		return errNullInGapfill()
	}
	from, row := finish, make([]types.Value, 1)
	if start < finish {
		from = w.floor(start)
	}
	send := func(t int64) {
		if row[0] = types.NewInt(t); w.err == nil {
			w.err = emit(row)
		}
	}
	walk := func(t, end int64) {
		for ; t < end && w.err == nil; t = w.next(t, end) {
			send(t)
		}
	}
	if own.IsNull() {
		walk(from, finish)
		return w.err
	}
	if first {
		walk(from, min(own.Int(), finish))
	}
	if send(own.Int()); !next.IsNull() {
		finish = min(finish, next.Int())
	}
	if own.Int() < from {
		walk(from, finish)
	} else if own.Int() < finish {
		walk(w.next(own.Int(), finish), finish)
	}
	return w.err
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
