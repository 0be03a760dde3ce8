package pgcatalog

import (
	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

// The helpers behind PostgreSQL's information_schema, which JDBC and ODBC drivers call directly.
func init() {
	builtin.DefineSet("_pg_expandarray", types.Record, expandArray, types.AnyArray).
		WithColumns(builtin.Column{Name: "x", Type: types.AnyElement}, builtin.Column{Name: "n", Type: types.Int4}).
		Schema = informationSchema
	for _, fact := range []struct {
		name string
		of   func(typeFacts) types.Value
	}{
		{"_pg_char_max_length", func(f typeFacts) types.Value { return f.length }},
		{"_pg_char_octet_length", func(f typeFacts) types.Value { return f.octets }},
		{"_pg_numeric_precision", func(f typeFacts) types.Value { return f.precision }},
		{"_pg_numeric_precision_radix", func(f typeFacts) types.Value { return f.radix }},
		{"_pg_numeric_scale", func(f typeFacts) types.Value { return f.scale }},
		{"_pg_datetime_precision", func(f typeFacts) types.Value { return f.datetimePrecision }},
	} {
		builtin.Define(fact.name, types.Int4, func(_ *builtin.Call, args []types.Value) (types.Value, error) {
			return fact.of(factsOf(types.Type{OID: uint32(args[0].Int())}.WithTypmod(int32(args[1].Int())))), nil
		}, types.OID, types.Int4).Schema = informationSchema
	}
}

func expandArray(_ *builtin.Call, args []types.Value, emit func([]types.Value) error) error {
	for i, value := range args[0].Object().(*types.Array).Values {
		if err := emit([]types.Value{value, number(i + 1)}); err != nil {
			return err
		}
	}
	return nil
}
