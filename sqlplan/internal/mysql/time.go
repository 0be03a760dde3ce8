package mysql

import (
	"regexp"
	"slices"
	"strings"
	"time"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"lacuna/internal/ast"
)

// unitIntervals gives one of each simple unit as an interval's text.
var unitIntervals = map[tidb.TimeUnitType]string{
	tidb.TimeUnitMicrosecond: "1 microsecond", tidb.TimeUnitSecond: "1 second", tidb.TimeUnitMinute: "1 minute",
	tidb.TimeUnitHour: "1 hour", tidb.TimeUnitDay: "1 day", tidb.TimeUnitWeek: "7 days", tidb.TimeUnitMonth: "1 month",
	tidb.TimeUnitQuarter: "3 months", tidb.TimeUnitYear: "1 year",
}

var unitLengths = map[tidb.TimeUnitType]time.Duration{
	tidb.TimeUnitSecond: time.Second, tidb.TimeUnitMinute: time.Minute, tidb.TimeUnitHour: time.Hour,
	tidb.TimeUnitDay: 24 * time.Hour, tidb.TimeUnitWeek: 7 * 24 * time.Hour,
}

// timeFields maps the functions and EXTRACT units that both dialects count alike.
var timeFields = map[string]string{
	"year": "year", "quarter": "quarter", "month": "month", "day": "day", "dayofmonth": "day", "dayofyear": "doy",
	"hour": "hour", "minute": "minute", "second": "second",
}

// formatCodes maps DATE_FORMAT's codes to to_char's.
var formatCodes = map[byte]string{
	'Y': "YYYY", 'y': "YY", 'm': "MM", 'c': "FMMM", 'd': "DD", 'e': "FMDD", 'j': "DDD", 'H': "HH24", 'k': "FMHH24",
	'h': "HH12", 'I': "HH12", 'l': "FMHH12", 'i': "MI", 's': "SS", 'S': "SS", 'f': "US", 'p': "AM", 'T': "HH24:MI:SS",
	'M': "FMMonth", 'b': "Mon", 'W': "FMDay", 'a': "Dy", '%': "%",
}

func (l *lowerer) interval(count ast.Expr, unit tidb.TimeUnitType) ast.Expr {
	l.refuseIf(unitIntervals[unit] == "", "the unit "+unit.String())
	if unit != tidb.TimeUnitSecond {
		count = l.cast(count, "int8")
	}
	return l.operator(l.cast(count, "float8"), "*", l.cast(l.text(unitIntervals[unit]), "interval"))
}

// moment lowers an argument that is a time; a string there is a local one.
func (l *lowerer) moment(arg tidb.ExprNode) ast.Expr {
	switch expr := l.value(arg); expr.(type) {
	case *ast.Literal, *ast.Param:
		return l.cast(expr, "timestamp")
	default:
		return expr
	}
}

// shifted lowers DATE_ADD and DATE_SUB, whose result is a date if they move one by whole days.
func (l *lowerer) shifted(symbol string, args []tidb.ExprNode) ast.Expr {
	from := l.moment(args[0])
	if cast, ok := from.(*ast.Cast); ok {
		if literal, ok := cast.Arg.(*ast.Literal); ok && dateAlone.MatchString(literal.Text) && cast.Type.Modifiers == nil {
			from = l.cast(literal, "date")
		}
	}
	return l.operator(from, symbol, l.interval(l.value(args[1]), unitOf(args[2])))
}

// sinceEpoch is NULL where seconds is negative, since MySQL's clock starts in 1970.
func (l *lowerer) sinceEpoch(seconds, result ast.Expr) ast.Expr {
	return &ast.Case{Pos: l.here, Whens: []ast.When{{Pos: l.here, Cond: l.operator(seconds, ">=", l.integer(0)), Result: result}}}
}

var dateAlone = regexp.MustCompile(`^\d{4}-\d\d?-\d\d?$`)

var dateWithTime = regexp.MustCompile(`^\d{4}-\d\d?-\d\d?[ T][\d:.]+$`)

// compared lowers an operand of a comparison. Left untyped beside a date, a string would lose its time of day.
func (l *lowerer) compared(arg tidb.ExprNode) ast.Expr {
	expr := l.value(arg)
	if literal, ok := expr.(*ast.Literal); ok && dateWithTime.MatchString(literal.Text) {
		return l.cast(expr, "timestamp")
	}
	return expr
}

func (l *lowerer) field(name string, moment ast.Expr) ast.Expr {
	return l.cast(l.call("floor", l.call("extract", l.text(name), moment)), "int8")
}

func unitOf(arg tidb.ExprNode) tidb.TimeUnitType {
	if unit, ok := arg.(*tidb.TimeUnitExpr); ok {
		return unit.Unit
	}
	return tidb.TimeUnitInvalid
}

func (l *lowerer) timeFunction(called signature, args []tidb.ExprNode) ast.Expr {
	if field := timeFields[called.name]; field != "" && called.arity == 1 {
		if literal, ok := args[0].(tidb.ValueExpr); ok && slices.Contains([]string{"hour", "minute", "second"}, field) {
			l.refuseIf(dateAlone.MatchString(literal.GetString()), "the "+field+" of a date's text") // MySQL reads the year as a time
		}
		return l.field(field, l.moment(args[0]))
	}
	now := l.call("date_trunc", l.text("second"), l.call("statement_timestamp"))
	switch called {
	case signature{"now", 0}, signature{"current_timestamp", 0}, signature{"localtime", 0}, signature{"localtimestamp", 0}:
		return now
	case signature{"now", 1}, signature{"current_timestamp", 1}:
		if digits, ok := wholeNumber(l.value(args[0])); ok && 0 <= digits && digits <= 6 {
			return l.cast(l.call("statement_timestamp"), "timestamptz", int32(digits))
		}
	case signature{"utc_timestamp", 0}:
		return l.call("timezone", l.text("UTC"), now)
	case signature{"curdate", 0}, signature{"current_date", 0}:
		return l.cast(now, "date")
	case signature{"date", 1}, signature{tidb.DateLiteral, 1}:
		return l.cast(l.value(args[0]), "date")
	case signature{"timestamp", 1}, signature{tidb.TimestampLiteral, 1}:
		return l.cast(l.value(args[0]), "timestamp")
	case signature{"unix_timestamp", 0}:
		return l.field("epoch", now)
	case signature{"unix_timestamp", 1}:
		seconds := func() ast.Expr { return l.call("extract", l.text("epoch"), l.cast(l.value(args[0]), "timestamptz")) }
		return l.sinceEpoch(seconds(), l.call("trim_scale", seconds()))
	case signature{"from_unixtime", 1}:
		return l.sinceEpoch(l.value(args[0]), l.call("to_timestamp", l.value(args[0])))
	case signature{"date_add", 3}, signature{"adddate", 3}:
		return l.shifted("+", args)
	case signature{"date_sub", 3}, signature{"subdate", 3}:
		return l.shifted("-", args)
	case signature{"datediff", 2}:
		return l.operator(l.cast(l.value(args[0]), "date"), "-", l.cast(l.value(args[1]), "date"))
	case signature{"timestampdiff", 3}:
		if length := unitLengths[unitOf(args[0])]; length != 0 {
			elapsed := l.operator(l.cast(l.value(args[2]), "timestamp"), "-", l.cast(l.value(args[1]), "timestamp"))
			return l.cast(l.call("div", l.call("extract", l.text("epoch"), elapsed), l.integer(int64(length/time.Second))), "int8")
		}
	case signature{"extract", 2}:
		if field := timeFields[strings.ToLower(unitOf(args[0]).String())]; field != "" {
			return l.field(field, l.moment(args[1]))
		}
	case signature{"date_format", 2}:
		if format, ok := l.value(args[1]).(*ast.Literal); ok && format.Kind == ast.StringLiteral && format.Text != "" {
			return l.call("to_char", l.moment(args[0]), l.text(l.dateFormat(format.Text)))
		}
	}
	return nil
}

// dateFormat puts the text between codes in quotes, even none, so that codes cannot run together.
func (l *lowerer) dateFormat(format string) string {
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var pattern strings.Builder
	for {
		plain, rest, more := strings.Cut(format, "%")
		pattern.WriteString(`"` + escaper.Replace(plain) + `"`)
		if !more {
			return pattern.String()
		}
		if rest == "" || formatCodes[rest[0]] == "" {
			l.refuse("this code in DATE_FORMAT")
			return ""
		}
		pattern.WriteString(formatCodes[rest[0]])
		format = rest[1:]
	}
}
