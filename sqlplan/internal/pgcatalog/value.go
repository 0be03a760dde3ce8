package pgcatalog

import (
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

var null = types.Null

func text(s string) types.Value { return types.NewString(s) }
func flag(b bool) types.Value   { return types.NewBool(b) }

func number[T ~int | ~int16 | ~int32 | ~int64 | ~uint32](n T) types.Value {
	return types.NewInt(int64(n))
}

func idOf(v types.Value) catalog.ID { return catalog.ID(v.Int()) }

// when is value if the condition holds, and otherwise NULL.
func when(condition bool, value types.Value) types.Value { return either(condition, value, null) }

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func textOrNull(s string) types.Value { return when(s != "", text(s)) }
func yesNo(b bool) types.Value        { return text(either(b, "YES", "NO")) }

// interval is NULL for no duration.
func interval(d time.Duration) types.Value { return when(d != 0, types.NewObject(inDays(d))) }

// inDays makes a long duration easy to read: 30 days, not 720:00:00.
func inDays(d time.Duration) types.Duration {
	const day = 24 * time.Hour
	return types.Duration{Days: int32(d / day), Micros: (d % day).Microseconds()}
}

// instant is NULL for either end of time.
func instant(micros int64) types.Value {
	return when(micros != catalog.Always && micros != catalog.Forever, number(micros))
}

func array(elem types.Type, values []types.Value) types.Value {
	return types.NewObject(types.NewArray(elem, values))
}

// textArray is NULL for no items.
func textArray(items []string) types.Value {
	return when(len(items) > 0, array(types.Text, lists.Map(items, text)))
}

// catalogVector is an int2vector or an oidvector.
func catalogVector(elem types.Type, values []types.Value) types.Value {
	return types.NewObject(types.NewCatalogVector(elem, values))
}

// attnum numbers a column as PostgreSQL does, from 1.
func attnum(column int) types.Value { return number(column + 1) }
