package types

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"lacuna/internal/sqlerr"
)

func errSyntax(t Type, text string) *sqlerr.Error {
	if err := CheckEncoding(text); err != nil {
		return sqlerr.From(err)
	}
	return sqlerr.New(sqlerr.InvalidTextRepresentation, `invalid input syntax for type %s: "%s"`, t.Base(), text)
}

// Parse reads a value from its text form, and fits it to t's modifier as an
// assignment does. A nil style means the default one.
func Parse(t Type, text string, style *Style) (Value, error) {
	v, err := parseUnmodified(t, text, style)
	if err != nil {
		return Null, err
	}
	if t.Mod == 0 && !t.Is(BPChar) {
		return v, nil
	}
	return ApplyModifier(t, v, false)
}

func parseUnmodified(t Type, text string, style *Style) (Value, error) {
	if len(text) > MaxShortText && (t.Rep() < RepString || t.Is(Interval) || t.Is(UUID) || t.Is(JSONPath)) {
		return Null, TextTooLong()
	}
	switch t.Rep() {
	case RepInt:
		n, err := parseInt(t.Base(), text, style)
		return NewInt(n), err
	case RepFloat:
		f, err := ParseFloat(t, text)
		return NewFloat(f), err
	}
	if err := CheckEncoding(text); err != nil {
		return Null, err
	}
	if t.Rep() == RepString {
		s, err := parseString(t.Base(), text, style)
		return NewString(s), err
	}
	object, err := parseObject(t, text, style)
	return NewObject(object), err
}

// ParseInt is Parse for a type with RepInt. It does not keep text, and does not
// allocate for integers and ISO dates and timestamps.
func ParseInt(t Type, text string, style *Style) (int64, error) {
	if t.Mod == 0 {
		return parseInt(t, text, style)
	}
	v, err := Parse(t, text, style)
	return v.number, err
}

func parseInt(t Type, text string, style *Style) (int64, error) {
	switch t.OID {
	case Int4.OID:
		return parseInteger(t, text, math.MinInt32, math.MaxInt32)
	case TimestampTZ.OID, Timestamp.OID:
		return parseTimestamp(t, text, style)
	case Int8.OID:
		return parseInteger(t, text, math.MinInt64, math.MaxInt64)
	case Int2.OID:
		return parseInteger(t, text, math.MinInt16, math.MaxInt16)
	case Bool.OID:
		return parseBool(text)
	case Date.OID:
		return parseDate(text, style)
	case Time.OID:
		return parseTime(text, style)
	case TimeTZ.OID:
		return parseTimeTZ(text, style)
	}
	if _, rest := cutDigits(text); t.IsObjectName() && (rest != "" || text == "") {
		return parseObjectName(t, strings.Clone(text), style)
	}
	n, err := parseInteger(t, text, math.MinInt32, math.MaxUint32)
	return int64(uint32(n)), err
}

func parseObjectName(t Type, name string, style *Style) (int64, error) {
	switch {
	case name == "-":
		return 0, nil
	case style != nil && style.Names != nil:
		oid, err := style.Names.ObjectID(t, name)
		return int64(oid), err
	case t == RegType:
		named, err := Lookup(strings.ToLower(trimSpace(name)), nil)
		return int64(named.OID), err
	}
	return 0, sqlerr.Unsupported("looking up a %s by name here", t)
}

func parseString(t Type, text string, style *Style) (string, error) {
	switch t {
	case Name:
		return TruncateName(text), nil
	case Char:
		return charFromByte(charByte(text)), nil
	case Bytea:
		return parseBytea(text)
	case UUID:
		return parseUUID(text)
	case JSON:
		_, err := readJSON(text, false, style)
		return text, err
	case JSONPath:
		path, err := ParsePath(text)
		if err != nil {
			return "", err
		}
		return path.String(), nil
	case Void:
		return "", nil
	}
	return text, nil
}

func parseObject(t Type, text string, style *Style) (Object, error) {
	switch t.Base() {
	case Numeric:
		return ParseDecimal(text)
	case Interval:
		fields, _ := t.intervalModifier()
		return parseInterval(text, fields, style.notation().Intervals)
	case JSONB:
		return readJSON(text, true, style)
	case Int2Vector, OIDVector:
		return parseCatalogVector(t.Elem(), text, style)
	case Record:
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "input of anonymous composite types is not implemented")
	}
	if t.IsArray() {
		return parseArray(t.Elem(), text, style)
	}
	return nil, sqlerr.New(sqlerr.FeatureNotSupported, "cannot accept a value of type %s", t)
}

// Format returns the text form of a value that is not NULL.
func Format(t Type, v Value, style *Style) string {
	if t == Text || t.Is(Varchar) {
		return v.text
	}
	return string(AppendText(nil, t, v, style))
}

// AppendText appends the text form of v; nothing for NULL. A nil style means the default one.
func AppendText(dst []byte, t Type, v Value, style *Style) []byte {
	switch v.rep {
	case RepInt:
		return AppendIntText(dst, t, v.number, style)
	case RepFloat:
		return AppendFloatText(dst, t, v.Float(), style)
	case RepString:
		return AppendStringText(dst, t, v.text, style)
	}
	switch object := v.object.(type) {
	case Decimal:
		return object.AppendText(dst)
	case Duration:
		return style.notation().appendDuration(dst, object)
	case *JSONValue:
		return object.AppendText(dst)
	case *PrintedJSON:
		return object.appendText(dst)
	case *Tuple:
		return appendTuple(dst, object, style)
	case *Array:
		return appendArray(dst, t, object, style)
	}
	return dst
}

// AppendIntText is AppendText for a type with RepInt.
func AppendIntText(dst []byte, t Type, n int64, style *Style) []byte {
	switch t.OID {
	case Int4.OID, Int8.OID, Int2.OID:
		return appendInteger(dst, n)
	case TimestampTZ.OID:
		return style.notation().appendTimestamp(dst, n, style.Location())
	case Timestamp.OID:
		return style.notation().appendTimestamp(dst, n, nil)
	case Date.OID:
		return style.notation().appendDate(dst, n)
	case Time.OID:
		return appendClock(dst, uint64(n))
	case TimeTZ.OID:
		return appendTimeTZ(dst, n)
	case Bool.OID:
		if n != 0 {
			return append(dst, 't')
		}
		return append(dst, 'f')
	}
	if t.IsObjectName() {
		if name, ok := objectName(t, uint32(n), style); ok {
			return append(dst, name...)
		}
	}
	return strconv.AppendInt(dst, n, 10)
}

func objectName(t Type, oid uint32, style *Style) (string, bool) {
	if oid == 0 {
		return "-", true
	}
	if named, ok := ByOID(oid); ok && t.Is(RegType) {
		return named.String(), true
	}
	if style == nil || style.Names == nil {
		return "", false
	}
	return style.Names.ObjectName(t, oid)
}

// AppendFloatText is AppendText for a type with RepFloat.
func AppendFloatText(dst []byte, t Type, f float64, style *Style) []byte {
	bitSize, extraDigits := 64, 1
	if t.Is(Float4) {
		bitSize = 32
	}
	if style != nil {
		extraDigits = style.ExtraFloatDigits
	}
	return AppendFloat(dst, f, bitSize, extraDigits)
}

// AppendStringText is AppendText for a type with RepString.
func AppendStringText(dst []byte, t Type, s string, style *Style) []byte {
	switch t.OID {
	case BPChar.OID:
		return appendPadded(dst, t, s)
	case Char.OID:
		return appendChar(dst, s)
	case Bytea.OID:
		if style.notation().EscapeBytea {
			return appendEscapedBytea(dst, s)
		}
		return hex.AppendEncode(append(dst, `\x`...), []byte(s))
	case UUID.OID:
		return appendUUID(dst, s)
	}
	return append(dst, s...)
}

// Location returns the style's zone, or UTC if it has none or is nil.
func (s *Style) Location() *time.Location {
	if s == nil || s.Zone == nil {
		return time.UTC
	}
	return s.Zone
}
