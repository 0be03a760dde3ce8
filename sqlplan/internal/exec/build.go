package exec

import (
	"runtime"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// Feed is a plan node whose rows come from a function, so that a plan can sit on an operator that is built already.
type Feed struct {
	Output []plan.Column
	Run    OperatorFunc
}

// Columns implements plan.Node.
func (f *Feed) Columns() []plan.Column { return f.Output }

// Builder makes the operators and programs of one scope. Any goroutine may use it.
type Builder struct {
	*Query
	// Snapshot is what its scans read: the query's, or inside a history query its tolerant form.
	Snapshot archive.Snapshot
	Scope    *eval.Scope
	// rounds holds the last round of each enclosing Recursive.
	rounds      map[*plan.Share]*vector.Batch
	filters     map[*physical.Scan]scanFilters
	assumptions []assumption
	// serial is set where every worker is busy already.
	serial bool
	// slice, if set, holds the only channels that a stream's scan reads.
	slice *[]archive.Channel
	// gate is set in the slices of a physical.Sliced.
	gate *sliceGate
	// spills is the profile of the nearest node that EXPLAIN measures, and inLabel whether that is a label.
	spills  *Profile
	inLabel bool
}

// Nest returns a builder in which columns are outer columns. Give them values
// with its Scope.Set before each run of what it builds.
func (b *Builder) Nest(columns []plan.Column) *Builder {
	return &Builder{Query: b.Query, Snapshot: b.Snapshot, Scope: b.Scope.Nest(columns), rounds: b.rounds, serial: b.serial, slice: b.slice,
		spills: b.spills, inLabel: b.inLabel}
}

// Tolerant returns a builder to whose scans an unserved channel has no readings. The
// subqueries of its expressions still fail on one.
func (b *Builder) Tolerant() *Builder {
	tolerant := *b
	tolerant.inLabel = true
	if b.Snapshot != nil {
		tolerant.Snapshot = b.Snapshot.Tolerant()
	}
	return &tolerant
}

// Parallelism is how many sinks an operator that does not mind order should offer its input.
func (b *Builder) Parallelism() int {
	switch {
	case !b.FastPaths || b.serial:
		return 1
	case b.Workers > 0:
		return b.Workers
	}
	return runtime.GOMAXPROCS(0)
}

// repeats reports whether operators are likely to run many times: in a subquery, a recursion or a slice.
func (b *Builder) repeats() bool { return b.Scope != b.root }

// Compile prepares an expression for batches of the input columns.
func (b *Builder) Compile(e plan.Expr, input []plan.Column) (*eval.Program, error) {
	return eval.Compile(e, input, b.Scope)
}

// Value computes an expression that has no columns but outer ones.
func (b *Builder) Value(e plan.Expr) (types.Value, error) { return eval.Value(e, b.Scope) }

// Build returns the operator of a physical plan.
func (b *Builder) Build(node plan.Node) (Operator, error) {
	op, err := b.charging(node).build(node)
	if err != nil {
		return nil, err
	}
	return b.profiled(node, op), nil
}

func (b *Builder) build(node plan.Node) (Operator, error) {
	switch n := node.(type) {
	case *Feed:
		return n.Run, nil
	case *physical.Scan:
		if n.Relation.Stream != nil {
			return b.NewStreamScan(n)
		}
		return b.newTableScan(n)
	case *plan.VirtualScan:
		return b.virtualScan(n), nil
	case *physical.CatalogLookup:
		return b.catalogLookup(n), nil
	case *plan.Values:
		return b.values(n), nil
	case *plan.Filter:
		return b.over(n.Input, func(input Operator) (Operator, error) { return b.filter(input, n.Input.Columns(), n.Cond) })
	case *plan.Project:
		return b.over(n.Input, func(input Operator) (Operator, error) { return b.project(input, n) })
	case *plan.ProjectSet:
		return b.over(n.Input, func(input Operator) (Operator, error) { return b.projectSet(input, n) })
	case *physical.Join:
		if n.Lateral {
			return b.lateralJoin(n)
		}
		return b.hashJoin(n)
	case *physical.Aggregate:
		return b.hashAggregate(n)
	case *plan.Window:
		return b.over(n.Input, func(input Operator) (Operator, error) {
			return b.Window(input, n.Input.Columns(), n.Partition, n.Order, n.Calls)
		})
	case *plan.Sort:
		return b.sort(n, nil, new(atomic.Pointer[types.Value]))
	case *plan.Limit:
		return b.limit(n)
	case *plan.DistinctOn:
		return b.distinctOn(n)
	case *physical.Sliced:
		return b.sliced(n)
	case *physical.Subplan:
		return b.Build(n.Input)
	case *plan.SetOp:
		return b.setOp(n)
	case *plan.Materialize:
		return b.materialize(n)
	case *plan.Recursive:
		return b.recursive(n)
	case *plan.WorkTable:
		return b.workTable(n)
	}
	if b.BuildOther != nil {
		return b.BuildOther(b, node)
	}
	return nil, sqlerr.New(sqlerr.InternalError, "cannot run a plan node of type %T", node)
}

func (b *Builder) over(input plan.Node, build func(Operator) (Operator, error)) (Operator, error) {
	op, err := b.Build(input)
	if err != nil {
		return nil, err
	}
	return build(op)
}

// Programs computes several expressions over the same batches. It belongs to one goroutine.
type Programs struct {
	programs []*eval.Program
	out      vector.Batch
}

// CompileAll prepares expressions for batches of the input columns.
func (b *Builder) CompileAll(exprs []plan.Expr, input []plan.Column) (*Programs, error) {
	programs, err := lists.TryMap(exprs, func(e plan.Expr) (*eval.Program, error) { return b.Compile(e, input) })
	return &Programs{programs: programs, out: vector.Batch{Cols: make([]*vector.Vector, len(exprs))}}, err
}

// Eval returns a column for each expression, valid until the next call.
func (p *Programs) Eval(batch *vector.Batch) (_ *vector.Batch, err error) {
	for i, program := range p.programs {
		if p.out.Cols[i], err = program.Eval(batch); err != nil {
			return nil, err
		}
	}
	p.out.Len = batch.Len
	return &p.out, nil
}

// EvalRows is Eval for the listed rows alone, which ascend.
func (p *Programs) EvalRows(batch *vector.Batch, rows []int32) (_ *vector.Batch, err error) {
	for i, program := range p.programs {
		if p.out.Cols[i], err = program.EvalRows(batch, rows); err != nil {
			return nil, err
		}
	}
	p.out.Len = len(rows)
	return &p.out, nil
}

// Values computes expressions that have no columns but outer ones.
func (p *Programs) Values() ([]types.Value, error) {
	return lists.TryMap(p.programs, (*eval.Program).Value)
}

// positionsOf returns where each of the wanted columns is in the input.
func positionsOf(wanted, input []plan.Column) ([]int, error) {
	positions := make([]int, len(wanted))
	for i, c := range wanted {
		if positions[i] = plan.Position(input, c.ID); positions[i] < 0 {
			return nil, sqlerr.New(sqlerr.InternalError, "column %s (#%d) is not in the plan's input", c.Name, c.ID)
		}
	}
	return positions, nil
}

// TypesOfExprs returns the expressions' types.
func TypesOfExprs(exprs []plan.Expr) []types.Type { return lists.Map(exprs, plan.Expr.Type) }
