package write

import (
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Default returns a function that evaluates a column's default, for one row at each call.
func (l *Loader) Default(column int) (func() (types.Value, error), error) {
	value, err := l.defaultOf(l.rules, column)
	if value == nil || err != nil {
		return func() (types.Value, error) { return types.Null, nil }, err
	}
	program, err := l.compile(value.Expr, nil)
	oneRow := &vector.Batch{Len: 1}
	return func() (types.Value, error) {
		values, err := program.Eval(oneRow)
		if err != nil {
			return types.Null, err
		}
		return values.Value(0), nil
	}, err
}
