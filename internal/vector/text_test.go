package vector

import (
	"testing"

	"lacuna/internal/types"
)

var hotCells = map[types.Type]string{
	types.Int4: "-417", types.Float8: "20.15", types.TimestampTZ: "2026-01-01 00:00:05.25+00", types.Date: "2026-01-01", types.Text: "EWR",
}

func TestCommonCellsCostNoAllocation(t *testing.T) {
	style := types.DefaultStyle()
	for typ, text := range hotCells {
		v, cell, printed := New(typ), []byte(text), make([]byte, 0, 64)
		v.Resize(200)
		v.Resize(0)
		allocations := testing.AllocsPerRun(100, func() {
			if err := v.AppendParsed(cell, style); err != nil {
				t.Fatal(err)
			}
			printed = v.AppendText(printed[:0], v.Len()-1, style)
		})
		if allocations != 0 || string(printed) != text {
			t.Errorf("%s: printed %s with %v allocations", typ, printed, allocations)
		}
	}
}

func TestParsedCellsAreCopiedAndKeepNullsInStep(t *testing.T) {
	for typ, text := range hotCells {
		v, cell := New(typ), []byte(text)
		v.Append(types.Null)
		err := v.AppendParsed(cell, nil)
		clear(cell)
		if v.AppendParsed(cell, nil) == nil {
			t.Errorf("%s took NUL bytes", typ)
		}
		if err != nil || v.Len() != 2 || len(v.Nulls) != 2 || v.IsNull(1) || string(v.AppendText(nil, 1, nil)) != text {
			t.Errorf("%s: got %+v, %v", typ, v, err)
		}
	}
}
