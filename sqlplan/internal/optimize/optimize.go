// Package optimize rewrites a plan into one that gives the same rows faster.
package optimize

import (
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
)

// Statistics tells the sizes of relations. An *archive.Snapshot is one.
type Statistics interface {
	RowCount(relation *catalog.Relation) int64
}

// Optimize returns an equivalent plan with the same columns, in the same order.
func Optimize(node plan.Node, ids *plan.IDs, statistics Statistics) plan.Node {
	return node
}
