package answer

import (
	"lacuna/internal/types"
	"lacuna/kmon/internal/graph"
	"lacuna/kmon/internal/heap"
)

// accumulator is an aggregate that values can leave. Its result depends only on which
// values it holds, never on those that came and went.
type accumulator interface {
	add(value types.Value, sign int64)
	result() (types.Value, error)
	bytes() int64
}

func newAccumulator(call graph.Call) accumulator {
	switch {
	case call.Name == "min":
		return newExtreme(1)
	case call.Name == "max":
		return newExtreme(-1)
	case call.Distinct:
		return &distinct{multiset{}}
	case call.Name == "count":
		return new(counter)
	case call.ArgType.Rep() == types.RepInt:
		return &intSum{average: call.Name == "avg", narrow: call.Result.Is(types.Int8)}
	case call.ArgType.Rep() == types.RepFloat:
		return &floatSum{average: call.Name == "avg", narrow: call.Result.Is(types.Float4)}
	}
	return &decimalSum{average: call.Name == "avg", scales: map[int]int64{}}
}

type counter int64

func (c *counter) add(_ types.Value, sign int64) { *c += counter(sign) }
func (c *counter) result() (types.Value, error)  { return types.NewInt(int64(*c)), nil }
func (c *counter) bytes() int64                  { return 24 }

// multiset counts values by their bytes.
type multiset map[string]int64

// add reports whether the value is new.
func (m multiset) add(key []byte, sign int64) bool {
	count := m[string(key)]
	if count+sign == 0 {
		delete(m, string(key))
	} else {
		m[string(key)] = count + sign
	}
	return count == 0
}

func (m multiset) bytes() int64 { return 48 * int64(len(m)+1) }

type distinct struct{ multiset }

func (d *distinct) add(value types.Value, sign int64) { d.multiset.add(value.AppendKey(nil), sign) }
func (d *distinct) result() (types.Value, error)      { return types.NewInt(int64(len(d.multiset))), nil }

// extreme is min or max. Its heap has every value that it holds, and some that have left.
type extreme struct {
	held   multiset
	values heap.Heap[types.Value]
	key    []byte
}

func newExtreme(direction int) *extreme {
	return &extreme{held: multiset{}, values: heap.Heap[types.Value]{Compare: func(a, b types.Value) int { return direction * types.Compare(a, b) }}}
}

func (e *extreme) keyOf(value types.Value) []byte {
	e.key = types.AppendStored(e.key[:0], value)
	return e.key
}

func (e *extreme) add(value types.Value, sign int64) {
	if e.held.add(e.keyOf(value), sign) {
		e.values.Push(owned(value))
	}
	if len(e.values.Items) <= 2*len(e.held)+8 {
		return
	}
	all, kept := e.values.Items, multiset{}
	e.values.Items = nil
	for _, value := range all {
		if key := e.keyOf(value); e.held[string(key)] != 0 && kept.add(key, 1) {
			e.values.Push(value)
		}
	}
}

func (e *extreme) result() (types.Value, error) {
	for ; len(e.values.Items) > 0; e.values.Pop() {
		if first := e.values.Items[0]; e.held[string(e.keyOf(first))] != 0 {
			return first, nil
		}
	}
	return types.Null, nil
}

func (e *extreme) bytes() int64 { return e.held.bytes() + 48*int64(cap(e.values.Items)) }
