package mysql

import (
	"math"
	"strings"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	codes "github.com/pingcap/tidb/pkg/parser/mysql"
	fields "github.com/pingcap/tidb/pkg/parser/types"

	"lacuna/internal/ast"
	"lacuna/internal/types"
)

var integerBits = map[byte]int{codes.TypeTiny: 8, codes.TypeShort: 16, codes.TypeInt24: 24, codes.TypeLong: 32, codes.TypeLonglong: 64}

// columnType returns the smallest of our types that holds one of MySQL's.
func (l *lowerer) columnType(t *fields.FieldType) *ast.TypeName {
	length, decimals := int32(min(t.GetFlen(), math.MaxInt32)), int32(min(max(t.GetDecimal(), 0), math.MaxInt32))
	if bits := integerBits[t.GetType()]; bits != 0 {
		if codes.HasUnsignedFlag(t.GetFlag()) {
			bits++
		}
		// BIGINT UNSIGNED stays a bigint, which can be an identity; its upper half is refused when written.
		return l.typeName([...]string{"int2", "int4", "int8", "int8", "int8"}[(bits-1)/16])
	}
	switch t.GetType() {
	case codes.TypeFloat, codes.TypeDouble:
		l.refuseIf(t.GetDecimal() >= 0, "a float with a fixed number of decimals")
		if t.GetType() == codes.TypeFloat {
			return l.typeName("float4")
		}
		return l.typeName("float8")
	case codes.TypeNewDecimal:
		if length <= 0 {
			length = 10
		}
		return l.typeName("numeric", length, decimals)
	case codes.TypeDate:
		return l.typeName("date")
	case codes.TypeDatetime:
		return l.typeName("timestamp", decimals)
	case codes.TypeTimestamp:
		return l.typeName("timestamptz", decimals)
	case codes.TypeDuration:
		return l.typeName("time", decimals)
	case codes.TypeJSON:
		return l.typeName("jsonb")
	case codes.TypeString, codes.TypeVarchar, codes.TypeVarString:
		l.refuseIf(t.GetCharset() == "binary", "a binary string")
		if t.GetType() == codes.TypeString {
			// CHAR loses its trailing spaces, as a bpchar with no length does. A check keeps the length.
			return l.typeName("bpchar")
		}
		return l.typeName("varchar", max(length, 1))
	case codes.TypeTinyBlob, codes.TypeBlob, codes.TypeMediumBlob, codes.TypeLongBlob:
		l.refuseIf(t.GetCharset() == "binary", "a binary string")
		return l.typeName("text")
	}
	l.refuse("type " + fields.TypeStr(t.GetType()))
	return l.typeName("text")
}

// collation reads a collation's name, which may be empty.
func (l *lowerer) collation(name string) types.Collation {
	switch name = strings.ToLower(name); {
	case name == "":
		return types.NoCollation
	case name == "binary" || strings.HasSuffix(name, "_0900_bin"):
		return types.Bytewise
	case strings.HasSuffix(name, "_bin"):
		return types.Padded
	}
	l.refuseIf(!strings.HasPrefix(name, "utf8") || !strings.HasSuffix(name, "_general_ci"), "collation "+name)
	return types.Caseless
}

// rangeCheck returns the condition that keeps a column within a narrower type of MySQL's, or nil.
func (l *lowerer) rangeCheck(column string, t *fields.FieldType) ast.Expr {
	arg := &ast.ColumnRef{Pos: l.here, Parts: []string{column}}
	bits, unsigned := integerBits[t.GetType()], codes.HasUnsignedFlag(t.GetFlag())
	switch {
	case t.GetType() == codes.TypeString:
		return l.operator(l.call("char_length", arg), "<=", l.integer(int64(max(t.GetFlen(), 1))))
	case unsigned && (bits == 0 || bits == 64):
		return l.operator(arg, ">=", l.integer(0))
	case unsigned:
		return &ast.Between{Pos: l.here, Arg: arg, Low: l.integer(0), High: l.integer(1<<bits - 1)}
	case bits == 8 || bits == 24:
		return &ast.Between{Pos: l.here, Arg: arg, Low: l.integer(-1 << (bits - 1)), High: l.integer(1<<(bits-1) - 1)}
	}
	return nil
}

func (l *lowerer) castExpr(n *tidb.FuncCastExpr) ast.Expr {
	l.refuseIf(n.FunctionType == tidb.CastBinaryOperator || n.Tp.IsArray(), "this cast")
	l.refuseIf(codes.HasUnsignedFlag(n.Tp.GetFlag()), "a cast to UNSIGNED")
	cast := &ast.Cast{Pos: l.here, Arg: l.value(n.Expr)}
	switch kind := n.Tp.GetType(); {
	case kind == codes.TypeJSON:
		cast.Type = l.typeName("jsonb")
	case kind == codes.TypeVarString && n.Tp.GetFlen() < 0 && n.Tp.GetCharset() != "binary":
		cast.Type = l.typeName("text")
	default:
		l.refuseIf(kind == codes.TypeVarString && n.Tp.GetFlen() == 0, "CHAR(0)")
		if cast.Type = l.columnType(n.Tp); kind == codes.TypeFloat || kind == codes.TypeDouble {
			return marked("unfixed", cast)
		}
	}
	return cast
}
