package bind

import (
	"bytes"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// equal reports whether two expressions, which may be nil, are the same one written twice.
func (b *binder) equal(x, y plan.Expr) bool {
	switch x := x.(type) {
	case nil:
		return y == nil
	case *plan.Const:
		y, ok := y.(*plan.Const)
		return ok && b.equalConstants(x, y)
	case *plan.Param:
		y, ok := y.(*plan.Param)
		return ok && x.Index == y.Index
	case *plan.Call:
		y, ok := y.(*plan.Call)
		return ok && b.sameFunction(x.Func, y.Func) && b.equalLists(x.Args, y.Args)
	case *plan.AnyElement:
		y, ok := y.(*plan.AnyElement)
		return ok && b.equal(x.Array, y.Array) && b.equal(x.Test, rename(y.Test, []plan.Column{y.Element}, []plan.Column{x.Element}))
	case *plan.Subquery:
		y, ok := y.(*plan.Subquery)
		return ok && b.equalSubqueries(x, y)
	}
	return plan.Alike(x, y, b.equal)
}

func (b *binder) equalLists(x, y []plan.Expr) bool { return slices.EqualFunc(x, y, b.equal) }

// equalConstants goes by their text, since 1.0 and 1.00 compare equal and give different results.
func (b *binder) equalConstants(x, y *plan.Const) bool {
	if !x.Of.Is(y.Of) {
		// An untyped item of the select list may have been typed as text since.
		untyped := x.Of.Is(types.Unknown) && y.Of.Is(types.Text) || x.Of.Is(types.Text) && y.Of.Is(types.Unknown)
		return untyped && x.Value == y.Value
	}
	if x.Value.Rep() != types.RepObject || y.Value.Rep() != types.RepObject {
		return x.Value == y.Value
	}
	return bytes.Equal(types.AppendText(nil, x.Of, x.Value, nil), types.AppendText(nil, y.Of, y.Value, nil))
}

// sameFunction goes by the signature, since casts and constructors are made for each use.
func (b *binder) sameFunction(x, y builtin.Resolved) bool {
	return x.Name == y.Name && x.Kind == y.Kind && x.Schema == y.Schema && x.ResultType == y.ResultType &&
		slices.Equal(x.ArgTypes, y.ArgTypes) && b.variants[x.Function] == b.variants[y.Function]
}

// variant notes what, beyond its signature, tells a function made for one use from others.
func (b *binder) variant(resolved builtin.Resolved, difference string) builtin.Resolved {
	b.variants[resolved.Function] = difference
	return resolved
}

func (b *binder) equalSubqueries(x, y *plan.Subquery) bool {
	first, second := b.subqueries[x.Input], b.subqueries[y.Input]
	if x.Kind != y.Kind || first == nil || second == nil || first != second && ast.FormatQuery(first) != ast.FormatQuery(second) {
		return false
	}
	// The same text can name other columns in another scope.
	own, others := plan.OuterColumns(x.Input), plan.OuterColumns(y.Input)
	for id := range own {
		if !others.Has(id) {
			return false
		}
	}
	return x.Test == nil || len(x.Input.Columns()) == len(y.Input.Columns()) && b.equal(x.Test, rename(y.Test, y.Input.Columns(), x.Input.Columns()))
}

// rename returns e with references to some columns turned to others.
func rename(e plan.Expr, from, to []plan.Column) plan.Expr {
	if ref, ok := e.(*plan.Ref); ok {
		if i := plan.Position(from, ref.Column.ID); i >= 0 {
			return to[i].Ref()
		}
	}
	return plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return rename(arg, from, to) })
}
