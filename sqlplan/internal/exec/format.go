package exec

import (
	"fmt"
	"strings"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

var compareSymbols = [...]string{
	plan.Eq: "=", plan.Ne: "<>", plan.Lt: "<", plan.Le: "<=", plan.Gt: ">", plan.Ge: ">=", plan.Same: "IS NOT DISTINCT FROM",
}

// FormatExpr writes an expression as SQL, for people to read. Times are in UTC.
func FormatExpr(e plan.Expr) string {
	switch e := e.(type) {
	case *plan.Const:
		return formatConst(e)
	case *plan.Param:
		return fmt.Sprintf("$%d", e.Index+1)
	case *plan.Ref:
		if e.Column.Name == "" || e.Column.Name == "?column?" {
			return fmt.Sprintf("#%d", e.Column.ID)
		}
		return e.Column.Name
	case *plan.Call:
		return formatCall(e)
	case *plan.Compare:
		return "(" + FormatExpr(e.Left) + " " + compareSymbols[e.Op] + " " + FormatExpr(e.Right) + ")"
	case *plan.And:
		return "(" + joinFormatted(e.Terms, FormatExpr, " AND ") + ")"
	case *plan.Or:
		return "(" + joinFormatted(e.Terms, FormatExpr, " OR ") + ")"
	case *plan.Not:
		if test, ok := e.Arg.(*plan.IsNull); ok {
			return "(" + FormatExpr(test.Arg) + " IS NOT NULL)"
		}
		return "(NOT " + FormatExpr(e.Arg) + ")"
	case *plan.IsNull:
		return "(" + FormatExpr(e.Arg) + " IS NULL)"
	case *plan.Case:
		when := func(w plan.When) string { return "WHEN " + FormatExpr(w.Cond) + " THEN " + FormatExpr(w.Then) }
		return "CASE " + joinFormatted(e.Whens, when, " ") + " ELSE " + FormatExpr(e.Else) + " END"
	case *plan.Coalesce:
		return "COALESCE(" + FormatExprs(e.Args) + ")"
	case *plan.In:
		return "(" + FormatExpr(e.Arg) + " IN (" + FormatExprs(e.List) + "))"
	case *plan.AnyElement:
		return "ANY(" + FormatExpr(e.Test) + " FOR " + FormatExpr(e.Element.Ref()) + " IN " + FormatExpr(e.Array) + ")"
	case *plan.Subquery:
		if e.Kind == plan.Any {
			return "ANY(" + FormatExpr(e.Test) + " IN SubPlan)"
		}
		return [...]string{plan.Exists: "EXISTS", plan.Scalar: "", plan.Array: "ARRAY"}[e.Kind] + "(SubPlan)"
	}
	return fmt.Sprint(e)
}

// FormatExprs writes a list of expressions, with commas.
func FormatExprs(exprs []plan.Expr) string { return joinFormatted(exprs, FormatExpr, ", ") }

// FormatColumns writes a list of columns, with commas.
func FormatColumns(columns []plan.Column) string {
	return joinFormatted(columns, func(c plan.Column) string { return FormatExpr(c.Ref()) }, ", ")
}

// FormatSortKeys writes the terms of an ORDER BY.
func FormatSortKeys(keys []plan.SortKey) string {
	return joinFormatted(keys, func(key plan.SortKey) string {
		text := FormatExpr(key.Column.Ref())
		if key.Descending {
			text += " DESC"
		}
		switch {
		case key.NullsFirst && !key.Descending:
			text += " NULLS FIRST"
		case !key.NullsFirst && key.Descending:
			text += " NULLS LAST"
		}
		return text
	}, ", ")
}

// FormatAggregate writes an aggregate's call.
func FormatAggregate(call plan.AggregateCall) string {
	args := FormatExprs(call.Args)
	switch {
	case call.Distinct:
		args = "DISTINCT " + args
	case len(call.Args) == 0 && call.Func.Kind == builtin.KindAggregate:
		args = "*"
	}
	if len(call.OrderBy) > 0 {
		args += " ORDER BY " + FormatSortKeys(call.OrderBy)
	}
	text := call.Func.Name + "(" + args + ")"
	if call.Filter != nil {
		text += " FILTER (WHERE " + FormatExpr(call.Filter) + ")"
	}
	return text
}

func formatCall(e *plan.Call) string {
	switch kind := e.Func.Kind; {
	case kind == builtin.KindCast && len(e.Args) > 0:
		return FormatExpr(e.Args[0]) + "::" + e.Type().String()
	case kind == builtin.KindOperator && len(e.Args) == 2:
		return "(" + FormatExpr(e.Args[0]) + " " + e.Func.Name + " " + FormatExpr(e.Args[1]) + ")"
	case kind == builtin.KindOperator && len(e.Args) == 1:
		return "(" + e.Func.Name + " " + FormatExpr(e.Args[0]) + ")"
	}
	return e.Func.Name + "(" + FormatExprs(e.Args) + ")"
}

func formatConst(e *plan.Const) string {
	if e.Value.IsNull() {
		return "NULL"
	}
	text := string(types.AppendText(nil, e.Of, e.Value, types.DefaultStyle()))
	switch e.Of.Base() {
	case types.Bool:
		return fmt.Sprint(e.Value.Bool())
	case types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric:
		if !strings.ContainsAny(text, "NI") { // NaN and Infinity need quotes
			return text
		}
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

func joinFormatted[T any](items []T, format func(T) string, separator string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(item)
	}
	return strings.Join(parts, separator)
}
