package exec

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// hashAggregate gives each worker an Aggregator, and merges them in order.
type hashAggregate struct {
	b     *Builder
	node  *plan.Aggregate
	input Operator
	// workers has an entry for each worker; all but the first are made on demand.
	workers []*Aggregator
}

func (b *Builder) aggregate(n *plan.Aggregate) (_ Operator, err error) {
	a := &hashAggregate{b: b, node: n, workers: make([]*Aggregator, b.Parallelism())}
	inOrder := func(call plan.AggregateCall) bool {
		return keepsArguments(call.Func) && len(call.OrderBy) == 0 && !call.Distinct
	}
	if slices.ContainsFunc(n.Calls, inOrder) {
		a.workers = a.workers[:1]
	}
	if _, err := a.worker(0); err != nil {
		return nil, err
	}
	a.input, err = b.Build(n.Input)
	return a, err
}

func (a *hashAggregate) worker(i int) (_ *Aggregator, err error) {
	if a.workers[i] == nil {
		a.workers[i], err = a.b.NewAggregator(a.node.Input.Columns(), a.node.Keys, a.node.Calls)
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

func (a *hashAggregate) reset() {
	for _, worker := range a.workers {
		if worker != nil {
			worker.Reset()
		}
	}
}
