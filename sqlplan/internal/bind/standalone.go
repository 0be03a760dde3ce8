package bind

import (
	"lacuna/internal/ast"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

func (b *binder) standalone(syntax ast.Expr, place Standalone) (*Expression, error) {
	result := &Expression{}
	sc := (*scope)(nil).newLevel()
	sc.in(clause{name: place.Clause, noSubqueries: !place.Subqueries, noColumnNames: place.Relation == nil && place.Column != ""})
	if stored := place.Relation; stored != nil {
		result.Row = b.rowOf(stored)
		sc.sources = []*source{{name: stored.Name, stored: stored, columns: visibleColumns(stored, result.Row)}}
		sc.level.sources = sc.sources
	}
	bound := b.expr(syntax, sc)
	construct := place.Clause
	if construct == "check constraints" {
		construct = "CHECK"
	}
	switch {
	case place.Type == types.Type{}:
		result.Expr = b.typed(bound)
	case place.Column != "":
		result.Expr = b.assign(nil, bound, place.Column, place.Type, "default expression")
	default:
		result.Expr = b.argument(syntax, bound, place.Type, construct)
	}
	b.settleParams()
	if b.err != nil {
		return nil, b.err
	}
	used := plan.FreeColumns(result.Expr)
	for i, c := range result.Row {
		if used.Has(c.ID) {
			result.Uses = append(result.Uses, i)
		}
	}
	result.Facts = b.facts
	return result, nil
}
