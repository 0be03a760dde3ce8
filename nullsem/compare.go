package nullsem

import (
	"cmp"

	"lacuna/internal/types"
)

// Relation is a comparison, as the set of orders that satisfy it.
type Relation uint8

// The three orders. Or them for <=, >= and <>.
const (
	Less Relation = 1 << iota
	Equal
	Greater
)

// Mirror returns the relation with its sides swapped.
func (r Relation) Mirror() Relation { return r&Equal | (r&Less)<<2 | (r&Greater)>>2 }

// ordersOf returns the orders in which values of a and b can stand.
func ordersOf(a, b Bounds) Relation {
	var orders Relation
	if canPrecede(a, b) {
		orders |= Less
	}
	if canPrecede(b, a) {
		orders |= Greater
	}
	if !a.Intersect(b).NoValue {
		orders |= Equal
	}
	return orders
}

// Apply implements Operation.
func (r Relation) Apply(args []Bounds) Bounds {
	return r.given(ordersOf(args[0], args[1]), args[0].OrNull || args[1].OrNull)
}

func (r Relation) given(orders Relation, mayBeNull bool) Bounds {
	return truths(orders&r != 0, orders&^r != 0, mayBeNull)
}

// Compare is the condition that a and b stand in the relation. It is NULL where either is.
func Compare(r Relation, a, b Value) Value {
	if a.term != nil && a.term == b.term {
		return If(IsNull(a), Value{}, Exact(types.NewBool(r&Equal != 0)))
	}
	if a.term == nil && b.term == nil && !a.shown.IsNull() && !b.shown.IsNull() {
		return Exact(types.NewBool(r&(Less<<(1+cmp.Compare(types.Compare(a.shown, b.shown), 0))) != 0))
	}
	left, right := a.Bounds(), b.Bounds()
	return applied(r, []Value{a, b}, r.given(ordersOf(left, right), left.OrNull || right.OrNull))
}

// Same is IS NOT DISTINCT FROM, the equality of grouping.
func Same(a, b Value) Value {
	switch {
	case a.term == nil && b.term == nil:
		return Exact(types.NewBool(types.Compare(a.shown, b.shown) == 0))
	case a.term == b.term:
		return True
	}
	return Or(IsTrue(Compare(Equal, a, b)), And(IsNull(a), IsNull(b)))
}

// AllSame is the condition that two lists are the same, value by value.
func AllSame(a, b []Value) Value {
	same := True
	for i := range a {
		if same = And(same, Same(a[i], b[i])); !same.MayBeTrue() {
			break
		}
	}
	return same
}

// In is the condition that the first value equals one of the others.
func In(args ...Value) Value {
	equals := make([]Value, len(args)-1)
	for i, item := range args[1:] {
		equals[i] = Compare(Equal, args[0], item)
	}
	return Or(equals...)
}
