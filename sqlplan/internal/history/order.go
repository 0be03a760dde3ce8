package history

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// unknownsLast returns the order of the labelled rows: the query's, with each key's unknowns
// after its known values and estimates. An unknown prints as NULL or as a sentinel, either of
// which would otherwise come before a measured alarm.
func (r *rewriter) unknownsLast(label *Label, h *plan.History) (order []plan.SortKey) {
	marks := plan.Contains(label.Input, func(node plan.Node) bool {
		scan, ok := node.(*plan.Scan)
		return ok && scan.Relation.Stream != nil &&
			slices.ContainsFunc(scan.Source, func(source int) bool { return scan.Relation.Stream.Measures[source].UnknownWhen != "" })
	})
	doubts := doubts{}
	doubts.noteAll(h.Input)
	for _, key := range h.Order {
		if at := plan.Position(label.Input.Columns(), key.Column.ID); at >= 0 && (key.NullsFirst || marks) && doubts[key.Column.ID]&ofMeasure != 0 {
			flag := UnknownFlag{At: at, Column: r.IDs.NewColumn("unknown_"+key.Column.Name, types.Bool)}
			label.Flags, order = append(label.Flags, flag), append(order, plan.SortKey{Column: flag.Column})
		}
		order = append(order, key)
	}
	return order
}
