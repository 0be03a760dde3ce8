package parquetout

import (
	"math"
	"math/big"

	"github.com/parquet-go/parquet-go"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

// cell converts a value that is not NULL, and reports whether its column can hold it.
type cell func(types.Value, *types.Style) (_ parquet.Value, fits bool)

const (
	decimalDigits = 38
	decimalBytes  = 16
)

// columnOf returns how a type is stored. One that Parquet lacks is stored as its text.
func columnOf(t types.Type) (parquet.Node, cell) {
	switch t.Base() {
	case types.Bool:
		return parquet.Leaf(parquet.BooleanType), exact(func(v types.Value) parquet.Value { return parquet.BooleanValue(v.Bool()) })
	case types.Int2:
		return parquet.Int(16), int32Cell
	case types.Int4:
		return parquet.Int(32), int32Cell
	case types.Date:
		return parquet.Date(), dateCell
	case types.Int8:
		return parquet.Int(64), int64Cell
	case types.Time:
		return parquet.TimeAdjusted(parquet.Microsecond, false), int64Cell
	case types.Timestamp, types.TimestampTZ:
		// The infinite times are DuckDB's.
		return parquet.TimestampAdjusted(parquet.Microsecond, t.Is(types.TimestampTZ)), exact(func(v types.Value) parquet.Value { return parquet.Int64Value(max(v.Int(), -math.MaxInt64)) })
	case types.Float4:
		return parquet.Leaf(parquet.FloatType), exact(func(v types.Value) parquet.Value { return parquet.FloatValue(float32(v.Float())) })
	case types.Float8:
		return parquet.Leaf(parquet.DoubleType), exact(func(v types.Value) parquet.Value { return parquet.DoubleValue(v.Float()) })
	case types.Numeric:
		return numericColumn(t)
	case types.UUID:
		return parquet.UUID(), exact(func(v types.Value) parquet.Value { return parquet.FixedLenByteArrayValue([]byte(v.Str())) })
	case types.Bytea:
		return parquet.Leaf(parquet.ByteArrayType), exact(func(v types.Value) parquet.Value { return parquet.ByteArrayValue([]byte(v.Str())) })
	}
	node, appendText := parquet.String(), types.AppendText
	if t.Is(types.JSON) || t.Is(types.JSONB) {
		node = parquet.JSON()
	} else if t.IsArray() || t.Is(types.Record) {
		node, appendText = parquet.JSON(), builtin.AppendJSON
	}
	var text []byte // the file copies each row as it takes it
	return node, func(v types.Value, style *types.Style) (parquet.Value, bool) {
		text = appendText(text[:0], t, v, style)
		return parquet.ByteArrayValue(text), true
	}
}

func exact(convert func(types.Value) parquet.Value) cell {
	return func(v types.Value, _ *types.Style) (parquet.Value, bool) { return convert(v), true }
}

var (
	int32Cell = exact(func(v types.Value) parquet.Value { return parquet.Int32Value(int32(v.Int())) })
	int64Cell = exact(func(v types.Value) parquet.Value { return parquet.Int64Value(v.Int()) })
	dateCell  = exact(func(v types.Value) parquet.Value {
		return parquet.Int32Value(int32(min(max(v.Int(), -math.MaxInt32), math.MaxInt32)))
	})
)

// numericColumn needs a stated scale for a decimal. Without one it is a double, which may round a fraction but not a whole number.
func numericColumn(t types.Type) (parquet.Node, cell) {
	if precision, scale := t.PrecisionAndScale(); t.Mod != 0 && precision <= decimalDigits && 0 <= scale && scale <= precision {
		modulus := new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes)
		return parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(decimalBytes)), func(v types.Value, _ *types.Style) (parquet.Value, bool) {
			if !v.Decimal().IsFinite() {
				return parquet.Value{}, false
			}
			twosComplement := new(big.Int).Mod(v.Decimal().Round(scale).Coefficient(), modulus)
			return parquet.FixedLenByteArrayValue(twosComplement.FillBytes(make([]byte, decimalBytes))), true
		}
	}
	return parquet.Leaf(parquet.DoubleType), func(v types.Value, _ *types.Style) (parquet.Value, bool) {
		d := v.Decimal()
		f := d.Float64()
		if !d.IsFinite() || math.Abs(f) < 1<<53 {
			return parquet.DoubleValue(f), true
		} else if math.IsInf(f, 0) {
			return parquet.Value{}, false
		}
		whole, _ := big.NewFloat(f).Int(nil)
		return parquet.DoubleValue(f), types.DecimalFromBig(whole, 0).Cmp(d.Round(0)) == 0
	}
}
