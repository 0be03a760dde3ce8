package pgcatalog

import (
	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

func init() {
	// An index is a part of its relation's storage, and has no size of its own.
	size := func(s *scope, args []types.Value) types.Value {
		c, ok := s.class(idOf(args[0]))
		if ok && c.index == nil && writable(c.relation) {
			return number(s.snapshot.Size(c.relation))
		}
		return when(ok, number(0))
	}
	for _, name := range []string{"pg_relation_size", "pg_table_size", "pg_total_relation_size"} {
		defineLookup(name, types.Int8, size, of(types.RegClass))
	}
	defineLookup("pg_indexes_size", types.Int8, func(s *scope, args []types.Value) types.Value {
		_, ok := s.class(idOf(args[0]))
		return when(ok, number(0))
	}, of(types.RegClass))
	total := func(s *scope, _ []types.Value) types.Value {
		var bytes int64
		for _, relation := range s.snapshot.Relations() {
			if holdsRows(relation) {
				bytes += s.snapshot.Size(relation)
			}
		}
		return number(bytes)
	}
	defineLookup("pg_database_size", types.Int8, total, of(types.Name), of(types.OID))
	defineLookup("pg_tablespace_size", types.Int8, total, of(types.Name), of(types.OID))
	builtin.Define("pg_size_pretty", types.Text, func(_ *builtin.Call, args []types.Value) (types.Value, error) {
		return prettySize(types.DecimalFromInt(args[0].Int()))
	}, types.Int8)
	builtin.Define("pg_size_pretty", types.Text, func(_ *builtin.Call, args []types.Value) (types.Value, error) {
		return prettySize(args[0].Object().(types.Decimal))
	}, types.Numeric)
}

// prettySize takes the smallest unit in which the rounded size is under 10240.
func prettySize(bytes types.Decimal) (types.Value, error) {
	size, unit, divisor := bytes, "bytes", int64(1)
	for _, larger := range []string{"kB", "MB", "GB", "TB", "PB"} {
		if size.Abs().Cmp(types.DecimalFromInt(10240)) < 0 {
			break
		}
		divisor *= 1024
		var err error
		if size, err = bytes.DivAt(types.DecimalFromInt(divisor), 0); err != nil {
			return null, err
		}
		unit = larger
	}
	return text(size.String() + " " + unit), nil
}
