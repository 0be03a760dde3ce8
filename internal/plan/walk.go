package plan

import (
	"lacuna/internal/lists"
	"maps"
	"slices"
)

// MapArgs returns e with f applied to each direct sub-expression. A Subquery's
// Test is one; its Input is not.
func MapArgs(e Expr, f func(Expr) Expr) Expr {
	switch e := e.(type) {
	case *Call:
		return &Call{Func: e.Func, Args: lists.Map(e.Args, f)}
	case *Compare:
		return &Compare{Op: e.Op, Left: f(e.Left), Right: f(e.Right)}
	case *And:
		return &And{Terms: lists.Map(e.Terms, f)}
	case *Or:
		return &Or{Terms: lists.Map(e.Terms, f)}
	case *Not:
		return &Not{Arg: f(e.Arg)}
	case *IsNull:
		return &IsNull{Arg: f(e.Arg)}
	case *Case:
		whens := lists.Map(e.Whens, func(w When) When { return When{Cond: f(w.Cond), Then: f(w.Then)} })
		return &Case{Whens: whens, Else: f(e.Else)}
	case *Coalesce:
		return &Coalesce{Args: lists.Map(e.Args, f)}
	case *In:
		return &In{Arg: f(e.Arg), List: lists.Map(e.List, f)}
	case *AnyElement:
		return &AnyElement{Array: f(e.Array), Element: e.Element, Test: f(e.Test)}
	case *Subquery:
		return &Subquery{Kind: e.Kind, Input: e.Input, Test: mapOptional(e.Test, f), Of: e.Of}
	}
	return e
}

// Walk calls visit on e and, while it returns true, on what is below. It does
// not enter a Subquery's Input.
func Walk(e Expr, visit func(Expr) bool) {
	if !visit(e) {
		return
	}
	var args []Expr
	switch e := e.(type) { // the common kinds, which MapArgs would copy
	case *Call:
		args = e.Args
	case *Compare:
		args = []Expr{e.Left, e.Right}
	case *And:
		args = e.Terms
	default:
		MapArgs(e, func(arg Expr) Expr { Walk(arg, visit); return arg })
	}
	for _, arg := range args {
		Walk(arg, visit)
	}
}

// Rewriter returns the plan that takes another's place.
type Rewriter = func(Node) Node

// Extension is a node of a later stage that Map and Visit can see into.
type Extension interface {
	Node
	// MapInputs returns a copy of the node with f applied to each input. A leaf may return itself.
	MapInputs(f Rewriter) Node
	// Exprs lists the expressions that the node holds.
	Exprs() []Expr
}

// MapInputs is Map for the inputs alone. It does not copy a leaf.
func MapInputs(n Node, f Rewriter) Node {
	switch n.(type) {
	case *Scan, *Values:
		return n
	}
	return Map(n, f, func(e Expr) Expr { return e })
}

// Map returns a copy of n with input applied to each input and expr to each
// expression that n itself holds. An Extension keeps its expressions, and any other
// node of another package is a leaf.
func Map(n Node, input Rewriter, expr func(Expr) Expr) Node {
	switch n := n.(type) {
	case Extension:
		return n.MapInputs(input)
	case *Scan:
		return Edit(n, func(c *Scan) { c.Filter = lists.Map(c.Filter, expr) })
	case *Values:
		return Edit(n, func(c *Values) {
			c.Rows = lists.Map(c.Rows, func(row []Expr) []Expr { return lists.Map(row, expr) })
		})
	case *Filter:
		return &Filter{Input: input(n.Input), Cond: expr(n.Cond)}
	case *Project:
		return &Project{Input: input(n.Input), Output: n.Output, Exprs: lists.Map(n.Exprs, expr)}
	case *ProjectSet:
		return &ProjectSet{Input: input(n.Input), Ordinality: n.Ordinality, Calls: lists.Map(n.Calls, func(c SetCall) SetCall {
			return SetCall{Call: &Call{Func: c.Call.Func, Args: lists.Map(c.Call.Args, expr)}, Output: c.Output}
		})}
	case *Join:
		return Edit(n, func(c *Join) { c.Left, c.Right, c.On = input(c.Left), input(c.Right), lists.Map(c.On, expr) })
	case *Aggregate:
		return &Aggregate{Input: input(n.Input), Keys: n.Keys, Calls: mapCalls(n.Calls, expr)}
	case *OverTime:
		return Edit(n, func(c *OverTime) {
			c.Input, c.Conds, c.Keys, c.Peak = input(c.Input), lists.Map(c.Conds, expr), lists.Map(c.Keys, expr), mapOptional(c.Peak, expr)
			c.Calls = mapCalls(c.Calls, expr)
		})
	case *Window:
		return &Window{Input: input(n.Input), Partition: n.Partition, Order: n.Order, Calls: lists.Map(n.Calls, func(c WindowCall) WindowCall {
			c.Args, c.Filter = lists.Map(c.Args, expr), mapOptional(c.Filter, expr)
			c.Frame.Start.Offset = mapOptional(c.Frame.Start.Offset, expr)
			c.Frame.End.Offset = mapOptional(c.Frame.End.Offset, expr)
			return c
		})}
	case *Sort:
		return &Sort{Input: input(n.Input), Keys: n.Keys}
	case *Limit:
		return &Limit{Input: input(n.Input), Count: mapOptional(n.Count, expr), Offset: mapOptional(n.Offset, expr), Ties: n.Ties}
	case *Cut:
		return Edit(n, func(c *Cut) { c.Input, c.Count = input(c.Input), expr(c.Count) })
	case *DistinctOn:
		return &DistinctOn{Input: input(n.Input), Keys: n.Keys}
	case *SetOp:
		return Edit(n, func(c *SetOp) { c.Inputs = lists.Map(n.Inputs, input) })
	case *Materialize:
		return &Materialize{Share: n.Share, Input: input(n.Input)}
	case *Recursive:
		return Edit(n, func(c *Recursive) { c.Start, c.Step = input(c.Start), input(c.Step) })
	case *History:
		return Edit(n, func(c *History) {
			c.Input, c.Count, c.Offset = input(c.Input), mapOptional(c.Count, expr), mapOptional(c.Offset, expr)
		})
	}
	return n
}

// Visit calls input on each of n's inputs, and expr on each expression that it holds.
func Visit(n Node, input func(Node), expr func(Expr)) {
	Map(n, func(in Node) Node { input(in); return in }, func(e Expr) Expr { expr(e); return e })
	if extension, ok := n.(Extension); ok {
		for _, e := range extension.Exprs() {
			expr(e)
		}
	}
}

// ColumnSet is a set of columns.
type ColumnSet map[ColumnID]Column

// SetOf returns the set of the given columns.
func SetOf(columns []Column) ColumnSet {
	set := make(ColumnSet, len(columns))
	for _, c := range columns {
		set[c.ID] = c
	}
	return set
}

// Has reports whether the set holds the column.
func (s ColumnSet) Has(id ColumnID) bool {
	_, ok := s[id]
	return ok
}

// Overlaps reports whether two sets have a column in common.
func (s ColumnSet) Overlaps(other ColumnSet) bool {
	for id := range s {
		if other.Has(id) {
			return true
		}
	}
	return false
}

// Union returns a new set with the columns of both.
func Union(a, b ColumnSet) ColumnSet {
	both := make(ColumnSet, len(a)+len(b))
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

// FreeColumns returns the columns that e needs from its row or from outer rows,
// those of its subqueries included.
func FreeColumns(e Expr) ColumnSet {
	free := ColumnSet{}
	Walk(e, func(e Expr) bool {
		switch e := e.(type) {
		case *Ref:
			free[e.Column.ID] = e.Column
		case *AnyElement:
			free.addExcept(FreeColumns(e.Array), nil)
			free.addExcept(FreeColumns(e.Test), ColumnSet{e.Element.ID: e.Element})
			return false
		case *Subquery:
			free.addExcept(OuterColumns(e.Input), nil)
			if e.Test != nil {
				free.addExcept(FreeColumns(e.Test), SetOf(e.Input.Columns()))
			}
			return false
		}
		return true
	})
	return free
}

// OuterColumns returns the columns that n and the nodes below it need from outer rows.
// A node of another package that needs any says so with a method of this name.
func OuterColumns(n Node) ColumnSet {
	if foreign, ok := n.(interface{ OuterColumns() ColumnSet }); ok {
		return foreign.OuterColumns()
	}
	used, bound := ColumnSet{}, ColumnSet{}
	if scan, ok := n.(*Scan); ok {
		bound = SetOf(scan.Output)
	}
	Visit(n, func(input Node) {
		used.addExcept(OuterColumns(input), nil)
		bound.addExcept(SetOf(input.Columns()), nil)
	}, func(e Expr) { used.addExcept(FreeColumns(e), nil) })
	outer := ColumnSet{}
	outer.addExcept(used, bound)
	return outer
}

func (s ColumnSet) addExcept(more, except ColumnSet) {
	for id, c := range more {
		if !except.Has(id) {
			s[id] = c
		}
	}
}

// Position returns the index of a column in a list, or -1.
func Position(columns []Column, id ColumnID) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.ID == id })
}

// Edit returns a changed copy of a node.
func Edit[T any](node *T, change func(*T)) *T {
	copied := *node
	change(&copied)
	return &copied
}

func mapOptional(e Expr, f func(Expr) Expr) Expr {
	if e == nil {
		return nil
	}
	return f(e)
}

func mapCalls(calls []AggregateCall, expr func(Expr) Expr) []AggregateCall {
	return lists.Map(calls, func(c AggregateCall) AggregateCall {
		c.Args, c.Filter = lists.Map(c.Args, expr), mapOptional(c.Filter, expr)
		return c
	})
}
