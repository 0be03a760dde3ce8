package types

import (
	"cmp"
	"slices"
)

// More types, which only catalogs and signatures mention.
var (
	TID          = Type{OID: 27}
	CID          = Type{OID: 29}
	RegProcedure = Type{OID: 2202}
	RegOper      = Type{OID: 2203}
	RegOperator  = Type{OID: 2204}
	CString      = Type{OID: 2275}
	Trigger      = Type{OID: 2279}
)

// Category is pg_type.typcategory, which steers implicit casts.
type Category byte

// The categories.
const (
	CategoryArray    Category = 'A'
	CategoryBool     Category = 'B'
	CategoryDateTime Category = 'D'
	CategoryNumeric  Category = 'N'
	CategoryPseudo   Category = 'P'
	CategoryString   Category = 'S'
	CategoryTimespan Category = 'T'
	CategoryUser     Category = 'U'
	CategoryUnknown  Category = 'X'
	CategoryInternal Category = 'Z'
)

// Info is what pg_type says of a type.
type Info struct {
	Type Type
	// Name is typname, and SQLName what format_type prints.
	Name, SQLName string
	// Length is the size in bytes, or negative if it varies.
	Length    int16
	Category  Category
	Preferred bool
	// Elem and Array are the zero Type where there is none.
	Elem, Array Type
	// ioPrefix and "in", "out", "recv" or "send" make the name of an I/O function.
	ioPrefix string
}

// Input names the type's text input function.
func (i *Info) Input() string { return i.ioPrefix + "in" }

// Output names the type's text output function.
func (i *Info) Output() string { return i.ioPrefix + "out" }

// Receive names the type's binary input function.
func (i *Info) Receive() string { return i.ioPrefix + "recv" }

// Send names the type's binary output function.
func (i *Info) Send() string { return i.ioPrefix + "send" }

// ByValue is pg_type.typbyval.
func (i *Info) ByValue() bool { return i.Length > 0 && i.Length <= 8 && i.Type != TID }

// Collatable reports whether the type takes a collation.
func (i *Info) Collatable() bool {
	return i.Category == CategoryString || i.Category == CategoryArray && i.Elem.Category() == CategoryString
}

var infos, infoByOID, infoByName = buildTable()

func scalarInfos() []Info {
	row := func(t Type, name, sqlName string, length int16, category Category, array uint32, ioPrefix string) Info {
		preferred := slices.Contains([]Type{Bool, Text, OID, Float8, TimestampTZ, Interval}, t)
		return Info{Type: t, Name: name, SQLName: cmp.Or(sqlName, name), Length: length, Category: category,
			Preferred: preferred, Array: Type{OID: array}, ioPrefix: ioPrefix}
	}
	return []Info{
		row(Bool, "bool", "boolean", 1, CategoryBool, 1000, "bool"),
		row(Bytea, "bytea", "", -1, CategoryUser, 1001, "bytea"),
		row(Char, "char", `"char"`, 1, CategoryInternal, 1002, "char"),
		row(Name, "name", "", 64, CategoryString, 1003, "name"),
		row(Int8, "int8", "bigint", 8, CategoryNumeric, 1016, "int8"),
		row(Int2, "int2", "smallint", 2, CategoryNumeric, 1005, "int2"),
		row(Int2Vector, "int2vector", "", -1, CategoryArray, 1006, "int2vector"),
		row(Int4, "int4", "integer", 4, CategoryNumeric, 1007, "int4"),
		row(RegProc, "regproc", "", 4, CategoryNumeric, 1008, "regproc"),
		row(Text, "text", "", -1, CategoryString, 1009, "text"),
		row(OID, "oid", "", 4, CategoryNumeric, 1028, "oid"),
		row(TID, "tid", "", 6, CategoryUser, 1010, "tid"),
		row(XID, "xid", "", 4, CategoryUser, 1011, "xid"),
		row(CID, "cid", "", 4, CategoryUser, 1012, "cid"),
		row(OIDVector, "oidvector", "", -1, CategoryArray, 1013, "oidvector"),
		row(JSON, "json", "", -1, CategoryUser, 199, "json_"),
		row(NodeTree, "pg_node_tree", "", -1, CategoryInternal, 0, "pg_node_tree_"),
		row(Float4, "float4", "real", 4, CategoryNumeric, 1021, "float4"),
		row(Float8, "float8", "double precision", 8, CategoryNumeric, 1022, "float8"),
		row(Unknown, "unknown", "", -2, CategoryUnknown, 0, "unknown"),
		row(ACLItem, "aclitem", "", 12, CategoryUser, 1034, "aclitem"),
		row(BPChar, "bpchar", "character", -1, CategoryString, 1014, "bpchar"),
		row(Varchar, "varchar", "character varying", -1, CategoryString, 1015, "varchar"),
		row(Date, "date", "", 4, CategoryDateTime, 1182, "date_"),
		row(Time, "time", "time without time zone", 8, CategoryDateTime, 1183, "time_"),
		row(Timestamp, "timestamp", "timestamp without time zone", 8, CategoryDateTime, 1115, "timestamp_"),
		row(TimestampTZ, "timestamptz", "timestamp with time zone", 8, CategoryDateTime, 1185, "timestamptz_"),
		row(Interval, "interval", "", 16, CategoryTimespan, 1187, "interval_"),
		row(TimeTZ, "timetz", "time with time zone", 12, CategoryDateTime, 1270, "timetz_"),
		row(Numeric, "numeric", "", -1, CategoryNumeric, 1231, "numeric_"),
		row(RegProcedure, "regprocedure", "", 4, CategoryNumeric, 2207, "regprocedure"),
		row(RegOper, "regoper", "", 4, CategoryNumeric, 2208, "regoper"),
		row(RegOperator, "regoperator", "", 4, CategoryNumeric, 2209, "regoperator"),
		row(RegClass, "regclass", "", 4, CategoryNumeric, 2210, "regclass"),
		row(RegType, "regtype", "", 4, CategoryNumeric, 2211, "regtype"),
		row(Record, "record", "", -1, CategoryPseudo, 2287, "record_"),
		row(CString, "cstring", "", -2, CategoryPseudo, 1263, "cstring_"),
		row(Any, "any", `"any"`, 4, CategoryPseudo, 0, "any_"),
		row(AnyArray, "anyarray", "", -1, CategoryPseudo, 0, "anyarray_"),
		row(Void, "void", "", 4, CategoryPseudo, 0, "void_"),
		row(Trigger, "trigger", "", 4, CategoryPseudo, 0, "trigger_"),
		row(AnyElement, "anyelement", "", 4, CategoryPseudo, 0, "anyelement_"),
		row(AnyNonArray, "anynonarray", "", 4, CategoryPseudo, 0, "anynonarray_"),
		row(UUID, "uuid", "", 16, CategoryUser, 2951, "uuid_"),
		row(JSONB, "jsonb", "", -1, CategoryUser, 3807, "jsonb_"),
		row(JSONPath, "jsonpath", "", -1, CategoryUser, 4073, "jsonpath_"),
		row(RegSchema, "regnamespace", "", 4, CategoryNumeric, 4090, "regnamespace"),
		row(RegRole, "regrole", "", 4, CategoryNumeric, 4097, "regrole"),
		row(AnyCompatible, "anycompatible", "", 4, CategoryPseudo, 0, "anycompatible_"),
		row(AnyCompatibleArray, "anycompatiblearray", "", -1, CategoryPseudo, 0, "anycompatiblearray_"),
	}
}

func buildTable() (all []*Info, byOID map[uint32]*Info, byName map[string]*Info) {
	for _, info := range scalarInfos() {
		switch info.Type {
		case Int2Vector:
			info.Elem = Int2
		case OIDVector:
			info.Elem = OID
		}
		all = append(all, &info)
		if info.Array.OID != 0 {
			all = append(all, &Info{Type: info.Array, Name: "_" + info.Name, SQLName: info.SQLName + "[]",
				Length: -1, Category: CategoryArray, Elem: info.Type, ioPrefix: "array_"})
		}
	}
	slices.SortFunc(all, func(a, b *Info) int { return int(a.Type.OID) - int(b.Type.OID) })
	byOID, byName = map[uint32]*Info{}, map[string]*Info{}
	for _, info := range all {
		byOID[info.Type.OID], byName[info.Name] = info, info
	}
	return all, byOID, byName
}

// All lists every type, by object id. The caller must not change it.
func All() []*Info { return infos }

// ByOID returns the type with that object id.
func ByOID(oid uint32) (Type, bool) {
	_, ok := infoByOID[oid]
	return Type{OID: oid}, ok
}

var missingInfo = Info{Name: "???", SQLName: "???", Length: -1, Category: CategoryPseudo}

// Info returns pg_type's facts about t.
func (t Type) Info() *Info {
	if info, ok := infoByOID[t.OID]; ok {
		return info
	}
	return &missingInfo
}

// Name returns typname, such as int4 or _text.
func (t Type) Name() string { return t.Info().Name }

// Category returns t's category.
func (t Type) Category() Category { return t.Info().Category }

// Preferred reports whether t is the one that its category's implicit casts favour.
func (t Type) Preferred() bool { return t.Info().Preferred }

// IsArray reports whether t's values are *Array, as int2vector's and oidvector's are too.
func (t Type) IsArray() bool { return t.Info().Elem.OID != 0 }

// Elem returns the type of an array's elements, with t's modifier, or the zero Type.
func (t Type) Elem() Type {
	if elem := t.Info().Elem; elem.OID != 0 {
		return Type{OID: elem.OID, Mod: t.Mod}
	}
	return Type{}
}

// ElemOrSelf is Elem for an array, and else t.
func (t Type) ElemOrSelf() Type { return cmp.Or(t.Elem(), t) }

// ArrayOf returns the type of arrays of t, with t's modifier, or the zero Type if
// there is none. An array of arrays has the same type as its parts.
func ArrayOf(t Type) Type {
	info := t.Info()
	switch {
	case info.Array.OID != 0:
		return Type{OID: info.Array.OID, Mod: t.Mod}
	case info.Category == CategoryArray:
		return t
	}
	return Type{}
}

// IsObjectName reports whether t is regclass or one of its kin.
func (t Type) IsObjectName() bool {
	switch t.Base() {
	case RegProc, RegProcedure, RegOper, RegOperator, RegClass, RegType, RegSchema, RegRole:
		return true
	}
	return false
}
