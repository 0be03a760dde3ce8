package witness

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// Named is the channels that a scan's conditions name, by equating key columns with constants.
type Named struct {
	scan *plan.Scan
	// terms are the conditions that hold such an equality.
	terms []plan.Expr
	// evaluate works out an expression of constants and parameters.
	evaluate func(plan.Expr) (types.Value, error)
}

// NamedBy returns the channels that the scan of a stream names.
func NamedBy(scan *plan.Scan, evaluate func(plan.Expr) (types.Value, error)) *Named {
	n := &Named{scan: scan, evaluate: evaluate}
	equates := func(e plan.Expr) bool {
		_, values := n.equality(e)
		return values != nil
	}
	n.terms = lists.Filter(plan.Conjuncts(scan.Filter...), func(term plan.Expr) bool { return plan.Holds(term, equates) })
	return n
}

// IsEmpty reports whether no condition names a channel.
func (n *Named) IsEmpty() bool { return len(n.terms) == 0 }

// Keys returns the keys that are named, with NULL for a part that is left open, and whether
// some condition lists several. With none named, there is one key that is all open.
func (n *Named) Keys() (keys [][]types.Value, listed bool, err error) {
	base, alternatives := [][]types.Value{make([]types.Value, len(n.scan.Relation.Stream.Key))}, [][]types.Value(nil)
	for _, term := range n.terms {
		switch keys, err := n.alternatives(term); {
		case err != nil:
			return nil, false, err
		case len(keys) > 1:
			alternatives = append(alternatives, keys...)
		default:
			base = combined(base, keys)
		}
	}
	if alternatives == nil {
		return base, false, nil
	}
	// Each list is judged alone: two lists do not ask for every pair of their elements.
	return combined(base, alternatives), true, nil
}

func (n *Named) value(e plan.Expr) (types.Value, error) {
	if c, ok := e.(*plan.Const); ok {
		return c.Value, nil
	}
	return n.evaluate(e)
}

// maxKeys is how far AND multiplies the alternatives within one OR.
const maxKeys = 4096

// equality returns the part of the key that e equates with constants, or with the elements of a constant array.
func (n *Named) equality(e plan.Expr) (part int, values []plan.Expr) {
	var side plan.Expr
	switch e := e.(type) {
	case *plan.Compare:
		if side, values = e.Left, []plan.Expr{e.Right}; n.partOf(side) < 0 {
			side, values = e.Right, []plan.Expr{e.Left}
		}
		if e.Op != plan.Eq && e.Op != plan.Same {
			return 0, nil
		}
	case *plan.In:
		side, values = e.Arg, e.List
	case *plan.AnyElement:
		test, ok := e.Test.(*plan.Compare)
		if !ok || test.Op != plan.Eq {
			return 0, nil
		}
		if ref, ok := relabelled(test.Right).(*plan.Ref); !ok || ref.Column.ID != e.Element.ID {
			return 0, nil
		}
		side, values = test.Left, []plan.Expr{e.Array}
	}
	if part = n.partOf(side); part < 0 {
		return 0, nil
	}
	if values = slices.DeleteFunc(slices.Clone(values), varies); len(values) == 0 {
		return 0, nil
	}
	return part, values
}

func relabelled(e plan.Expr) plan.Expr {
	if call, ok := e.(*plan.Call); ok && call.Func.Relabel {
		return relabelled(call.Args[0])
	}
	return e
}

// partOf returns the place in the key of the column that e is, or -1.
func (n *Named) partOf(e plan.Expr) int {
	if ref, ok := relabelled(e).(*plan.Ref); ok {
		if at := plan.Position(n.scan.Output, ref.Column.ID); at >= 0 {
			return slices.Index(n.scan.Relation.Stream.Key, n.scan.Source[at])
		}
	}
	return -1
}

// varies reports whether e needs more than constants and parameters.
func varies(e plan.Expr) bool {
	_, constant := e.(*plan.Const)
	return !constant && (len(plan.FreeColumns(e)) > 0 || eval.IsVolatile(e) || plan.CallsHistory(e))
}

// alternatives returns keys of which a channel must have one to meet cond.
func (n *Named) alternatives(cond plan.Expr) (keys [][]types.Value, err error) {
	open := [][]types.Value{make([]types.Value, len(n.scan.Relation.Stream.Key))}
	switch cond := cond.(type) {
	case *plan.Or:
		for _, term := range cond.Terms {
			more, err := n.alternatives(term)
			if keys = append(keys, more...); err != nil {
				return nil, err
			}
		}
		return keys, nil
	case *plan.And:
		keys = open
		for _, term := range cond.Terms {
			more, err := n.alternatives(term)
			if err != nil {
				return nil, err
			}
			if len(keys) == 1 || len(keys)*len(more) <= maxKeys {
				keys = combined(keys, more)
			}
		}
		return keys, nil
	}
	part, exprs := n.equality(cond)
	if list, ok := cond.(*plan.In); exprs == nil || ok && len(exprs) < len(list.List) {
		keys = open
	}
	for _, e := range exprs {
		v, err := n.value(e)
		if err != nil {
			return nil, err
		}
		values := []types.Value{v}
		if _, isArray := cond.(*plan.AnyElement); isArray && !v.IsNull() {
			values = v.Array().Values
		}
		for _, v := range values {
			if !v.IsNull() {
				keys = append(keys, slices.Clone(open[0]))
				keys[len(keys)-1][part] = v
			}
		}
	}
	return keys, nil
}

// combined returns each key of a filled in by each of b. The scan's filter drops one of which the two disagree.
func combined(a, b [][]types.Value) (keys [][]types.Value) {
	for _, first := range a {
		for _, second := range b {
			key := slices.Clone(first)
			for part, v := range second {
				if key[part].IsNull() {
					key[part] = v
				}
			}
			keys = append(keys, key)
		}
	}
	return keys
}
