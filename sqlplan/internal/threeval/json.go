package threeval

import (
	"math"
	"slices"
	"strconv"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

// The label columns are written straight as text, which must be jsonb's own: keys
// in its order, and a space after each colon and comma.

// jsonKey is a key with its colon, and the place of what it names.
type jsonKey struct {
	text string
	at   int
}

// jsonKeys returns distinct names in jsonb's order.
func jsonKeys(names []string) []jsonKey {
	keys := make([]jsonKey, len(names))
	for i, name := range names {
		keys[i] = jsonKey{text: string(append(types.AppendJSONString(nil, name), ": "...)), at: i}
	}
	slices.SortFunc(keys, func(a, b jsonKey) int { return types.CompareJSONKeys(names[a.at], names[b.at]) })
	return keys
}

// appendComma goes before each member or item.
func appendComma(text []byte) []byte {
	if last := text[len(text)-1]; last == '{' || last == '[' {
		return text
	}
	return append(text, ", "...)
}

func (s *state) jsonb(head string, rest []byte) types.Value {
	printed := types.NewPrintedJSON(head, string(rest))
	if !s.query.FastPaths {
		return types.NewObject(printed.JSON())
	}
	return printed
}

// exactDigits is the size below which a float tells apart all whole numbers, with room to round.
const exactDigits = 1e15

// shortDecimal returns the decimal of at most 15 digits that reads back as f, without printing it.
func shortDecimal(f float64) (types.Decimal, bool) {
	for scale, power := 0, 1.0; scale <= 22 && math.Abs(f*power) < exactDigits; scale, power = scale+1, power*10 {
		if scaled := math.RoundToEven(f * power); scaled/power == f {
			return types.NewDecimal(int64(scaled), scale), true
		}
	}
	return types.Decimal{}, false
}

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
	return appendRounded(text, f, max(4, 5-int(math.Floor(math.Log10(math.Abs(f))))))
}

// appendJSON appends to_jsonb of a value, with JSON's null for NULL.
func (s *state) appendJSON(text []byte, t types.Type, v types.Value) []byte {
	switch {
	case v.IsNull():
		return append(text, "null"...)
	case t.Is(types.Float8):
		if d, ok := shortDecimal(v.Float()); ok {
			return d.AppendText(text)
		}
	case t.Is(types.TimestampTZ) && types.IsFinite(v.Int()):
		return append(types.AppendISOTimestamp(append(text, '"'), v.Int(), s.query.Env.Style.Location()), '"')
	case t.IsInteger():
		return strconv.AppendInt(text, v.Int(), 10)
	}
	convert := s.toJSON[t]
	if convert == nil {
		// to_jsonb takes every type.
		resolved, _ := builtin.ResolveFunction("", "to_jsonb", []types.Type{t})
		convert = s.function(resolved)
		s.toJSON[t] = convert
	}
	converted, err := convert.Exactly([]types.Value{v})
	if err != nil {
		return types.AppendJSONString(text, types.Format(t, v, s.query.Env.Style))
	}
	return converted.JSON().AppendText(text)
}
