package plan

import (
	"slices"

	"lacuna/internal/builtin"
)

// Window appends window functions that share a partition and an order.
type Window struct {
	Input     Node
	Partition []Column
	Order     []SortKey
	Calls     []WindowCall
}

// WindowCall is a builtin.KindWindow function, or an aggregate over a frame.
type WindowCall struct {
	Output Column
	Func   builtin.Resolved
	Args   []Expr
	Filter Expr // may be nil
	Frame  Frame
}

// FrameUnit is what a frame's offsets count.
type FrameUnit uint8

// The units of a frame.
const (
	FrameRange FrameUnit = iota
	FrameRows
	FrameGroups
)

// EdgeKind is where a frame starts or ends.
type EdgeKind uint8

// The edges of a frame.
const (
	UnboundedPreceding EdgeKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Edge is one end of a frame. For Preceding and Following, Offset is an int8 in
// ROWS and GROUPS. In RANGE it is the edge itself, such as ts - '1h', computed
// from the current row and comparable with the one sort key.
type Edge struct {
	Kind   EdgeKind
	Offset Expr
}

// Exclusion is a frame's EXCLUDE clause.
type Exclusion uint8

// The exclusions.
const (
	ExcludeNone Exclusion = iota
	ExcludeCurrentRow
	ExcludeGroup
	ExcludeTies
)

// Frame is the rows that a window function sees.
type Frame struct {
	Unit       FrameUnit
	Start, End Edge
	Exclude    Exclusion
}

// Columns implements Node.
func (n *Window) Columns() []Column {
	columns := slices.Clone(n.Input.Columns())
	for _, call := range n.Calls {
		columns = append(columns, call.Output)
	}
	return columns
}
