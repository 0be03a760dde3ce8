package ddl

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
)

// partialKey has a value for each key column that is pinned, and NULL for the others.
type partialKey []types.Value

func (k partialKey) incomplete() bool { return slices.ContainsFunc(k, types.Value.IsNull) }

// pins returns keys such that every channel that satisfies the condition agrees with
// one of them. It may return too many, since the condition is then tested on each.
func (d definer) pins(stream *catalog.Relation, condition ast.Expr) ([]partialKey, error) {
	switch c := condition.(type) {
	case *ast.Or:
		var keys []partialKey
		for _, arg := range c.Args {
			more, err := d.pins(stream, arg)
			if err != nil {
				return nil, err
			}
			keys = append(keys, more...)
		}
		return keys, nil
	case *ast.And:
		keys := anyKey(stream)
		for _, arg := range c.Args {
			more, err := d.pins(stream, arg)
			if err != nil {
				return nil, err
			}
			if keys, err = combine(keys, more); err != nil {
				return nil, err
			}
		}
		return keys, nil
	case *ast.Operator:
		if c.Name == "=" && keyPositions(stream, c.Left) == nil {
			return d.pinTo(stream, c.Right, valuesOf(c.Left))
		} else if c.Name == "=" {
			return d.pinTo(stream, c.Left, valuesOf(c.Right))
		}
	case *ast.In:
		if !c.Not && c.Query != nil {
			return d.pinTo(stream, c.Arg, c.Query)
		} else if !c.Not {
			return d.pinTo(stream, c.Arg, valuesOf(c.List...))
		}
	case *ast.Quantified:
		if c.Operator == "=" && !c.All && c.Query != nil {
			return d.pinTo(stream, c.Left, c.Query)
		} else if c.Operator == "=" && !c.All {
			return d.pinTo(stream, c.Left, elementsOf(c.Array))
		}
	}
	return anyKey(stream), nil
}

func anyKey(stream *catalog.Relation) []partialKey {
	return []partialKey{make(partialKey, len(stream.Stream.Key))}
}

func combine(left, right []partialKey) (keys []partialKey, err error) {
	if !slices.ContainsFunc(left, partialKey.incomplete) {
		return left, nil
	}
	if err := checkPinned(len(left) * len(right)); err != nil {
		return nil, err
	}
	for _, l := range left {
		for _, r := range right {
			key := slices.Clone(l)
			for i := range key {
				if key[i].IsNull() {
					key[i] = r[i]
				}
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func fieldsOf(expr ast.Expr) []ast.Expr {
	if row, ok := expr.(*ast.Row); ok {
		return row.Fields
	}
	return []ast.Expr{expr}
}

// keyPositions returns where in the key each field of expr is, or nil unless all are key columns.
func keyPositions(stream *catalog.Relation, expr ast.Expr) (positions []int) {
	for _, field := range fieldsOf(expr) {
		ref, ok := field.(*ast.ColumnRef)
		if !ok || ref.Star || !slices.Contains(stream.Stream.Key, stream.ColumnIndex(ref.Parts[0])) {
			return nil
		}
		positions = append(positions, slices.Index(stream.Stream.Key, stream.ColumnIndex(ref.Parts[0])))
	}
	return positions
}

func valuesOf(items ...ast.Expr) *ast.Query {
	values := &ast.Values{}
	for _, item := range items {
		values.Rows = append(values.Rows, fieldsOf(item))
	}
	return &ast.Query{Body: values}
}

func elementsOf(array ast.Expr) *ast.Query {
	if _, untyped := array.(*ast.Literal); untyped {
		array = &ast.Cast{Arg: array, Type: &ast.TypeName{Name: "text", Array: true}}
	}
	return &ast.Query{Body: &ast.Select{Targets: []ast.Target{{Expr: &ast.FuncCall{Name: "unnest", Args: []ast.Expr{array}}}}}}
}

// pinTo is pins for the condition that subject is one of the rows of a query.
func (d definer) pinTo(stream *catalog.Relation, subject ast.Expr, query *ast.Query) ([]partialKey, error) {
	positions := keyPositions(stream, subject)
	if positions == nil || !d.standsAlone(query, len(positions)) {
		return anyKey(stream), nil
	}
	rows, err := d.rowsOf(query)
	if err != nil {
		return nil, err
	}
	var keys []partialKey
	for row := range rows.Len {
		key, fits := make(partialKey, len(stream.Stream.Key)), true
		for i, position := range positions {
			key[position] = d.asKey(rows.Cols[i], row, stream.Columns[stream.Stream.Key[position]].Type)
			fits = fits && !key[position].IsNull()
		}
		if fits {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// asKey converts a value to a key column's type. It gives NULL if no key could equal it.
func (d definer) asKey(column *vector.Vector, row int, t types.Type) types.Value {
	cast, ok := builtin.FindCast(column.Type, t, builtin.Explicit)
	if !ok || column.IsNull(row) {
		return types.Null
	}
	call := &builtin.Call{Resolved: cast, Env: &builtin.Env{Style: d.BindOptions().Style}}
	value, err := cast.Scalar(call, []types.Value{column.Value(row)})
	if err != nil {
		return types.Null
	}
	return value
}

// standsAlone reports whether a query gives rows of the width without naming the stream's columns.
func (d definer) standsAlone(query *ast.Query, width int) bool {
	bound, err := bind.Query(query, d.recording(literals{}))
	return err == nil && len(bound.Fields) == width
}
