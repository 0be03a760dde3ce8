package write

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/sqlplan/internal/parse"
)

// ExcuseUnknowns rewrites a CHECK so that a measure passes it where its unknown_when is
// true. Each conjunct is excused alone: a sentinel in one measure does not let in a
// wild value of another.
func ExcuseUnknowns(relation *catalog.Relation, condition string) string {
	if relation.Stream == nil {
		return condition
	}
	expr, err := parse.Expression(condition)
	if err != nil {
		return condition
	}
	var parts []string
	excused := false
	for _, conjunct := range conjuncts(expr) {
		ways := []string{"(" + ast.Format(conjunct) + ")"}
		for _, ref := range ast.ColumnRefs(conjunct) {
			when := relation.Stream.Measures[relation.ColumnIndex(ref.Parts[0])].UnknownWhen
			if way := "(" + when + ") IS TRUE"; when != "" && !slices.Contains(ways, way) {
				ways, excused = append(ways, way), true
			}
		}
		parts = append(parts, "("+strings.Join(ways, " OR ")+")")
	}
	if !excused {
		return condition
	}
	return strings.Join(parts, " AND ")
}

func conjuncts(expr ast.Expr) (list []ast.Expr) {
	and, ok := expr.(*ast.And)
	if !ok {
		return []ast.Expr{expr}
	}
	for _, arg := range and.Args {
		list = append(list, conjuncts(arg)...)
	}
	return list
}
