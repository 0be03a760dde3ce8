package exec

import (
	"errors"
	"sync"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

func (b *Builder) scan(n *plan.Scan, output []plan.Column) (Operator, error) {
	if n.Relation.Kind == catalog.KindStream {
		return b.newStreamScan(n, output)
	}
	return b.newTableScan(n, output)
}

// scanner reads the parts of an archive scan, skips the runs that its conditions
// rule out, and filters the rest.
type scanner struct {
	b    *Builder
	node *plan.Scan
	// read are the columns to decode: the output, then those that only conds needs.
	read, output []plan.Column
	source       []int
	conds        []plan.Expr
	advice       []plan.Expr
	// takeRun, if set, is offered each run whose every row would be output.
	takeRun func(worker int, run *archive.Run) (bool, error)
	workers []*scanWorker
}

func (b *Builder) newScanner(n *plan.Scan, output []plan.Column, conds []plan.Expr) (*scanner, error) {
	s := &scanner{b: b, node: n, output: output, read: output[:len(output):len(output)], conds: conds}
	for _, c := range usedColumns(n.Output, conds) {
		if plan.Position(s.read, c.ID) < 0 {
			s.read = append(s.read, c)
		}
	}
	positions, err := positionsOf(s.read, n.Output)
	if err != nil {
		return nil, err
	}
	s.source = pick(nil, n.Source, positions)
	return s, s.hire(1)
}

// scanWorker is one goroutine's state.
type scanWorker struct {
	*scanner
	number int
	filter *eval.Program
	judge  *RunJudge
	// unsure is false while the summaries show that every row read so far in this part passes.
	unsure   bool
	view     vector.Batch
	gatherer Gatherer
}

func (s *scanner) hire(workers int) (err error) {
	for len(s.workers) < workers {
		w := &scanWorker{scanner: s, number: len(s.workers), unsure: true}
		if len(s.conds) > 0 {
			if w.filter, err = s.b.Compile(allOf(s.conds), s.read); err != nil {
				return err
			}
		}
		s.workers = append(s.workers, w)
	}
	return nil
}

// pass filters a batch of the read columns, and gives sink its output columns.
func (w *scanWorker) pass(batch *vector.Batch, sink Sink) error {
	if err := w.b.Err(); err != nil || batch.Len == 0 {
		return err
	}
	w.view.Cols, w.view.Len = batch.Cols[:len(w.output)], batch.Len
	if w.filter == nil || !w.unsure {
		return sink(&w.view)
	}
	rows, err := w.filter.Select(batch)
	if err != nil {
		return err
	}
	return w.gatherer.Pass(&w.view, rows, sink)
}

func (w *scanWorker) readPart(reader *archive.Reader, part int, sink Sink) error {
	if err := w.b.Err(); err != nil {
		return err
	}
	var (
		want    func(*archive.Run) bool
		takeErr error
		counts  runCounts
	)
	if w.b.FastPaths && (len(w.conds)+len(w.advice) > 0 || w.takeRun != nil) {
		if w.judge == nil {
			w.judge = w.b.NewRunJudge(w.node)
			w.judge.require(w.conds, w.advice)
		}
		w.unsure = false
		defer func() { w.unsure = true }()
		want = func(run *archive.Run) bool {
			some, all := w.judge.passes(run)
			if !some || takeErr != nil {
				counts.skipped++
				return false
			}
			w.unsure = w.unsure || !all
			taken := false
			if all && run.Whole && w.takeRun != nil {
				if taken, takeErr = w.takeRun(w.number, run); taken {
					counts.summarized++
				}
			}
			return !taken
		}
	}
	err := reader.Read(part, want, func(batch *vector.Batch) error { return w.pass(batch, sink) })
	w.b.countRuns(w.node, counts)
	if err != nil {
		return err
	}
	return takeErr
}

// parallelRows is the fewest rows for which starting workers pays.
const parallelRows = 16 * vector.BatchRows

// run deals the parts round the sinks, so that each gets the same rows every time.
func (s *scanner) run(scan *archive.Scan, sinks []Sink) error {
	workers := min(s.b.Parallelism(), scan.Parts())
	if scan.Rows() < parallelRows {
		workers = min(workers, 1)
	}
	if len(sinks) == 1 && workers > 1 && s.takeRun == nil && !eval.IsVolatile(&plan.And{Terms: s.conds}) {
		return s.runInOrder(scan, workers, sinks[0])
	}
	if workers = min(workers, len(sinks)); workers == 0 {
		return nil
	}
	if err := s.hire(workers); err != nil {
		return err
	}
	return Parallel(workers, func(worker int, stopped func() bool) error {
		reader := scan.NewReader()
		for part := worker; part < scan.Parts() && !stopped(); part += workers {
			if err := s.workers[worker].readPart(reader, part, sinks[worker]); err != nil {
				return err
			}
		}
		return nil
	})
}

// aheadBatches is how far a worker may read ahead of an ordered scan's sink.
const aheadBatches = 32

// delivery is some rows of a part, and whether it ends there, perhaps in an error.
type delivery struct {
	rows *vector.Batch
	ends bool
	err  error
}

// runInOrder reads every workers-th part on this goroutine, while the other
// workers read the parts between and queue their rows. They start only after
// the first batch has been taken, since a LIMIT may want no more.
func (s *scanner) runInOrder(scan *archive.Scan, workers int, sink Sink) error {
	if err := s.hire(workers); err != nil {
		return err
	}
	var (
		queues = make([]chan delivery, workers)
		spare  = make(chan *vector.Batch, workers*(aheadBatches+2))
		quit   = make(chan struct{})
		group  sync.WaitGroup
	)
	defer group.Wait()
	defer close(quit)
	start := sync.OnceFunc(func() {
		for worker := 1; worker < workers; worker++ {
			queues[worker] = make(chan delivery, aheadBatches)
			group.Go(func() { s.workers[worker].readAhead(scan, workers, queues[worker], spare, quit) })
		}
	})
	reader := scan.NewReader()
	for part := range scan.Parts() {
		if part%workers == 0 {
			err := s.workers[0].readPart(reader, part, func(batch *vector.Batch) error {
				err := sink(batch)
				if err == nil {
					start()
				}
				return err
			})
			if err != nil {
				return err
			}
			start()
			continue
		}
		for next := (delivery{}); !next.ends; {
			if next = <-queues[part%workers]; next.rows != nil {
				if err := sink(next.rows); err != nil {
					return err
				}
				spare <- next.rows
			}
			if next.err != nil {
				return next.err
			}
		}
	}
	return nil
}

var errAbandoned = errors.New("scan abandoned")

func (w *scanWorker) readAhead(scan *archive.Scan, stride int, queue chan<- delivery, spare <-chan *vector.Batch, quit <-chan struct{}) {
	var next delivery
	send := func() error {
		select {
		case queue <- next:
			next = delivery{}
			return nil
		case <-quit:
			return errAbandoned
		}
	}
	gather := func(batch *vector.Batch) error {
		if next.rows == nil {
			select {
			case next.rows = <-spare:
				next.rows.Reset()
			default:
				next.rows = NewBatch(w.output)
			}
		}
		if next.rows.AppendRange(batch, 0, batch.Len); next.rows.Len < vector.BatchRows/2 {
			return nil
		}
		return send()
	}
	var reader *archive.Reader
	read := func(part int) (err error) {
		defer recoverTo(&err)
		if reader == nil {
			reader = scan.NewReader()
		}
		return w.readPart(reader, part, gather)
	}
	for part := w.number; part < scan.Parts(); part += stride {
		err := read(part)
		if next.ends, next.err = true, err; send() != nil || err != nil {
			return
		}
	}
}
