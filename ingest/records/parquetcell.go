package records

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// parquetCell returns nil for a type that is not read.
func parquetCell(t parquet.Type) (cell func(parquet.Value) Cell, isText bool) {
	var logical format.LogicalTypeValue
	if t.LogicalType() != nil {
		logical = t.LogicalType().Value
	}
	switch l := logical.(type) {
	case *format.TimestampType:
		if t.Kind() != parquet.Int64 || l.Unit.Value == nil {
			return nil, false
		}
		return timeCellOf(l.Unit.Value.Duration(), "2006-01-02 15:04:05.999999999", l.IsAdjustedToUTC), false
	case *format.TimeType:
		if l.Unit.Value == nil {
			return nil, false
		}
		// Writers mark a time of day as UTC even when it is not.
		return timeCellOf(l.Unit.Value.Duration(), "15:04:05.999999999", false), false
	case *format.DateType:
		return func(v parquet.Value) Cell {
			return Cell{Kind: String, Text: time.Unix(int64(v.Int32())*86400, 0).UTC().Format(time.DateOnly)}
		}, false
	case *format.DecimalType:
		return func(v parquet.Value) Cell { return Cell{Kind: Number, Text: decimalText(v, l.Scale)} }, false
	case *format.IntType:
		if !l.IsSigned {
			return unsignedCell, false
		}
	case *format.UUIDType:
		return func(v parquet.Value) Cell {
			b := v.ByteArray()
			return Cell{Kind: String, Text: fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])}
		}, true
	case *format.Float16Type:
		return nil, false
	}
	return physicalCell, t.Kind() == parquet.ByteArray || t.Kind() == parquet.FixedLenByteArray
}

func timeCellOf(unit time.Duration, layout string, isUTC bool) func(parquet.Value) Cell {
	if isUTC {
		layout += "Z07"
	}
	perSecond := int64(time.Second / unit)
	return func(v parquet.Value) Cell {
		return Cell{Kind: String, Text: time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*int64(unit)).UTC().Format(layout)}
	}
}

func unsignedCell(v parquet.Value) Cell {
	n := v.Uint64()
	if v.Kind() == parquet.Int32 {
		n = uint64(v.Uint32())
	}
	return Cell{Kind: Number, Text: strconv.FormatUint(n, 10)}
}

func decimalText(v parquet.Value, scale int32) string {
	digits := v.String()
	if v.Kind() == parquet.ByteArray || v.Kind() == parquet.FixedLenByteArray {
		bytes := v.ByteArray()
		n := new(big.Int).SetBytes(bytes)
		if len(bytes) > 0 && bytes[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
		}
		digits = n.String()
	}
	if scale == 0 {
		return digits
	}
	return digits + "e" + strconv.Itoa(-int(scale))
}

func physicalCell(v parquet.Value) Cell {
	text := v.String()
	switch v.Kind() {
	case parquet.Boolean:
		return Cell{Kind: Plain, Text: text}
	case parquet.Int96:
		// Spark's and Impala's timestamp is nanoseconds of the day, and then a Julian day.
		const julian1970 = 2440588
		at := time.Unix((int64(v.Int96()[2])-julian1970)*86400, v.Int96().Int64())
		return Cell{Kind: String, Text: at.UTC().Format("2006-01-02 15:04:05.999999999")}
	case parquet.Float, parquet.Double:
		if text == "NaN" {
			return Cell{Kind: Null}
		} else if !strings.ContainsAny(text, ".eI") {
			text += ".0"
		}
	case parquet.ByteArray, parquet.FixedLenByteArray:
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			text = `\x` + hex.EncodeToString(v.ByteArray())
		}
		return Cell{Kind: String, Text: strings.TrimSpace(text)}
	}
	return Cell{Kind: Number, Text: text}
}
