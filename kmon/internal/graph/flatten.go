package graph

import (
	"maps"
	"slices"
	"strings"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// flattener rewrites a plan as conditions and expressions over its scans. The first error sticks.
type flattener struct {
	windows sqlplan.Windows
	zone    string
	scans   []*plan.Scan
	// meaning gives each projected column in terms of the scans' columns or, once there is
	// a grouping, of its columns.
	meaning    map[plan.ColumnID]plan.Expr
	conditions []plan.Expr
	having     []plan.Expr
	row        []plan.Expr
	grouping   *Grouping
	// foreignZone is set inside a continuous query that has another time zone.
	foreignZone bool
	err         error
}

func refusal(construct string) *sqlerr.Error {
	return sqlerr.Unsupported("%s in a continuous query", construct)
}

func (f *flattener) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *flattener) node(node plan.Node, joined bool) {
	switch n := node.(type) {
	case *plan.Scan:
		f.scans = append(f.scans, n)
	case *plan.VirtualScan:
		f.computed(n, joined)
	case *plan.Project:
		f.node(n.Input, joined)
		for i, e := range f.exprs(n.Exprs) {
			f.meaning[n.Output[i].ID] = e
		}
	case *plan.Filter:
		f.node(n.Input, joined)
		f.require(n.Cond)
	case *plan.Join:
		if n.Kind != plan.InnerJoin {
			f.fail(refusal("an outer join"))
		}
		f.node(n.Left, true)
		f.node(n.Right, true)
		f.require(n.On...)
	case *plan.Aggregate:
		if f.node(n.Input, joined); joined || f.grouping != nil {
			f.fail(refusal("joining or grouping what is already grouped"))
		}
		f.group(n)
	case *plan.Sort, *plan.Limit, *plan.DistinctOn:
		f.fail(refusal("ORDER BY, LIMIT or DISTINCT ON").WithHint("Put it in the SELECT that reads the continuous query."))
	case *plan.History:
		f.fail(refusal("a history clause").WithHint("SUBSCRIBE follows a history query, and CREATE VIEW names one."))
	case *plan.Window:
		f.fail(refusal("a window function"))
	case *plan.SetOp:
		f.fail(refusal("UNION, INTERSECT or EXCEPT"))
	default:
		f.fail(refusal("a source of rows other than a stream or a table"))
	}
}

// computed opens a continuous query that is read with no window. Beside other inputs
// it would get their newest time, and so another answer than its own.
func (f *flattener) computed(scan *plan.VirtualScan, joined bool) {
	inner, ok := scan.Rows.(*sqlplan.Continuous)
	switch {
	case !ok:
		f.fail(refusal("reading " + scan.Relation.Name))
	case joined:
		f.fail(refusal("joining the current answer of another").WithHint("Give %s a window, as in [RANGE 10 min], to read it as a stream.", scan.Relation.Name))
	default:
		outer := f.foreignZone
		f.foreignZone = scan.Relation.Continuous.Zone != f.zone
		maps.Copy(f.windows, inner.Windows)
		f.node(inner.Definition, false)
		f.foreignZone = outer
	}
}

func (f *flattener) require(conditions ...plan.Expr) {
	for _, condition := range conditions {
		if and, ok := condition.(*plan.And); ok {
			f.require(and.Terms...)
		} else if f.grouping != nil {
			f.having = append(f.having, f.expr(condition))
		} else {
			f.conditions = append(f.conditions, f.expr(condition))
		}
	}
}

func (f *flattener) group(n *plan.Aggregate) {
	g := &Grouping{Keys: len(n.Keys), Columns: n.Columns()}
	for _, key := range n.Keys {
		f.row = append(f.row, f.expr(key.Ref()))
	}
	for _, call := range n.Calls {
		g.Calls = append(g.Calls, f.call(call))
	}
	clear(f.meaning)
	f.grouping = g
}

func (f *flattener) call(call plan.AggregateCall) Call {
	c := Call{Name: call.Func.Name, Distinct: call.Distinct, Arg: -1, Result: call.Func.ResultType}
	adds := c.Name == "sum" || c.Name == "avg"
	switch {
	case !adds && c.Name != "count" && c.Name != "min" && c.Name != "max":
		f.fail(refusal("the aggregate " + c.Name).WithHint("The aggregates are count, sum, avg, min and max."))
	case adds && c.Distinct:
		f.fail(refusal(c.Name + "(DISTINCT)"))
	case adds && c.Result.Category() != 'N':
		f.fail(refusal(c.Name + " of " + c.Result.String()))
	}
	if len(call.Args) == 0 && call.Filter == nil {
		return c
	}
	var arg plan.Expr = &plan.Const{Value: types.NewInt(1), Of: types.Int4}
	if len(call.Args) > 0 {
		arg = call.Args[0]
	}
	if call.Filter != nil {
		arg = &plan.Case{Whens: []plan.When{{Cond: call.Filter, Then: arg}}, Else: &plan.Const{Of: arg.Type()}}
	}
	arg = f.expr(arg)
	c.Arg, c.ArgType = indexOf(f.row, arg), arg.Type()
	if c.Arg < 0 {
		c.Arg, f.row = len(f.row), append(f.row, arg)
	}
	return c
}

func (f *flattener) exprs(list []plan.Expr) []plan.Expr {
	flat := make([]plan.Expr, len(list))
	for i, e := range list {
		flat[i] = f.expr(e)
	}
	return flat
}

func (f *flattener) expr(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Ref:
		if meaning := f.meaning[e.Column.ID]; meaning != nil {
			return meaning
		}
	case *plan.Subquery:
		f.fail(refusal("a subquery in an expression").WithHint("Write it as a join."))
	case *plan.Call:
		if !isRepeatable(e.Func) {
			f.fail(refusal(describe(e.Func)).WithDetail("Its result could change while a reading is in the window."))
		} else if f.foreignZone && e.Func.Volatility != builtin.Immutable {
			f.fail(refusal("reading one that was created in another time zone"))
		}
	}
	return plan.MapArgs(e, f.expr)
}

func describe(f builtin.Resolved) string {
	if f.Kind == builtin.KindCast {
		return "a cast from " + f.ArgTypes[0].String() + " to " + f.ResultType.String()
	}
	return "the function " + f.Name
}

// printers are stable only because they may print a time.
var printers = []string{"||", "concat", "concat_ws", "format", "to_char", "array_to_string", "to_json", "to_jsonb",
	"json_build_array", "json_build_object", "jsonb_build_array", "jsonb_build_object"}

// isRepeatable reports whether a function's result follows from its arguments and the time zone.
func isRepeatable(f builtin.Resolved) bool {
	if f.Volatility != builtin.Stable {
		return f.Volatility == builtin.Immutable
	}
	all := append(slices.Clone(f.ArgTypes), f.ResultType)
	switch {
	case len(f.ArgTypes) == 0, f.Name == "age" && len(f.ArgTypes) == 1, strings.HasPrefix(f.Name, "current_"), strings.HasPrefix(f.Name, "local"),
		slices.ContainsFunc(all, func(t types.Type) bool { return strings.HasPrefix(t.String(), "reg") }):
		return false
	case f.Kind == builtin.KindCast:
		// Text may say "now".
		return f.ArgTypes[0].Rep() != types.RepString || f.ResultType.Category() != 'D' && f.ResultType.Category() != 'A'
	}
	return slices.Contains(printers, f.Name) || slices.ContainsFunc(all, func(t types.Type) bool { return t.Category() == 'D' })
}
