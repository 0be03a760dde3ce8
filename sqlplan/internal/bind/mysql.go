package bind

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Package mysql spells out what it can of that dialect in PostgreSQL's terms. The
// rules in the files named mysql*.go are those that depend on types.

// mysqlState is the binder's state for the MySQL dialect.
type mysqlState struct {
	// on is whether the text being bound is in that dialect, as a view's never is.
	on bool
	// subqueries counts the expressions' subqueries that binding is inside, whose decimals are not yet shown.
	subqueries int
	// derived is whether binding is in a subquery of FROM, or a CTE, that MySQL may merge into the query around it.
	derived bool
	// collations and decimals are those of columns, and collated those that COLLATE gives.
	collations map[plan.ColumnID]types.Collation
	collated   map[plan.Expr]types.Collation
	decimals   map[plan.ColumnID]int
	// written has the decimals of the expressions that do not show them: constants that were cast, and casts to a float.
	written map[plan.Expr]int
	// labels are the names of columns in the case in which they were written.
	labels map[plan.ColumnID]string
}

// inDialect switches the rules on or off, until the result is called.
func (b *binder) inDialect(on bool) (restore func()) {
	m := &b.mysql
	if on && m.decimals == nil {
		m.collations, m.collated, m.decimals = map[plan.ColumnID]types.Collation{}, map[plan.Expr]types.Collation{}, map[plan.ColumnID]int{}
		m.written, m.labels = map[plan.Expr]int{}, map[plan.ColumnID]string{}
	}
	was := m.on
	m.on = on
	return func() { m.on = was }
}

// mysqlAverage binds AVG as the quotient that it is in MySQL. A history query bounds an average better than that.
func (b *binder) mysqlAverage(syntax *ast.FuncCall, sc *scope) plan.Expr {
	sum, count := *syntax, *syntax
	sum.Name, count.Name = "sum", "count"
	total := b.expr(&sum, sc)
	if total.Type().IsInteger() {
		total = b.coerce(total, types.Numeric)
	}
	nonzero := &ast.Form{Pos: syntax.Pos, Kind: ast.NullIf, Args: []ast.Expr{&count, &ast.Literal{Pos: syntax.Pos, Kind: ast.IntegerLiteral, Text: "0"}}}
	return b.builtinOperator(syntax, "/", total, b.again(nonzero, sc))
}

// mysqlMarker binds the calls by which package mysql marks an expression, or returns nil.
func (b *binder) mysqlMarker(syntax *ast.FuncCall, sc *scope) plan.Expr {
	if b.mysql.on && syntax.Name == "avg" && !b.inHistory && !b.facts.HasHistory {
		return b.mysqlAverage(syntax, sc)
	}
	if syntax.Schema != builtin.MySQLSchema || len(syntax.Args) != 1 {
		return nil
	}
	switch syntax.Name {
	case "expression": // stored text that is to be read by the dialect's rules
		defer b.inDialect(true)()
		return b.expr(syntax.Args[0], sc)
	case "unfixed": // a cast to a float
		defer b.inDialect(true)()
		arg := b.expr(syntax.Args[0], sc)
		b.mysql.written[arg] = builtin.MySQLUnfixed
		return arg
	case "padded", "bytewise":
		defer b.inDialect(true)()
		arg := b.coerce(b.asText(b.expr(syntax.Args[0], sc)), types.Text)
		b.mysql.collated[arg] = map[string]types.Collation{"padded": types.Padded, "bytewise": types.Bytewise}[syntax.Name]
		return arg
	}
	return nil
}

func (b *binder) named(schema, name string, args ...plan.Expr) plan.Expr {
	resolved, err := builtin.ResolveFunction(schema, name, typesOf(args))
	if err != nil {
		return b.fail(nil, err)
	}
	return b.fold(b.call(resolved, args))
}

func isString(e plan.Expr) bool { return e.Type().Category() == types.CategoryString }

func isQuoted(e plan.Expr) bool {
	constant, ok := e.(*plan.Const)
	return ok && constant.Of.Is(types.Unknown) && !constant.Value.IsNull()
}

// widened gives a FLOAT the double precision in which MySQL computes.
func (b *binder) widened(e plan.Expr) plan.Expr {
	if b.mysql.on && e.Type().Is(types.Float4) {
		return b.cast(nil, e, types.Float8)
	}
	return e
}

// asNumber makes an operand a bigint, a decimal or a double, if it is a number or a string constant.
func (b *binder) asNumber(e plan.Expr) plan.Expr {
	switch {
	case e.Type().IsInteger():
		return b.coerce(e, types.Int8)
	case isQuoted(e):
		return b.cast(nil, e, types.Float8)
	}
	return b.widened(e)
}

var (
	mysqlArithmetic = strings.Fields("+ - * / % abs")
	mysqlInDouble   = strings.Fields("sqrt exp ln log10 power stddev_pop stddev_samp var_pop var_samp")
)

// mysqlCall converts, in place, the arguments of a function or operator, and returns the schema to look in.
func (b *binder) mysqlCall(at ast.Node, name string, args []plan.Expr) (schema string) {
	convert := func(f func(plan.Expr) plan.Expr) { copy(args, lists.Map(args, f)) }
	has := func(t types.Type) bool { return slices.ContainsFunc(typesOf(args), t.Is) }
	switch {
	case len(args) == 0:
	case has(types.Time) && slices.Contains([]string{"+", "-", "sum", "avg"}, name), name == "to_char" && args[0].Type().IsNumber():
		b.fail(at, sqlerr.Unsupported("in the MySQL dialect, using a time as a number or a number as a time"))
	case slices.Contains(mysqlArithmetic, name) && !has(types.Interval):
		convert(b.asNumber)
	case slices.Contains(mysqlInDouble, name):
		convert(func(e plan.Expr) plan.Expr {
			if e = b.asNumber(e); e.Type().IsNumber() {
				return b.coerce(e, types.Float8)
			}
			return e
		})
	case name == "sum" || name == "avg":
		convert(b.widened)
	case (name == "round" || name == "trunc") && len(args) == 2:
		if args[0] = b.asNumber(args[0]); isFloat(args[0].Type()) {
			return builtin.MySQLSchema
		}
	case (name == "min" || name == "max") && isString(args[0]) && b.collationOf(args...) <= types.Caseless:
		return builtin.MySQLSchema
	case (name == "~~" || name == "strpos") && b.collationOf(args...) <= types.Caseless:
		convert(func(e plan.Expr) plan.Expr { return b.named(builtin.MySQLSchema, "fold", b.cast(at, e, types.Text)) })
	}
	return ""
}

// mysqlOperator gives the result of an operator its type in MySQL.
func (b *binder) mysqlOperator(call *plan.Call) plan.Expr {
	switch args := call.Func.ArgTypes; {
	case len(args) != 2:
	case call.Func.Name == "/" && args[0].Is(types.Numeric) && !b.inHistory: // which can bound only PostgreSQL's quotients
		return b.call(b.resolved(builtin.MySQLSchema, "divide", args...), call.Args)
	case args[0].IsInstant() && args[1].Is(types.Interval):
		return b.shiftedTime(call)
	}
	return call
}

// shiftedTime keeps a time's type, unless the interval is too fine for that.
func (b *binder) shiftedTime(sum *plan.Call) plan.Expr {
	var result plan.Expr = sum
	if !b.inHistory { // where times are near, and must keep their bounds
		result = b.named(builtin.MySQLSchema, "in_calendar", sum)
	}
	// INTERVAL n unit is lowered to n times one unit.
	product, ok := sum.Args[1].(*plan.Call)
	if !ok || len(product.Args) != 2 {
		return result
	}
	unit, ok := product.Args[1].(*plan.Const)
	if t := sum.Args[0].Type(); ok && unit.Of.Is(types.Interval) && !unit.Value.IsNull() {
		if micros := unit.Value.Duration().Micros; micros == 0 || t.Mod != 0 && micros%types.MicrosPerMinute == 0 {
			return b.cast(nil, result, t)
		}
	}
	return result
}

func (b *binder) resolved(schema, name string, args ...types.Type) builtin.Resolved {
	resolved, _ := builtin.ResolveFunction(schema, name, args) // callers name functions that exist
	return resolved
}

// mysqlSource readies a value for a cast that the two dialects would make differently.
func (b *binder) mysqlSource(e plan.Expr, to types.Type) plan.Expr {
	parsed := to.IsNumber() || to.Category() == types.CategoryDateTime
	switch {
	case to.Category() == types.CategoryString:
		return b.asText(e)
	case to.Is(types.Numeric) && isFloat(e.Type()):
		return b.named(builtin.MySQLSchema, "decimal", b.widened(e))
	case parsed && isString(e):
		return b.named(builtin.MySQLSchema, "plain_text", e)
	case parsed && isQuoted(e):
		if err := builtin.CheckMySQLText(e.(*plan.Const).Value.Str()); err != nil {
			return b.fail(b.placeOf(e, nil), err)
		}
	}
	return e
}

// asText writes a number or a time as MySQL does.
func (b *binder) asText(e plan.Expr) plan.Expr {
	defer b.inDialect(false)()
	shown := b.shownDecimals(e)
	switch e.Type().Base() {
	case types.Numeric:
		return b.withDecimals(e)
	case types.TimestampTZ:
		return b.named(builtin.MySQLSchema, "text", b.cast(nil, e, types.Timestamp), integer(shown))
	case types.Float4, types.Float8, types.Time, types.Timestamp:
		return b.named(builtin.MySQLSchema, "text", e, integer(shown))
	}
	return e
}

// mysqlAlternatives readies the branches of a CASE and its kin, where PostgreSQL would give a string constant the others' type.
func (b *binder) mysqlAlternatives(construct string, values []plan.Expr) []plan.Expr {
	has := func(test func(types.Type) bool) bool { return slices.ContainsFunc(typesOf(values), test) }
	quoted, compares := slices.ContainsFunc(values, isQuoted), construct == "GREATEST" || construct == "LEAST"
	// A choice between a time and a string is text, which matters only if the string is not how that time would be written.
	respelled := slices.ContainsFunc(values, func(text plan.Expr) bool {
		return isQuoted(text) && slices.ContainsFunc(values, func(e plan.Expr) bool { return isTime(e) && !b.spells(text.(*plan.Const).Value.Str(), e) })
	})
	if respelled && compares && has(types.Date.Is) {
		b.fail(nil, sqlerr.Unsupported("in the MySQL dialect, %s of a date and a string that is no date", construct).WithHint("Cast one of them."))
	}
	return lists.Map(values, func(e plan.Expr) plan.Expr {
		switch {
		case respelled && !compares && isTime(e):
			return b.cast(nil, e, types.Text)
		case isQuoted(e) && has(types.Type.IsNumber) && compares:
			return b.asNumber(e)
		case quoted && e.Type().IsNumber() && !compares, e.Type().Is(types.BPChar):
			return b.cast(nil, e, types.Text)
		case has(func(t types.Type) bool { return t.IsNumber() && !t.Is(types.Float4) }):
			return b.widened(e)
		}
		return e
	})
}

func isTime(e plan.Expr) bool { return e.Type().Category() == types.CategoryDateTime }

// besideTime reads text as a time if it is compared with one.
func (b *binder) besideTime(e, other plan.Expr) plan.Expr {
	if isString(e) && other.Type().IsInstant() {
		return b.cast(nil, e, types.Timestamp)
	}
	return e
}

// spells reports whether a string is written as the values of a time are.
func (b *binder) spells(text string, time plan.Expr) bool {
	t := time.Type().Base()
	if t.Is(types.TimestampTZ) {
		t = types.Timestamp
	}
	value, err := types.Parse(t, text, types.DefaultStyle())
	decimals := b.shownDecimals(time)
	return err == nil && string(builtin.AppendMySQLText(nil, t, value, decimals)) == text && (decimals == builtin.MySQLUnfixed || decimals == fractionDigits(text))
}

// autoIncrement is what an identity column gets for a value that the statement gives it.
func (w *writer) autoIncrement(value plan.Expr, index int) plan.Expr {
	var sequence plan.Expr
	plan.Walk(w.defaultOf(index), func(e plan.Expr) bool {
		if e.Type().Is(types.RegClass) && sequence == nil {
			sequence = e
		}
		return true
	})
	if sequence == nil {
		return value
	}
	return w.cast(nil, w.call(w.resolved(builtin.MySQLSchema, "auto_increment", types.RegClass, types.Int8), []plan.Expr{sequence, value}), value.Type())
}

// assignedLike converts the rows of a recursive term to the types of the first term, which in MySQL alone decides them.
func (b *binder) assignedLike(step, initial relation) relation {
	project := &plan.Project{Input: step.node}
	for i, c := range step.columns {
		value := b.assign(nil, c.value(), c.Name, initial.columns[i].Type, "expression")
		project.Output, project.Exprs = append(project.Output, b.columnFor(c.Name, value)), append(project.Exprs, value)
	}
	return relation{node: project, columns: lists.Map(project.Output, func(c plan.Column) column { return column{Column: c} })}
}
