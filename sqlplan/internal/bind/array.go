package bind

import (
	"math"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func elementType(t types.Type) (types.Type, bool) { return t.Elem(), t.IsArray() }

func (b *binder) arrayOf(at ast.Node, element types.Type) types.Type {
	array, err := builtin.ArrayType(element)
	if err != nil {
		b.fail(at, err)
		return types.ArrayOf(types.Text)
	}
	return array
}

// array binds ARRAY[...]. If a cast follows it, element is that cast's element type.
func (b *binder) array(syntax *ast.Array, sc *scope, element types.Type) plan.Expr {
	items := lists.Map(syntax.Elems, func(e ast.Expr) plan.Expr {
		if inner, ok := e.(*ast.Array); ok {
			return b.array(inner, sc, element)
		}
		return b.expr(e, sc)
	})
	item := element
	switch {
	case element.OID != 0:
		if slices.ContainsFunc(typesOf(items), types.Type.IsArray) {
			item = b.arrayOf(syntax, element)
		}
		for i, e := range items {
			items[i] = b.cast(start{syntax.Elems[i]}, e, item)
		}
	case len(items) == 0:
		return b.fail(syntax, sqlerr.New(sqlerr.IndeterminateDatatype, "cannot determine type of empty array").
			WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."))
	default:
		items = b.unify("ARRAY", items, func(i int) ast.Node { return start{syntax.Elems[i]} })
		item = items[0].Type()
	}
	constructor, err := builtin.ArrayConstructor(item, len(items))
	if err != nil {
		return b.fail(syntax, err)
	}
	if item.Is(types.Record) { // a constant would not remember its fields
		return b.call(constructor, items)
	}
	return b.fold(b.call(constructor, items))
}

func (b *binder) subscript(syntax *ast.Subscript, sc *scope) plan.Expr {
	return b.subscriptOf(syntax, b.expr(syntax.Arg, sc), sc)
}

// assignPart returns a column's value after SET column[...] = value.
func (b *binder) assignPart(assignment ast.Assignment, whole plan.Expr, sc *scope) plan.Expr {
	name := assignment.Columns[0]
	syntax := &ast.Subscript{Pos: name.Pos, Arg: &ast.ColumnRef{Pos: name.Pos}, Indexes: assignment.Indexes}
	get, ok := b.subscriptOf(syntax, whole, sc).(*plan.Call)
	if !ok {
		return whole
	}
	value := b.assign(start{assignment.Value}, b.expr(assignment.Value, sc), name.Name, get.Type(), "expression")
	if whole.Type().Is(types.JSONB) {
		empty := types.NewJSONObject(nil)
		if b.again(assignment.Indexes[0].Upper, sc).Type().IsInteger() {
			empty = types.NewJSONArray(nil)
		}
		get.Args[0] = &plan.Coalesce{Args: []plan.Expr{whole, &plan.Const{Value: types.NewObject(empty), Of: types.JSONB}}}
	}
	return b.call(builtin.AssignTo(get.Func), slices.Insert(get.Args, 1, value))
}

func (b *binder) subscriptOf(syntax *ast.Subscript, array plan.Expr, sc *scope) plan.Expr {
	if array.Type().Is(types.JSONB) {
		return b.jsonSubscript(syntax, array, sc)
	}
	if index := syntax.Indexes[0]; array.Type().Is(types.Name) && len(syntax.Indexes) == 1 && !index.Slice {
		return b.call(builtin.Resolved{Function: byteOfName, ArgTypes: byteOfName.Args, ResultType: types.Char}, []plan.Expr{array, b.arrayIndex(index.Upper, 0, sc)})
	}
	resolve, sliced := builtin.Subscript, slices.ContainsFunc(syntax.Indexes, func(index ast.Index) bool { return index.Slice })
	if sliced {
		resolve = builtin.Slice
	}
	resolved, err := resolve(array.Type(), len(syntax.Indexes))
	if err != nil {
		return b.fail(start{syntax.Arg}, err)
	}
	args := []plan.Expr{array}
	for _, index := range syntax.Indexes {
		if index.Slice {
			args = append(args, b.arrayIndex(index.Lower, math.MinInt32, sc))
		} else if sliced {
			args = append(args, integer(1))
		}
		args = append(args, b.arrayIndex(index.Upper, math.MaxInt32, sc))
	}
	return b.call(resolved, args)
}

func (b *binder) arrayIndex(syntax ast.Expr, omitted int, sc *scope) plan.Expr {
	if syntax == nil {
		return integer(omitted)
	}
	if index, ok := b.convert(b.expr(syntax, sc), types.Int4, builtin.Assignment); ok {
		return index
	}
	return b.failf(start{syntax}, sqlerr.DatatypeMismatch, "array subscript must have type integer")
}

// jsonSubscript follows a path, in which a number and its text mean the same.
func (b *binder) jsonSubscript(syntax *ast.Subscript, document plan.Expr, sc *scope) plan.Expr {
	var path []plan.Expr
	for _, index := range syntax.Indexes {
		if index.Slice {
			return b.failf(syntax, sqlerr.DatatypeMismatch, "jsonb subscript does not support slices")
		}
		step := b.typed(b.expr(index.Upper, sc))
		if t := step.Type(); !isText(t) && !t.Is(types.Int4) && !t.Is(types.Int2) {
			return b.fail(start{index.Upper}, sqlerr.New(sqlerr.DatatypeMismatch, "subscript type %s is not supported", t.Base()).
				WithHint("jsonb subscript must be coercible to either integer or text."))
		}
		path = append(path, b.cast(syntax, step, types.Text))
	}
	constructor, err := builtin.ArrayConstructor(types.Text, len(path))
	if err != nil {
		return b.fail(syntax, err)
	}
	return b.builtinOperator(syntax, "#>", document, b.fold(b.call(constructor, path)))
}

// byteOfName is a subscript on a name, which to PostgreSQL is 64 bytes, counted from 0.
var byteOfName = &builtin.Function{Name: "subscript", Args: []types.Type{types.Name, types.Int4}, Result: types.Char, Uses: builtin.UsesSession,
	Scalar: func(_ *builtin.Call, args []types.Value) (types.Value, error) {
		name, at := args[0].Str(), int(args[1].Int())
		if at < 0 || at >= 64 {
			return types.Null, nil
		}
		return types.NewString(name[min(at, len(name)):min(at+1, len(name))]), nil
	}}
