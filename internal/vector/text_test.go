package vector

import (
	"testing"

	"lacuna/internal/types"
)

var hotCells = map[types.Type]string{
	types.Int4: "-417", types.Float8: "20.15", types.TimestampTZ: "2026-01-01 00:00:05.25+00", types.Date: "2026-01-01", types.Text: "EWR",
}

func TestCommonCellsPrintWithNoAllocation(t *testing.T) {
	style := types.DefaultStyle()
	for typ, text := range hotCells {
		value, err := types.Parse(typ, text, style)
		if err != nil {
			t.Fatal(err)
		}
		v, printed := New(typ), make([]byte, 0, 64)
		v.Append(value)
		allocations := testing.AllocsPerRun(100, func() { printed = v.AppendText(printed[:0], 0, style) })
		if allocations != 0 || string(printed) != text {
			t.Errorf("%s: printed %s with %v allocations", typ, printed, allocations)
		}
	}
}
