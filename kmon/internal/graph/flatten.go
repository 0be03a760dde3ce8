package graph

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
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

func (f *flattener) fail(err error) { f.err = cmp.Or(f.err, err) }

func (f *flattener) node(node plan.Node, joined bool) {
	switch n := node.(type) {
	case *plan.Scan:
		if f.scans = append(f.scans, n); n.Rollup != nil {
			f.fail(refusal("reading a roll-up other than to filter it or roll it up further").WithHint("Use a view."))
		}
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
	for _, condition := range plan.Conjuncts(conditions...) {
		if f.grouping != nil {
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
	c := Call{Func: call.Func, Distinct: call.Distinct && !call.Func.Idempotent, Arg: -1}
	switch name, kept := call.Func.Name, retractable(); {
	case call.Func.NewRetractor == nil && slices.Contains(kept, name):
		f.fail(refusal(name + " of " + call.Func.ArgTypes[0].Base().String()))
	case call.Func.NewRetractor == nil:
		f.fail(refusal("the aggregate "+name).WithHint("The aggregates are %s.", strings.Join(kept, ", ")))
	case c.Distinct && call.Func.Summary != builtin.ByCount:
		// Equal values, such as 1.0 and 1.00, could give different results.
		f.fail(refusal(name + "(DISTINCT)"))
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
	if c.Arg = indexOf(f.row, arg); c.Arg < 0 {
		c.Arg, f.row = len(f.row), append(f.row, arg)
	}
	return c
}

// retractable names the aggregates that a continuous query can keep.
func retractable() (names []string) {
	for _, f := range builtin.All() {
		if f.NewRetractor != nil {
			names = append(names, f.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *flattener) exprs(list []plan.Expr) []plan.Expr { return lists.Map(list, f.expr) }

func (f *flattener) expr(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Ref:
		if meaning := f.meaning[e.Column.ID]; meaning != nil {
			return meaning
		}
	case *plan.Subquery:
		f.fail(refusal("a subquery in an expression").WithHint("Write it as a join."))
	case *plan.Call:
		if !e.Func.IsRepeatable() {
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
