package exec

import (
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// hashAggregate gives each worker an Aggregator, and merges them in order.
type hashAggregate struct {
	b     *Builder
	node  *physical.Aggregate
	input Operator
	// workers has an entry for each worker; all but the first are made on demand.
	workers []*Aggregator
	// summarizers has one too, which is nil until the worker is offered a run.
	summarizers []*summarizer
	spilled     spilledGroups
}

func (b *Builder) hashAggregate(n *physical.Aggregate) (_ Operator, err error) {
	a := &hashAggregate{b: b, node: n, workers: make([]*Aggregator, b.Parallelism())}
	if n.Serial {
		a.workers = a.workers[:1]
	}
	if _, err := a.worker(0); err != nil {
		return nil, err
	}
	if a.summarizers = make([]*summarizer, len(a.workers)); n.Summaries == nil {
		a.input, err = b.Build(n.Input)
	} else {
		a.input, err = a.decodedRows(n.Input)
	}
	return a, err
}

// decodedRows builds the input, which is projections of a scan, for the rows of the runs that no summary answers.
func (a *hashAggregate) decodedRows(node plan.Node) (op Operator, err error) {
	if n, ok := node.(*plan.Project); !ok {
		op, err = a.b.newStreamScan(a.node.Summaries.Scan, a.summarize)
	} else if op, err = a.decodedRows(n.Input); err == nil {
		op, err = a.b.project(op, n)
	}
	return a.b.profiled(node, op), err
}

func (a *hashAggregate) summarize(worker int, run *Run) (taken bool, err error) {
	if a.summarizers[worker] == nil {
		aggregator, err := a.worker(worker)
		if err != nil {
			return false, err
		}
		a.summarizers[worker] = a.b.newSummarizer(aggregator, a.node.Summaries)
	}
	return a.summarizers[worker].take(run)
}

func (a *hashAggregate) worker(i int) (_ *Aggregator, err error) {
	if a.workers[i] == nil {
		a.workers[i], err = a.b.newAggregator(a.node.Input.Columns(), a.node.Keys, a.node.Calls, &a.spilled)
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
				err = a.summarizers[i].flush()
			}
			if err == nil {
				err = worker.Add(batch)
			}
			return err
		}
	}
	if err := a.input.Run(feeds); err != nil {
		return err
	}
	for _, summarizer := range a.summarizers {
		if err := summarizer.flush(); err != nil {
			return err
		}
	}
	total := a.workers[0]
	for _, partial := range a.workers[1:] {
		if partial == nil {
			continue
		}
		if err := total.Merge(partial); err != nil {
			return err
		}
	}
	return total.Emit(sinks[0])
}

// reset readies the workers for another run.
func (a *hashAggregate) reset() {
	a.spilled.close()
	for i, worker := range a.workers {
		if worker != nil {
			worker.Reset()
		}
		if a.summarizers[i] != nil {
			a.summarizers[i].reset()
		}
	}
}
