package pgcatalog

import (
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

func init() {
	defineTable(1247, "pg_type", `oid oid, typname name, typnamespace oid = 11, typowner oid = 10, typlen int2, typbyval bool,
		typtype char, typcategory char, typispreferred bool, typisdefined bool = t, typdelim char, typrelid oid = 0,
		typsubscript regproc, typelem oid, typarray oid, typinput regproc, typoutput regproc, typreceive regproc,
		typsend regproc, typmodin regproc = 0, typmodout regproc = 0, typanalyze regproc = 0, typalign char, typstorage char,
		typnotnull bool = f, typbasetype oid = 0, typtypmod int4 = -1, typndims int4 = 0, typcollation oid,
		typdefaultbin pg_node_tree = null, typdefault text = null, typacl _aclitem = null`, typeRows)
	defineTable(3456, "pg_collation", `oid oid, collname name, collnamespace oid = 11, collowner oid = 10, collprovider char,
		collisdeterministic bool = t, collencoding int4 = -1, collcollate text, collctype text, colliculocale text = null,
		collversion text = null`, func(_ *scope, out *output) {
		out.add(number(defaultCollationID), text("default"), text("d"), null, null)
		out.add(number(950), text("C"), text("c"), text("C"), text("C"))
		out.add(number(951), text("POSIX"), text("c"), text("POSIX"), text("POSIX"))
	})
	// Each type has one order. Its operator class shares the type's id.
	defineTable(2616, "pg_opclass", `oid oid, opcmethod oid = 403, opcname name, opcnamespace oid = 11, opcowner oid = 10,
		opcfamily oid = 0, opcintype oid, opcdefault bool = t, opckeytype oid = 0`, func(_ *scope, out *output) {
		for _, info := range types.All() {
			if info.Category != types.CategoryPseudo {
				out.add(number(info.Type.OID), text(info.Name+"_ops"), number(info.Type.OID))
			}
		}
	})
	defineTable(2605, "pg_cast", "oid oid, castsource oid, casttarget oid, castfunc oid = 0, castcontext char, castmethod char", castRows)
}

// arraySubscripting names the function by which clients tell an array type.
const arraySubscripting = "array_subscript_handler"

func typeRows(_ *scope, out *output) {
	for _, info := range types.All() {
		pseudo := info.Category == types.CategoryPseudo || info.Category == types.CategoryUnknown
		out.add(number(info.Type.OID), text(info.Name), number(info.Length), flag(info.ByValue()), text(either(pseudo, "p", "b")),
			text(string(info.Category)), flag(info.Preferred), text(","),
			number(either(info.Elem.OID != 0, supportFunction(arraySubscripting), 0)), number(info.Elem.OID), number(info.Array.OID),
			number(supportFunction(info.Input())), number(supportFunction(info.Output())),
			number(supportFunction(info.Receive())), number(supportFunction(info.Send())),
			text(alignment(info)), text(storage(info)), number(collation(info)))
	}
}

func alignment(info *types.Info) string {
	switch {
	case info.Length == 1, info.Length == -2, info.Type == types.Name, info.Type == types.UUID:
		return "c"
	case info.Length == 2, info.Type == types.TID:
		return "s"
	case info.Length == 8, info.Type == types.Interval, info.Type == types.TimeTZ, info.Elem.OID != 0 && alignment(info.Elem.Info()) == "d":
		return "d"
	}
	return "i"
}

func storage(info *types.Info) string {
	switch {
	case info.Length != -1, info.Type == types.Int2Vector, info.Type == types.OIDVector:
		return "p"
	case info.Type == types.Numeric:
		return "m"
	}
	return "x"
}

func collation(info *types.Info) catalog.ID { return either(info.Collatable(), defaultCollationID, 0) }

// castRows leaves out the casts of arrays, and those through text, as PostgreSQL does.
func castRows(_ *scope, out *output) {
	concrete := func(t *types.Info) bool {
		return t.Elem.OID == 0 && t.Category != types.CategoryPseudo && t.Category != types.CategoryUnknown
	}
	id := firstFunctionID
	for _, from := range types.All() {
		for _, to := range types.All() {
			if from == to || !concrete(from) || !concrete(to) {
				continue
			}
			cast, ok := builtin.FindCast(from.Type, to.Type, builtin.Explicit)
			implicit := builtin.CanCast(from.Type, to.Type, builtin.Implicit)
			if !ok || !implicit && (from.Category == types.CategoryString || to.Category == types.CategoryString) {
				continue
			}
			context := either(builtin.CanCast(from.Type, to.Type, builtin.Assignment), "a", "e")
			id++
			out.add(number(id), number(from.Type.OID), number(to.Type.OID), text(either(implicit, "i", context)),
				text(either(cast.Relabel, "b", "f")))
		}
	}
}

// typeFacts is what the standard says of a type's size. A fact that does not apply is NULL.
type typeFacts struct {
	length, octets, precision, radix, scale, datetimePrecision types.Value
}

func factsOf(t types.Type) typeFacts {
	const unlimitedOctets, longestCharacter, defaultDigits = 1 << 30, 4, 6
	var facts typeFacts
	modified := t.Typmod() >= 0
	switch t.Base() {
	case types.Text, types.Varchar, types.BPChar:
		if facts.octets = number(unlimitedOctets); modified {
			facts.length, facts.octets = number(t.MaxLength()), number(t.MaxLength()*longestCharacter)
		}
	case types.Int2, types.Int4, types.Int8:
		facts.precision, facts.radix, facts.scale = number(8*t.Info().Length), number(2), number(0)
	case types.Float4, types.Float8:
		facts.precision, facts.radix = number(either(t.Is(types.Float4), 24, 53)), number(2)
	case types.Numeric:
		if facts.radix = number(10); modified {
			precision, scale := t.PrecisionAndScale()
			facts.precision, facts.scale = number(precision), number(scale)
		}
	case types.Date:
		facts.datetimePrecision = number(0)
	case types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ, types.Interval:
		// An interval keeps its fields in the upper half, and all ones below for no precision.
		facts.datetimePrecision = number(min(t.Typmod()&0xffff, defaultDigits))
	}
	return facts
}
