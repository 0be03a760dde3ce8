package explain

import (
	"fmt"
	"strings"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

var compareSymbols = [...]string{
	plan.Eq: "=", plan.Ne: "<>", plan.Lt: "<", plan.Le: "<=", plan.Gt: ">", plan.Ge: ">=", plan.Same: "IS NOT DISTINCT FROM",
}

// formatExpr writes an expression as SQL, for people to read. Times are in UTC.
func formatExpr(e plan.Expr) string {
	switch e := e.(type) {
	case nil:
		return ""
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
		return "(" + formatExpr(e.Left) + " " + compareSymbols[e.Op] + " " + formatExpr(e.Right) + ")"
	case *plan.And:
		return "(" + joinFormatted(e.Terms, formatExpr, " AND ") + ")"
	case *plan.Or:
		return "(" + joinFormatted(e.Terms, formatExpr, " OR ") + ")"
	case *plan.Not:
		if test, ok := e.Arg.(*plan.IsNull); ok {
			return "(" + formatExpr(test.Arg) + " IS NOT NULL)"
		}
		return "(NOT " + formatExpr(e.Arg) + ")"
	case *plan.IsNull:
		return "(" + formatExpr(e.Arg) + " IS NULL)"
	case *plan.Case:
		when := func(w plan.When) string { return "WHEN " + formatExpr(w.Cond) + " THEN " + formatExpr(w.Then) }
		return "CASE " + joinFormatted(e.Whens, when, " ") + " ELSE " + formatExpr(e.Else) + " END"
	case *plan.Coalesce:
		return "COALESCE(" + formatExprs(e.Args) + ")"
	case *plan.In:
		return "(" + formatExpr(e.Arg) + " IN (" + formatExprs(e.List) + "))"
	case *plan.AnyElement:
		return "ANY(" + formatExpr(e.Test) + " FOR " + formatExpr(e.Element.Ref()) + " IN " + formatExpr(e.Array) + ")"
	case *plan.Subquery:
		if e.Kind == plan.Any {
			return "ANY(" + formatExpr(e.Test) + " IN SubPlan)"
		}
		return [...]string{plan.Exists: "EXISTS", plan.Scalar: "", plan.Array: "ARRAY"}[e.Kind] + "(SubPlan)"
	}
	return fmt.Sprint(e)
}

// formatExprs writes a list of expressions, with commas.
func formatExprs(exprs []plan.Expr) string { return joinFormatted(exprs, formatExpr, ", ") }

// formatColumns writes a list of columns, with commas.
func formatColumns(columns []plan.Column) string {
	return joinFormatted(columns, func(c plan.Column) string { return formatExpr(c.Ref()) }, ", ")
}

// formatSortKeys writes the terms of an ORDER BY.
func formatSortKeys(keys []plan.SortKey) string {
	return joinFormatted(keys, func(key plan.SortKey) string {
		text := formatExpr(key.Column.Ref())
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

// formatAggregate writes an aggregate's call.
func formatAggregate(call plan.AggregateCall) string {
	args := formatExprs(call.Args)
	switch {
	case call.Distinct:
		args = "DISTINCT " + args
	case len(call.Args) == 0 && call.Func.Kind == builtin.KindAggregate:
		args = "*"
	}
	if len(call.OrderBy) > 0 {
		args += " ORDER BY " + formatSortKeys(call.OrderBy)
	}
	text := call.Func.Name + "(" + args + ")"
	if call.Filter != nil {
		text += " FILTER (WHERE " + formatExpr(call.Filter) + ")"
	}
	return text
}

func formatCall(e *plan.Call) string {
	switch kind := e.Func.Kind; {
	case kind == builtin.KindCast && len(e.Args) > 0:
		return formatExpr(e.Args[0]) + "::" + e.Type().String()
	case kind == builtin.KindOperator && len(e.Args) == 2:
		return "(" + formatExpr(e.Args[0]) + " " + e.Func.Name + " " + formatExpr(e.Args[1]) + ")"
	case kind == builtin.KindOperator && len(e.Args) == 1:
		return "(" + e.Func.Name + " " + formatExpr(e.Args[0]) + ")"
	}
	return e.Func.Name + "(" + formatExprs(e.Args) + ")"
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
	return strings.Join(lists.Map(items, format), separator)
}
