package labeljson

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/nullsem/shape"
)

// appendComma goes before each member or item.
func appendComma(text []byte) []byte {
	if last := text[len(text)-1]; last == '{' || last == '[' {
		return text
	}
	return append(text, ", "...)
}

// exactDigits is the size below which a float tells apart all whole numbers, with room to round.
const exactDigits = 1e15

func appendRounded(text []byte, f float64, digits int) []byte {
	if scaled := math.Round(f * math.Pow10(digits)); math.Abs(scaled) < exactDigits {
		return types.NewDecimal(int64(scaled), digits).TrimScale().AppendText(text)
	}
	return types.NewJSONNumber(types.DecimalFromFloat(f, 64)).AppendText(text)
}

// appendSignificant keeps four decimals, or six digits if that is more.
func appendSignificant(text []byte, f float64) []byte {
	if f == 0 || !types.NewFloat(f).IsFinite() {
		return appendRounded(text, f, 0)
	}
	return appendRounded(text, f, max(4, 5-types.Decade(math.Abs(f))))
}

// appendBound is appendJSON, but always gives a fraction to a number whose type can have one.
// A data frame takes the type of a list from its first number, and then refuses or truncates the others.
func (p *Printer) appendBound(text []byte, t types.Type, v types.Value) []byte {
	if text = p.appendJSON(text, t, v); hasFractions(t) && endsInWhole(text) {
		return append(text, ".0"...)
	}
	return text
}

func hasFractions(t types.Type) bool { return t.IsNumber() && !t.IsInteger() }

func endsInWhole(text []byte) bool {
	start := len(text)
	for text[start-1]-'0' <= 9 {
		start--
	}
	return start < len(text) && text[start-1] != '.'
}

// appendJSON appends to_jsonb of a value, with JSON's null for NULL.
func (p *Printer) appendJSON(text []byte, t types.Type, v types.Value) []byte {
	switch {
	case v.IsNull():
		return append(text, "null"...)
	case t.Is(types.Float8):
		if d, ok := types.ShortDecimal(v.Float()); ok {
			return d.AppendText(text)
		}
		// With no exponent, its text is that of the JSON number too.
		if size := math.Abs(v.Float()); size >= 1e-4 && size < exactDigits && p.env.Style.ExtraFloatDigits > 0 {
			return types.AppendText(text, t, v, p.env.Style)
		}
	case t.Is(types.TimestampTZ) && types.IsFinite(v.Int()):
		return append(types.AppendISOTimestamp(append(text, '"'), v.Int(), p.env.Style.Location()), '"')
	case t.Is(types.Timestamp):
		return append(types.AppendISOTimestamp(append(text, '"'), v.Int(), nil), '"')
	case t.IsInteger(), t.Is(types.JSONB), t.Is(types.Numeric) && v.IsFinite():
		return types.AppendText(text, t, v, p.env.Style)
	case t.Is(types.Text), t.Is(types.Varchar):
		return types.AppendJSONString(text, v.Str())
	}
	convert := p.toJSON[t]
	if convert == nil {
		// to_jsonb takes every type.
		resolved, _ := builtin.ResolveFunction("", "to_jsonb", []types.Type{t})
		convert = shape.New(resolved, p.env)
		p.toJSON[t] = convert
	}
	converted, err := convert.Exactly([]types.Value{v})
	if err != nil {
		return types.AppendJSONString(text, types.Format(t, v, p.env.Style))
	}
	return converted.JSON().AppendText(text)
}
