package functions

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func init() {
	for _, e := range []endmost{{"first", -1}, {"last", 1}} {
		d := aggregate(e.fold())
		d.TakesNull, d.Bound = true, e.bound
		d.define(e.name, types.AnyElement, types.AnyElement, types.Any)
	}
}

// endmost is the value, even if NULL, of the row with the greatest time * sign. A row with no time is left out.
type endmost struct {
	name string
	sign int
}

type timedValue struct{ value, time types.Value }

// beyond reports whether time a is further to the end than b, which may be NULL.
func (e endmost) beyond(a, b types.Value) bool {
	return !a.IsNull() && (b.IsNull() || e.sign*types.Compare(a, b) > 0)
}

func (e endmost) fold() builtin.Fold[timedValue] {
	merge := func(_ *builtin.Call, best, other *timedValue) error {
		if e.beyond(other.time, best.time) {
			*best = timedValue{other.value.Owned(), other.time.Owned()}
		}
		return nil
	}
	return builtin.Fold[timedValue]{
		Step: func(c *builtin.Call, best *timedValue, args []types.Value) error {
			return merge(c, best, &timedValue{args[0], args[1]})
		},
		Merge: merge,
		Fields: func(c *builtin.Call, best *timedValue, codec *builtin.Codec) {
			codec.Value(c.ArgTypes[0], &best.value)
			codec.Value(c.ArgTypes[1], &best.time)
		},
		Final: func(_ *builtin.Call, best *timedValue) (types.Value, error) { return best.value, nil },
	}
}

func (e endmost) bound(call plan.AggregateCall, _ func(plan.Expr) types.Value) *Bounder {
	if !builtin.Comparable(call.Args[0].Type()) {
		return nil
	}
	return &Bounder{
		New:     func() nullsem.Accumulator { return &endmostBounds{endmost: e} },
		Helpers: []plan.AggregateCall{Aggregate(e.name, call.Args[1], call.Args[1])}, TakesSeries: true,
	}
}

// endmostBounds is a nullsem.Accumulator. The result is the value of a row that may get as far as some row must.
type endmostBounds struct {
	endmost
	// known is the best of the rows that are the same in every world.
	known timedValue
	// reached is a time that some row gets to in every world, or NULL.
	reached types.Value
	rivals  []rival
}

type rival struct {
	value nullsem.Bounds
	// furthest is NULL if its time has no bound.
	furthest types.Value
}

func (a *endmostBounds) Reset(own types.Value, helpers []types.Value) {
	a.known, a.reached, a.rivals = timedValue{own, helpers[0]}, helpers[0], a.rivals[:0]
}

func (a *endmostBounds) Add(row nullsem.Row, args []nullsem.Value) {
	within := func(v nullsem.Value) nullsem.Bounds {
		if v.Varies() {
			return v.Bounds()
		}
		return nullsem.Narrow(v, row.Present)
	}
	value, time, present := args[0], args[1], row.Count().Min > 0
	if present && time.IsSeries() {
		// The slots keep their order, so one of them decides. Another series may not follow that order.
		if time = time.End(a.sign > 0); value.Is(args[1]) {
			value = time
		}
	}
	times := within(time)
	if times.NoValue {
		return
	}
	nearest, furthest := times.Low, times.High
	if a.sign < 0 {
		nearest, furthest = furthest, nearest
	}
	if present && !times.OrNull && a.beyond(nearest, a.reached) {
		a.reached = nearest
		a.rivals = slices.DeleteFunc(a.rivals, a.isBeaten)
	}
	next := rival{within(value), furthest}
	if present && value.IsExact() && time.IsExact() {
		if a.beyond(furthest, a.known.time) {
			a.known = timedValue{value.Shown(), furthest}
		}
	} else if !a.isBeaten(next) {
		a.rivals = append(a.rivals, next)
	}
}

func (a *endmostBounds) isBeaten(r rival) bool {
	return !r.furthest.IsNull() && a.beyond(a.reached, r.furthest)
}

func (a *endmostBounds) Result() nullsem.Value {
	hull := nullsem.Bounds{NoValue: true, OrNull: a.reached.IsNull()}
	if !a.known.time.IsNull() && !a.beyond(a.reached, a.known.time) {
		hull = hull.Hull(nullsem.Only(a.known.value))
	}
	for _, r := range a.rivals {
		hull = hull.Hull(r.value)
	}
	return nullsem.Unknown(hull).WithEstimate(a.known.value)
}
