package ddl

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
)

// partialKey has a value for each key column that is pinned, and NULL for the others.
type partialKey []types.Value

func (k partialKey) incomplete() bool { return slices.ContainsFunc(k, types.Value.IsNull) }

// pinner finds the keys that a condition pins.
type pinner struct {
	definer
	stream *catalog.Relation
	// tags are members of other_tags that count as more key columns, after the stream's.
	tags []string
}

// pins returns keys such that every channel that satisfies the condition agrees with
// one of them. It may return too many, since the condition is then tested on each.
func (d pinner) pins(condition ast.Expr) ([]partialKey, error) {
	switch c := condition.(type) {
	case *ast.Or:
		var keys []partialKey
		for _, arg := range c.Args {
			more, err := d.pins(arg)
			if err != nil {
				return nil, err
			}
			keys = append(keys, more...)
		}
		return keys, nil
	case *ast.And:
		keys := d.anyKey()
		for _, arg := range c.Args {
			more, err := d.pins(arg)
			if err != nil {
				return nil, err
			}
			if keys, err = combine(keys, more); err != nil {
				return nil, err
			}
		}
		return keys, nil
	case *ast.Operator:
		if c.Name == "=" && d.keyPositions(c.Left) == nil {
			return d.pinTo(c.Right, valuesOf(c.Left))
		} else if c.Name == "=" {
			return d.pinTo(c.Left, valuesOf(c.Right))
		}
	case *ast.In:
		if !c.Not && c.Query != nil {
			return d.pinTo(c.Arg, c.Query)
		} else if !c.Not {
			return d.pinTo(c.Arg, valuesOf(c.List...))
		}
	case *ast.Quantified:
		if c.Operator == "=" && !c.All && c.Query != nil {
			return d.pinTo(c.Left, c.Query)
		} else if c.Operator == "=" && !c.All {
			return d.pinTo(c.Left, elementsOf(c.Array))
		}
	}
	return d.anyKey(), nil
}

func (d pinner) anyKey() []partialKey {
	return []partialKey{make(partialKey, len(d.stream.Stream.Key)+len(d.tags))}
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
func (d pinner) keyPositions(expr ast.Expr) (positions []int) {
	key := d.stream.Stream.Key
	for _, field := range fieldsOf(expr) {
		position := -1
		if ref, ok := field.(*ast.ColumnRef); ok && !ref.Star {
			position = slices.Index(key, d.stream.ColumnIndex(ref.Parts[0]))
		} else if tag, ok := tagOf(field); ok && slices.Contains(d.tags, tag) {
			position = len(key) + slices.Index(d.tags, tag)
		}
		if position < 0 {
			return nil
		}
		positions = append(positions, position)
	}
	return positions
}

func (d pinner) typeAt(position int) types.Type {
	if key := d.stream.Stream.Key; position < len(key) {
		return d.stream.Columns[key[position]].Type
	}
	return types.Text
}

func valuesOf(items ...ast.Expr) *ast.Query {
	return &ast.Query{Body: &ast.Values{Rows: lists.Map(items, fieldsOf)}}
}

func elementsOf(array ast.Expr) *ast.Query {
	if _, untyped := array.(*ast.Literal); untyped {
		array = &ast.Cast{Arg: array, Type: &ast.TypeName{Name: "text", Array: true}}
	}
	return &ast.Query{Body: &ast.Select{Targets: []ast.Target{{Expr: &ast.FuncCall{Name: "unnest", Args: []ast.Expr{array}}}}}}
}

// pinTo is pins for the condition that subject is one of the rows of a query.
func (d pinner) pinTo(subject ast.Expr, query *ast.Query) ([]partialKey, error) {
	positions := d.keyPositions(subject)
	if positions == nil || !d.standsAlone(query, len(positions)) {
		return d.anyKey(), nil
	}
	rows, err := d.rowsOf(query)
	if err != nil {
		return nil, err
	}
	var keys []partialKey
	for row := range rows.Len {
		key, fits := d.anyKey()[0], true
		for i, position := range positions {
			key[position] = d.asKey(rows.Cols[i], row, d.typeAt(position))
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
