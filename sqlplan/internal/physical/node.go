package physical

import (
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
)

// Scan is a plan.Scan with its access path.
type Scan struct {
	*plan.Scan
	// Emit are the columns that it gives. Its conditions may need more of Output.
	Emit []plan.Column
	// On a stream, Channels are the conditions that choose channels and Times those that bound
	// the time. Residual are the conditions that are tested on rows.
	Channels, Times, Residual []plan.Expr
	// Key, if set, is the only value that the conditions allow for a stream's key, or for Index.
	Key   []plan.Expr
	Index *catalog.Index
	// Newest, if not 0, is how many of each channel's last readings are enough.
	Newest int
}

// CatalogLookup is a plan.VirtualScan that need not compute the rows that fail Equal.
type CatalogLookup struct {
	*plan.VirtualScan
	Equal []Bound
}

// Join is a plan.Join with its strategy. Unless it is Lateral, it puts its build side in a hash table
// and streams its probe side past that. The build side is Left if HashLeft is set, and otherwise Right.
type Join struct {
	plan.Join
	// Keys splits On. With no equality the join is a nested loop.
	Keys JoinKeys
	// Emit are the columns that it gives.
	Emit    []plan.Column
	Filters []RuntimeFilter
}

// RuntimeFilter narrows a scan on a join's probe side to the values that the build side has for a key.
type RuntimeFilter struct {
	Scan *Scan
	// Key is the index of the join's key. At is the place of its column in a channel's key, or -1 for the time.
	Key, At int
}

// Phase is which half of a distributed aggregate a node is.
type Phase uint8

// The phases. Each owner runs the Partial aggregate, and Final merges their results.
const (
	Whole Phase = iota
	Partial
	Final
)

// Aggregate is a plan.Aggregate by hashing.
type Aggregate struct {
	plan.Aggregate
	Phase Phase
	// Serial is whether a call depends on the order of the input, which one worker must then read.
	Serial bool
	// Summaries, if set, says how to take a whole run of readings without decoding it.
	Summaries *Summaries
}

// TopN is a sort that holds only as many rows as the Limit above it will read.
type TopN struct {
	plan.Sort
	// Newest, if set, is a scan that need give only that many of each channel's last readings.
	Newest *Scan
	// Prunes, if set, is a scan that skips the runs in which Cutoff, the first sort key, is past the last row so far.
	Prunes *Scan
	Cutoff plan.Expr
}

// Sliced runs Input on a few channels at a time, on all workers, if the streams turn out to be large.
//
// Input relates only rows that have the same value of a key column: it is a join on that column,
// a window partitioned by it, or an aggregate grouped by it. Each slice has some of the column's values.
// Memory is then that of one slice for each worker, however long the streams are, and nothing is merged.
type Sliced struct {
	Input plan.Node
	// Keys has that column for each stream. The size of the first stream decides the slices.
	Keys []SliceKey
	// Rows is how many readings go in a slice.
	Rows int64
	// Count, in a cluster, is a plan that counts the first stream's readings at their owners.
	Count plan.Node
}

// SliceKey is a column of a scan, and its place in a channel's key.
type SliceKey struct {
	Scan   *Scan
	Column plan.Expr
	At     int
}

// Exchange runs Input at the owners of the channels that its one scan reads, and gathers their rows.
type Exchange struct {
	// Input is the plan as the owners will run it. This node only chooses its channels and times.
	Input plan.Node
	// Fragment is the logical plan that the owners are sent, and Encoded is its wire form.
	Fragment plan.Node
	Encoded  []byte
	// Params are the values of Fragment's parameters, which are computed here before each run.
	Params []plan.Expr
}

// Subplan is the input of a subquery that has been planned.
type Subplan struct{ Input plan.Node }

// Columns implements plan.Node.
func (n *Scan) Columns() []plan.Column     { return n.Emit }
func (n *Join) Columns() []plan.Column     { return n.Emit }
func (n *Sliced) Columns() []plan.Column   { return n.Input.Columns() }
func (n *Exchange) Columns() []plan.Column { return n.Input.Columns() }
func (n *Subplan) Columns() []plan.Column  { return n.Input.Columns() }

// OuterColumns tells plan.OuterColumns that the scan's own columns are not outer ones.
func (n *Scan) OuterColumns() plan.ColumnSet { return plan.OuterColumns(n.Scan) }

// Exprs implements plan.Extension.
func (n *Scan) Exprs() []plan.Expr      { return n.Filter }
func (n *Join) Exprs() []plan.Expr      { return n.On }
func (n *Aggregate) Exprs() []plan.Expr { return n.Reads() }
func (n *TopN) Exprs() []plan.Expr      { return nil }
func (n *Sliced) Exprs() []plan.Expr    { return nil }
func (n *Exchange) Exprs() []plan.Expr  { return nil }
func (n *Subplan) Exprs() []plan.Expr   { return nil }

// MapInputs implements plan.Extension.
func (n *Scan) MapInputs(plan.Rewriter) plan.Node { return n }

func (n *Join) MapInputs(f plan.Rewriter) plan.Node {
	return plan.Edit(n, func(c *Join) { c.Left, c.Right = f(c.Left), f(c.Right) })
}

func (n *Aggregate) MapInputs(f plan.Rewriter) plan.Node {
	return plan.Edit(n, func(c *Aggregate) { c.Input = f(c.Input) })
}

func (n *TopN) MapInputs(f plan.Rewriter) plan.Node {
	return plan.Edit(n, func(c *TopN) { c.Input = f(c.Input) })
}

func (n *Sliced) MapInputs(f plan.Rewriter) plan.Node {
	return plan.Edit(n, func(c *Sliced) { c.Input = f(c.Input) })
}

func (n *Exchange) MapInputs(f plan.Rewriter) plan.Node {
	return plan.Edit(n, func(c *Exchange) { c.Input = f(c.Input) })
}

func (n *Subplan) MapInputs(f plan.Rewriter) plan.Node { return &Subplan{Input: f(n.Input)} }
