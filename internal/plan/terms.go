package plan

import (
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
		return &Const{Value: types.NewBool(true), Of: types.Bool}
	case 1:
		return terms[0]
	}
	return &And{Terms: terms}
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
