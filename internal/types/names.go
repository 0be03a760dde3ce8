package types

import (
	"fmt"
	"strings"

	"lacuna/internal/sqlerr"
)

// aliases are the SQL standard's spellings. A bare "char" is not among them: the
// parser turns the keyword into bpchar(1), and the quoted name is the one-byte type.
var aliases = map[string]Type{
	"boolean": Bool, "smallint": Int2, "int": Int4, "integer": Int4, "bigint": Int8,
	"real": Float4, "float": Float8, "double precision": Float8, "decimal": Numeric, "dec": Numeric,
	"character varying": Varchar, "char varying": Varchar, "character": BPChar,
	"time without time zone": Time, "time with time zone": TimeTZ,
	"timestamp without time zone": Timestamp, "timestamp with time zone": TimestampTZ,
}

// unsupportedNames are PostgreSQL's types that we lack.
var unsupportedNames = map[string]bool{
	"money": true, "bit": true, "varbit": true, "bit varying": true,
	"inet": true, "cidr": true, "macaddr": true, "macaddr8": true, "xml": true,
	"point": true, "line": true, "lseg": true, "box": true, "path": true, "polygon": true, "circle": true,
	"tsvector": true, "tsquery": true, "pg_lsn": true, "int4range": true, "int8range": true,
	"numrange": true, "tsrange": true, "tstzrange": true, "daterange": true,
}

// Lookup finds a type by its typname or its SQL name, in lower case, with the
// numbers in parentheses after it. A trailing [] asks for the array type. An
// interval takes a precision, or a mask of IntervalFields and a precision (-1 for none).
func Lookup(name string, modifiers []int) (Type, error) {
	if elemName, ok := strings.CutSuffix(name, "[]"); ok {
		elem, err := Lookup(elemName, modifiers)
		if err != nil {
			return Type{}, err
		}
		if array := ArrayOf(elem); array.OID != 0 {
			return array, nil
		}
		return Type{}, sqlerr.New(sqlerr.UndefinedObject, "could not find array type for data type %s", elem)
	}
	name = strings.TrimPrefix(name, "pg_catalog.")
	t, ok := aliases[name]
	if info := infoByName[name]; info != nil {
		t, ok = info.Type, true
	}
	switch {
	case unsupportedNames[name]:
		return Type{}, sqlerr.Unsupported("type %s", name)
	case !ok:
		return Type{}, sqlerr.New(sqlerr.UndefinedObject, `type "%s" does not exist`, name)
	case len(modifiers) == 0:
		return t, nil
	case name == "float":
		return floatWithBits(modifiers[0])
	}
	typmod, err := encodeModifier(t.ElemOrSelf(), modifiers)
	return t.WithTypmod(typmod), err
}

func floatWithBits(bits int) (Type, error) {
	switch {
	case bits < 1:
		return Type{}, sqlerr.New(sqlerr.InvalidParameterValue, "precision for type float must be at least 1 bit")
	case bits <= 24:
		return Float4, nil
	case bits <= 53:
		return Float8, nil
	}
	return Type{}, sqlerr.New(sqlerr.InvalidParameterValue, "precision for type float must be less than 54 bits")
}

// String returns t's name as format_type prints it.
func (t Type) String() string {
	info := t.Info()
	if t.Mod == 0 {
		return info.SQLName
	}
	if t.IsArray() {
		return t.Elem().String() + "[]"
	}
	switch t.Base() {
	case Varchar, BPChar:
		return fmt.Sprintf("%s(%d)", info.SQLName, t.MaxLength())
	case Numeric:
		precision, scale := t.PrecisionAndScale()
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	case Time, TimeTZ, Timestamp, TimestampTZ:
		word, rest, _ := strings.Cut(info.SQLName, " ")
		return fmt.Sprintf("%s(%d) %s", word, t.Typmod(), rest)
	case Interval:
		fields, precision := t.intervalModifier()
		name := "interval" + intervalFieldNames[fields]
		if precision != intervalAnyPrecision {
			name += fmt.Sprintf("(%d)", precision)
		}
		return name
	}
	return info.SQLName
}
