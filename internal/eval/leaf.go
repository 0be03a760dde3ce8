package eval

import (
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// column reads a column of the batch.
type column struct {
	index int
	space *workspace
	out   vector.Vector
}

func (n *column) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	if err := n.space.check(batch.Cols[n.index].Value(0)); err != nil {
		return nil, err
	}
	if rows == nil || len(rows) == batch.Len {
		return batch.Cols[n.index], nil
	}
	n.out.Resize(0)
	n.out.AppendRows(batch.Cols[n.index], rows)
	return &n.out, nil
}

// uniform has one value for all rows. It is computed when first needed, so that
// its error is raised only if some row reaches it, and again when an outer row changes.
type uniform struct {
	// The value is *source, or else inner's.
	source *types.Value
	inner  Node
	scope  *Scope // nil if the value never changes
	space  *workspace

	known   bool
	version uint64
	value   types.Value
	// out repeats the value, and its memory holds at least filled copies.
	out    vector.Vector
	filled int
}

func (n *uniform) get() (types.Value, error) {
	version := n.scope.Version()
	if n.known && n.version == version {
		return n.value, nil
	}
	if n.source != nil {
		n.value = *n.source
	} else {
		v, err := n.inner.Eval(oneRow, nil)
		if err != nil {
			return types.Null, err
		}
		n.value = v.Value(0)
	}
	n.known, n.version, n.filled = true, version, 0
	return n.value, nil
}

func (n *uniform) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	value, err := n.get()
	if err != nil {
		return nil, err
	}
	size := count(batch, rows)
	if size > n.filled {
		if err := n.space.check(value); err != nil && size > narrowRows {
			return nil, err
		}
		Fill(&n.out, value, size)
		n.filled = size
	} else {
		n.out.Resize(size)
		if value.IsNull() {
			n.out.Nulls = n.out.Nulls[:size]
		}
	}
	return &n.out, nil
}

// Fill makes v hold n copies of a value.
func Fill(v *vector.Vector, value types.Value, n int) {
	v.Resize(n)
	switch value.Rep() {
	case types.RepNull:
		v.EnsureNulls()
		lists.Fill(v.Nulls, true)
	case types.RepInt:
		lists.Fill(v.Ints, value.Int())
	case types.RepFloat:
		lists.Fill(v.Floats, value.Float())
	case types.RepString:
		lists.Fill(v.Strings, value.Str())
	default:
		lists.Fill(v.Objects, value.Object())
	}
}
