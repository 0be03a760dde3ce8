package threeval

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// lateralJoin runs the right side for each left row.
func (b *builder) lateralJoin(n *plan.Join) (relation, error) {
	input, err := b.build(n.Left)
	if err != nil {
		return relation{}, err
	}
	on, err := b.compile([]plan.Expr{plan.AllOf(n.On)}, slices.Concat(n.Left.Columns(), n.Right.Columns()))
	if err != nil {
		return relation{}, err
	}
	right, memory := b.correlate(n.Right, n.Left.Columns()), b.NewMemory()
	p := pairing{builder: b, kind: n.Kind, on: on, rightWidth: len(n.Right.Columns()), phantoms: b.wants.phantoms}
	right.wants = b.wants.rightOf(n.Kind)
	rowsFor, search := right.all, b.nearestSearch(n, right.wants)
	if search != nil {
		rowsFor, input = search.match, input.sortedBy(lists.Map(search.base.columns, func(c plan.Column) plan.SortKey { return plan.SortKey{Column: c} }))
	}
	left, err := b.source(input)
	var next rowFunc
	next = func(row nullsem.Row, emit rowSink) error {
		if slices.ContainsFunc(right.outerValues(row.Values), nullsem.Value.Varies) {
			return b.eachSlot(row, func(slot nullsem.Row) error { return next(slot, emit) })
		}
		if row.IsWiderAt(right.positions...) {
			if p.phantoms {
				if err := next(row.AsPhantom(nil), emit); err != nil {
					return err
				}
			}
			row = row.AsFrail(nil)
		}
		defer memory.Release()
		rows, err := rowsFor(row.Values, memory)
		if isRefusedInVain(row, err) {
			return emit(anyNumberOf(row, n.Columns()))
		} else if err != nil {
			return err
		}
		return p.match(row, rows, false, emit)
	}
	return b.serial(n.Columns(), func(out *writer) error {
		if search != nil {
			defer search.forget()
		}
		emit := out.row
		return left.eachRow(func(row nullsem.Row) error { return next(row, emit) })
	}), err
}

// all returns the plan's rows for an enclosing row.
func (c *correlated) all(row []nullsem.Value, memory *exec.Memory) (candidates, error) {
	input, err := c.bind(row)
	if err != nil {
		return candidates{}, err
	}
	rows, err := input.collect(memory)
	if err != nil {
		return candidates{}, err
	}
	return candidates{rows.sure, lists.Positions[int32](rows.sure.Len), rows.doubtful, lists.Positions[int32](len(rows.doubtful))}, nil
}
