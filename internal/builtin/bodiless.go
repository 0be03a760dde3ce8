package builtin

import "lacuna/internal/types"

// The executor and the history rewrite know these functions by name.
func init() {
	declare := func(kind Kind, name string, result types.Type, args ...types.Type) {
		Register(&Function{Name: name, Kind: kind, Args: args, Result: result, TakesNull: true})
	}
	for _, name := range []string{"row_number", "rank", "dense_rank"} {
		declare(KindWindow, name, types.Int8)
	}
	declare(KindWindow, "percent_rank", types.Float8)
	declare(KindWindow, "cume_dist", types.Float8)
	declare(KindWindow, "ntile", types.Int4, types.Int4)
	for _, name := range []string{"lag", "lead"} {
		declare(KindWindow, name, types.AnyElement, types.AnyElement)
		declare(KindWindow, name, types.AnyElement, types.AnyElement, types.Int4)
		declare(KindWindow, name, types.AnyCompatible, types.AnyCompatible, types.Int4, types.AnyCompatible)
	}
	declare(KindWindow, "first_value", types.AnyElement, types.AnyElement)
	declare(KindWindow, "last_value", types.AnyElement, types.AnyElement)
	declare(KindWindow, "nth_value", types.AnyElement, types.AnyElement, types.Int4)

	declare(KindHistory, "is_missing", types.Bool, types.Any)
	for _, name := range []string{"lower_bound", "upper_bound"} {
		// Only types that have an infinity can say "no bound".
		for _, t := range integerTypes {
			declare(KindHistory, name, types.Numeric, t)
		}
		for _, t := range []types.Type{types.Float4, types.Float8, types.Numeric, types.Date, types.Timestamp, types.TimestampTZ} {
			declare(KindHistory, name, t, t)
		}
		// PostgreSQL 15 has no infinite interval, but duration_where and longest_run need bounds.
		declare(KindHistory, name, types.Interval, types.Interval)
	}
	for _, name := range []string{"locf", "interpolate"} {
		declare(KindHistory, name, types.AnyElement, types.AnyElement)
		declare(KindHistory, name, types.AnyElement, types.AnyElement, types.Interval)
	}
	declare(KindHistoryAggregate, "coverage", types.Float8, types.Any)
	declare(KindHistoryAggregate, "duration_where", types.Interval, types.Bool)
	declare(KindHistoryAggregate, "longest_run", types.Interval, types.Bool)
}
