package exec

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// bound is a condition that compares a scan's column with something that is the same for all its rows.
type bound struct {
	column int // in the relation
	op     plan.CompareOp
	value  plan.Expr
}

func boundOf(n *plan.Scan, cond plan.Expr) (bound, bool) {
	c, ok := cond.(*plan.Compare)
	if !ok || c.Op == plan.Same || c.Op == plan.Ne {
		return bound{}, false
	}
	op, side, other := c.Op, c.Left, c.Right
	if isUniform(n, side) {
		op, side, other = eval.Mirror(op), other, side
	}
	column, ok := sourceOf(n, side)
	return bound{column: column, op: op, value: other}, ok && isUniform(n, other)
}

// isUniform reports whether e is the same for all rows of a scan.
func isUniform(n *plan.Scan, e plan.Expr) bool {
	return len(eval.Among(plan.FreeColumns(e), n.Output)) == 0 && !eval.IsVolatile(e)
}

// sourceOf returns the relation's column that e is.
func sourceOf(n *plan.Scan, e plan.Expr) (column int, ok bool) {
	switch e := e.(type) {
	case *plan.Ref:
		if i := plan.Position(n.Output, e.Column.ID); i >= 0 {
			return n.Source[i], true
		}
	case *plan.Call:
		if e.Func.Relabel {
			return sourceOf(n, e.Args[0])
		}
	}
	return 0, false
}

// keyPosition returns the place in a channel's key of the column that e is, or -1.
func keyPosition(n *plan.Scan, e plan.Expr) int {
	if column, ok := sourceOf(n, e); ok {
		return slices.Index(n.Relation.Stream.Key, column)
	}
	return -1
}

// isOnKey reports whether e is the same for all readings of a channel.
func isOnKey(n *plan.Scan, e plan.Expr) bool {
	for _, c := range usedColumns(n.Output, []plan.Expr{e}) {
		if keyPosition(n, c.Ref()) < 0 {
			return false
		}
	}
	return !eval.IsVolatile(e)
}

// splitStreamConditions sorts a scan's conditions into those that choose
// channels, the bounds on time, and the rest.
func splitStreamConditions(n *plan.Scan) (onKey, onTime, rest []plan.Expr) {
	for _, cond := range plan.Conjuncts(n.Filter...) {
		switch found, isBound := boundOf(n, cond); {
		case isOnKey(n, cond):
			onKey = append(onKey, cond)
		case isBound && found.column == n.Relation.Stream.Time:
			onTime = append(onTime, cond)
		default:
			rest = append(rest, cond)
		}
	}
	return onKey, onTime, rest
}

// pinned returns what a scan's conditions make each of columns equal to, or nil if they don't pin all.
func pinned(n *plan.Scan, columns []int) []plan.Expr {
	key := make([]plan.Expr, len(columns))
	for _, cond := range plan.Conjuncts(n.Filter...) {
		if found, ok := boundOf(n, cond); ok && found.op == plan.Eq {
			if i := slices.Index(columns, found.column); i >= 0 {
				key[i] = found.value
			}
		}
	}
	if len(key) == 0 || slices.Contains(key, nil) {
		return nil
	}
	return key
}

// uniqueKey returns a unique index whose columns a table's scan pins, and their values.
func uniqueKey(n *plan.Scan) (*catalog.Index, []plan.Expr) {
	for i, index := range n.Relation.Indexes {
		if key := pinned(n, index.Columns); index.Unique && key != nil {
			return &n.Relation.Indexes[i], key
		}
	}
	return nil, nil
}

// keyValues computes a key. It is nil if a part is NULL, and so equals nothing.
func keyValues(key *Programs) ([]types.Value, error) {
	values := make([]types.Value, len(key.programs))
	for i, part := range key.programs {
		var err error
		if values[i], err = part.Value(); err != nil || values[i].IsNull() {
			return nil, err
		}
	}
	return values, nil
}
