package answer

import (
	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/kmon/internal/graph"
	"lacuna/sqlplan/functions"
)

func newRetractor(call graph.Call) builtin.Retractor {
	r := call.Func.NewRetractor(&builtin.Call{Resolved: call.Func})
	if call.Distinct {
		return &distinct{Retractor: r, held: functions.Multiset{}}
	}
	return r
}

// distinct passes on only the coming of a value's first copy, and the going of its last.
type distinct struct {
	builtin.Retractor
	held functions.Multiset
}

func (d *distinct) Add(value types.Value, sign int64) {
	if change := d.held.Add(value.AppendKey(nil), sign); change != 0 {
		d.Retractor.Add(value, change)
	}
}

func (d *distinct) Bytes() int64 { return d.held.Bytes() + d.Retractor.Bytes() }
