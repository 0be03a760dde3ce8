package ast

// Walk calls visit on node and, where visit returns true, on the nodes below it, in the order of
// the text. It goes through expressions, queries and FROM items; to stay out of subqueries, return
// false for a *Query. A nil node is not visited.
func Walk(node Node, visit func(Node) bool) {
	if node == nil || !visit(node) {
		return
	}
	w := walker(visit)
	switch n := node.(type) {
	case Expr:
		w.belowExpr(n)
	case TableExpr:
		w.belowTable(n)
	case QueryBody:
		w.belowBody(n)
	}
}

// WalkExpr is Walk over the expressions of one query level: it stays out of subqueries.
func WalkExpr(expr Expr, visit func(Expr) bool) {
	Walk(expr, func(node Node) bool {
		below, ok := node.(Expr)
		return ok && visit(below)
	})
}

// All lists the nodes of type T that Walk visits, those of subqueries included.
func All[T Node](root Node) (found []T) {
	Walk(root, func(node Node) bool {
		if wanted, ok := node.(T); ok {
			found = append(found, wanted)
		}
		return true
	})
	return found
}

// ColumnRefs lists the columns that an expression names outside its subqueries. A star names none.
func ColumnRefs(expr Expr) (refs []*ColumnRef) {
	WalkExpr(expr, func(below Expr) bool {
		if ref, ok := below.(*ColumnRef); ok && !ref.Star {
			refs = append(refs, ref)
		}
		return true
	})
	return refs
}

// Start returns the offset at which an expression's text begins.
func Start(expr Expr) int {
	start := expr.Offset()
	WalkExpr(expr, func(below Expr) bool {
		offset := below.Offset()
		if cast, ok := below.(*Cast); ok && cast.Type.Pos >= 0 {
			offset = min(offset, cast.Type.Offset())
		}
		if offset >= 0 && offset < start {
			start = offset
		}
		return true
	})
	return start
}

type walker func(Node) bool

func (w walker) exprs(list ...Expr) {
	for _, expr := range list {
		Walk(expr, w)
	}
}

func (w walker) query(query *Query) {
	if query != nil {
		Walk(query, w)
	}
}

func (w walker) order(items []SortItem) {
	for _, item := range items {
		Walk(item.Expr, w)
	}
}

func (w walker) window(window *Window) {
	if window == nil {
		return
	}
	w.exprs(window.PartitionBy...)
	w.order(window.OrderBy)
	if frame := window.Frame; frame != nil {
		w.exprs(frame.Start.Offset, frame.End.Offset)
	}
}

func (w walker) belowExpr(expr Expr) {
	switch e := expr.(type) {
	case *Operator:
		w.exprs(e.Left, e.Right)
	case *And:
		w.exprs(e.Args...)
	case *Or:
		w.exprs(e.Args...)
	case *Not:
		w.exprs(e.Arg)
	case *Is:
		w.exprs(e.Arg)
	case *IsDistinct:
		w.exprs(e.Left, e.Right)
	case *Between:
		w.exprs(e.Arg, e.Low, e.High)
	case *In:
		w.exprs(e.Arg)
		w.exprs(e.List...)
		w.query(e.Query)
	case *Quantified:
		w.exprs(e.Left, e.Array)
		w.query(e.Query)
	case *Subquery:
		w.query(e.Query)
	case *Case:
		w.exprs(e.Arg)
		for _, when := range e.Whens {
			w.exprs(when.Cond, when.Result)
		}
		w.exprs(e.Else)
	case *Cast:
		w.exprs(e.Arg)
	case *Collate:
		w.exprs(e.Arg)
	case *FuncCall:
		w.exprs(e.Args...)
		w.order(e.OrderBy)
		w.exprs(e.Filter)
		w.window(e.Over)
	case *Form:
		w.exprs(e.Args...)
	case *Array:
		w.exprs(e.Elems...)
	case *Row:
		w.exprs(e.Fields...)
	case *Subscript:
		w.exprs(e.Arg)
		for _, index := range e.Indexes {
			w.exprs(index.Lower, index.Upper)
		}
	case *FieldSelect:
		w.exprs(e.Arg)
	case *GroupingSet:
		w.exprs(e.Items...)
	}
}

func (w walker) belowTable(table TableExpr) {
	switch t := table.(type) {
	case *TableRef:
		if t.Window != nil {
			w.exprs(t.Window.Range, t.Window.Rows)
		}
	case *SubqueryRef:
		w.query(t.Query)
	case *FunctionRef:
		w.exprs(t.Calls...)
	case *Join:
		Walk(t.Left, w)
		Walk(t.Right, w)
		w.exprs(t.On)
	}
}

func (w walker) belowBody(body QueryBody) {
	switch b := body.(type) {
	case *Query:
		if b.With != nil {
			for _, cte := range b.With.CTEs {
				w.query(cte.Query)
			}
		}
		Walk(b.Body, w)
		if h := b.History; h != nil {
			w.exprs(h.Duration, h.Rows, h.From, h.To, h.Ending)
		}
		w.order(b.OrderBy)
		w.exprs(b.Limit, b.Skip)
	case *Select:
		w.exprs(b.DistinctOn...)
		for _, target := range b.Targets {
			w.exprs(target.Expr)
		}
		for _, table := range b.From {
			Walk(table, w)
		}
		w.exprs(b.Where)
		w.exprs(b.GroupBy...)
		w.exprs(b.Having)
		for _, window := range b.Windows {
			w.window(window)
		}
	case *Values:
		for _, row := range b.Rows {
			w.exprs(row...)
		}
	case *SetOp:
		for _, input := range b.Inputs {
			w.query(input)
		}
	}
}
