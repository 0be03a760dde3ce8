package standing

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/write"
)

// Screen compiles, for batches of whole readings, a condition that is true of each that
// meets the needs, or may since it lacks a value that they use.
func (s *Split) Screen(scope *eval.Scope) (*eval.Program, error) {
	relation, needs := s.Scan.Relation, plan.AllOf(s.Needs)
	row := make([]plan.Column, len(relation.Columns))
	for i, source := range s.Scan.Source {
		row[source] = s.Scan.Output[i]
	}
	terms := []plan.Expr{onKnown(needs)}
	for _, column := range eval.Among(plan.FreeColumns(needs), row) {
		if !relation.Stream.IsMeasure(column) {
			continue
		}
		value, declared := row[column].Ref(), relation.Stream.Measures[column]
		if !declared.Optional {
			terms = append(terms, &plan.IsNull{Arg: value})
		}
		if nan := nullsem.Anything().UpToNaN(value.Type()).High; !nan.IsNull() {
			terms = append(terms, &plan.Compare{Op: plan.Eq, Left: value, Right: &plan.Const{Value: nan, Of: value.Type()}})
		}
		if declared.UnknownWhen == "" {
			continue
		}
		bound, err := write.BindText(declared.UnknownWhen, write.UnknownPlace(relation), bind.Options{Style: types.DefaultStyle()})
		if err != nil {
			return nil, err
		}
		own := map[plan.ColumnID]plan.Expr{}
		for _, used := range bound.Uses {
			if row[used].ID == 0 {
				// The column was added after the query was bound.
				row[used] = plan.Column{ID: -plan.ColumnID(used) - 1, Type: bound.Row[used].Type}
			}
			own[bound.Row[used].ID] = row[used].Ref()
		}
		terms = append(terms, substitute(bound.Expr, own))
	}
	// The needs come last, so that they meet no unknown value.
	slices.Reverse(terms)
	return eval.Compile(&plan.Or{Terms: terms}, row, scope)
}

// onKnown returns an expression for readings that lack nothing.
func onKnown(e plan.Expr) plan.Expr {
	e = plan.MapArgs(e, onKnown)
	if call, ok := e.(*plan.Call); ok && functions.Of(call.Func).Plain != nil {
		return functions.Of(call.Func).Plain(call)
	}
	return e
}
