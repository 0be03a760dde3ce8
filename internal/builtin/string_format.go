package builtin

import (
	"cmp"
	"math"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	text := types.Text
	Define("concat", text, func(c *Call, args []types.Value) (types.Value, error) {
		return joinTexts(c, args, func(i int) types.Type { return c.ArgTypes[i] }, "", types.Null)
	}, types.Any).AsVariadic().WithNulls().AsStable(UsesStyle)
	Define("concat_ws", text, func(c *Call, args []types.Value) (types.Value, error) {
		if args[0].IsNull() {
			return types.Null, nil
		}
		return joinTexts(c, args[1:], func(i int) types.Type { return c.ArgTypes[i+1] }, args[0].Str(), types.Null)
	}, text, types.Any).AsVariadic().WithNulls().AsStable(UsesStyle)
	Define("format", text, format, text).AsStable(UsesStyle)
	Define("format", text, format, text, types.Any).AsVariadic().WithNulls().AsStable(UsesStyle).nullIsNoArguments = true
	Define("quote_ident", text, func(c *Call, args []types.Value) (types.Value, error) {
		quoted, err := quoteIdent(c, args[0].Str())
		return types.NewString(quoted), err
	}, text)
	for _, t := range []types.Type{text, types.AnyElement} {
		Define("quote_literal", text, quoteNullable, t).AsStable(UsesStyle)
		Define("quote_nullable", text, quoteNullable, t).WithNulls().AsStable(UsesStyle)
	}
}

// joinTexts joins the texts of values, with that of ifNull for a NULL unless it is NULL too.
func joinTexts(c *Call, values []types.Value, typeOf func(i int) types.Type, separator string, ifNull types.Value) (types.Value, error) {
	var out strings.Builder
	before := ""
	for i, v := range values {
		text := ifNull.Str()
		if !v.IsNull() {
			text = textOf(c, typeOf(i), v)
		} else if ifNull.IsNull() {
			continue
		}
		if err := cmp.Or(c.write(&out, before), c.write(&out, text)); err != nil {
			return types.Null, err
		}
		before = separator
	}
	return types.NewString(out.String()), nil
}

// QuoteLiteral writes s as a SQL string constant.
func QuoteLiteral(s string) string { return literalOpening(s) + escapeLiteral(s) + "'" }

var escapeLiteral = strings.NewReplacer("'", "''", `\`, `\\`).Replace

func literalOpening(s string) string {
	if strings.Contains(s, `\`) {
		return "E'"
	}
	return "'"
}

func quoteLiteral(c *Call, s string) (string, error) {
	escaped, err := c.mapText(s, escapeLiteral)
	return literalOpening(s) + escaped + "'", err
}

func quoteIdent(c *Call, s string) (string, error) {
	if !strings.Contains(s, `"`) {
		return ast.QuoteIdent(s), nil
	}
	escaped, err := c.mapText(s, func(piece string) string { return strings.ReplaceAll(piece, `"`, `""`) })
	return `"` + escaped + `"`, err
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func quoteNullable(c *Call, args []types.Value) (types.Value, error) {
	if args[0].IsNull() {
		return types.NewString("NULL"), nil
	}
	quoted, err := quoteLiteral(c, castToText(c, c.ArgTypes[0], args[0]))
	return types.NewString(quoted), err
}

// formatter walks a format string: %[position$][-][width|*[position$]]type.
type formatter struct {
	call *Call
	args []types.Value
	rest string
	last int // the argument used last; the format string is argument 0
}

func format(c *Call, args []types.Value) (types.Value, error) {
	if args[0].IsNull() {
		return types.Null, nil
	}
	f := formatter{call: c, args: args, rest: args[0].Str()}
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(f.rest, "%")
		out.WriteString(plain)
		if f.rest = rest; !found {
			return types.NewString(out.String()), nil
		}
		field, err := f.field()
		if err == nil {
			err = c.write(&out, field)
		}
		if err != nil {
			return types.Null, err
		}
	}
}

func badFormat(message string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, message, args...)
}

func (f *formatter) skip(prefix string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, prefix)
	return found
}

// number reads digits, or returns -1 if there are none.
func (f *formatter) number() (int, error) {
	n := -1
	for ; f.rest != "" && isDigit(f.rest[0]); f.rest = f.rest[1:] {
		if n = max(n, 0)*10 + int(f.rest[0]-'0'); n > math.MaxInt32 {
			return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, "number is out of range")
		}
	}
	return n, nil
}

// position reads "n$", or returns -1 and reads nothing.
func (f *formatter) position() (int, error) {
	start := f.rest
	n, err := f.number()
	if err != nil || n < 0 || !f.skip("$") {
		f.rest = start
		return -1, err
	}
	if n == 0 {
		return 0, badFormat("format specifies argument 0, but arguments are numbered from 1")
	}
	return n, nil
}

// take returns the text of the argument at a position, or of the next one.
func (f *formatter) take(position int) (text string, null bool, err error) {
	if f.last++; position > 0 {
		f.last = position
	}
	if f.last >= len(f.args) {
		return "", false, badFormat("too few arguments for format()")
	}
	if f.args[f.last].IsNull() {
		return "", true, nil
	}
	return textOf(f.call, f.call.ArgTypes[f.last], f.args[f.last]), false, nil
}

func (f *formatter) width() (int, error) {
	if !f.skip("*") {
		width, err := f.number()
		return max(width, 0), err
	}
	position, err := f.position()
	if err != nil {
		return 0, err
	}
	text, null, err := f.take(position)
	if err != nil || null {
		return 0, err
	}
	width, err := types.Parse(types.Int4, text, f.call.Env.Style)
	return int(width.Int()), err
}

func (f *formatter) field() (string, error) {
	if f.skip("%") {
		return "%", nil
	}
	position, err := f.position()
	if err != nil {
		return "", err
	}
	leftAligned := false
	for f.skip("-") {
		leftAligned = true
	}
	width, err := f.width()
	if err != nil {
		return "", err
	}
	text, err := f.convert(position)
	if err != nil {
		return "", err
	}
	missing := int64(max(width, -width)) - characters(text)
	if err := f.call.reserveText(missing); err != nil {
		return "", err
	}
	padding := strings.Repeat(" ", int(max(missing, 0)))
	if leftAligned || width < 0 {
		return text + padding, nil
	}
	return padding + text, nil
}

func (f *formatter) convert(position int) (string, error) {
	const hint = `For a single "%%" use "%%%%".`
	if f.rest == "" {
		return "", badFormat("unterminated format() type specifier").WithHint(hint)
	}
	verb := f.rest[:offsetOf(f.rest, 1)]
	if f.rest = f.rest[len(verb):]; !strings.Contains("sIL", verb) {
		return "", badFormat(`unrecognized format() type specifier "%s"`, verb).WithHint(hint)
	}
	text, null, err := f.take(position)
	switch {
	case err != nil || verb == "s":
		return text, err
	case verb == "L" && null:
		return "NULL", nil
	case verb == "L":
		return quoteLiteral(f.call, text)
	case null:
		return "", sqlerr.New(sqlerr.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	}
	return quoteIdent(f.call, text)
}
