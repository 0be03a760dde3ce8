package exec

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// scanner reads the parts of an archive scan, skips the runs that its conditions
// rule out, and filters the rest.
type scanner struct {
	b    *Builder
	node *physical.Scan
	// read are the columns to decode: the output, then those that only conds needs.
	read     []plan.Column
	source   []int
	conds    []plan.Expr
	volatile bool
	filters  scanFilters
	assumed  assumption
	// summarize, if set, is offered each run whose every row the scan would give, on the goroutine
	// that feeds sink number worker. A run that it takes is not decoded.
	summarize summarizeFunc
	workers   []*scanWorker
}

type summarizeFunc func(worker int, run *Run) (taken bool, err error)

func (b *Builder) newScanner(n *physical.Scan, summarize summarizeFunc) (*scanner, error) {
	s := &scanner{b: b, node: n, read: slices.Clip(n.Emit), conds: n.Residual, filters: b.filters[n], summarize: summarize}
	for _, c := range plan.UsedColumns(n.Output, s.conds) {
		if plan.Position(s.read, c.ID) < 0 {
			s.read = append(s.read, c)
		}
	}
	for _, assumed := range b.assumptions {
		if slices.Contains(s.conds, assumed.conds[0]) {
			s.assumed = assumed
		}
	}
	s.volatile = slices.ContainsFunc(s.conds, eval.IsVolatile)
	positions, err := positionsOf(s.read, n.Output)
	if err != nil {
		return nil, err
	}
	s.source = lists.Pick(nil, n.Source, positions)
	return s, s.addWorkers(1)
}

// scanWorker is one goroutine's state.
type scanWorker struct {
	*scanner
	number int
	// filter tests conds, and lean those that are never assumed. Either is nil if there are none.
	filter, lean *eval.Program
	skips        func(*Run) bool
	offered      *Run
	analyzer     *RunAnalyzer
	// predicates has one for each of conds; the first needed of them are those that are never assumed.
	predicates []RunPredicate
	needed     int
	// unsure is false while the summaries show that every row read so far in this part passes.
	unsure   bool
	view     vector.Batch
	gatherer Gatherer
}

func (s *scanner) addWorkers(workers int) (err error) {
	for len(s.workers) < workers {
		w := &scanWorker{scanner: s, number: len(s.workers), unsure: true}
		if w.filter, err = s.compile(s.conds); err != nil {
			return err
		}
		if len(s.assumed.conds) > 0 {
			needed := slices.DeleteFunc(slices.Clone(s.conds), func(cond plan.Expr) bool { return slices.Contains(s.assumed.conds, cond) })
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

func (s *scanner) assumptionHolds() bool { return s.assumed.holds != nil && *s.assumed.holds }

// pass filters a batch of the read columns, and gives sink its output columns.
func (w *scanWorker) pass(batch *vector.Batch, sink Sink) error {
	if err := w.b.Err(); err != nil || batch.Len == 0 {
		return err
	}
	w.view.Cols, w.view.Len = batch.Cols[:len(w.node.Emit)], batch.Len
	filter := w.filter
	if w.assumptionHolds() {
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

func (w *scanWorker) prepareAnalysis() {
	w.analyzer, w.offered = w.b.NewRunAnalyzer(w.node.Scan), &Run{}
	var assumed []RunPredicate
	for _, cond := range w.conds {
		if slices.Contains(w.assumed.conds, cond) {
			assumed = append(assumed, w.analyzer.Condition(cond))
		} else {
			w.predicates = append(w.predicates, w.analyzer.Condition(cond))
		}
	}
	w.needed, w.predicates = len(w.predicates), append(w.predicates, assumed...)
	if w.filters.newSkipper != nil {
		w.skips = w.filters.newSkipper(w.analyzer)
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
	if w.b.FastPaths && reader.HasRuns(part) && (len(w.conds) > 0 || w.summarize != nil || w.filters.newSkipper != nil) {
		if w.analyzer == nil {
			w.prepareAnalysis()
		}
		predicates := w.predicates
		if w.assumptionHolds() {
			predicates = predicates[:w.needed]
		}
		w.unsure = false
		defer func() { w.unsure = true }()
		want = func(offered *archive.Run) bool {
			run := w.offered
			run.MoveTo(offered)
			some, all := passes(predicates, run)
			if !some || takeErr != nil || w.skips != nil && w.skips(run) {
				counts.skipped++
				return false
			}
			w.unsure = w.unsure || !all
			taken := false
			if all && run.Whole && w.summarize != nil {
				if taken, takeErr = w.summarize(w.number, run); taken {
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
	case s.summarize != nil || s.volatile: // these act out of sight of the sink, so must not run ahead of it
		workers = min(workers, len(sinks))
	}
	if err := s.addWorkers(workers); err != nil {
		return err
	}
	readers := make([]archive.Cursor, workers)
	return runParts(scan.Parts(), workers, false, s.node.Emit, sinks, func(worker, part int, sink Sink) error {
		if readers[worker] == nil {
			readers[worker] = scan.NewCursor()
		}
		return s.workers[worker].readPart(readers[worker], part, sink)
	})
}

// keyValues computes a key. It is nil if a part is NULL, and so equals nothing.
func keyValues(key *Programs) ([]types.Value, error) {
	values := make([]types.Value, len(key.programs))
	for i, part := range key.programs {
		var err error
		if values[i], err = part.Value(); err != nil || values[i].IsNull() {
			return nil, err
		}
	}
	return values, nil
}
