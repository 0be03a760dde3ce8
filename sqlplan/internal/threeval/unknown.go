package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/write"
)

// A reading that arrived lacks a measure if that is NULL and not optional, or NaN, or
// marked by its unknown_when. The archive leaves the same values out of its summaries.

// mark is a measure's unknown_when, over the whole scan's columns.
type mark struct {
	cond    plan.Expr
	program *eval.Program
}

// bindMarks prepares the unknown_when of each measure that is read, and adds the columns that they need to the whole scan.
func (s *streamScan) bindMarks() error {
	conds := map[int]plan.Expr{}
	for _, source := range s.node.Source {
		text := s.Stream.Measures[source].UnknownWhen
		if text == "" {
			continue
		}
		bound, err := write.BindText(text, write.UnknownPlace(s.Relation), bind.Options{Style: types.DefaultStyle()})
		if err != nil {
			return err
		}
		var rebind func(plan.Expr) plan.Expr
		rebind = func(e plan.Expr) plan.Expr {
			if ref, ok := e.(*plan.Ref); ok {
				return s.read(plan.Position(bound.Row, ref.Column.ID)).Ref()
			}
			return plan.MapArgs(e, rebind)
		}
		conds[source] = rebind(bound.Expr)
	}
	if len(conds) > 0 {
		s.marks = map[int]mark{}
	}
	for source, cond := range conds {
		program, err := s.Compile(cond, s.whole.Output)
		if err != nil {
			return err
		}
		s.marks[source] = mark{cond: cond, program: program}
	}
	return nil
}

// read returns a column of the relation as the whole scan has it, which it does from now on.
func (s *streamScan) read(source int) plan.Column {
	if !slices.Contains(s.whole.Source, source) {
		declared := s.Relation.Columns[source]
		s.whole.Output, s.whole.Source = append(s.whole.Output, s.state.ids.NewColumn(declared.Name, declared.Type)), append(s.whole.Source, source)
	}
	return s.whole.Output[s.position(source)]
}

// lackTests returns conditions of which one is true of each reading that lacks a measure,
// and others that are all true of just the rest. The summaries of runs can decide each.
func (s *streamScan) lackTests() (lacks, has []plan.Expr) {
	for i, column := range s.node.Output {
		source := s.node.Source[i]
		if !s.Stream.IsMeasure(source) {
			continue
		}
		isNull := &plan.IsNull{Arg: column.Ref()}
		nullLacks := s.nullIsUnknown(source) && !s.Relation.Columns[source].NotNull
		if nullLacks {
			lacks = append(lacks, isNull)
		}
		if nan := nullsem.Anything().UpToNaN(column.Type).High; !nan.IsNull() {
			lacks = append(lacks, &plan.Compare{Op: plan.Eq, Left: column.Ref(), Right: constant(nan, column.Type)})
			// NaN is the greatest number, so one comparison rules out both it and NULL.
			var isKnown plan.Expr = &plan.Compare{Op: plan.Lt, Left: column.Ref(), Right: constant(nan, column.Type)}
			if !s.nullIsUnknown(source) {
				isKnown = &plan.Or{Terms: []plan.Expr{isKnown, isNull}}
			}
			has = append(has, isKnown)
		} else if nullLacks {
			has = append(has, &plan.Not{Arg: isNull})
		}
		if cond := s.marks[source].cond; cond != nil {
			lacks, has = append(lacks, cond), append(has, &plan.Or{Terms: []plan.Expr{&plan.Not{Arg: cond}, &plan.IsNull{Arg: cond}}})
		}
	}
	return lacks, has
}

// lacks reports whether reading i of a batch of the whole scan's columns lacks v, its value
// in a column. If v is marked it is returned too, to be printed as an estimate.
func (s *streamScan) lacks(batch *vector.Batch, i, source int, v types.Value) (lacks bool, stored types.Value, _ error) {
	if program := s.marks[source].program; program != nil {
		if marked, err := program.EvalRows(batch, []int32{int32(i)}); err != nil || marked.Value(0).Bool() {
			return true, v, err
		}
	}
	return v.IsNull() && s.nullIsUnknown(source) || archive.IsNaN(v) && s.Stream.IsMeasure(source), types.Null, nil
}

func (s *streamScan) nullIsUnknown(column int) bool {
	return s.Stream.IsMeasure(column) && !s.Stream.Measures[column].Optional
}
