package bind

import (
	"slices"
	"sort"

	"lacuna/internal/ast"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// asOf is a join that pairs each left row with the nearest of the right rows that meet its
// conditions. It becomes ordinary nodes, so no later stage knows of it.
type asOf struct {
	*binder
	join *plan.Join
	// near is the inequality, and keys are the equalities. Each has the left row's side on its left.
	near *plan.Compare
	keys []*plan.Compare
	// The other conditions use the left row, the right row, or both.
	onLeft, onRight, onBoth []plan.Expr
}

func isAsOf(kind ast.JoinKind) bool { return kind == ast.AsOfJoin || kind == ast.AsOfLeftJoin }

// asOfJoin returns a node with the columns of join.
func (b *binder) asOfJoin(at ast.Node, join *plan.Join, sources []*source) plan.Node {
	// The nodes that a marker would have to pass are about to be replaced.
	for _, from := range sources {
		if from.padding.side != nil {
			b.marker(&from.padding)
		}
	}
	a := &asOf{binder: b, join: join}
	for _, cond := range plan.Conjuncts(join.On...) {
		a.classify(at, cond)
	}
	unlistable := func(c plan.Column) bool { return c.Type.IsArray() || !types.ArrayOf(c.Type).IsArray() }
	switch {
	case b.err != nil:
	case b.isContinuous():
		b.fail(at, sqlerr.Unsupported("an ASOF JOIN in a continuous query"))
	case a.near == nil:
		b.fail(at, sqlerr.New(sqlerr.SyntaxError, "an ASOF JOIN needs an inequality between its two sides").
			WithHint("Say which row is nearest, as in ON a.ts >= b.ts."))
	case b.inHistory && (plan.Contains(join, mayHaveGaps) || len(plan.OuterColumns(join)) > 0) || readsHistory(join):
		return a.labelled()
	case join.Lateral || len(a.onBoth) > 0 || eval.HasVolatile(join) || slices.ContainsFunc(join.Right.Columns(), unlistable):
		return a.rowByRow()
	default:
		return a.bySearch()
	}
	return join
}

// mayHaveGaps allows for a continuous query, which is read as a stream.
func mayHaveGaps(node plan.Node) bool {
	return plan.Is[*plan.VirtualScan](node) || plan.IsStreamScan(node)
}

func (a *asOf) classify(at ast.Node, cond plan.Expr) {
	uses := func(side plan.Node, e plan.Expr) bool {
		return len(plan.UsedColumns(side.Columns(), []plan.Expr{e})) > 0
	}
	left, right := a.join.Left, a.join.Right
	if !uses(right, cond) {
		a.onLeft = append(a.onLeft, cond)
		return
	}
	if !uses(left, cond) {
		a.onRight = append(a.onRight, cond)
		return
	}
	c, ok := cond.(*plan.Compare)
	if ok = ok && c.Op != plan.Ne; ok && uses(right, c.Left) {
		c = &plan.Compare{Op: eval.Mirror(c.Op), Left: c.Right, Right: c.Left}
	}
	switch {
	case !ok || uses(right, c.Left) || uses(left, c.Right):
		a.onBoth = append(a.onBoth, cond)
	case c.Op == plan.Eq || c.Op == plan.Same:
		a.keys = append(a.keys, c)
	case a.near != nil:
		a.fail(at, sqlerr.New(sqlerr.SyntaxError, "an ASOF JOIN can have only one inequality between its two sides").
			WithHint("To limit how far away the match may be, test it in WHERE or in a CASE."))
	default:
		a.near = c
		if plan.HasSubquery(c) {
			a.fail(at, sqlerr.Unsupported("a subquery in the inequality of an ASOF JOIN"))
		}
	}
}

// nearestFirst orders right rows so that the match is the first to meet the inequality.
func (a *asOf) nearestFirst(input *extension) []plan.SortKey {
	return []plan.SortKey{{Column: input.column(a.near.Right), Descending: a.near.Op == plan.Ge || a.near.Op == plan.Gt}}
}

// rowByRow is LATERAL (... ORDER BY ... LIMIT 1), which takes any condition.
func (a *asOf) rowByRow() plan.Node {
	input := a.extend(&plan.Filter{Input: a.join.Right, Cond: plan.AllOf(a.join.On)})
	order := a.nearestFirst(input)
	return a.firstOf(a.join.Left, input.node(), order)
}

func (a *asOf) firstOf(left, right plan.Node, order []plan.SortKey) *plan.Join {
	first := &plan.Limit{Input: &plan.Sort{Input: right, Keys: order}, Count: bigint(1)}
	return &plan.Join{Kind: a.join.Kind, Left: left, Right: keep(first, a.join.Right.Columns()), Lateral: true}
}

// labelled is rowByRow in the form that a history query can search. A LIMIT ALL keeps
// the inequality apart from the rest of the right side, which then runs once for each key.
func (a *asOf) labelled() plan.Node {
	left, conds := a.extend(a.join.Left), slices.Concat(a.onRight, a.onBoth)
	for _, key := range a.keys {
		conds = append(conds, &plan.Compare{Op: key.Op, Left: key.Right, Right: left.column(key.Left).Ref()})
	}
	input := a.extend(&plan.Filter{Input: a.join.Right, Cond: plan.AllOf(conds)})
	order := a.nearestFirst(input)
	near := &plan.Compare{Op: a.near.Op, Left: left.column(a.near.Left).Ref(), Right: order[0].Column.Ref()}
	join := a.firstOf(left.node(), &plan.Filter{Input: &plan.Limit{Input: input.node()}, Cond: near}, order)
	join.On = a.onLeft
	return keep(join, a.join.Columns())
}

// bySearch gathers the right rows of each key into sorted arrays, one for a column. A hash join
// takes each left row to its arrays, and a binary search to its match. The left side is never held.
func (a *asOf) bySearch() plan.Node {
	input := a.extend(&plan.Filter{Input: a.join.Right, Cond: plan.AllOf(append(a.onRight, &plan.Not{Arg: &plan.IsNull{Arg: a.near.Right}}))})
	groups := &plan.Aggregate{}
	join := &plan.Join{Kind: a.join.Kind, Left: a.join.Left, Right: groups, On: a.onLeft}
	for _, key := range a.keys {
		column := input.add(key.Right)
		groups.Keys, join.On = append(groups.Keys, column), append(join.On, &plan.Compare{Op: key.Op, Left: key.Left, Right: column.Ref()})
	}
	order := a.nearestFirst(input)
	groups.Input = &plan.Sort{Input: input.node(), Keys: order}
	listOf := func(column plan.Column) plan.Expr {
		call := functions.Aggregate("array_agg", column.Ref())
		call.Output = a.newColumn(column.Name, call.Func.ResultType)
		groups.Calls = append(groups.Calls, call)
		return call.Output.Ref()
	}
	times, columns := listOf(order[0].Column), a.join.Right.Columns()
	values := lists.Map(columns, func(c plan.Column) plan.Expr {
		if c.ID == order[0].Column.ID {
			return times
		}
		return listOf(c)
	})

	searched := a.extend(join)
	place := searched.add(nearestIn(times, a.near)).Ref()
	node := searched.node()
	if join.Kind == plan.InnerJoin {
		node = &plan.Filter{Input: node, Cond: &plan.Not{Arg: &plan.IsNull{Arg: place}}}
	}
	result := keep(node, a.join.Left.Columns())
	for i, column := range columns {
		element := adHoc("element", column.Type, []plan.Expr{values[i], place}, func(args []types.Value) (types.Value, error) {
			if args[1].IsNull() {
				return types.Null, nil
			}
			return args[0].Array().Values[args[1].Int()], nil
		})
		result.Output, result.Exprs = append(result.Output, column), append(result.Exprs, element)
	}
	return result
}

// nearestIn is the place in times of the first that meets an inequality, or NULL.
func nearestIn(times plan.Expr, near *plan.Compare) plan.Expr {
	sign, least := 1, 0
	if near.Op == plan.Le || near.Op == plan.Lt {
		sign = -1
	}
	if near.Op == plan.Gt || near.Op == plan.Lt {
		least = 1
	}
	return adHoc("nearest", types.Int8, []plan.Expr{times, near.Left}, func(args []types.Value) (types.Value, error) {
		if args[0].IsNull() || args[1].IsNull() {
			return types.Null, nil
		}
		sorted := args[0].Array().Values
		if at := sort.Search(len(sorted), func(i int) bool { return sign*types.Compare(args[1], sorted[i]) >= least }); at < len(sorted) {
			return types.NewInt(int64(at)), nil
		}
		return types.Null, nil
	})
}
