package functions

import (
	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

func init() {
	for _, t := range integerTypes {
		aggregate(bitFold(func(x, y int64) int64 { return x & y })).define("bit_and", t, t)
		aggregate(bitFold(func(x, y int64) int64 { return x | y })).define("bit_or", t, t)
		aggregate(bitFold(func(x, y int64) int64 { return x ^ y })).define("bit_xor", t, t)
	}
}

func bitFold(op func(x, y int64) int64) builtin.Fold[types.Value] {
	return builtin.Reduce(func(a, b types.Value) types.Value { return types.NewInt(op(a.Int(), b.Int())) })
}
