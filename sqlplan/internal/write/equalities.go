package write

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"lacuna/archive"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
)

// equalitiesOf returns what a condition's terms of the form x = constant, and its first x IN (constants), require. It is nil if there are none.
func equalitiesOf(condition *bind.Expression, input []plan.Column) *archive.Equalities {
	var subjects []plan.Expr
	required := &archive.Equalities{Values: []string{""}}
	for _, term := range plan.Conjuncts(condition.Expr) {
		subject, values := equalityIn(term)
		name, named := nameOf(subject, condition.Row)
		if !named || len(values) > 1 && len(required.Values) > 1 {
			continue
		}
		var longer []string
		for _, key := range required.Values {
			for _, value := range values {
				longer = append(longer, string(value.AppendKey([]byte(key))))
			}
		}
		subjects, required.Subject, required.Values = append(subjects, subject), required.Subject+name+";", longer
	}
	if subjects == nil {
		return nil
	}
	// A program belongs to one goroutine at a time.
	var mu sync.Mutex
	var programs []*eval.Program
	required.Of = func(row *vector.Batch) (_ string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if programs == nil {
			if programs, err = lists.TryMap(subjects, func(e plan.Expr) (*eval.Program, error) { return eval.Compile(e, input, timelessScope()) }); err != nil {
				return "", err
			}
		}
		var key []byte
		for _, program := range programs {
			values, err := program.Eval(row)
			if err != nil {
				return "", err
			}
			key = values.Value(0).AppendKey(key)
		}
		return string(key), nil
	}
	return required
}

// equalityIn returns nil unless a term is true only if some expression has one of some constant values.
func equalityIn(term plan.Expr) (subject plan.Expr, values []types.Value) {
	var constants []plan.Expr
	switch t := term.(type) {
	case *plan.In:
		subject, constants = t.Arg, t.List
	case *plan.Compare:
		if t.Op != plan.Eq {
			return nil, nil
		}
		if subject, constants = t.Left, []plan.Expr{t.Right}; len(plan.FreeColumns(subject)) == 0 {
			subject, constants = t.Right, []plan.Expr{t.Left}
		}
	}
	for _, constant := range constants {
		if len(plan.FreeColumns(constant)) > 0 {
			return nil, nil
		}
		program, err := eval.Compile(constant, nil, timelessScope())
		if err != nil {
			return nil, nil
		}
		value, err := program.Value()
		if err != nil {
			return nil, nil
		}
		values = append(values, value)
	}
	return subject, values
}

// nameOf returns a text that two expressions over a row share only if they are the same, for those made of calls alone.
func nameOf(e plan.Expr, row []plan.Column) (string, bool) {
	switch e := e.(type) {
	case *plan.Ref:
		return fmt.Sprint("#", plan.Position(row, e.Column.ID)), true
	case *plan.Const:
		return fmt.Sprintf("%q::%s", types.AppendStored(nil, e.Value), e.Of), true
	case *plan.Call:
		args := lists.Map(e.Args, func(arg plan.Expr) string {
			if name, named := nameOf(arg, row); named {
				return name
			}
			return ""
		})
		return fmt.Sprintf("%q%s(%s)::%s", e.Func.Name, e.Func.ArgTypes, strings.Join(args, ","), e.Func.ResultType), !slices.Contains(args, "") && e.Func.IsRepeatable()
	}
	return "", false
}
