package builtin

import (
	"strings"
	"testing"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func nullOf(t types.Type) string {
	if t.Is(types.Unknown) {
		return "NULL"
	}
	return "NULL::" + ast.QuoteIdent(t.Name())
}

// describe returns the type of an expression, or its SQLSTATE, without running it.
func (o *oracle) describe(expression string) string {
	description, err := o.conn.Prepare(o.t.Context(), "", "SELECT "+expression, nil)
	if err != nil {
		return outcome(0, nil, err)
	}
	return outcome(description.Fields[0].DataTypeOID, nil, nil)
}

func (o *oracle) checkType(name, expression string, t types.Type, err error) {
	got, want := outcome(t.OID, nil, err), o.describe(expression)
	// Types that we lack make more calls ambiguous in PostgreSQL, or give them a meaning.
	if untyped := strings.Count(expression, "NULL") > strings.Count(expression, "::"); untyped && (want == "error 42725" || strings.HasPrefix(want, "?")) {
		return
	}
	if got != want {
		o.report(name, expression, got, want)
	}
}

func TestPairsOfTypesResolveAsInPostgreSQL(t *testing.T) {
	o := newOracle(t)
	all := append(o.sampledTypes(), types.Unknown)
	for _, left := range all {
		for _, right := range all {
			pair, a, b := []types.Type{left, right}, nullOf(left), nullOf(right)
			for _, symbol := range []string{"+", "-", "*", "%", "^", "||", "~~"} {
				r, err := ResolveOperator(symbol, pair)
				o.checkType(symbol, a+" "+symbol+" "+b, r.ResultType, err)
			}
			common, err := CommonType(pair)
			o.checkType("coalesce", "coalesce("+a+", "+b+")", common, err)
			var incomparable error
			if _, ok := ComparisonType(left, right); !ok {
				incomparable = NoOperator("<", left, right)
			}
			if !left.Is(types.Unknown) || !right.Is(types.JSON) {
				o.checkType("<", a+" < "+b, types.Bool, incomparable)
			}
		}
	}
}

func TestFunctionsResolveAsInPostgreSQL(t *testing.T) {
	o := newOracle(t)
	all := append(o.sampledTypes(), types.Unknown)
	for name := range strings.FieldsSeq("abs round sqrt log length lower md5 to_hex quote_literal cardinality unnest sum avg min stddev array_agg int4 text") {
		for _, arg := range all {
			r, err := ResolveFunction("", name, []types.Type{arg})
			o.checkType(name, name+"("+nullOf(arg)+")", r.ResultType, err)
		}
	}
	some := []types.Type{types.Int2, types.Int4, types.Int8, types.Float4, types.Numeric, types.Varchar, types.ArrayOf(types.Int4), types.Unknown}
	for name := range strings.FieldsSeq("round power mod substring lpad array_cat generate_series concat_ws") {
		for _, first := range some {
			for _, second := range some {
				r, err := ResolveFunction("", name, []types.Type{first, second})
				o.checkType(name, name+"("+nullOf(first)+", "+nullOf(second)+")", r.ResultType, err)
			}
		}
	}
}

func TestResolutionErrorsNameTheCall(t *testing.T) {
	_, missing := ResolveFunction("", "lower", []types.Type{types.Int4, types.Unknown})
	_, ambiguous := ResolveFunction("", "to_hex", []types.Type{types.Int2})
	_, noOperator := ResolveOperator("+", []types.Type{types.Text, types.Float8})
	for want, err := range map[string]error{
		"42883 function lower(integer, unknown) does not exist":  missing,
		"42725 function to_hex(smallint) is not unique":          ambiguous,
		"42883 operator does not exist: text + double precision": noOperator,
	} {
		if got := string(sqlerr.From(err).Code) + " " + err.Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
