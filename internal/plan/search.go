package plan

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
)

// Is reports whether a node or an expression has type T. It suits Contains and Holds, as in Is[*History].
func Is[T, NodeOrExpr any](part NodeOrExpr) bool {
	_, ok := any(part).(T)
	return ok
}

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

// HasNode is Contains without the subqueries.
func HasNode(node Node, is func(Node) bool) bool {
	found := is(node)
	Visit(node, func(input Node) { found = found || HasNode(input, is) }, func(Expr) {})
	return found
}

// Holds reports whether e, or a part of it outside its subqueries' plans, satisfies is.
func Holds(e Expr, is func(Expr) bool) (found bool) {
	Walk(e, func(e Expr) bool {
		found = found || is(e)
		return !found
	})
	return found
}

// HoldsDeep is Holds that also looks into the subqueries' plans.
func HoldsDeep(e Expr, is func(Expr) bool) bool {
	return Holds(e, func(e Expr) bool {
		subquery, ok := e.(*Subquery)
		return is(e) || ok && NodeHolds(subquery.Input, is)
	})
}

// NodeHolds is HoldsDeep for every expression of a plan.
func NodeHolds(node Node, is func(Expr) bool) (found bool) {
	Visit(node, func(input Node) { found = found || NodeHolds(input, is) }, func(e Expr) { found = found || HoldsDeep(e, is) })
	return found
}

// EachNode visits every node of a plan and of its subqueries.
func EachNode(node Node, visit func(Node)) {
	Contains(node, func(n Node) bool { visit(n); return false })
}

// EachExpr visits every part of every expression of a plan and of its subqueries.
func EachExpr(node Node, visit func(Expr)) {
	NodeHolds(node, func(e Expr) bool { visit(e); return false })
}

// IsVolatileCall reports whether e itself calls a volatile function.
func IsVolatileCall(e Expr) bool {
	call, ok := e.(*Call)
	return ok && call.Func.Volatility == builtin.Volatile
}

// IsMutableCall reports whether e itself calls a function whose value depends on more than its arguments.
func IsMutableCall(e Expr) bool {
	call, ok := e.(*Call)
	return ok && call.Func.Volatility != builtin.Immutable
}

// HasSubquery reports whether there is a subquery in e.
func HasSubquery(e Expr) bool { return Holds(e, Is[*Subquery]) }

// Subqueries returns the subqueries of an expression, but not those inside their plans.
func Subqueries(e Expr) (subqueries []*Subquery) {
	Walk(e, func(e Expr) bool {
		if subquery, ok := e.(*Subquery); ok {
			subqueries = append(subqueries, subquery)
		}
		return true
	})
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
// What is Sealed counts only if its unknowns come out.
func ReadsStream(node Node) bool {
	return Contains(node, func(n Node) bool {
		sealed, ok := n.(*Sealed)
		return ok && sealed.Listed || IsStreamScan(n)
	})
}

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
	return Holds(e, func(e Expr) bool { call, ok := e.(*Call); return ok && call.Func.Kind == builtin.KindHistory })
}

// UsedColumns returns those of columns that exprs refer to, in order.
func UsedColumns(columns []Column, exprs []Expr) []Column {
	free := FreeColumns(&And{Terms: exprs})
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !free.Has(c.ID) })
}

// OrderOf returns the keys by which a node's rows are sorted.
func OrderOf(node Node) []SortKey {
	switch n := node.(type) {
	case *Sort:
		return n.Keys
	case *Filter:
		return OrderOf(n.Input)
	case *Limit:
		return OrderOf(n.Input)
	case *DistinctOn:
		return OrderOf(n.Input)
	}
	return nil
}

// IsSorted reports whether a node's rows come in an order that the query asked for.
func IsSorted(node Node) bool {
	if project, ok := node.(*Project); ok {
		return IsSorted(project.Input)
	}
	return len(OrderOf(node)) > 0
}

// SortColumns returns the columns of some sort keys.
func SortColumns(keys []SortKey) []Column {
	return lists.Map(keys, func(key SortKey) Column { return key.Column })
}

// OneRow returns the input of a SELECT with no FROM.
func OneRow() Node { return &Values{Rows: [][]Expr{{}}} }
