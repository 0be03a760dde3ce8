package builtin

import (
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// CommonType returns the type that CASE, UNION, VALUES and their kin convert their inputs to:
// text if all are untyped. The message of its error reads on from the construct's name, as in
// "UNION " + "types integer and text cannot be matched".
func CommonType(inputs []types.Type) (types.Type, error) {
	common := types.Unknown
	for _, t := range inputs {
		switch {
		case t.Is(types.Unknown) || t.Is(common):
		case common.Is(types.Unknown):
			common = t
		case t.Category() != common.Category():
			return common, sqlerr.New(sqlerr.DatatypeMismatch, "types %s and %s cannot be matched", common.Base(), t.Base())
		case !common.Preferred() && CanCast(common, t, Implicit) && !CanCast(t, common, Implicit):
			common = t
		}
	}
	if common.Is(types.Unknown) {
		return types.Text, nil
	}
	for _, t := range inputs {
		if !CanCast(t, common, Implicit) {
			return common, sqlerr.New(sqlerr.CannotCoerce, "could not convert type %s to %s", t.Base(), common.Base())
		}
		if t != common {
			common = common.Base()
		}
	}
	return common, nil
}

// ComparisonType returns the type to cast both sides of =, <, and the rest to, so that
// types.Compare orders them as PostgreSQL does. If there is none, report NoOperator.
func ComparisonType(left, right types.Type) (types.Type, bool) {
	left, right = left.Base(), right.Base()
	if left.Is(types.Unknown) {
		left = right
	} else if right.Is(types.Unknown) {
		right = left
	}
	if left == types.XID && right == types.Int4 {
		return types.Int8, true
	}
	if left == right || left.IsArray() {
		return comparedAs(left), left == right && Comparable(left)
	}
	for _, t := range comparisonLadder {
		if CanCast(left, t, Implicit) && CanCast(right, t, Implicit) {
			return t, true
		}
	}
	return left, false
}

// comparisonLadder lists, narrowest first, the types at which two different types can meet.
var comparisonLadder = []types.Type{
	types.Int4, types.Int8, types.Numeric, types.Float8, types.OID,
	types.Timestamp, types.TimestampTZ, types.TimeTZ, types.Interval, types.Text,
}

func comparedAs(t types.Type) types.Type {
	switch t {
	case types.Unknown, types.Varchar, types.NodeTree:
		return types.Text
	case types.RegClass, types.RegType, types.RegProc, types.RegSchema, types.RegRole:
		return types.OID
	}
	return t
}

// Comparable reports whether values of t can be compared, sorted and grouped.
func Comparable(t types.Type) bool {
	t = t.ElemOrSelf()
	return !t.Is(types.JSON) && !t.Is(types.JSONPath) && !t.Is(types.Void)
}

func isString(t types.Type) bool { return t.Category() == types.CategoryString }
