package types

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"lacuna/internal/sqlerr"
)

// A stored value is one of these tags and then its content. They are part of the
// archive's format: add to the end, and never renumber.
const (
	storedNull     byte = iota
	storedInt           // varint
	storedFloat         // 8 bytes, little-endian
	storedString        // uvarint length, bytes
	storedDecimal       // uvarint of scale and form; varint coefficient, or signed length and big-endian bytes
	storedDuration      // varints: months, days, microseconds
	storedJSON          // as a string, of its text
	storedArray         // element type, dimensions, elements
	storedTuple         // uvarint count, then a name, a type and a value for each field
)

// storedLargeDecimal marks a coefficient that is stored as bytes.
const storedLargeDecimal = 1 << 2

// AppendStored appends v, or NULL, in a compact form that loses nothing.
func AppendStored(dst []byte, v Value) []byte {
	switch v.rep {
	case RepInt:
		return AppendStoredInt(dst, v.number)
	case RepFloat:
		return AppendStoredFloat(dst, math.Float64frombits(uint64(v.number)))
	case RepString:
		return appendCounted(append(dst, storedString), v.text)
	}
	switch object := v.object.(type) {
	case Decimal:
		return object.appendStored(append(dst, storedDecimal))
	case Duration:
		dst = binary.AppendVarint(append(dst, storedDuration), int64(object.Months))
		return binary.AppendVarint(binary.AppendVarint(dst, int64(object.Days)), object.Micros)
	case *JSONValue:
		start := len(dst) + 1
		dst = object.AppendText(append(dst, storedJSON))
		var length [binary.MaxVarintLen64]byte
		return slices.Insert(dst, start, binary.AppendUvarint(length[:0], uint64(len(dst)-start))...)
	case *PrintedJSON:
		return appendCounted(append(dst, storedJSON), object.String())
	case *Array:
		dst = object.appendShape(appendStoredType(append(dst, storedArray), object.Elem))
		for _, item := range object.Values {
			dst = AppendStored(dst, item)
		}
		return dst
	case *Tuple:
		dst = binary.AppendUvarint(append(dst, storedTuple), uint64(len(object.Values)))
		for i, field := range object.Values {
			dst = AppendStored(appendStoredType(appendCounted(dst, object.Name(i)), object.Types[i]), field)
		}
		return dst
	}
	return append(dst, storedNull)
}

// AppendStoredInt is AppendStored for loops that cannot afford a Value.
func AppendStoredInt(dst []byte, n int64) []byte {
	return binary.AppendVarint(append(dst, storedInt), n)
}

// AppendStoredFloat is the same for a float.
func AppendStoredFloat(dst []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, storedFloat), math.Float64bits(x))
}

// ReadStoredInt reads what AppendStoredInt wrote, or reports that data has something else.
func ReadStoredInt(data []byte) (n int64, rest []byte, ok bool) {
	if len(data) == 0 || data[0] != storedInt {
		return 0, nil, false
	}
	n, size := binary.Varint(data[1:])
	return n, data[1+max(size, 0):], size > 0
}

// ReadStoredFloat is the same for a float.
func ReadStoredFloat(data []byte) (x float64, rest []byte, ok bool) {
	if len(data) < 9 || data[0] != storedFloat {
		return 0, nil, false
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(data[1:])), data[9:], true
}

func appendCounted(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func appendStoredType(dst []byte, t Type) []byte {
	return binary.AppendVarint(binary.AppendUvarint(dst, uint64(t.OID)), int64(t.Mod))
}

// ReadStored reads one value of type t that AppendStored wrote. The value shares no memory with data.
func ReadStored(t Type, data []byte) (v Value, rest []byte, err error) {
	r := byteReader{data: data}
	v = r.stored()
	if r.failed || !v.IsNull() && v.rep != t.Rep() {
		return Null, nil, sqlerr.New(sqlerr.DataCorrupted, "a stored value of type %s is damaged", t)
	}
	return v, r.data, nil
}

// byteReader yields zeros once it has failed, so that callers check once, at the end.
type byteReader struct {
	data   []byte
	failed bool
}

func (r *byteReader) fail() { r.data, r.failed = nil, true }

func (r *byteReader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail()
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

// bigEndian reads an unsigned integer of that many bytes.
func (r *byteReader) bigEndian(size uint64) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *byteReader) uvarint() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *byteReader) varint() int64 {
	n := r.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

func (r *byteReader) counted() string { return string(r.take(r.uvarint())) }

func (r *byteReader) storedType() Type { return Type{OID: uint32(r.uvarint()), Mod: int32(r.varint())} }

func (r *byteReader) stored() Value {
	switch byte(r.bigEndian(1)) {
	case storedNull:
		return Null
	case storedInt:
		return NewInt(r.varint())
	case storedFloat:
		if bits := r.take(8); bits != nil {
			return NewFloat(math.Float64frombits(binary.LittleEndian.Uint64(bits)))
		}
	case storedString:
		return NewString(r.counted())
	case storedDecimal:
		return NewObject(r.storedDecimal())
	case storedDuration:
		return NewObject(Duration{Months: int32(r.varint()), Days: int32(r.varint()), Micros: r.varint()})
	case storedJSON:
		if document, err := ParseJSON(r.counted()); err == nil {
			return NewObject(document)
		}
	case storedArray:
		return NewObject(r.storedArray())
	case storedTuple:
		tuple := &Tuple{}
		for n := r.uvarint(); n > 0 && !r.failed; n-- {
			tuple.Names = append(tuple.Names, r.counted())
			tuple.Types = append(tuple.Types, r.storedType())
			tuple.Values = append(tuple.Values, r.stored())
		}
		return NewObject(tuple)
	}
	r.fail()
	return Null
}

func (r *byteReader) storedDecimal() Decimal {
	header, n := r.uvarint(), r.varint()
	d := Decimal{scale: int32(header >> 3 & math.MaxUint16), form: decimalForm(header&3) - 1}
	if header&storedLargeDecimal == 0 {
		d.small = n
		return d
	}
	coefficient := new(big.Int).SetBytes(r.take(magnitude(n)))
	if n < 0 {
		coefficient.Neg(coefficient)
	}
	return DecimalFromBig(coefficient, int(d.scale))
}

func (r *byteReader) storedArray() *Array {
	array := &Array{Elem: r.storedType()}
	for range r.bigEndian(1) {
		array.Dims = append(array.Dims, Dimension{Len: int(r.uvarint()), Lower: int(r.varint())})
	}
	count, ok := elementCount(array.Dims, len(r.data))
	if !ok {
		r.fail()
	}
	for range count {
		array.Values = append(array.Values, r.stored())
	}
	return array
}

// elementCount returns the size of an array of that shape, unless it passes limit.
func elementCount(dims []Dimension, limit int) (int, bool) {
	count := min(len(dims), 1)
	for _, dim := range dims {
		if dim.Len < 0 || dim.Len > 0 && count > limit/dim.Len {
			return 0, false
		}
		count *= dim.Len
	}
	return count, true
}
