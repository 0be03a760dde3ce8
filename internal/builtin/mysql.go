package builtin

import (
	"math"
	"math/big"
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

	for _, t := range []types.Type{types.Float4, float8, types.Time, types.Timestamp} {
		scalar("text", text, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewString(string(AppendMySQLText(nil, t, args[0], int(args[1].Int())))), nil
		}, t, int4)
	}
	scalar("plain_text", text, func(_ *Call, args []types.Value) (types.Value, error) { return args[0], CheckMySQLText(args[0].Str()) }, text)
	scalar("decimal", types.Numeric, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.Parse(types.Numeric, strconv.FormatFloat(args[0].Float(), 'g', -1, 64), nil)
	}, float8).WithShape(Rising)
	scalar("divide", types.Numeric, func(_ *Call, args []types.Value) (types.Value, error) {
		// MySQL divides in words of nine digits, and cuts off what does not fit.
		const word, mostDecimals = 9, 200
		a, b := args[0].Decimal(), args[1].Decimal()
		whole := func(digits int) int { return (digits + word - 1) / word * word }
		scale := min(whole(max(whole(a.Scale())+whole(b.Scale()), a.Scale()+b.Scale()+MySQLExtraDecimals)), mostDecimals)
		scaled, err := a.Mul(types.DecimalFromBig(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil), 0)).DivTrunc(b)
		return types.NewObject(scaled.Mul(types.NewDecimal(1, scale))), err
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

// MySQLUnfixed is the decimals of a float or a time that shows as many as it needs.
const MySQLUnfixed = -1

// AppendMySQLText appends a float, a time or a timestamp as MySQL writes it.
func AppendMySQLText(dst []byte, t types.Type, v types.Value, decimals int) []byte {
	x := v.Float()
	switch {
	case t.Rep() != types.RepFloat:
		return appendPlaces(dst, string(types.AppendText(nil, t, v, types.DefaultStyle())), decimals)
	case math.IsNaN(x) || math.IsInf(x, 0):
		return types.AppendText(dst, t, v, types.DefaultStyle())
	case x == 0:
		x = 0 // with no sign
	case t.Is(types.Float4) && decimals == MySQLUnfixed:
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 5, 64), 64) // It reads what it wrote.
	}
	plain := strconv.FormatFloat(x, 'f', -1, 64)
	_, fraction, hasFraction := strings.Cut(plain, ".")
	switch size := math.Abs(x); {
	case decimals == MySQLUnfixed && (0 < size && size < 1e-15 || size >= 1e15 && !hasFraction):
		return append(dst, strings.Replace(strconv.FormatFloat(x, 'e', -1, 64), "+", "", 1)...)
	case decimals != MySQLUnfixed && len(fraction) > decimals:
		return strconv.AppendFloat(dst, x, 'f', decimals, 64)
	}
	return appendPlaces(dst, plain, decimals)
}

// appendPlaces appends a number or a time with at least so many digits after the point.
func appendPlaces(dst []byte, text string, decimals int) []byte {
	_, fraction, hasFraction := strings.Cut(text, ".")
	if dst = append(dst, text...); len(fraction) >= decimals || text[len(text)-1] > '9' { // infinity, or a year BC
		return dst
	} else if !hasFraction {
		dst = append(dst, '.')
	}
	return append(dst, strings.Repeat("0", decimals-len(fraction))...)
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
