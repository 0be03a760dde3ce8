package builtin

import (
	"math"
	"testing"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func TestExtremeKernelsAgreeWithScalars(t *testing.T) {
	float := types.NewFloat
	for of, values := range map[types.Type][]types.Value{
		types.Float8: {types.Null, float(math.NaN()), float(math.Inf(1)), float(-1), float(2)},
		types.Int8:   {types.Null, types.NewInt(math.MinInt64), types.NewInt(math.MaxInt64 - 1), types.NewInt(math.MaxInt64)},
	} {
		var rows [][]types.Value
		for i := range len(values) * len(values) * len(values) {
			rows = append(rows, []types.Value{values[i%len(values)], values[i/len(values)%len(values)], values[i/len(values)/len(values)]})
		}
		for _, build := range []func(types.Type, int) (Resolved, error){Greatest, Least} {
			r, err := build(of, 3)
			out := vector.New(of)
			if out.Resize(len(rows)); err != nil || r.Kernel(nil, columnsOf(r.ArgTypes, rows), out) != nil {
				t.Fatalf("%s of %s fails", r.Name, of)
			}
			for i, row := range rows {
				if want, _ := r.Scalar(nil, row); string(out.Value(i).AppendKey(nil)) != string(want.AppendKey(nil)) {
					t.Errorf("%s%v = %v, want %v", r.Name, row, out.Value(i), want)
				}
			}
		}
	}
}
