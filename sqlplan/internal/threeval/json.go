package threeval

import (
	"math"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

var jsonNull = types.NewJSONNull()

// exactDigits is the size below which a float tells apart all whole numbers, with room to round.
const exactDigits = 1e15

// shortDecimal returns the decimal of at most 15 digits that reads back as f, without printing it.
func shortDecimal(f float64) (types.Decimal, bool) {
	for scale, power := 0, 1.0; scale <= 22 && math.Abs(f*power) < exactDigits; scale, power = scale+1, power*10 {
		if scaled := math.Round(f * power); scaled/power == f {
			return types.NewDecimal(int64(scaled), scale), true
		}
	}
	return types.Decimal{}, false
}

func rounded(f float64, digits int) *types.JSONValue {
	if scaled := math.Round(f * math.Pow10(digits)); math.Abs(scaled) < exactDigits {
		return types.NewJSONNumber(types.NewDecimal(int64(scaled), digits).TrimScale())
	}
	return types.NewJSONNumber(types.DecimalFromFloat(f, 64))
}

// significant keeps four decimals, or six digits if that is more.
func significant(f float64) *types.JSONValue {
	if f == 0 || !isFinite(types.NewFloat(f)) {
		return rounded(f, 0)
	}
	return rounded(f, max(4, 5-int(math.Floor(math.Log10(math.Abs(f))))))
}

// jsonOf is to_jsonb, with JSON's null for NULL.
func (s *state) jsonOf(t types.Type, v types.Value) *types.JSONValue {
	switch {
	case v.IsNull():
		return jsonNull
	case isInteger(t):
		return types.NewJSONNumber(types.DecimalFromInt(v.Int()))
	case t.Is(types.Float8):
		if d, ok := shortDecimal(v.Float()); ok {
			return types.NewJSONNumber(d)
		}
	case t.Is(types.TimestampTZ) && types.IsFinite(v.Int()):
		var buffer [40]byte
		return types.NewJSONString(string(types.AppendISOTimestamp(buffer[:0], v.Int(), s.query.Env.Style.Location())))
	}
	convert := s.toJSON[t]
	if convert == nil {
		// to_jsonb takes every type.
		resolved, _ := builtin.ResolveFunction("", "to_jsonb", []types.Type{t})
		convert = s.callOperation(resolved)
		s.toJSON[t] = convert
	}
	converted, err := convert.exactly([]types.Value{v})
	if err != nil {
		return types.NewJSONString(types.Format(t, v, s.query.Env.Style))
	}
	return converted.JSON()
}
