package exec

import (
	"errors"
	"sync"

	"lacuna/internal/bug"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// partRunner gives sink the rows of one part, using the state of one worker.
type partRunner func(worker, part int, sink Sink) error

// runParts is an Operator's Run for rows that come in parts. Worker w takes parts
// w, w+workers, and so on, so that each sink gets the same rows every time. Unless eager,
// the other workers of one sink start only once it has taken a batch, since a LIMIT may want no more.
func runParts(parts, workers int, eager bool, columns []plan.Column, sinks []Sink, run partRunner) error {
	if workers = max(min(workers, parts), 1); len(sinks) == 1 && workers > 1 {
		x := &orderedMerge{parts: parts, columns: columns, run: run, queues: make([]chan delivery, workers)}
		return x.runInOrder(sinks[0], eager)
	}
	workers = min(workers, len(sinks))
	return Parallel(workers, func(worker int, stopped func() bool) error {
		for part := worker; part < parts && !stopped(); part += workers {
			if err := run(worker, part, sinks[worker]); err != nil {
				return err
			}
		}
		return nil
	})
}

// aheadBatches is how far a worker may get ahead of an orderedMerge's sink.
const aheadBatches = 32

// orderedMerge gives one sink the parts in order. Workers queue copies of their rows for the caller's goroutine,
// which is itself worker 0 unless the merge is eager. Printing the rows of slices is work enough for one.
type orderedMerge struct {
	parts   int
	columns []plan.Column
	run     partRunner
	queues  []chan delivery
	// spare has room for every batch in existence, so a send never blocks.
	spare chan *vector.Batch
	quit  chan struct{}
}

// delivery is some rows of a part, and whether it ends there, perhaps in an error.
type delivery struct {
	rows *vector.Batch
	ends bool
	err  error
}

func (x *orderedMerge) runInOrder(sink Sink, eager bool) error {
	workers := len(x.queues)
	x.spare, x.quit = make(chan *vector.Batch, workers*(aheadBatches+2)), make(chan struct{})
	var group sync.WaitGroup
	defer group.Wait()
	defer close(x.quit)
	start := sync.OnceFunc(func() {
		for worker := range workers {
			if eager || worker > 0 {
				x.queues[worker] = make(chan delivery, aheadBatches)
				group.Go(func() { x.runAhead(worker) })
			}
		}
	})
	if eager {
		start()
	}
	own := func(batch *vector.Batch) error {
		err := sink(batch)
		if err == nil {
			start()
		}
		return err
	}
	for part := range x.parts {
		var err error
		if worker := part % workers; worker == 0 && !eager {
			err = x.run(0, part, own)
		} else {
			start()
			err = x.receive(worker, sink)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *orderedMerge) receive(worker int, sink Sink) error {
	for {
		next := <-x.queues[worker]
		if next.rows != nil {
			if err := sink(next.rows); err != nil {
				return err
			}
			x.spare <- next.rows
		}
		if next.ends {
			return next.err
		}
	}
}

var errAbandoned = errors.New("rows no longer wanted")

func (x *orderedMerge) runAhead(worker int) {
	var next delivery
	send := func() error {
		select {
		case <-x.quit:
			return errAbandoned
		default:
		}
		select {
		case <-x.quit:
			return errAbandoned
		case x.queues[worker] <- next:
			next = delivery{}
			return nil
		}
	}
	gather := func(batch *vector.Batch) error {
		if next.rows == nil {
			select {
			case next.rows = <-x.spare:
				next.rows.Reset()
			default:
				next.rows = NewBatch(x.columns)
			}
		}
		if next.rows.AppendRange(batch, 0, batch.Len); next.rows.Len < vector.BatchRows/2 {
			return nil
		}
		return send()
	}
	run := func(part int) (err error) {
		defer bug.RecoverTo(&err)
		return x.run(worker, part, gather)
	}
	for part := worker; part < x.parts; part += len(x.queues) {
		err := run(part)
		if next.ends, next.err = true, err; send() != nil || err != nil {
			return
		}
	}
}
