package exec

import (
	"slices"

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
	volatile     bool
	hints        ScanHints
	workers      []*scanWorker
}

func (b *Builder) newScanner(n *plan.Scan, output []plan.Column, conds []plan.Expr) (*scanner, error) {
	s := &scanner{b: b, node: n, output: output, read: output[:len(output):len(output)], conds: conds, hints: b.hints[n]}
	for _, c := range usedColumns(n.Output, conds) {
		if plan.Position(s.read, c.ID) < 0 {
			s.read = append(s.read, c)
		}
	}
	s.volatile = slices.ContainsFunc(conds, eval.IsVolatile)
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
	// filter tests conds, and lean those that are never redundant. Either is nil if there are none.
	filter, lean *eval.Program
	skips        func(*Run) bool
	offered      *Run
	judge        *RunJudge
	// verdicts judges conds; the first needed of them are those that are never redundant.
	verdicts []Verdict
	needed   int
	// unsure is false while the summaries show that every row read so far in this part passes.
	unsure   bool
	view     vector.Batch
	gatherer Gatherer
}

func (s *scanner) hire(workers int) (err error) {
	for len(s.workers) < workers {
		w := &scanWorker{scanner: s, number: len(s.workers), unsure: true}
		if w.filter, err = s.compile(s.conds); err != nil {
			return err
		}
		if len(s.hints.Redundant) > 0 {
			needed := slices.DeleteFunc(slices.Clone(s.conds), func(cond plan.Expr) bool { return slices.Contains(s.hints.Redundant, cond) })
			if w.lean, err = s.compile(needed); err != nil {
				return err
			}
		}
		s.workers = append(s.workers, w)
	}
	return nil
}

func (s *scanner) compile(conds []plan.Expr) (*eval.Program, error) {
	if len(conds) == 0 {
		return nil, nil
	}
	return s.b.Compile(plan.AllOf(conds), s.read)
}

func (s *scanner) hasRedundant() bool { return s.hints.AreRedundant != nil && *s.hints.AreRedundant }

// pass filters a batch of the read columns, and gives sink its output columns.
func (w *scanWorker) pass(batch *vector.Batch, sink Sink) error {
	if err := w.b.Err(); err != nil || batch.Len == 0 {
		return err
	}
	w.view.Cols, w.view.Len = batch.Cols[:len(w.output)], batch.Len
	filter := w.filter
	if w.hasRedundant() {
		filter = w.lean
	}
	if filter == nil || !w.unsure {
		return sink(&w.view)
	}
	rows, err := filter.Select(batch)
	if err != nil {
		return err
	}
	return w.gatherer.Pass(&w.view, rows, sink)
}

func (w *scanWorker) prepareJudge() {
	w.judge, w.offered = w.b.NewRunJudge(w.node), &Run{}
	var redundant []Verdict
	for _, cond := range w.conds {
		if slices.Contains(w.hints.Redundant, cond) {
			redundant = append(redundant, w.judge.Condition(cond))
		} else {
			w.verdicts = append(w.verdicts, w.judge.Condition(cond))
		}
	}
	w.needed, w.verdicts = len(w.verdicts), append(w.verdicts, redundant...)
	if w.hints.newSkipper != nil {
		w.skips = w.hints.newSkipper(w.judge)
	}
}

func (w *scanWorker) readPart(reader archive.Cursor, part int, sink Sink) error {
	if err := w.b.Err(); err != nil {
		return err
	}
	var (
		want    func(*archive.Run) bool
		takeErr error
		counts  runCounts
	)
	if w.b.FastPaths && reader.HasRuns(part) && (len(w.conds) > 0 || w.hints.TakeRun != nil || w.hints.newSkipper != nil) {
		if w.judge == nil {
			w.prepareJudge()
		}
		verdicts := w.verdicts
		if w.hasRedundant() {
			verdicts = verdicts[:w.needed]
		}
		w.unsure = false
		defer func() { w.unsure = true }()
		want = func(offered *archive.Run) bool {
			run := w.offered
			run.moveTo(offered)
			some, all := passes(verdicts, run)
			if !some || takeErr != nil || w.skips != nil && w.skips(run) {
				counts.skipped++
				return false
			}
			w.unsure = w.unsure || !all
			taken := false
			if all && run.Whole && w.hints.TakeRun != nil {
				if taken, takeErr = w.hints.TakeRun(w.number, run); taken {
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

func (s *scanner) run(scan archive.Scan, sinks []Sink) error {
	workers := s.b.Parallelism()
	switch {
	case scan.Rows() < parallelRows:
		workers = 1
	case s.hints.TakeRun != nil || s.volatile: // these act out of sight of the sink, so must not run ahead of it
		workers = min(workers, len(sinks))
	}
	if err := s.hire(workers); err != nil {
		return err
	}
	readers := make([]archive.Cursor, workers)
	return runParts(scan.Parts(), workers, s.output, sinks, func(worker, part int, sink Sink) error {
		if readers[worker] == nil {
			readers[worker] = scan.NewCursor()
		}
		return s.workers[worker].readPart(readers[worker], part, sink)
	})
}
