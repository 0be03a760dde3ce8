package threeval

import (
	"maps"
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// An all-clear needs a witness: a row is a candidate if readings in unwatched time could
// make it fail a condition. Those readings must do nothing else. Taken as one more gap,
// they would add rows and widen aggregates, and every new sensor would raise an alarm.
//
// So each row is worked out as if there were none, and carries marks (nullsem.Unwatched)
// that say what they could change:
//
//	phantom  a row that only they could bring about; scans make the first ones
//	frail    a row that they could take away
//	wider    a value that they could change, such as max(temp)
//
// A condition on a wider value makes a row frail, and makes a phantom of one that failed.
// A phantom that may match makes an anti join's row frail. At the top, phantoms are dropped,
// frail rows become candidates, and wider values are forgotten unless a condition decided them.

// witness is what the whole plan says about where unwatched time matters.
type witness struct {
	// tested holds the columns that a condition depends on.
	tested plan.ColumnSet
	// absent holds the channels that were asked for and do not exist.
	absent map[absentKey]*watchedChannel
	// explained holds, for a channel that exists, its statistics with unwatched time counted.
	explained map[*watchedChannel]*watchedChannel
}

// wants is what the operators above a node have a use for. Nothing else need be made.
type wants struct {
	phantoms, strangers bool
	// folder, if set, is to be offered each gap of the scan below before it becomes a row.
	folder *gapFolder
}

// below is what an operator wants of an input whose rows it brings together by key. Only
// after a union can such a key be that of a channel which never reported.
func (w wants) below(input plan.Node, judged bool) wants {
	return wants{phantoms: w.phantoms || judged, strangers: w.strangers || judged && hasUnion(input)}
}

func hasUnion(node plan.Node) bool {
	union, ok := node.(*plan.SetOp)
	found := ok && union.Kind == plan.UnionAll
	plan.Visit(node, func(input plan.Node) { found = found || hasUnion(input) }, func(plan.Expr) {})
	return found
}

// rightOf is what a join wants of its right side.
func (w wants) rightOf(kind plan.JoinKind) wants {
	if kind == plan.AntiJoin || kind == plan.LeftJoin {
		return wants{phantoms: true, strangers: true}
	}
	return w
}

// want sets what is wanted of the nodes built next, and returns a function that undoes that.
func (b *builder) want(w wants) (undo func()) {
	before := b.wants
	b.wants = w
	return func() { b.wants = before }
}

func (b *builder) buildWanting(w wants, node plan.Node) (relation, error) {
	defer b.want(w)()
	return b.build(node)
}

// witnessed builds a label's whole input, whose rows have no marks.
func (b *builder) witnessed(node plan.Node) (relation, error) {
	b.witness = &witness{tested: plan.ColumnSet{}}
	b.witness.survey(node)
	rel, err := b.build(node)
	if err != nil {
		return rel, err
	}
	printed := b.state.Visible
	if b.state.Answers == plan.AnswersWithImpossible {
		printed = len(node.Columns())
	}
	return rel.then(rel.sure, func(row nullsem.Row, emit rowSink) (err error) {
		marks := row.Unwatched
		switch row.Unwatched = nil; {
		case marks == nil:
		case marks.Phantom:
			return nil
		case marks.Frail || slices.ContainsFunc(marks.Wider, func(w nullsem.Wider) bool { return w.Decided && w.At < printed }):
			blame, err := b.witness.explain(marks.Blame)
			if err != nil {
				return err
			}
			row.Present, row.Blame = nullsem.And(row.Present, nullsem.Perhaps()), blame.Union(row.Blame)
		}
		return emit(row)
	}), nil
}

// survey finds the tested columns. It goes from the top, so as to meet each use before its source.
func (w *witness) survey(node plan.Node) {
	switch n := node.(type) {
	case *plan.Scan, *plan.Filter:
		plan.Visit(n, func(plan.Node) {}, w.test)
	case *plan.Join:
		w.testAll(n.On)
		w.survey(n.Right)
		w.survey(n.Left)
		return
	case *plan.Project:
		for i, e := range n.Exprs {
			w.use(n.Output[i], e)
		}
	case *plan.Values:
		for _, row := range n.Rows {
			for i, e := range row {
				w.use(n.Output[i], e)
			}
		}
	case *plan.ProjectSet:
		for _, call := range n.Calls {
			if w.testsAny(call.Output) {
				w.test(call.Call)
			}
		}
	case *plan.Aggregate:
		for _, call := range n.Calls {
			w.useCall(call.Output, call.Args, call.Filter)
		}
		if w.judges(n) {
			w.testColumns(n.Keys)
		}
	case *plan.Window:
		for _, call := range n.Calls {
			w.useCall(call.Output, call.Args, call.Filter)
		}
		if w.judges(n) {
			w.testColumns(slices.Concat(n.Partition, sortColumns(n.Order)))
		}
	case *plan.Limit:
		w.testOrder(n.Input)
	case *plan.DistinctOn:
		w.testColumns(n.Keys)
		w.testOrder(n.Input)
	case *plan.SetOp:
		for _, input := range n.Inputs {
			for i, column := range input.Columns() {
				if n.Kind != plan.UnionAll || w.tested.Has(n.Output[i].ID) {
					w.tested[column.ID] = column
				}
			}
		}
	}
	plan.Visit(node, w.survey, func(plan.Expr) {})
}

// use surveys an expression that a column is computed from. A condition in it counts even if it is only printed.
func (w *witness) use(column plan.Column, e plan.Expr) {
	if w.tested.Has(column.ID) {
		w.test(e)
		return
	}
	plan.Walk(e, func(e plan.Expr) bool {
		if e.Type().Is(types.Bool) {
			w.test(e)
			return false
		}
		if subquery, ok := e.(*plan.Subquery); ok {
			w.survey(subquery.Input)
		}
		return true
	})
}

func (w *witness) useCall(output plan.Column, args []plan.Expr, filter plan.Expr) {
	if output.Type.Is(types.Bool) {
		w.tested[output.ID] = output
	}
	for _, arg := range args {
		w.use(output, arg)
	}
	if filter != nil {
		w.test(filter)
	}
}

func (w *witness) test(e plan.Expr) {
	maps.Copy(w.tested, plan.FreeColumns(e))
	plan.Walk(e, func(e plan.Expr) bool {
		if subquery, ok := e.(*plan.Subquery); ok {
			if subquery.Kind != plan.Exists {
				w.testColumns(subquery.Input.Columns())
			}
			w.survey(subquery.Input)
		}
		return true
	})
}

func (w *witness) testAll(exprs []plan.Expr) {
	for _, e := range exprs {
		w.test(e)
	}
}

func (w *witness) testColumns(columns []plan.Column) {
	for _, column := range columns {
		w.tested[column.ID] = column
	}
}

func (w *witness) testOrder(node plan.Node) {
	if project, ok := node.(*plan.Project); ok {
		w.testOrder(project.Input)
	}
	w.testColumns(sortColumns(orderOf(node)))
}

func (w *witness) testsAny(columns []plan.Column) bool {
	return slices.ContainsFunc(columns, func(c plan.Column) bool { return w.tested.Has(c.ID) })
}

// judges reports whether a condition depends on one of an aggregate's or a window's calls.
func (w *witness) judges(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Aggregate:
		return w.testsAny(n.Columns()[len(n.Keys):])
	case *plan.Window:
		return w.testsAny(n.Columns()[len(n.Input.Columns()):])
	}
	return w.testsAny(node.Columns())
}

// wantsOf is what a subquery wants of its plan.
func (w *witness) wantsOf(e *plan.Subquery) wants {
	if e.Kind != plan.Exists && !w.testsAny(e.Input.Columns()) {
		return wants{}
	}
	return wants{phantoms: true, strangers: e.Kind == plan.Any || len(plan.OuterColumns(e.Input)) > 0}
}
