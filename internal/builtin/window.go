package builtin

import (
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Window is the body and the properties of a KindWindow function.
type Window struct {
	Reach Reach
	// Direction is -1 or 1 for ReachOffset. Such a function has no body: its arguments are a
	// value, perhaps a distance, and perhaps a default.
	Direction int
	// Numbering is what is known of an integer result.
	Numbering Numbering
	// AtRow computes one row's result, from arguments that hold all the rows.
	AtRow func(row *WindowRow, args []*vector.Vector) (types.Value, error)
}

// Reach is which rows a window function's result depends on.
type Reach uint8

// The reaches. An aggregate's is its frame.
const (
	ReachFrame Reach = iota
	// ReachOffset is the row at some distance from the current one.
	ReachOffset
	// ReachPrefix is the rows up to the current one, whose rank the result is.
	ReachPrefix
	ReachPartition
)

// Numbering is how a window function numbers rows.
type Numbering uint8

// The numberings.
const (
	NoNumbering Numbering = iota
	// FromOne may give several rows one number. ByPeers gives peers the number of the first
	// of them, and EachRow gives every row the next.
	FromOne
	ByPeers
	EachRow
)

// PicksRow reports whether f is a window function that gives its first argument at some row.
// Its second argument, if any, helps to say which.
func (f *Function) PicksRow() bool {
	return f.Kind == KindWindow && (f.Reach == ReachFrame || f.Reach == ReachOffset)
}

// WindowRow is a row's position in its partition, counted from 0.
type WindowRow struct {
	// Start is where the partition begins in the arguments, and Rows its size.
	Start, Rows int
	// Index is the row. Its peers are the rows [PeersFrom, PeersTo), and are group number Group.
	Index, PeersFrom, PeersTo, Group int
	// InFrame returns a column's value at row n of the frame, or NULL. Row -1 is the last.
	InFrame func(column *vector.Vector, n int) (types.Value, error)
}

func init() {
	window := func(name string, result types.Type, w Window, args ...types.Type) *Function {
		return define(&Function{Name: name, Kind: KindWindow, Args: args, Result: result, TakesNull: true, Window: w})
	}
	rank := func(name string, numbering Numbering, before func(r *WindowRow) int) {
		window(name, types.Int8, Window{Reach: ReachPrefix, Numbering: numbering, AtRow: func(r *WindowRow, _ []*vector.Vector) (types.Value, error) {
			return types.NewInt(int64(before(r)) + 1), nil
		}}).WithRows = Rises
	}
	rank("row_number", EachRow, func(r *WindowRow) int { return r.Index })
	rank("rank", ByPeers, func(r *WindowRow) int { return r.PeersFrom })
	rank("dense_rank", FromOne, func(r *WindowRow) int { return r.Group })

	share := func(name string, of func(r *WindowRow) (part, whole int)) {
		window(name, types.Float8, Window{Reach: ReachPartition, AtRow: func(r *WindowRow, _ []*vector.Vector) (types.Value, error) {
			part, whole := of(r)
			return types.NewFloat(float64(part) / float64(max(whole, 1))), nil
		}})
	}
	share("percent_rank", func(r *WindowRow) (int, int) { return r.PeersFrom, r.Rows - 1 })
	share("cume_dist", func(r *WindowRow) (int, int) { return r.PeersTo, r.Rows })
	window("ntile", types.Int4, Window{Reach: ReachPartition, Numbering: FromOne, AtRow: ntile}, types.Int4)

	element := types.AnyElement
	for i, name := range []string{"lag", "lead"} {
		shift := Window{Reach: ReachOffset, Direction: 2*i - 1}
		window(name, element, shift, element)
		window(name, element, shift, element, types.Int4)
		window(name, types.AnyCompatible, shift, types.AnyCompatible, types.Int4, types.AnyCompatible)
	}
	at := func(n int) Window {
		return Window{AtRow: func(r *WindowRow, args []*vector.Vector) (types.Value, error) { return r.InFrame(args[0], n) }}
	}
	window("first_value", element, at(0), element)
	window("last_value", element, at(-1), element)
	window("nth_value", element, Window{AtRow: nthValue}, element, types.Int4)
}

func ntile(r *WindowRow, args []*vector.Vector) (types.Value, error) {
	buckets := args[0].Value(r.Start)
	if buckets.IsNull() {
		return types.Null, nil
	}
	if buckets.Int() <= 0 {
		return types.Null, sqlerr.New(sqlerr.InvalidArgumentForNtileFunction, "argument of ntile must be greater than zero")
	}
	// The first buckets take one more row each.
	rows, index := int64(r.Rows), int64(r.Index)
	size, larger := rows/buckets.Int(), rows%buckets.Int()
	if index < larger*(size+1) {
		return types.NewInt(index/(size+1) + 1), nil
	}
	return types.NewInt((index-larger)/size + 1), nil
}

func nthValue(r *WindowRow, args []*vector.Vector) (types.Value, error) {
	n := args[1].Value(r.Start + r.Index)
	if n.IsNull() {
		return types.Null, nil
	}
	if n.Int() <= 0 {
		return types.Null, sqlerr.New(sqlerr.InvalidArgumentForNthValueFunction, "argument of nth_value must be greater than zero")
	}
	return r.InFrame(args[0], int(n.Int())-1)
}
