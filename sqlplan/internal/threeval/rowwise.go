package threeval

import (
	"cmp"
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/streamview"
)

// rowFunc is an operator that takes doubtful rows one by one.
type rowFunc func(row nullsem.Row, emit rowSink) error

// then returns the relation with sure as its plain plan, and each doubtful row passed through next.
func (r relation) then(sure plan.Node, next rowFunc) relation {
	return relation{sure: sure, upfront: r.upfront, open: func(emit rowSink) error {
		return r.open(func(row nullsem.Row) error { return next(row, emit) })
	}}
}

// rowByRow passes the sure rows through next as well, for expressions that the plain executor can't run.
func (b *builder) rowByRow(input relation, columns []plan.Column, next rowFunc) (relation, error) {
	rows, err := b.source(input)
	return b.serial(columns, func(out *writer) error {
		emit := out.row
		return rows.eachRow(func(row nullsem.Row) error { return next(row, emit) })
	}), err
}

// filter keeps a row as far as cond may be true of it, and remembers the condition.
func (b *builder) filter(input relation, cond plan.Expr) (relation, error) {
	doubtful, plain := lists.Split(plan.Conjuncts(cond), b.isDoubtful)
	columns := input.sure.Columns()
	if len(plain) > 0 {
		next, err := b.filterFunc(plan.AllOf(plain), columns)
		if err != nil {
			return relation{}, err
		}
		input = input.then(&plan.Filter{Input: input.sure, Cond: plainExpr(plan.AllOf(plain))}, next)
	}
	if len(doubtful) == 0 {
		return input, nil
	}
	next, err := b.filterFunc(plan.AllOf(doubtful), columns)
	if err != nil {
		return relation{}, err
	}
	return b.rowByRow(input, columns, next)
}

func (b *builder) filterFunc(cond plan.Expr, input []plan.Column) (rowFunc, error) {
	if always, ok := cond.(*plan.Const); ok && always.Value.Bool() {
		return func(row nullsem.Row, emit rowSink) error { return emit(row) }, nil
	}
	test, err := b.compileSharing([]plan.Expr{cond}, input)
	phantoms := b.wants.phantoms
	return func(row nullsem.Row, emit rowSink) error {
		return test.eachComputed(row, func(part nullsem.Row, cond computed) error { return cond.where(part, phantoms, emit) })
	}, err
}

func (b *builder) project(input relation, output []plan.Column, exprs []plan.Expr) (relation, error) {
	compute, err := b.compileSharing(exprs, input.sure.Columns())
	if err != nil {
		return relation{}, err
	}
	renames := slices.EqualFunc(exprs, input.sure.Columns(), func(e plan.Expr, column plan.Column) bool {
		ref, ok := e.(*plan.Ref)
		return ok && ref.Column.ID == column.ID
	})
	next := func(row nullsem.Row, emit rowSink) error {
		if renames && row.Slots == 1 {
			return cmp.Or(b.state.tick(), emit(row))
		}
		return compute.eachComputed(row, func(part nullsem.Row, result computed) error { return emit(result.as(part)) })
	}
	if b.anyDoubtful(exprs) {
		return b.rowByRow(input, output, next)
	}
	return input.then(&plan.Project{Input: input.sure, Output: output, Exprs: plainExprs(exprs)}, next), nil
}

// projectSet runs set-returning functions, whose arguments must be exact.
func (b *builder) projectSet(input relation, n *plan.ProjectSet) (relation, error) {
	alone := &plan.ProjectSet{Input: plan.OneRow(), Calls: n.Calls, Ordinality: n.Ordinality}
	unknownArgument := refuse("a set-returning function of an unknown value")
	for _, call := range n.Calls {
		if b.isDoubtful(call.Call) {
			return relation{}, unknownArgument
		}
	}
	calls := b.correlate(alone, input.sure.Columns())
	sure := plan.Map(n, func(plan.Node) plan.Node { return input.sure }, plainExpr)
	return input.then(sure, func(row nullsem.Row, emit rowSink) error {
		return b.eachSlot(row, func(slot nullsem.Row) error {
			exact, wider := nullsem.AllExact(calls.outerValues(slot.Values)), slot.IsWiderAt(calls.positions...)
			switch {
			case !exact && (slot.IsPhantom() || streamview.BlamesAbsent(slot)):
				return emit(anyNumberOf(slot, n.Columns()))
			case !exact:
				return unknownArgument
			case wider:
				if err := emit(anyNumberOf(slot.AsPhantom(nil), n.Columns())); err != nil {
					return err
				}
				slot = slot.AsFrail(nil)
			}
			rows, err := calls.bind(slot.Values)
			if err != nil {
				return err
			}
			return rows.run(emit, func(batch *vector.Batch) error {
				for i := range batch.Len {
					if err := emit(slot.WithValues(slices.Concat(slot.Values, valuesAt(batch, i)))); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}), nil
}
