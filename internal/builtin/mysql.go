package builtin

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// MySQLSchema holds the functions by which the MySQL dialect differs from PostgreSQL's.
const MySQLSchema = "lacuna_mysql"

// MySQLExtraDecimals is how many decimals a quotient or an average shows beyond its argument's.
const MySQLExtraDecimals = 4

func init() {
	text, float8, int4 := types.Text, types.Float8, types.Int4
	scalar := func(name string, result types.Type, body Body, args ...types.Type) *Function {
		return define(&Function{Schema: MySQLSchema, Name: name, Args: args, Result: result, Scalar: body})
	}
	aggregate := func(name string, combine func(a, b types.Value) types.Value) {
		define(&Function{Schema: MySQLSchema, Name: name, Kind: KindAggregate, Args: []types.Type{text}, Result: text,
			Aggregate: Aggregate{NewAccumulator: Reduce(combine).New, Idempotent: true}})
	}
	scalar("fold", text, stringBody(types.FoldText), text)
	scalar("collation_key", text, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.Collation(args[1].Int()).Key(args[0]), nil
	}, text, int4)
	aggregate("any_value", func(a, _ types.Value) types.Value { return a })
	aggregate("min", func(a, b types.Value) types.Value { return CaselessExtreme(-1, a, b) })
	aggregate("max", func(a, b types.Value) types.Value { return CaselessExtreme(+1, a, b) })

	scalar("float_text", text, mysqlFloatText, types.Float4)
	scalar("float_text", text, mysqlFloatText, float8)
	scalar("plain_text", text, func(_ *Call, args []types.Value) (types.Value, error) { return args[0], CheckMySQLText(args[0].Str()) }, text)
	scalar("decimal", types.Numeric, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.Parse(types.Numeric, strconv.FormatFloat(args[0].Float(), 'g', -1, 64), nil)
	}, float8).WithShape(Rising)
	scalar("divide", types.Numeric, func(_ *Call, args []types.Value) (types.Value, error) {
		const hiddenDecimals, mostDecimals = 20, 200
		quotient, err := args[0].Decimal().DivAt(args[1].Decimal(), min(args[0].Decimal().Scale()+MySQLExtraDecimals+hiddenDecimals, mostDecimals))
		return types.NewObject(quotient), err
	}, types.Numeric, types.Numeric)
	for _, t := range []types.Type{types.Date, types.Timestamp, types.TimestampTZ} {
		first, end := int64(-719528), int64(2932897) // the years 0 and 10000
		if t != types.Date {
			first, end = first*types.MicrosPerDay, end*types.MicrosPerDay
		}
		scalar("in_calendar", t, func(_ *Call, args []types.Value) (types.Value, error) {
			if n := args[0].Int(); n < first || n >= end {
				return types.Null, nil
			}
			return args[0], nil
		}, t)
	}
	scalar("round", float8, mysqlRounding(math.RoundToEven), float8, int4).WithShape(Rising)
	scalar("trunc", float8, mysqlRounding(math.Trunc), float8, int4).WithShape(Rising)
}

// CaselessExtreme returns the greater of two texts if sign is +1, the lesser if it is -1, and the first if they are equal.
func CaselessExtreme(sign int, a, b types.Value) types.Value {
	if sign*types.Compare(types.Caseless.Key(b), types.Caseless.Key(a)) > 0 {
		return b
	}
	return a
}

// mysqlRounding scales a float, makes it whole, and scales it back.
func mysqlRounding(whole func(float64) float64) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		x, digits := args[0].Float(), int(args[1].Int())
		scale := math.Pow10(min(max(digits, -digits), 308))
		switch {
		case digits < 0:
			x = whole(x/scale) * scale
		case !math.IsInf(x*scale, 0):
			x = whole(x*scale) / scale
		}
		return types.NewFloat(x), nil
	}
}

// mysqlFloatText gives a FLOAT six digits, and uses an exponent only beyond fifteen places.
func mysqlFloatText(c *Call, args []types.Value) (types.Value, error) {
	x := args[0].Float()
	if c.ArgTypes[0].Is(types.Float4) {
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 5, 64), 64) // It reads what it wrote.
	}
	if size := math.Abs(x); size == 0 || size >= 1e-15 && size < 1e15 {
		return types.NewString(strconv.FormatFloat(x, 'f', -1, 64)), nil
	}
	return types.NewString(strings.Replace(strconv.FormatFloat(x, 'e', -1, 64), "+", "", 1)), nil
}

const mysqlClock = `\d\d?:\d\d?(:\d\d?(\.\d+)?)?`

var mysqlPlainText = regexp.MustCompile(`^ *(\d{4}-\d\d?-\d\d?([ T]` + mysqlClock + `(Z|[+-]\d\d(:\d\d)?)?)?|` + mysqlClock + `|[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?) *$`)

// CheckMySQLText refuses the text of a number, date or time that the two dialects may read differently.
func CheckMySQLText(text string) error {
	if mysqlPlainText.MatchString(text) {
		return nil
	}
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "%.200q is not a number, date or time in the MySQL dialect", text).
		WithHint("Write them as 1.5, 2026-01-31 and 23:59:59.")
}
