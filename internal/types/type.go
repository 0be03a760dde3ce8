// Package types holds PostgreSQL's data types: their names, their values, and
// their text and binary forms.
package types

// Type is a data type with its modifier. Compare types with Is, since ==
// tells varchar(3) from varchar.
type Type struct {
	OID uint32
	// Mod is PostgreSQL's typmod plus one, so that zero means no modifier.
	Mod int32
}

// The types that values can have, by PostgreSQL's object ids.
var (
	Bool        = Type{OID: 16}
	Bytea       = Type{OID: 17}
	Char        = Type{OID: 18} // the one-byte "char" of the catalogs
	Name        = Type{OID: 19}
	Int8        = Type{OID: 20}
	Int2        = Type{OID: 21}
	Int2Vector  = Type{OID: 22}
	Int4        = Type{OID: 23}
	RegProc     = Type{OID: 24}
	Text        = Type{OID: 25}
	OID         = Type{OID: 26}
	XID         = Type{OID: 28}
	OIDVector   = Type{OID: 30}
	JSON        = Type{OID: 114}
	NodeTree    = Type{OID: 194}
	Float4      = Type{OID: 700}
	Float8      = Type{OID: 701}
	Unknown     = Type{OID: 705} // a quoted literal or parameter that has no type yet
	ACLItem     = Type{OID: 1033}
	BPChar      = Type{OID: 1042}
	Varchar     = Type{OID: 1043}
	Date        = Type{OID: 1082}
	Time        = Type{OID: 1083}
	Timestamp   = Type{OID: 1114}
	TimestampTZ = Type{OID: 1184}
	Interval    = Type{OID: 1186}
	TimeTZ      = Type{OID: 1266}
	Numeric     = Type{OID: 1700}
	RegClass    = Type{OID: 2205}
	RegType     = Type{OID: 2206}
	Record      = Type{OID: 2249}
	Void        = Type{OID: 2278}
	UUID        = Type{OID: 2950}
	JSONB       = Type{OID: 3802}
	JSONPath    = Type{OID: 4072}
	RegSchema   = Type{OID: 4089}
	RegRole     = Type{OID: 4096}
)

// Pseudo-types, for the signatures of functions.
var (
	Any                = Type{OID: 2276}
	AnyArray           = Type{OID: 2277}
	AnyElement         = Type{OID: 2283}
	AnyNonArray        = Type{OID: 2776}
	AnyCompatible      = Type{OID: 5077}
	AnyCompatibleArray = Type{OID: 5078}
)

// Is reports whether two types are the same, modifiers aside.
func (t Type) Is(other Type) bool { return t.OID == other.OID }

// Typmod returns the modifier as PostgreSQL encodes it, -1 for none.
func (t Type) Typmod() int32 { return t.Mod - 1 }

// WithTypmod returns t with a modifier in PostgreSQL's encoding.
func (t Type) WithTypmod(typmod int32) Type { return Type{OID: t.OID, Mod: typmod + 1} }

// Base returns t without its modifier.
func (t Type) Base() Type { return Type{OID: t.OID} }

// Rep is how values of a type are held in memory.
type Rep uint8

const (
	// RepNull is the representation of SQL's NULL alone; no type has it.
	RepNull Rep = iota
	// RepInt holds bool (0 or 1), integers, object ids, date (days since 1970),
	// time (microseconds), timetz and timestamps (microseconds since 1970). The infinite
	// dates and timestamps are math.MinInt64 and math.MaxInt64.
	RepInt
	// RepFloat holds float8, and float4 widened.
	RepFloat
	// RepString holds the character types, bytea, uuid (16 bytes), json and jsonpath. A char(n)
	// is held without its trailing spaces, so that it compares as PostgreSQL's does.
	RepString
	// RepObject holds numeric, interval, jsonb, arrays and records.
	RepObject
)

// Rep returns the representation of t's values.
func (t Type) Rep() Rep {
	if t.OID < uint32(len(reps)) {
		return reps[t.OID]
	}
	return RepObject
}

// reps is indexed by object id, since vectors ask for a representation at every append.
var reps = func() (table [4097]Rep) {
	for oid := range table {
		table[oid] = repOf(Type{OID: uint32(oid)})
	}
	return table
}()

func repOf(t Type) Rep {
	switch t {
	case Bool, Int2, Int4, Int8, Date, Time, TimeTZ, Timestamp, TimestampTZ,
		OID, XID, CID, RegProc, RegProcedure, RegOper, RegOperator, RegClass, RegType, RegSchema, RegRole:
		return RepInt
	case Float4, Float8:
		return RepFloat
	case Text, Varchar, BPChar, Char, Name, Bytea, UUID, JSON, JSONPath, NodeTree, ACLItem, TID, CString, Unknown, Void:
		return RepString
	}
	return RepObject
}
