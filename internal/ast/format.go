package ast

import (
	"strconv"
	"strings"
)

// Format returns an expression as text in PostgreSQL's dialect that parses back to the same tree.
func Format(expr Expr) string {
	var p printer
	p.expr(expr)
	return p.String()
}

// standardSpellings are the names that need no schema, since the grammar supplies pg_catalog.
var standardSpellings = map[string]string{
	"bool": "boolean", "int2": "smallint", "int4": "integer", "int8": "bigint", "float4": "real",
	"float8": "double precision", "numeric": "numeric", "varchar": "varchar", "interval": "interval",
	"time": "time", "timetz": "time", "timestamp": "timestamp", "timestamptz": "timestamp",
}

// String returns the type as SQL.
func (t *TypeName) String() string {
	var p printer
	spelling := standardSpellings[t.Name]
	if t.Schema != "pg_catalog" || spelling == "" {
		spelling = Name{Schema: t.Schema, Name: t.Name}.SQL()
	}
	p.write(spelling)
	if t.IntervalFields != "" {
		p.write(" ", t.IntervalFields)
	}
	if len(t.Modifiers) > 0 {
		list(&p, "(", t.Modifiers, ")", func(n int32) { p.write(strconv.Itoa(int(n))) })
	}
	p.writeIf(t.Schema == "pg_catalog" && (t.Name == "timetz" || t.Name == "timestamptz"), " with time zone")
	p.writeIf(t.Array, "[]")
	return p.String()
}

type printer struct{ strings.Builder }

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		p.WriteString(part)
	}
}

func (p *printer) writeIf(condition bool, text string) {
	if condition {
		p.WriteString(text)
	}
}

func list[T any](p *printer, open string, items []T, end string, each func(T)) {
	p.write(open)
	for i, item := range items {
		p.writeIf(i > 0, ", ")
		each(item)
	}
	p.write(end)
}

// clause writes an optional expression after its keyword.
func (p *printer) clause(keyword string, expr Expr) {
	if expr != nil {
		p.write(keyword)
		p.expr(expr)
	}
}

func (p *printer) parenthesized(expr Expr) {
	p.write("(")
	p.expr(expr)
	p.write(")")
}

// operand writes an operator's argument, in parentheses unless it binds tighter than any operator.
func (p *printer) operand(expr Expr) {
	switch expr.(type) {
	case *Operator, *And, *Or, *Not, *Is, *IsDistinct, *Between, *In, *Quantified, *Collate:
		p.parenthesized(expr)
	default:
		p.expr(expr)
	}
}

func (p *printer) cast(e *Cast) {
	// A cast is the one operator that binds tighter than a number's sign.
	if number, ok := e.Arg.(*Literal); ok && number.Kind != StringLiteral && strings.HasPrefix(number.Text, "-") {
		p.parenthesized(number)
	} else {
		p.operand(e.Arg)
	}
	p.write("::", e.Type.String())
}

func (p *printer) chain(args []Expr, word string) {
	for i, arg := range args {
		p.writeIf(i > 0, word)
		switch arg.(type) {
		case *And, *Or:
			p.parenthesized(arg)
		default:
			p.expr(arg)
		}
	}
}

func (p *printer) expr(expr Expr) {
	switch e := expr.(type) {
	case *Literal:
		p.literal(e)
	case *Param:
		p.write("$", strconv.Itoa(e.Number))
	case *ColumnRef:
		for i, part := range e.Parts {
			p.write(QuoteIdent(part))
			p.writeIf(e.Star || i < len(e.Parts)-1, ".")
		}
		p.writeIf(e.Star, "*")
	case *Operator:
		p.operator(e)
	case *And:
		p.chain(e.Args, " AND ")
	case *Or:
		p.chain(e.Args, " OR ")
	case *Not:
		p.write("NOT ")
		p.operand(e.Arg)
	case *Is, *IsDistinct, *Between, *In, *Quantified:
		p.predicate(e)
	case *Subquery:
		p.writeIf(e.Kind == ExistsSubquery, "EXISTS ")
		p.writeIf(e.Kind == ArraySubquery, "ARRAY")
		p.subquery(e.Query)
	case *Case:
		p.write("CASE")
		p.clause(" ", e.Arg)
		for _, when := range e.Whens {
			p.clause(" WHEN ", when.Cond)
			p.clause(" THEN ", when.Result)
		}
		p.clause(" ELSE ", e.Else)
		p.write(" END")
	case *Cast:
		p.cast(e)
	case *Collate:
		p.operand(e.Arg)
		p.write(" COLLATE ", e.Collation.SQL())
	case *FuncCall:
		p.call(e)
	case *Form:
		list(p, strings.ToUpper(string(e.Kind))+"(", e.Args, ")", p.expr)
	case *SessionValue:
		p.write(strings.ToUpper(e.Name))
		p.writeIf(e.Precision >= 0, "("+strconv.Itoa(e.Precision)+")")
	case *Array:
		list(p, "ARRAY[", e.Elems, "]", p.expr)
	case *Row:
		p.writeIf(e.Explicit, "ROW")
		list(p, "(", e.Fields, ")", p.expr)
	case *Subscript:
		p.subscript(e)
	case *FieldSelect:
		p.parenthesized(e.Arg)
		p.writeIf(e.Star, ".*")
		p.writeIf(!e.Star, "."+QuoteIdent(e.Field))
	case *Default:
		p.write("DEFAULT")
	case *GroupingSet:
		open := [...]string{EmptyGrouping: "(", RollupGrouping: "ROLLUP (", CubeGrouping: "CUBE (", SetsGrouping: "GROUPING SETS ("}
		list(p, open[e.Kind], e.Items, ")", p.expr)
	}
}

func (p *printer) literal(e *Literal) {
	switch e.Kind {
	case NullLiteral:
		p.write("NULL")
	case StringLiteral:
		p.write(QuoteString(e.Text))
	case BitLiteral:
		p.write(e.Text[:1], QuoteString(e.Text[1:]))
	default:
		p.write(e.Text)
	}
}

func (p *printer) operator(e *Operator) {
	_, onLiteral := e.Right.(*Literal)
	switch {
	case e.Left != nil:
		p.operand(e.Left)
		p.write(" ", e.Name, " ")
	case len(e.Name) == 1 && strings.Contains("*/%^<>=", e.Name), e.Name == "<=", e.Name == ">=", e.Name == "<>",
		e.Name == "-" && onLiteral:
		// Written bare, these are no prefix operators, or would become part of the number.
		p.write("OPERATOR(", e.Name, ") ")
	default:
		p.write(e.Name, " ")
	}
	p.operand(e.Right)
}

func (p *printer) predicate(expr Expr) {
	switch e := expr.(type) {
	case *Is:
		p.operand(e.Arg)
		p.write(" IS ")
		p.writeIf(e.Not, "NOT ")
		p.write(string(e.Test))
	case *IsDistinct:
		p.operand(e.Left)
		p.write(" IS ")
		p.writeIf(e.Not, "NOT ")
		p.write("DISTINCT FROM ")
		p.operand(e.Right)
	case *Between:
		p.operand(e.Arg)
		p.writeIf(e.Not, " NOT")
		p.write(" BETWEEN ")
		p.writeIf(e.Symmetric, "SYMMETRIC ")
		p.operand(e.Low)
		p.write(" AND ")
		p.operand(e.High)
	case *In:
		p.operand(e.Arg)
		p.writeIf(e.Not, " NOT")
		p.write(" IN ")
		if e.Query != nil {
			p.subquery(e.Query)
		} else {
			list(p, "(", e.List, ")", p.expr)
		}
	case *Quantified:
		p.operand(e.Left)
		p.write(" ", e.Operator)
		p.writeIf(e.All, " ALL ")
		p.writeIf(!e.All, " ANY ")
		if e.Query != nil {
			p.subquery(e.Query)
		} else {
			p.parenthesized(e.Array)
		}
	}
}

func (p *printer) subscript(e *Subscript) {
	if column, ok := e.Arg.(*ColumnRef); ok && !column.Star {
		p.expr(column)
	} else {
		p.parenthesized(e.Arg)
	}
	for _, index := range e.Indexes {
		p.write("[")
		p.clause("", index.Lower)
		p.writeIf(index.Slice, ":")
		p.clause("", index.Upper)
		p.write("]")
	}
}

func (p *printer) call(e *FuncCall) {
	p.write(Name{Schema: e.Schema, Name: e.Name}.SQL(), "(")
	p.writeIf(e.Star, "*")
	p.writeIf(e.Distinct, "DISTINCT ")
	for i, arg := range e.Args {
		p.writeIf(i > 0, ", ")
		p.writeIf(e.Variadic && i == len(e.Args)-1, "VARIADIC ")
		if e.ArgNames != nil && e.ArgNames[i] != "" {
			p.write(QuoteIdent(e.ArgNames[i]), " => ")
		}
		p.expr(arg)
	}
	if e.WithinGroup {
		p.orderBy(") WITHIN GROUP (", e.OrderBy)
	} else {
		p.orderBy(" ", e.OrderBy)
	}
	p.clause(") FILTER (WHERE ", e.Filter)
	p.write(")")
	if e.Over != nil {
		p.write(" OVER ")
		p.window(e.Over)
	}
}
