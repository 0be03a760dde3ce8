package mysql

import (
	"strings"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"lacuna/internal/ast"
)

// signature is a function's name with its number of arguments.
type signature struct {
	name  string
	arity int
}

// sameFunctions gives PostgreSQL's name for each function that takes the same arguments to the same result.
var sameFunctions = map[signature]string{
	{"abs", 1}: "abs", {"round", 2}: "round", {"truncate", 2}: "trunc",
	{"sqrt", 1}: "sqrt", {"exp", 1}: "exp", {"ln", 1}: "ln", {"log", 1}: "ln",
	{"log10", 1}: "log10", {"pow", 2}: "power", {"power", 2}: "power", {"pi", 0}: "pi", {"rand", 0}: "random",
	{"sin", 1}: "sin", {"cos", 1}: "cos", {"tan", 1}: "tan", {"asin", 1}: "asin", {"acos", 1}: "acos", {"atan", 1}: "atan",
	{"atan", 2}: "atan2", {"atan2", 2}: "atan2", {"degrees", 1}: "degrees", {"radians", 1}: "radians",
	{"lower", 1}: "lower", {"lcase", 1}: "lower", {"upper", 1}: "upper", {"ucase", 1}: "upper",
	{"length", 1}: "octet_length", {"octet_length", 1}: "octet_length", {"char_length", 1}: "char_length",
	{"character_length", 1}: "char_length", {"trim", 1}: "btrim", {"ltrim", 1}: "ltrim", {"rtrim", 1}: "rtrim",
	{"replace", 3}: "replace", {"reverse", 1}: "reverse", {"repeat", 2}: "repeat", {"instr", 2}: "strpos", {"md5", 1}: "md5",
	{"database", 0}: "current_schema", {"schema", 0}: "current_schema",
	{"version", 0}: "version", {"connection_id", 0}: "pg_backend_pid",
	{"lower_bound", 1}: "lower_bound", {"upper_bound", 1}: "upper_bound", {"coverage", 1}: "coverage",
	{"locf", 1}: "locf", {"locf", 2}: "locf", {"interpolate", 1}: "interpolate", {"interpolate", 2}: "interpolate",
	{"time_bucket", 2}: "time_bucket", {"time_bucket", 3}: "time_bucket",
}

func (l *lowerer) function(n *tidb.FuncCallExpr) ast.Expr {
	l.refuseIf(n.Schema.L != "", "a function with a schema")
	called := signature{n.FnName.L, len(n.Args)}
	if name := sameFunctions[called]; name != "" {
		return l.call(name, each(n.Args, l.value)...)
	}
	for _, family := range []func(signature, []tidb.ExprNode) ast.Expr{l.choiceFunction, l.numberFunction, l.stringFunction, l.timeFunction} {
		if expr := family(called, n.Args); expr != nil {
			return expr
		}
	}
	return l.refuse("function " + n.FnName.L + " with these arguments")
}

// choiceFunction lowers the functions that pick one of their arguments or take a condition, or returns nil.
func (l *lowerer) choiceFunction(called signature, args []tidb.ExprNode) ast.Expr {
	switch name := called.name; {
	case called == signature{"if", 3}:
		return &ast.Case{Pos: l.here, Whens: []ast.When{{Pos: l.here, Cond: l.condition(args[0]), Result: l.value(args[1])}}, Else: l.value(args[2])}
	case called == signature{"ifnull", 2}, name == "coalesce" && called.arity > 0:
		return l.form(ast.Coalesce, each(args, l.value)...)
	case called == signature{"nullif", 2}:
		return l.form(ast.NullIf, each(args, l.value)...)
	case (name == "greatest" || name == "least") && called.arity > 1:
		// MySQL's give NULL if any argument is NULL.
		known := each(args, func(arg tidb.ExprNode) ast.Expr {
			return &ast.Is{Pos: l.here, Arg: l.value(arg), Test: ast.IsNull, Not: true}
		})
		result := l.form(ast.FormKind(name), each(args, l.value)...)
		return &ast.Case{Pos: l.here, Whens: []ast.When{{Pos: l.here, Cond: &ast.And{Pos: l.here, Args: known}, Result: result}}}
	case called == signature{"duration_where", 1}, called == signature{"longest_run", 1}:
		return l.call(name, l.condition(args[0]))
	}
	return nil
}

func (l *lowerer) numberFunction(called signature, args []tidb.ExprNode) ast.Expr {
	switch called {
	case signature{"round", 1}, signature{"floor", 1}, signature{"ceil", 1}, signature{"ceiling", 1}, signature{"sign", 1}:
		return l.call(strings.TrimSuffix(called.name, "ing"), l.exact(l.value(args[0])))
	case signature{"log", 2}:
		return l.operator(l.call("ln", l.value(args[1])), "/", l.nonzero(l.call("ln", l.value(args[0]))))
	case signature{"mod", 2}:
		return l.arithmetic(opcode.Mod, l.value(args[0]), l.value(args[1]))
	}
	return nil
}

func (l *lowerer) asText(arg tidb.ExprNode) ast.Expr { return l.cast(l.value(arg), "text") }

func (l *lowerer) stringFunction(called signature, args []tidb.ExprNode) ast.Expr {
	switch name := called.name; {
	case name == "concat" && called.arity > 0:
		return l.concatenation(args)
	case name == "concat_ws" && called.arity > 1:
		return l.call(name, each(args, l.asText)...)
	case called == signature{"locate", 2}, called == signature{"position", 2}:
		return l.call("strpos", l.value(args[1]), l.value(args[0]))
	case called == signature{"left", 2}, called == signature{"right", 2}:
		return l.call(name, l.value(args[0]), l.positive(args[1], name))
	case (name == "substring" || name == "substr" || name == "mid") && (called.arity == 2 || called.arity == 3):
		return l.call("substr", append([]ast.Expr{l.value(args[0]), l.positive(args[1], name)}, each(args[2:], l.value)...)...)
	}
	return nil
}

// concatenation is NULL if any part is. It is built in halves, so that its height stays small.
func (l *lowerer) concatenation(parts []tidb.ExprNode) ast.Expr {
	defer l.ascend()
	if !l.descend() || len(parts) == 1 {
		return l.asText(parts[0])
	}
	return l.operator(l.concatenation(parts[:len(parts)/2]), "||", l.concatenation(parts[len(parts)/2:]))
}

// positive takes a position or length, on which the dialects agree only from 1 up.
func (l *lowerer) positive(arg tidb.ExprNode, function string) ast.Expr {
	expr := l.value(arg)
	n, ok := wholeNumber(expr)
	l.refuseIf(!ok || n < 1, function+" with a position that is not a positive constant")
	return expr
}

// sameAggregates is keyed by TiDB's names, in which STDDEV and VARIANCE are already those of a population.
var sameAggregates = map[string]bool{
	"count": true, "sum": true, "avg": true, "min": true, "max": true,
	"stddev_pop": true, "stddev_samp": true, "var_pop": true, "var_samp": true,
}

var sameWindowFunctions = map[string]bool{
	"row_number": true, "rank": true, "dense_rank": true, "percent_rank": true, "cume_dist": true, "ntile": true,
	"lag": true, "lead": true, "first_value": true, "last_value": true, "nth_value": true,
}

func (l *lowerer) aggregate(n *tidb.AggregateFuncExpr) ast.Expr {
	name := strings.ToLower(n.F)
	if name != "group_concat" {
		l.refuseIf(!sameAggregates[name] || len(n.Args) != 1, "aggregate "+name+" with these arguments")
		return l.aggregateCall(name, n.Args, n.Distinct)
	}
	// The last argument is the separator.
	last := len(n.Args) - 1
	call := l.call("string_agg", l.concatenation(n.Args[:last]), l.value(n.Args[last]))
	call.Distinct, call.OrderBy = n.Distinct, l.orderBy(n.Order)
	for _, item := range call.OrderBy {
		_, position := wholeNumber(item.Expr)
		l.refuseIf(position, "a position in the ORDER BY of GROUP_CONCAT")
	}
	return call
}

func (l *lowerer) aggregateCall(name string, args []tidb.ExprNode, distinct bool) *ast.FuncCall {
	call := l.call(name, each(args, l.plainValue)...)
	call.Distinct = distinct
	// TiDB reads COUNT(*) as COUNT(1).
	if name == "count" && !distinct && len(args) == 1 {
		if _, constant := wholeNumber(call.Args[0]); constant {
			call.Args, call.Star = nil, true
		}
	}
	return call
}

func (l *lowerer) windowFunction(n *tidb.WindowFuncExpr) ast.Expr {
	name := strings.ToLower(n.Name)
	l.refuseIf(!sameAggregates[name] && !sameWindowFunctions[name], "window function "+name)
	l.refuseIf(n.IgnoreNull || n.FromLast, "IGNORE NULLS or FROM LAST")
	call := l.aggregateCall(name, n.Args, n.Distinct)
	if n.Spec.OnlyAlias {
		call.Over = &ast.Window{Pos: l.here, Base: fold(n.Spec.Name), Bare: true}
	} else {
		call.Over = l.window(n.Spec)
	}
	return call
}

func (l *lowerer) window(spec tidb.WindowSpec) *ast.Window {
	window := &ast.Window{Pos: l.here, Name: fold(spec.Name), Base: fold(spec.Ref), OrderBy: l.orderBy(spec.OrderBy)}
	if spec.PartitionBy != nil {
		window.PartitionBy = each(spec.PartitionBy.Items, func(item *tidb.ByItem) ast.Expr { return l.value(item.Expr) })
	}
	if frame := spec.Frame; frame != nil {
		mode := map[tidb.FrameType]ast.FrameMode{tidb.Rows: ast.FrameRows, tidb.Ranges: ast.FrameRange, tidb.Groups: ast.FrameGroups}[frame.Type]
		start, end := l.frameBound(frame.Extent.Start), l.frameBound(frame.Extent.End)
		l.refuseIf(start.Kind > end.Kind || start.Kind == ast.UnboundedFollowing || end.Kind == ast.UnboundedPreceding, "a frame that ends before it starts")
		window.Frame = &ast.Frame{Pos: l.here, Mode: mode, Start: start, End: end}
	}
	return window
}

func (l *lowerer) frameBound(bound tidb.FrameBound) ast.FrameBound {
	switch {
	case bound.Type == tidb.CurrentRow:
		return ast.FrameBound{Kind: ast.CurrentRow}
	case bound.UnBounded && bound.Type == tidb.Preceding:
		return ast.FrameBound{Kind: ast.UnboundedPreceding}
	case bound.UnBounded:
		return ast.FrameBound{Kind: ast.UnboundedFollowing}
	}
	lowered := ast.FrameBound{Kind: ast.Following, Offset: l.value(bound.Expr)}
	if bound.Type == tidb.Preceding {
		lowered.Kind = ast.Preceding
	}
	if bound.Unit != tidb.TimeUnitInvalid {
		lowered.Offset = l.interval(lowered.Offset, bound.Unit)
	}
	return lowered
}
