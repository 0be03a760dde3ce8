package plan

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// Node is a relational operator. Only Sort makes an order; Filter, Project,
// ProjectSet, Limit, DistinctOn and Materialize keep their input's.
type Node interface {
	// Columns lists the output columns, in order.
	Columns() []Column
}

// RowID, in Scan.Source, stands for the int8 that identifies a table's row.
const RowID = -1

// Scan reads a table, or the readings that a stream received.
type Scan struct {
	Relation *catalog.Relation
	Output   []Column
	// Source gives, for each output column, its index in the relation.
	Source []int
	// Filter holds conditions on Output and outer columns, with no subquery,
	// that the optimiser has moved here. The scan applies them all.
	Filter []Expr
	// Window is set on a stream's scan by the history rewrite.
	Window *HistoryWindow
	// Start, if set, gives the time before which a channel's readings are left out. A history
	// query sets it on the scans that it makes as it runs, since each channel has its own window.
	Start func(channel uint32) int64
	// Rollup is set if the rows are a roll-up's buckets.
	Rollup *Rollup
	Guard  Guard
}

// Virtual is a relation whose rows are computed, such as pg_class.
type Virtual interface {
	// Rows emits every row, with all of the relation's columns. It may be
	// called more than once in a statement.
	Rows(env *builtin.Env, emit func(row []types.Value) error) error
}

// Narrowable is a Virtual that can save the work of rows that a filter would drop.
type Narrowable interface {
	// WhereEqual may leave out the rows in which a column differs from value, and so all rows for NULL.
	WhereEqual(column int, value types.Value) Virtual
}

// VirtualScan reads a Virtual.
type VirtualScan struct {
	Relation *catalog.Relation
	Rows     Virtual
	Output   []Column
	Source   []int
	Guard    Guard
}

// Values is a list of rows. With no FROM, a SELECT reads one row of no columns.
type Values struct {
	Output []Column
	Rows   [][]Expr
}

// Filter keeps the rows for which Cond is true.
type Filter struct {
	Input Node
	Cond  Expr
}

// Project computes Output[i] as Exprs[i]. A column that passes through may keep its id.
type Project struct {
	Input  Node
	Output []Column
	Exprs  []Expr
}

// ProjectSet appends to each input row the rows of set-returning calls, in step
// and padded with NULLs. A function in FROM is a ProjectSet over one empty row.
type ProjectSet struct {
	Input Node
	Calls []SetCall
	// Ordinality, if its id is not 0, numbers the rows made from each input row.
	Ordinality Column
}

// SetCall is a call of a builtin.KindSet function, with the columns it makes.
type SetCall struct {
	Call   *Call
	Output []Column
}

// JoinKind is which rows a Join returns. A right join is a LeftJoin, turned round.
type JoinKind uint8

// The kinds of join. SemiJoin and AntiJoin return the left columns only.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	FullJoin
	SemiJoin
	AntiJoin
)

// Join pairs the rows for which all of On are true.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	On          []Expr
	// Lateral is whether Right refers to Left's columns, and so runs for each left row.
	Lateral bool
	// HashLeft advises hashing Left rather than Right, in a left, semi or anti join. It does not change the rows.
	HashLeft bool
	// OfScalar is whether a left join stands for a scalar subquery, and so asks nothing of its own about a match.
	OfScalar bool
}

// Aggregate groups its input by Keys, which keep their ids. With no keys there
// is just one group, even of no rows. DISTINCT is an Aggregate with no Calls.
type Aggregate struct {
	Input Node
	Keys  []Column
	Calls []AggregateCall
}

// AggregateCall is one aggregate. WITHIN GROUP's expressions are the last of
// Args, and the accumulator is fed in the order of OrderBy.
type AggregateCall struct {
	Output   Column
	Func     builtin.Resolved
	Args     []Expr
	Distinct bool
	Filter   Expr // may be nil
	OrderBy  []SortKey
}

// Inputs returns the call's arguments, and then its sort keys.
func (c *AggregateCall) Inputs() []Expr {
	exprs := slices.Clone(c.Args)
	for _, key := range c.OrderBy {
		exprs = append(exprs, key.Column.Ref())
	}
	return exprs
}

// Reads returns all that the aggregate computes of each row.
func (n *Aggregate) Reads() []Expr {
	reads := Refs(n.Keys)
	for _, call := range n.Calls {
		if reads = append(reads, call.Inputs()...); call.Filter != nil {
			reads = append(reads, call.Filter)
		}
	}
	return reads
}

// SortKey is one term of an ORDER BY.
type SortKey struct {
	Column     Column
	Descending bool
	NullsFirst bool
}

// Sort orders its input, and keeps the input's order among ties.
type Sort struct {
	Input Node
	Keys  []SortKey
}

// Limit cuts its input. Count and Offset are int8, and may be nil.
type Limit struct {
	Input         Node
	Count, Offset Expr
	// Ties holds the sort keys for FETCH ... WITH TIES.
	Ties []SortKey
}

// DistinctOn keeps the first row for each value of Keys.
type DistinctOn struct {
	Input Node
	Keys  []Column
}

// SetKind is a set operation on bags.
type SetKind uint8

// The set operations. UNION is a UnionAll under an Aggregate.
const (
	UnionAll SetKind = iota
	Intersect
	IntersectAll
	Except
	ExceptAll
)

// SetOp combines inputs whose columns match Output by position and type.
// Only UnionAll has more than two.
type SetOp struct {
	Kind   SetKind
	Inputs []Node
	Output []Column
	// SameChannels is whether the inputs are about the same channels, so that none brings a key which another never had.
	SameChannels bool
}

// Share identifies rows that several nodes of a plan read.
type Share struct{ Name string }

// Materialize is one reference to a CTE that must run only once. Every reference
// has its own copy of Input, and the same Share; rewrites keep Input's columns.
type Materialize struct {
	Share *Share
	Input Node
}

// Recursive is WITH RECURSIVE. Step reads the last round's rows through a WorkTable.
type Recursive struct {
	Share       *Share
	Start, Step Node
	Distinct    bool
	Output      []Column
}

// WorkTable reads the last round of the Recursive with the same Share.
type WorkTable struct {
	Share  *Share
	Output []Column
}

// Columns implements Node.
func (n *Scan) Columns() []Column        { return n.Output }
func (n *VirtualScan) Columns() []Column { return n.Output }
func (n *Values) Columns() []Column      { return n.Output }
func (n *Filter) Columns() []Column      { return n.Input.Columns() }
func (n *Project) Columns() []Column     { return n.Output }
func (n *Sort) Columns() []Column        { return n.Input.Columns() }
func (n *Limit) Columns() []Column       { return n.Input.Columns() }
func (n *DistinctOn) Columns() []Column  { return n.Input.Columns() }
func (n *SetOp) Columns() []Column       { return n.Output }
func (n *Materialize) Columns() []Column { return n.Input.Columns() }
func (n *Recursive) Columns() []Column   { return n.Output }
func (n *WorkTable) Columns() []Column   { return n.Output }

func (n *ProjectSet) Columns() []Column {
	columns := slices.Clone(n.Input.Columns())
	for _, call := range n.Calls {
		columns = append(columns, call.Output...)
	}
	if n.Ordinality.ID != 0 {
		columns = append(columns, n.Ordinality)
	}
	return columns
}

func (n *Join) Columns() []Column {
	if n.Kind == SemiJoin || n.Kind == AntiJoin {
		return n.Left.Columns()
	}
	return slices.Concat(n.Left.Columns(), n.Right.Columns())
}

func (n *Aggregate) Columns() []Column {
	columns := slices.Clone(n.Keys)
	for _, call := range n.Calls {
		columns = append(columns, call.Output)
	}
	return columns
}
