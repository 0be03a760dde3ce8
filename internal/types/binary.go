package types

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"lacuna/internal/sqlerr"
)

const jsonbVersion = 1

// AppendBinary appends the binary form of a value that is not NULL.
func AppendBinary(dst []byte, t Type, v Value) []byte {
	switch v.rep {
	case RepInt:
		return appendIntBinary(dst, t, v.number)
	case RepFloat:
		if t.Is(Float4) {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(v.Float())))
		}
		return binary.BigEndian.AppendUint64(dst, uint64(v.number))
	case RepString:
		switch t.Base() {
		case Char:
			return append(dst, charByte(v.text))
		case BPChar:
			return appendPadded(dst, t, v.text)
		case JSONPath:
			dst = append(dst, jsonbVersion)
		}
		return append(dst, v.text...)
	}
	switch object := v.object.(type) {
	case Decimal:
		return object.appendBinary(dst)
	case Duration:
		return appendInt32s(binary.BigEndian.AppendUint64(dst, uint64(object.Micros)), int(object.Days), int(object.Months))
	case *JSONValue:
		return object.AppendText(append(dst, jsonbVersion))
	case *PrintedJSON:
		return object.appendText(append(dst, jsonbVersion))
	case *Array:
		return appendArrayBinary(dst, object.elemAs(t), object)
	case *Tuple:
		dst = appendInt32s(dst, len(object.Values))
		for i, field := range object.Values {
			dst = AppendBinaryField(appendInt32s(dst, int(object.Types[i].OID)), object.Types[i], field)
		}
	}
	return dst
}

// AppendBinaryField appends the length of v's binary form, or -1 for NULL, and then that form.
func AppendBinaryField(dst []byte, t Type, v Value) []byte {
	dst = appendInt32s(dst, -1)
	if v.IsNull() {
		return dst
	}
	start := len(dst)
	dst = AppendBinary(dst, t, v)
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func appendInt32s(dst []byte, values ...int) []byte {
	for _, n := range values {
		dst = binary.BigEndian.AppendUint32(dst, uint32(n))
	}
	return dst
}

func appendIntBinary(dst []byte, t Type, n int64) []byte {
	switch t.OID {
	case Bool.OID:
		return append(dst, byte(n))
	case Int2.OID:
		return binary.BigEndian.AppendUint16(dst, uint16(n))
	case Int8.OID, Time.OID:
		return binary.BigEndian.AppendUint64(dst, uint64(n))
	case Timestamp.OID, TimestampTZ.OID:
		if IsFinite(n) {
			n -= Epoch2000
		}
		return binary.BigEndian.AppendUint64(dst, uint64(n))
	case TimeTZ.OID:
		clock, offset := NewInt(n).TimeTZ()
		return appendInt32s(binary.BigEndian.AppendUint64(dst, uint64(clock)), int(-offset/MicrosPerSecond))
	case Date.OID:
		if IsFinite(n) {
			n -= epoch2000Days
		}
		n = min(max(n, math.MinInt32), math.MaxInt32)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(n))
}

func appendArrayBinary(dst []byte, elem Type, a *Array) []byte {
	hasNulls := NewBool(slices.ContainsFunc(a.Values, Value.IsNull))
	dst = appendInt32s(dst, len(a.Dims), int(hasNulls.number), int(elem.OID))
	for _, dim := range a.Dims {
		dst = appendInt32s(dst, dim.Len, dim.Lower)
	}
	for _, v := range a.Values {
		dst = AppendBinaryField(dst, elem, v)
	}
	return dst
}

func errBinary(t Type) error {
	return sqlerr.New(sqlerr.InvalidBinaryRepresentation, "incorrect binary data format for type %s", t.Base())
}

// ParseBinary reads a value from its binary form, and fits it to t's modifier as
// an assignment does. The value shares no memory with data.
func ParseBinary(t Type, data []byte) (Value, error) {
	r := byteReader{data: data}
	v, err := r.binaryValue(t)
	switch {
	case r.failed || err == nil && len(r.data) > 0:
		return Null, errBinary(t)
	case err != nil:
		return Null, err
	}
	return ApplyModifier(t, v, false)
}

func (r *byteReader) int32() int { return int(int32(r.bigEndian(4))) }

func (r *byteReader) remainder() string { return string(r.take(uint64(len(r.data)))) }

func (r *byteReader) binaryValue(t Type) (Value, error) {
	switch t.Base() {
	case Float4:
		return NewFloat(float64(math.Float32frombits(uint32(r.bigEndian(4))))), nil
	case Float8:
		return NewFloat(math.Float64frombits(r.bigEndian(8))), nil
	case Bytea:
		return NewString(r.remainder()), nil
	case UUID:
		return NewString(string(r.take(uuidLength))), nil
	case Char:
		return NewString(charFromByte(byte(r.bigEndian(1)))), nil
	case Numeric:
		return NewObject(r.binaryDecimal()), nil
	case Interval:
		return NewObject(Duration{Micros: int64(r.bigEndian(8)), Days: int32(r.int32()), Months: int32(r.int32())}), nil
	case JSONB, JSONPath:
		if r.bigEndian(1) != jsonbVersion {
			return Null, errBinary(t)
		}
	}
	switch {
	case t.Rep() == RepInt:
		n, err := r.binaryInt(t.Base())
		return NewInt(n), err
	case t.IsArray():
		return r.binaryArray(t)
	}
	return parseUnmodified(t, r.remainder(), nil)
}

func (r *byteReader) binaryInt(t Type) (int64, error) {
	var n int64
	valid := true
	switch t {
	case Bool:
		n = int64(min(r.bigEndian(1), 1))
	case Int2:
		n = int64(int16(r.bigEndian(2)))
	case Int4:
		n = int64(r.int32())
	case Int8:
		n = int64(r.bigEndian(8))
	case Time:
		n = int64(r.bigEndian(8))
		valid = n >= 0 && n <= MicrosPerDay
	case TimeTZ:
		clock, offset := int64(r.bigEndian(8)), -int64(r.int32())*MicrosPerSecond
		n = NewTimeTZ(clock, offset).number
		valid = clock >= 0 && clock <= MicrosPerDay && magnitude(offset) < (maxOffsetHours+1)*MicrosPerHour
	case Timestamp, TimestampTZ:
		if n = int64(r.bigEndian(8)); IsFinite(n) {
			n += Epoch2000
			valid = ValidTimestamp(n)
		}
	case Date:
		switch n = int64(r.int32()); n {
		case math.MinInt32:
			return NegativeInfinity, nil
		case math.MaxInt32:
			return Infinity, nil
		}
		n += epoch2000Days
		valid = ValidDate(n)
	default:
		n = int64(r.bigEndian(4))
	}
	if !valid {
		name, _, _ := strings.Cut(t.String(), " ")
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "%s out of range", name)
	}
	return n, nil
}

func (r *byteReader) binaryArray(t Type) (Value, error) {
	array := &Array{Elem: t.Elem()}
	dimensions, flags, sent := r.int32(), r.int32(), Type{OID: uint32(r.int32())}
	if dimensions < 0 || dimensions > MaxDimensions || flags&^1 != 0 {
		return Null, errBinary(t)
	}
	if !sent.Is(array.Elem) {
		return Null, sqlerr.New(sqlerr.DatatypeMismatch, "binary data has array element type %d (%s) instead of expected %d (%s)",
			sent.OID, sent, array.Elem.OID, array.Elem.Base())
	}
	for range dimensions {
		array.Dims = append(array.Dims, Dimension{Len: r.int32(), Lower: r.int32()})
	}
	count, ok := elementCount(array.Dims, len(r.data)/4)
	if !ok {
		return Null, errBinary(t)
	}
	if count == 0 {
		array.Dims = nil
	}
	array.Values = make([]Value, count)
	for i := range array.Values {
		length := r.int32()
		if length == -1 {
			continue
		}
		var err error
		if array.Values[i], err = ParseBinary(array.Elem, r.take(uint64(length))); err != nil {
			return Null, err
		}
	}
	return NewObject(array), nil
}
