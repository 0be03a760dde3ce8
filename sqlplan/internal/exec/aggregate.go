package exec

import (
	"cmp"
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// hashAggregate gives each worker an Aggregator, and merges them in order.
type hashAggregate struct {
	b     *Builder
	node  *plan.Aggregate
	input Operator
	// columns are those of the input's batches.
	columns []plan.Column
	// workers has an entry for each worker; all but the first are made on demand.
	workers []*Aggregator
}

func (b *Builder) aggregate(n *plan.Aggregate) (Operator, error) {
	// Slices pay when a channel has many groups, or its groups hold their rows.
	var side *slicedSide
	large := slices.ContainsFunc(n.Calls, func(call plan.AggregateCall) bool { return call.Distinct || call.Func.KeepsRows() })
	for _, key := range n.Keys {
		found := sideOf(n.Input, key.Ref())
		side, large = cmp.Or(side, found), large || found == nil
	}
	if !large {
		return b.hashAggregate(n)
	}
	return b.sliced(n.Columns(), groupedSliceRows, func(b *Builder) (Operator, error) { return b.hashAggregate(n) }, side)
}

func (b *Builder) hashAggregate(n *plan.Aggregate) (_ Operator, err error) {
	a := &hashAggregate{b: b, node: n, workers: make([]*Aggregator, b.Parallelism())}
	inOrder := func(call plan.AggregateCall) bool {
		return call.Func.KeepsRows() && len(call.OrderBy) == 0 && !call.Distinct
	}
	if slices.ContainsFunc(n.Calls, inOrder) {
		a.workers = a.workers[:1]
	}
	a.columns = narrowedColumns(n.Input, usedBy(n))
	if _, err := a.worker(0); err != nil {
		return nil, err
	}
	a.input, err = a.takeRuns().buildNarrowed(n.Input, a.columns)
	return a, err
}

// usedBy returns what an aggregate computes of each row.
func usedBy(n *plan.Aggregate) []plan.Expr {
	used := plan.Refs(n.Keys)
	for _, call := range n.Calls {
		if used = append(used, inputsOf(&call)...); call.Filter != nil {
			used = append(used, call.Filter)
		}
	}
	return used
}

// takeRuns returns a builder under which a stream's scan just below offers its runs' summaries.
func (a *hashAggregate) takeRuns() *Builder {
	scan, lower := StreamBelow(a.node.Input)
	if scan == nil || !a.b.FastPaths {
		return a.b
	}
	takers := make([]*runTaker, len(a.workers))
	if takers[0] = a.b.newRunTaker(a.workers[0], a.node.Keys, scan, lower); takers[0] == nil {
		return a.b
	}
	return a.b.Hint(scan, func(h *ScanHints) {
		h.TakeRun = func(worker int, run *Run) (bool, error) {
			if takers[worker] == nil {
				aggregator, err := a.worker(worker)
				if err != nil {
					return false, err
				}
				takers[worker] = a.b.newRunTaker(aggregator, a.node.Keys, scan, lower)
			}
			return takers[worker].take(run)
		}
	})
}

func (a *hashAggregate) worker(i int) (_ *Aggregator, err error) {
	if a.workers[i] == nil {
		a.workers[i], err = a.b.NewAggregator(a.columns, a.node.Keys, a.node.Calls)
	}
	return a.workers[i], err
}

// Run implements Operator.
func (a *hashAggregate) Run(sinks []Sink) error {
	defer a.reset()
	feeds := make([]Sink, len(a.workers))
	for i := range feeds {
		feeds[i] = func(batch *vector.Batch) error {
			worker, err := a.worker(i)
			if err == nil {
				_, err = worker.Add(batch)
			}
			return err
		}
	}
	if err := a.input.Run(feeds); err != nil {
		return err
	}
	total := a.workers[0]
	for _, partial := range a.workers[1:] {
		if partial == nil {
			continue
		}
		if _, err := total.Merge(partial); err != nil {
			return err
		}
	}
	if err := total.Finish(); err != nil {
		return err
	}
	return total.Emit(sinks[0])
}

// reset readies the workers for another run. If none is likely, it lets go of their memory.
func (a *hashAggregate) reset() {
	for _, worker := range a.workers {
		if worker == nil {
			continue
		}
		if !a.b.repeats() {
			worker.groups = NewGroupTable(TypesOf(a.node.Keys))
		}
		worker.Reset()
	}
}
