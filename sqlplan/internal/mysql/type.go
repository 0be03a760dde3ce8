package mysql

import (
	"math"
	"strings"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	codes "github.com/pingcap/tidb/pkg/parser/mysql"
	fields "github.com/pingcap/tidb/pkg/parser/types"

	"lacuna/internal/ast"
)

var integerBits = map[byte]int{codes.TypeTiny: 8, codes.TypeShort: 16, codes.TypeInt24: 24, codes.TypeLong: 32, codes.TypeLonglong: 64}

// columnType returns the smallest of our types that holds one of MySQL's.
func (l *lowerer) columnType(t *fields.FieldType) *ast.TypeName {
	l.checkCollation(t.GetCollate())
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
		// MySQL's CHAR is not padded when it is read, so it is our varchar.
		l.refuseIf(t.GetCharset() == "binary", "a binary string")
		return l.typeName("varchar", max(length, 1))
	case codes.TypeTinyBlob, codes.TypeBlob, codes.TypeMediumBlob, codes.TypeLongBlob:
		l.refuseIf(t.GetCharset() == "binary", "a binary string")
		return l.typeName("text")
	}
	l.refuse("type " + fields.TypeStr(t.GetType()))
	return l.typeName("text")
}

// checkCollation refuses a request for any order of text but ours, which is by bytes.
func (l *lowerer) checkCollation(name string) {
	l.refuseIf(name != "" && name != "binary" && !strings.HasSuffix(name, "_bin"), "collation "+name)
}

// rangeCheck returns the condition that keeps a column within a narrower type of MySQL's, or nil.
func (l *lowerer) rangeCheck(column string, t *fields.FieldType) ast.Expr {
	arg := &ast.ColumnRef{Pos: l.here, Parts: []string{column}}
	bits, unsigned := integerBits[t.GetType()], codes.HasUnsignedFlag(t.GetFlag())
	switch {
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
		cast.Type = l.columnType(n.Tp)
	}
	return cast
}
