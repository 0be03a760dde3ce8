package exec

import (
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// narrowable is a plan.Virtual that can save the work of rows that a filter would drop.
type narrowable interface {
	WhereEqual(column int, value types.Value) plan.Virtual
}

// narrowed tells a computed relation of the columns that a filter, which still applies,
// makes equal to a constant or a parameter.
func (b *Builder) narrowed(scan *plan.VirtualScan, filter plan.Expr) *plan.VirtualScan {
	narrowed, columns := *scan, &plan.Scan{Output: scan.Output, Source: scan.Source}
	for _, cond := range plan.Conjuncts(filter) {
		rows, can := narrowed.Rows.(narrowable)
		found, isBound := boundOf(columns, cond)
		// The rows are computed once, so an outer column must not choose them.
		if !can || !isBound || found.op != plan.Eq || len(plan.FreeColumns(found.value)) > 0 {
			continue
		}
		if value, err := b.Value(found.value); err == nil && !value.IsNull() && found.value.Type().OID == scan.Relation.Columns[found.column].Type.OID {
			narrowed.Rows = rows.WhereEqual(found.column, value)
		}
	}
	return &narrowed
}
