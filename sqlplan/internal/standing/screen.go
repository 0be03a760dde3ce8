package standing

import (
	"math"
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/write"
)

// Screen finds the readings that meet a split's needs, or may since they lack a value that those use.
type Screen struct {
	general *eval.Program
	// known is for a batch with no NULL or NaN in the measures. It is nil if that is not enough, or not quick to tell.
	known    *eval.Program
	measures []int
}

// Select takes a batch of whole readings.
func (s *Screen) Select(readings *vector.Batch) ([]int32, error) {
	lacks := func(column int) bool {
		return len(readings.Cols[column].Nulls) > 0 || slices.ContainsFunc(readings.Cols[column].Floats, math.IsNaN)
	}
	if s.known == nil || slices.ContainsFunc(s.measures, lacks) {
		return s.general.Select(readings)
	}
	return s.known.Select(readings)
}

// Screen compiles one.
func (s *Split) Screen(scope *eval.Scope) (screen *Screen, err error) {
	relation, needs := s.Scan.Relation, plan.AllOf(s.Needs)
	row := make([]plan.Column, len(relation.Columns))
	for i, source := range s.Scan.Source {
		row[source] = s.Scan.Output[i]
	}
	screen, terms := &Screen{}, []plan.Expr{onKnown(needs)}
	if screen.known, err = eval.Compile(terms[0], row, scope); err != nil {
		return nil, err
	}
	for _, column := range eval.Among(plan.FreeColumns(needs), row) {
		if !relation.Stream.IsMeasure(column) {
			continue
		}
		value, declared := row[column].Ref(), relation.Stream.Measures[column]
		if screen.measures = append(screen.measures, column); declared.UnknownWhen != "" || value.Type().Is(types.Numeric) {
			screen.known = nil
		}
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
		terms = append(terms, plan.Substitute(bound.Expr, own))
	}
	// The needs come last, so that they meet no unknown value.
	slices.Reverse(terms)
	screen.general, err = eval.Compile(&plan.Or{Terms: terms}, row, scope)
	return screen, err
}

// onKnown returns an expression for readings that lack nothing.
func onKnown(e plan.Expr) plan.Expr {
	e = plan.MapArgs(e, onKnown)
	if call, ok := e.(*plan.Call); ok && functions.Of(call.Func).Plain != nil {
		return functions.Of(call.Func).Plain(call)
	}
	return e
}
