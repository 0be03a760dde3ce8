package physical

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
)

func accessPath(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Scan:
		if n.Rollup != nil {
			return NewRollupScan(n).filtered()
		}
		return NewScan(n)
	case *plan.Filter:
		if scan, ok := n.Input.(*plan.VirtualScan); ok {
			n.Input = catalogLookup(scan, n.Cond)
		}
	case *plan.Join:
		lookUpRight(n)
	}
	return node
}

// NewScan chooses a scan's access path.
func NewScan(n *plan.Scan) *Scan {
	scan, conds := &Scan{Scan: n, Emit: n.Output}, plan.Conjuncts(n.Filter...)
	stream := n.Relation.Stream
	if stream == nil {
		scan.Residual = conds
		for i, index := range n.Relation.Indexes {
			if key := fixedValues(n, index.Columns); index.Unique && key != nil {
				scan.Index, scan.Key = &n.Relation.Indexes[i], key
				break
			}
		}
		return scan
	}
	scan.Key = fixedValues(n, stream.Key)
	for _, cond := range conds {
		switch bound, isBound := BoundOf(n, cond); {
		case isPerChannel(n, cond):
			scan.Channels = append(scan.Channels, cond)
		case isBound && bound.Column == stream.Time:
			scan.Times = append(scan.Times, cond)
		default:
			scan.Residual = append(scan.Residual, cond)
		}
	}
	return scan
}

func narrowOutput(node plan.Node) plan.Node {
	var input plan.Node
	var reads []plan.Expr
	switch n := node.(type) {
	case *plan.Project:
		input, reads = n.Input, n.Exprs
	case *Aggregate:
		input, reads = n.Input, n.Reads()
	}
	switch below := input.(type) {
	case *Scan:
		below.Emit = plan.UsedColumns(below.Emit, reads)
	case *Join:
		below.Emit = plan.UsedColumns(below.Emit, reads)
	}
	return node
}

// Bound is a condition that compares a scan's column with a value that is the same for all its rows.
type Bound struct {
	Column int // in the relation
	Op     plan.CompareOp
	Value  plan.Expr
}

// BoundOf returns a condition as a Bound, if it is one.
func BoundOf(n *plan.Scan, cond plan.Expr) (Bound, bool) {
	c, ok := cond.(*plan.Compare)
	if !ok || c.Op == plan.Same || c.Op == plan.Ne {
		return Bound{}, false
	}
	op, side, other := c.Op, c.Left, c.Right
	if IsUniform(n, side) {
		op, side, other = eval.Mirror(op), other, side
	}
	column, ok := SourceOf(n, side)
	return Bound{Column: column, Op: op, Value: other}, ok && IsUniform(n, other)
}

// IsUniform reports whether e is the same for all rows of a scan.
func IsUniform(n *plan.Scan, e plan.Expr) bool {
	return len(eval.Among(plan.FreeColumns(e), n.Output)) == 0 && !eval.IsVolatile(e)
}

// SourceOf returns the index in the relation of the column that e refers to.
func SourceOf(n *plan.Scan, e plan.Expr) (column int, ok bool) {
	switch e := e.(type) {
	case *plan.Ref:
		if i := plan.Position(n.Output, e.Column.ID); i >= 0 {
			return n.Source[i], true
		}
	case *plan.Call:
		if e.Func.Relabel {
			return SourceOf(n, e.Args[0])
		}
	}
	return 0, false
}

// KeyPosition returns the place in a channel's key of the column that e refers to, or -1.
func KeyPosition(n *plan.Scan, e plan.Expr) int {
	if column, ok := SourceOf(n, e); ok {
		return slices.Index(n.Relation.Stream.Key, column)
	}
	return -1
}

func isTime(n *plan.Scan, e plan.Expr) bool {
	column, ok := SourceOf(n, e)
	return ok && column == n.Relation.Stream.Time
}

// isPerChannel reports whether e is the same for all readings of a channel.
func isPerChannel(n *plan.Scan, e plan.Expr) bool {
	return !eval.IsVolatile(e) && !Uses(n, e, func(source int) bool { return !slices.Contains(n.Relation.Stream.Key, source) })
}

// Uses reports whether e needs a column of the scan whose index in the relation passes a test.
func Uses(n *plan.Scan, e plan.Expr, test func(source int) bool) bool {
	return slices.ContainsFunc(eval.Among(plan.FreeColumns(e), n.Output), func(at int) bool { return test(n.Source[at]) })
}

// fixedValues returns what a scan's conditions make each of columns equal to, or nil if they leave one free.
func fixedValues(n *plan.Scan, columns []int) []plan.Expr {
	key := make([]plan.Expr, len(columns))
	for _, cond := range plan.Conjuncts(n.Filter...) {
		if bound, ok := BoundOf(n, cond); ok && bound.Op == plan.Eq {
			if i := slices.Index(columns, bound.Column); i >= 0 {
				key[i] = bound.Value
			}
		}
	}
	if len(key) == 0 || slices.Contains(key, nil) {
		return nil
	}
	return key
}
