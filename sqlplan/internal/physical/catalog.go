package physical

import (
	"regexp"
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// indexed is a plan.Narrowable that finds the rows for a value of some columns at a cost only for them.
type indexed interface{ HasIndex(column int) bool }

func hasIndex(scan *plan.VirtualScan, column int) bool {
	rows, ok := scan.Rows.(indexed)
	return ok && rows.HasIndex(column)
}

// catalogLookup passes on to a computed relation the equalities of the filter above it, which still applies.
func catalogLookup(scan *plan.VirtualScan, filter plan.Expr) plan.Node {
	if _, can := scan.Rows.(plan.Narrowable); !can {
		return scan
	}
	lookup := &CatalogLookup{VirtualScan: scan}
	for _, cond := range plan.Conjuncts(filter) {
		// The rows are computed again for each value of an outer column, which pays only with an index.
		if bound, ok := equalityOn(scan, cond); ok && (len(plan.FreeColumns(bound.Value)) == 0 || hasIndex(scan, bound.Column) && !plan.HasSubquery(bound.Value)) {
			lookup.Equal = append(lookup.Equal, bound)
		}
	}
	return lookup
}

// wholeWord matches the regular expressions that match just one word.
var wholeWord = regexp.MustCompile(`^\^(?:\((\w+)\)|(\w+))\$$`)

// equalityOn returns the one value that a condition lets a column have, if there is one.
func equalityOn(scan *plan.VirtualScan, cond plan.Expr) (Bound, bool) {
	if call, ok := cond.(*plan.Call); ok && call.Func.Name == "~" && len(call.Args) == 2 {
		if pattern, ok := call.Args[1].(*plan.Const); ok && pattern.Value.Rep() == types.RepString {
			if word := wholeWord.FindStringSubmatch(pattern.Value.Str()); word != nil {
				cond = &plan.Compare{Op: plan.Eq, Left: call.Args[0], Right: &plan.Const{Value: types.NewString(word[1] + word[2]), Of: types.Text}}
			}
		}
	}
	bound, ok := BoundOf(&plan.Scan{Output: scan.Output, Source: scan.Source}, cond)
	return bound, ok && bound.Op == plan.Eq && (hasIndex(scan, bound.Column) || bound.Value.Type().OID == scan.Relation.Columns[bound.Column].Type.OID)
}

// lookUpRight makes a join of a few rows of the catalog with more of it look up the matches of each.
func lookUpRight(n *plan.Join) {
	if n.Lateral || n.Kind != plan.InnerJoin && n.Kind != plan.LeftJoin || !isFew(n.Left) || isFew(n.Right) {
		return
	}
	for _, cond := range plan.Conjuncts(n.On...) {
		if len(plan.UsedColumns(n.Right.Columns(), []plan.Expr{cond})) != 1 || plan.HasSubquery(cond) {
			continue
		}
		if right := lookedUp(n.Right, cond); isFew(right) {
			n.Lateral, n.Right = true, right
			return
		}
	}
}

// lookedUp lets a node leave out the rows that fail a condition on one of its columns, if an index finds the others.
func lookedUp(node plan.Node, cond plan.Expr) plan.Node {
	switch n := node.(type) {
	case *plan.VirtualScan:
		return lookedUp(&CatalogLookup{VirtualScan: n}, cond)
	case *CatalogLookup:
		if bound, ok := equalityOn(n.VirtualScan, cond); ok && hasIndex(n.VirtualScan, bound.Column) {
			// The filter shows that the rows depend on the outer column.
			return &plan.Filter{Input: &CatalogLookup{n.VirtualScan, append(slices.Clip(n.Equal), bound)}, Cond: cond}
		}
	case *plan.Filter, *plan.Project:
		return plan.MapInputs(n, func(input plan.Node) plan.Node { return lookedUp(input, cond) })
	case *plan.Join:
		if n.Kind == plan.InnerJoin || n.Kind == plan.LeftJoin {
			return plan.Edit(n, func(n *plan.Join) { n.Left = lookedUp(n.Left, cond); lookUpRight(n) })
		}
	}
	return node
}

// isFew reports whether a node's rows come from a look-up by index, and otherwise only from the catalog.
func isFew(node plan.Node) bool {
	switch n := node.(type) {
	case *CatalogLookup:
		return slices.ContainsFunc(n.Equal, func(b Bound) bool { return hasIndex(n.VirtualScan, b.Column) })
	case *plan.Filter:
		return isFew(n.Input)
	case *plan.Project:
		return isFew(n.Input)
	case *plan.Join:
		return isFew(n.Left) && !plan.HasNode(n.Right, func(node plan.Node) bool { _, stored := node.(*Scan); return stored })
	}
	return false
}
