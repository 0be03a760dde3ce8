package plan

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// Conjuncts returns the terms that must all hold for the conditions to, with no And among them.
func Conjuncts(conds ...Expr) []Expr {
	var terms []Expr
	for _, cond := range conds {
		if and, ok := cond.(*And); ok {
			terms = append(terms, Conjuncts(and.Terms...)...)
		} else {
			terms = append(terms, cond)
		}
	}
	return terms
}

// AllOf returns the AND of terms, which is true if there are none.
func AllOf(terms []Expr) Expr {
	switch terms = Conjuncts(terms...); len(terms) {
	case 0:
		return Bool(true)
	case 1:
		return terms[0]
	}
	return &And{Terms: terms}
}

// AnyOf returns the OR of terms, which is false if there are none.
func AnyOf(terms []Expr) Expr {
	switch len(terms) {
	case 0:
		return Bool(false)
	case 1:
		return terms[0]
	}
	return &Or{Terms: terms}
}

// Bool returns a constant.
func Bool(b bool) *Const { return &Const{Value: types.NewBool(b), Of: types.Bool} }

// IsNullConst reports whether e is the constant NULL.
func IsNullConst(e Expr) bool {
	c, ok := e.(*Const)
	return ok && c.Value.IsNull()
}

// Filtered returns n under a Filter of conds, if there are any.
func Filtered(n Node, conds []Expr) Node {
	if len(conds) == 0 {
		return n
	}
	return &Filter{Input: n, Cond: AllOf(conds)}
}

// Substitute returns e with some columns replaced, but not in its subqueries' plans.
func Substitute(e Expr, with map[ColumnID]Expr) Expr {
	if ref, ok := e.(*Ref); ok && with[ref.Column.ID] != nil {
		return with[ref.Column.ID]
	}
	return MapArgs(e, func(arg Expr) Expr { return Substitute(arg, with) })
}

// Alike reports whether two expressions are one column, or one operator over arguments that equal accepts.
// It is false for constants, parameters, calls, AnyElement and subqueries, which each caller judges in its own way.
func Alike(a, b Expr, equal func(a, b Expr) bool) bool {
	switch a := a.(type) {
	case *Ref:
		b, ok := b.(*Ref)
		return ok && a.Column.ID == b.Column.ID
	case *Compare:
		b, ok := b.(*Compare)
		return ok && a.Op == b.Op && equal(a.Left, b.Left) && equal(a.Right, b.Right)
	case *And:
		b, ok := b.(*And)
		return ok && slices.EqualFunc(a.Terms, b.Terms, equal)
	case *Or:
		b, ok := b.(*Or)
		return ok && slices.EqualFunc(a.Terms, b.Terms, equal)
	case *Not:
		b, ok := b.(*Not)
		return ok && equal(a.Arg, b.Arg)
	case *IsNull:
		b, ok := b.(*IsNull)
		return ok && equal(a.Arg, b.Arg)
	case *Coalesce:
		b, ok := b.(*Coalesce)
		return ok && slices.EqualFunc(a.Args, b.Args, equal)
	case *In:
		b, ok := b.(*In)
		return ok && equal(a.Arg, b.Arg) && slices.EqualFunc(a.List, b.List, equal)
	case *Case:
		b, ok := b.(*Case)
		return ok && equal(a.Else, b.Else) && slices.EqualFunc(a.Whens, b.Whens, func(x, y When) bool { return equal(x.Cond, y.Cond) && equal(x.Then, y.Then) })
	}
	return false
}

// Refs returns a reference to each column.
func Refs(columns []Column) []Expr { return lists.Map(columns, func(c Column) Expr { return c.Ref() }) }

// CastNumber returns e as type t. Unless it has that type already, both must be numbers, among which all casts exist.
func CastNumber(e Expr, t types.Type) Expr {
	if e.Type().Is(t) {
		return e
	}
	cast, _ := builtin.FindCast(e.Type(), t.Base(), builtin.Explicit)
	return &Call{Func: cast, Args: []Expr{e}}
}

// TypesOf returns the types of some columns.
func TypesOf(columns []Column) []types.Type {
	return lists.Map(columns, func(c Column) types.Type { return c.Type })
}
