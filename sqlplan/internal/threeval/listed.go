package threeval

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/history"
	"lacuna/sqlplan/internal/physical"
)

// listed runs a label inside another, for a query that goes on to work with labelled rows. They
// are the rows that it would print, but a value that is not exact stays an unknown within its bounds.
func (b *builder) listed(n *plan.Sealed) (relation, error) {
	label, isLabel := n.Rows.(*history.Label)
	if !isLabel || b.inexact.Overlaps(n.OuterColumns()) {
		return relation{}, refuse("an unknown value in a subquery that reads labels or plain readings")
	}
	inner, err := NewLabeller(b.Builder, &physical.Label{Label: label}, nil)
	if err != nil {
		return relation{}, err
	}
	rows := inner.Finish(inner.Rows)
	return operator(n.Columns(), func(sinks []exec.Sink, emit rowSink) error {
		inner.run.lister = emit
		return rows.Run(sinks)
	}), nil
}

// list is print for such a label. A gap stays one row, unless its slots differ in their labels.
func (l *labelling) list(a *answer) error {
	if a.Slots > 1 && (l.state.WantsStats || l.state.WantsBounds && slices.ContainsFunc(a.Values, nullsem.Value.IsRough)) {
		return l.eachSlot(a.Row, func(slot nullsem.Row) error {
			return l.list(&answer{Row: slot, bounds: l.boundsOf(slot), class: a.class})
		})
	}
	stats, err := l.json.Stats(a.Blame)
	if err != nil {
		return err
	}
	row := a.Row
	row.Values = append(slices.Clone(a.Values), nullsem.ExactValues([]types.Value{types.NewString(a.class), a.bounds, stats})...)
	for i, v := range a.Values {
		if v.IsExact() || v.Varies() {
			continue
		}
		row.Values[i] = v.Detached(nullsem.Narrow(v, a.Present))
		if a.class == certain && l.state.Answers != plan.AnswersByPresence && !v.Printed().IsNull() {
			row.Values[i] = row.Values[i].WithEstimate(types.Null)
		}
	}
	if row.Blame = nil; l.state.Weighed && !a.Count().IsExact() {
		row.Present = nullsem.Perhaps().WithEstimate(types.NewBool(true))
	} else {
		row.Present, row.Copies = nullsem.True, nullsem.Exactly(printedCopies(a.Row))
	}
	row.Generic = row.Members() != nullsem.Exactly(1)
	return l.out.row(row)
}

// asListed returns an aggregate's members as its estimate counts them, or nil if none is a listed row that may be absent.
func asListed(members []nullsem.Row) (listed []nullsem.Row) {
	for i := range members {
		if members[i].Present.IsEstimated() && members[i].Present.Shown().Bool() {
			if listed == nil {
				listed = slices.Clone(members)
			}
			listed[i].Present, listed[i].Copies = nullsem.True, nullsem.Exactly(printedCopies(members[i]))
		}
	}
	return listed
}
