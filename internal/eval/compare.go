package eval

import (
	"cmp"
	"math"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/simd"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// outcomes is the orders that satisfy a comparison.
type outcomes uint8

const (
	less       = outcomes(simd.Less)
	equal      = outcomes(simd.Equal)
	greater    = outcomes(simd.Greater)
	anyOutcome = less | equal | greater
)

var outcomesOf = [...]outcomes{
	plan.Eq: equal, plan.Ne: less | greater, plan.Lt: less, plan.Le: less | equal,
	plan.Gt: greater, plan.Ge: greater | equal, plan.Same: equal,
}

func (o outcomes) holds(order int) bool {
	return order < 0 && o&less != 0 || order == 0 && o&equal != 0 || order > 0 && o&greater != 0
}

// Holds reports whether a comparison is true of two values, neither NULL, that compare as order.
func Holds(op plan.CompareOp, order int) bool { return outcomesOf[op].holds(order) }

// Mirror returns the comparison that is the same with its sides exchanged.
func Mirror(op plan.CompareOp) plan.CompareOp {
	switch op {
	case plan.Lt:
		return plan.Gt
	case plan.Le:
		return plan.Ge
	case plan.Gt:
		return plan.Lt
	case plan.Ge:
		return plan.Le
	}
	return op
}

type comparison struct {
	accept      outcomes
	left, right Node
	hits        []int32
	out         vector.Vector
}

func newComparison(op plan.CompareOp, left, right Node) Node {
	out := vector.Vector{Type: types.Bool}
	if op == plan.Same {
		return &sameness{left: left, right: right, out: out}
	}
	if _, ok := left.(*uniform); ok {
		op, left, right = Mirror(op), right, left
	}
	return &comparison{accept: outcomesOf[op], left: left, right: right, out: out}
}

// match leaves in n.hits the positions where neither side is NULL and the order
// is accepted. The right side is nil if it is one value and not NULL.
func (n *comparison) match(batch *vector.Batch, rows []int32, accept outcomes) (left, right *vector.Vector, err error) {
	if left, err = n.left.Eval(batch, rows); err != nil {
		return nil, nil, err
	}
	n.hits, right, err = matchNode(n.hits, left, n.right, batch, rows, accept)
	return left, right, err
}

// matchNode is match for a left side that is known. It uses the memory of hits.
func matchNode(hits []int32, left *vector.Vector, other Node, batch *vector.Batch, rows []int32, accept outcomes) (_ []int32, right *vector.Vector, err error) {
	hits = lists.Sized(hits, count(batch, rows))
	if u, ok := other.(*uniform); ok {
		value, err := u.get()
		if err != nil {
			return hits, nil, err
		}
		if hits, ok := matchValue(hits, left, value, accept); ok {
			return dropNulls(hits, left), nil, nil
		}
	}
	if right, err = other.Eval(batch, rows); err != nil {
		return hits, nil, err
	}
	return matchVectors(hits, left, right, accept), right, nil
}

func (n *comparison) pick(batch *vector.Batch, rows []int32, want bool) ([]int32, error) {
	accept := n.accept
	if !want {
		accept ^= anyOutcome
	}
	if _, _, err := n.match(batch, rows, accept); err != nil {
		return nil, err
	}
	return toRows(n.hits, rows), nil
}

func (n *comparison) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	left, right, err := n.match(batch, rows, n.accept)
	if err != nil {
		return nil, err
	}
	setTruths(&n.out, count(batch, rows), n.hits)
	addNulls(&n.out, left)
	addNulls(&n.out, right)
	return &n.out, nil
}

// setTruths makes out hold size booleans, true at the given positions.
func setTruths(out *vector.Vector, size int, positions []int32) {
	out.Resize(size)
	clear(out.Ints)
	for _, position := range positions {
		out.Ints[position] = 1
	}
}

// matchValue compares a column with one value, if there is a fast way.
func matchValue(hits []int32, v *vector.Vector, value types.Value, accept outcomes) ([]int32, bool) {
	switch {
	case value.Rep() == types.RepInt:
		done, found := simd.MatchInts(hits, v.Ints, value.Int(), simd.Orders(accept))
		return matchOrdered(hits, v.Ints, value.Int(), accept, done, found), true
	case value.Rep() == types.RepFloat && !math.IsNaN(value.Float()):
		done, found := simd.MatchFloats(hits, v.Floats, value.Float(), simd.Orders(accept))
		return matchOrdered(hits, v.Floats, value.Float(), accept, done, found), true
	case value.Rep() == types.RepString:
		return matchOrdered(hits, v.Strings, value.Str(), accept, 0, 0), true
	}
	return nil, false
}

// matchOrdered tests "greater" as "not less or equal", which puts NaN above every number.
// It goes on from where some values are done, and some hits found.
func matchOrdered[T cmp.Ordered](hits []int32, values []T, bound T, accept outcomes, done, found int) []int32 {
	flip := 0
	if accept&greater != 0 {
		accept, flip = accept^anyOutcome, 1
	}
	switch accept {
	case less:
		for i, value := range values[done:] {
			hits[found] = int32(done + i)
			found += bit(value < bound) ^ flip
		}
	case less | equal:
		for i, value := range values[done:] {
			hits[found] = int32(done + i)
			found += bit(value <= bound) ^ flip
		}
	default:
		for i, value := range values[done:] {
			hits[found] = int32(done + i)
			found += bit(value == bound) ^ flip
		}
	}
	return hits[:found]
}

// bit compiles to a flag, so loops that use it have no branch to mispredict.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// matchVectors returns the positions where neither is NULL and the order is accepted.
func matchVectors(hits []int32, left, right *vector.Vector, accept outcomes) []int32 {
	found := 0
	switch {
	case len(left.Ints) > 0 && len(right.Ints) > 0:
		for i, a := range left.Ints {
			b := right.Ints[i]
			hits[found] = int32(i)
			found += int(accept) >> (bit(a >= b) + bit(a > b)) & 1
		}
	case len(left.Floats) > 0 && len(right.Floats) > 0:
		for i, a := range left.Floats {
			hits[found] = int32(i)
			found += int(accept) >> (types.CompareFloats(a, right.Floats[i]) + 1) & 1
		}
	default:
		for i := range hits {
			if !left.IsNull(i) && !right.IsNull(i) && accept.holds(types.Compare(left.Value(i), right.Value(i))) {
				hits[found] = int32(i)
				found++
			}
		}
		return hits[:found]
	}
	return dropNulls(dropNulls(hits[:found], left), right)
}

// sameness is IS NOT DISTINCT FROM.
type sameness struct {
	left, right Node
	hits        []int32
	out         vector.Vector
}

func (n *sameness) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	left, err := n.left.Eval(batch, rows)
	if err != nil {
		return nil, err
	}
	right, err := n.right.Eval(batch, rows)
	if err != nil {
		return nil, err
	}
	size := count(batch, rows)
	n.hits = matchVectors(lists.Sized(n.hits, size), left, right, equal)
	setTruths(&n.out, size, n.hits)
	for i, null := range left.Nulls {
		if null && right.IsNull(i) {
			n.out.Ints[i] = 1
		}
	}
	return &n.out, nil
}
