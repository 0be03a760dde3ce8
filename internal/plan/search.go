package plan

import (
	"slices"

	"lacuna/internal/builtin"
)

// Contains reports whether a node, or one below it or in its subqueries, satisfies is.
func Contains(node Node, is func(Node) bool) bool {
	found := is(node)
	enter := func(input Node) { found = found || Contains(input, is) }
	Visit(node, enter, func(e Expr) {
		for _, subquery := range Subqueries(e) {
			enter(subquery.Input)
		}
	})
	return found
}

// Subqueries returns the subqueries of some expressions, but not those inside their plans.
func Subqueries(exprs ...Expr) []*Subquery {
	var subqueries []*Subquery
	for _, e := range exprs {
		Walk(e, func(e Expr) bool {
			if subquery, ok := e.(*Subquery); ok {
				subqueries = append(subqueries, subquery)
			}
			return true
		})
	}
	return subqueries
}

// MapSubqueries returns e with f applied to the plan of each of its subqueries.
func MapSubqueries(e Expr, f Rewriter) Expr {
	mapped := MapArgs(e, func(arg Expr) Expr { return MapSubqueries(arg, f) })
	if subquery, ok := mapped.(*Subquery); ok {
		subquery.Input = f(subquery.Input)
	}
	return mapped
}

// ReadsStream reports whether a logical plan, with its subqueries, scans a stream.
func ReadsStream(node Node) bool { return Contains(node, IsStreamScan) }

// IsStreamScan reports whether a node is the Scan of a stream.
func IsStreamScan(node Node) bool {
	scan, ok := node.(*Scan)
	return ok && scan.Relation.Stream != nil
}

// QueriesStream reports whether an expression has a subquery that scans a stream.
func QueriesStream(e Expr) bool {
	return slices.ContainsFunc(Subqueries(e), func(subquery *Subquery) bool { return ReadsStream(subquery.Input) })
}

// CallsHistory reports whether e calls is_missing, locf or another function of history queries.
func CallsHistory(e Expr) bool {
	found := false
	Walk(e, func(e Expr) bool {
		call, ok := e.(*Call)
		found = found || ok && call.Func.Kind == builtin.KindHistory
		return !found
	})
	return found
}

// UsedColumns returns those of columns that exprs refer to, in order.
func UsedColumns(columns []Column, exprs []Expr) []Column {
	free := FreeColumns(&And{Terms: exprs})
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !free.Has(c.ID) })
}
