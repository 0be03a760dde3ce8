package threeval

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/labeljson"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/streamview"
)

// The values of answer_class.
const (
	certain    = "certain"
	candidate  = "candidate"
	impossible = "impossible"
)

// Labeller is a label that has been built.
type Labeller struct {
	b   *builder
	run *labelling
	// Rows gives the labelled rows of all channels, which must then go through Finish.
	Rows exec.Operator
}

// Build returns a label's operator. Window is nil, unless another node has worked it out.
func Build(plain *exec.Builder, n *physical.Label, window *streamview.Window) (exec.Operator, error) {
	l, err := NewLabeller(plain, n, window)
	switch {
	case err != nil:
		return nil, err
	case n.Sliced:
		return l.Finish(l.sliced(plain)), nil
	}
	return l.Finish(l.Rows), nil
}

// NewLabeller is the first half of Build, for a caller that computes the rows in partitions.
func NewLabeller(plain *exec.Builder, n *physical.Label, window *streamview.Window) (*Labeller, error) {
	tolerant := plain.Tolerant()
	b := &builder{Builder: tolerant, state: newState(n, tolerant, window), outer: map[plan.ColumnID]*nullsem.Value{}, inexact: plan.ColumnSet{}}
	b.state.views.Select = b.selectTimes
	run := &labelling{builder: b, json: labeljson.New(b.Env, n.BoundNames, n.Input.Columns(), !b.FastPaths), memory: b.NewMemory()}
	if n.Outermost && n.Answers == plan.AnswersPossible {
		run.repeats = b.newCertainRows(n.Input.Columns()[:n.Visible], run.memory)
	}
	if _, merges := n.Merges[n.Printed]; merges || plain.InSlice() {
		b.state.printer = run
	}
	rows, err := b.buildTop(n.Input)
	if err != nil {
		return nil, err
	}
	for _, notice := range n.Notices {
		b.Notice(notice)
	}
	batch := exec.NewBatch(n.Columns())
	return &Labeller{b: b, run: run, Rows: exec.OperatorFunc(func(sinks []exec.Sink) error {
		b.state.runs++
		count, offset, err := b.LimitValues(n.Count, n.Offset)
		if err != nil {
			return err
		}
		// One more than is read, so that the cut is noticed.
		run.most = nullsem.Exactly(count).Plus(nullsem.Exactly(offset)).Plus(nullsem.Exactly(1)).Max
		run.out = &writer{query: b.Query, batch: batch, sink: sinks[0], emit: run.lister}
		defer run.reset()
		return run.label(rows)
	})}, nil
}

// maxDeferred is how many doubtful rows wait so that sure rows come first.
const maxDeferred = 256

// labelling runs a Label, and keeps its buffers from run to run.
type labelling struct {
	*builder
	json   *labeljson.Printer
	memory *exec.Memory
	// most is how many like rows, or slots at either end of a gap, are worth printing.
	most int64
	out  *writer
	// lister, if set, takes the rows that have unknowns, which are then not printed.
	lister rowSink

	deferred []answer
	// exact holds the candidates with exact values, which may turn out to repeat a certain row.
	exact   []answer
	repeats *certainRows
	labels  [3]*vector.Vector
	printed []types.Value
	// narrowed has the bounds of the values of the row that is being judged.
	narrowed []nullsem.Bounds
	// singles holds the values of the candidates that promote compares, and equal numbers them.
	singles *vector.Batch
	equal   *exec.GroupTable
}

// answer is a doubtful row, ready to print.
type answer struct {
	nullsem.Row
	// bounds is its value_bounds.
	bounds types.Value
	class  string
}

func (l *labelling) reset() {
	l.out.batch.Reset()
	l.memory.Release()
	if l.deferred, l.exact = l.deferred[:0], l.exact[:0]; l.repeats != nil {
		l.repeats.reset()
	}
}

func (l *labelling) label(rows source) error {
	if err := rows.open(l.take); err != nil {
		return err
	}
	if l.repeats != nil && rows.upfront {
		if err := l.repeats.watchOnly(l.exact, maxWatched); err != nil {
			return err
		}
	}
	if err := rows.op.Run([]exec.Sink{l.printSure}); err != nil {
		return err
	}
	candidates, err := l.promote(l.exact)
	if err != nil {
		return err
	}
	if l.repeats != nil && len(candidates) > 0 {
		if err := l.repeats.settle(candidates); err != nil {
			return err
		}
	}
	for _, answers := range [][]answer{l.deferred, candidates} {
		if err := l.printAll(answers); err != nil {
			return err
		}
	}
	return l.out.flush()
}

func (l *labelling) printSure(batch *vector.Batch) error {
	if l.repeats != nil {
		if err := l.repeats.add(batch); err != nil {
			return err
		}
	}
	if l.labels[0] == nil || l.labels[0].Len() < batch.Len {
		l.labels[0] = &vector.Vector{Type: types.Text, Strings: slices.Repeat([]string{certain}, batch.Len)}
		l.labels[1] = &vector.Vector{Type: types.JSONB, Objects: make([]types.Object, batch.Len), Nulls: slices.Repeat([]bool{true}, batch.Len)}
		l.labels[2] = &vector.Vector{Type: types.Bool, Ints: make([]int64, batch.Len*min(1, len(l.state.Flags)))}
	}
	class, null := l.labels[0].Slice(0, batch.Len), l.labels[1].Slice(0, batch.Len)
	if l.state.Answers == plan.AnswersWithImpossible {
		for i := range batch.Len {
			if class.Strings[i] = impossible; batch.Cols[len(batch.Cols)-1].Value(i).Bool() {
				class.Strings[i] = certain
			}
		}
	}
	columns := append(slices.Clip(batch.Cols), class, null, null)
	for range l.state.Flags {
		columns = append(columns, l.labels[2].Slice(0, batch.Len))
	}
	return l.out.rows(&vector.Batch{Cols: columns, Len: batch.Len})
}

// take judges a doubtful row. Its first Copies.Min copies may be certain; any more are candidates.
func (l *labelling) take(row nullsem.Row) error {
	class := candidate
	if l.state.Answers == plan.AnswersWithImpossible {
		cond := row.Values[len(row.Values)-1]
		if possible, ok := row.Where(cond); ok {
			if err := l.takeFailing(row, cond); err != nil {
				return err
			}
			row = possible
		} else {
			class = impossible
		}
	}
	if row.Present = nullsem.Decide(row.Present); !row.Present.MayBeTrue() {
		return nil
	}
	a := l.narrow(row, class)
	sure := int64(0)
	if class == candidate && row.Present.MustBeTrue() && l.mayBeCertain(a.Values[:l.state.Visible]) {
		sure = row.Copies.Min
	}
	if sure > 0 {
		first := a
		first.class, first.Copies = certain, nullsem.Exactly(sure)
		if err := l.hold(first); err != nil {
			return err
		}
		a.Copies = row.Copies.Minus(first.Copies)
	}
	if a.Copies.Max == 0 {
		return nil
	}
	return l.hold(a)
}

// mayBeCertain reports whether a row that every world has can be called certain, with these
// values. The two ANSWERS clauses ask only whether it exists, and print NULL for what is unknown.
func (l *labelling) mayBeCertain(visible []nullsem.Value) bool {
	switch l.state.Answers {
	case plan.AnswersCertain, plan.AnswersByPresence:
		return true
	case plan.AnswersWithImpossible:
		return !l.state.Fills || !slices.ContainsFunc(visible, nullsem.Value.IsEstimated)
	}
	return !slices.ContainsFunc(visible, func(v nullsem.Value) bool { return v.IsEstimated() || v.IsLost() })
}

// narrow works out each value's bounds over the worlds that have the row.
func (l *labelling) narrow(row nullsem.Row, class string) answer {
	l.narrowed = lists.Sized(l.narrowed, len(row.Values))
	a := answer{Row: row.Pinned(len(row.Values), l.narrowed), class: class}
	if l.state.WantsBounds && !nullsem.AllExact(a.Values) {
		a.bounds = l.json.Bounds(func(at int) (nullsem.Bounds, bool) {
			return l.narrowed[at], !a.Values[at].IsExact() && !a.Values[at].IsSeries()
		})
	}
	return a
}

func (a answer) showsUnknown(visible int) bool {
	return slices.ContainsFunc(a.Values[:visible], func(v nullsem.Value) bool { return !v.IsExact() && (!v.IsSeries() || v.IsRough()) })
}

func (l *labelling) hold(a answer) error {
	exact := !a.showsUnknown(l.state.Visible)
	switch {
	case a.class == candidate && exact:
		l.exact = append(doubling(l.exact), a)
		return l.memory.Grow(rowBytes(len(a.Values)))
	case a.class == certain && exact && l.repeats != nil:
		if err := l.repeats.addRow(a.Row); err != nil {
			return err
		}
	}
	if l.deferred = append(l.deferred, a); len(l.deferred) < maxDeferred {
		return nil
	}
	defer func() { l.deferred = l.deferred[:0] }()
	return l.printAll(l.deferred)
}

// promote makes certain as many of each set of equal candidates as every world has:
// the two rows of an outer join that matches in some worlds, say. It returns the others.
func (l *labelling) promote(candidates []answer) ([]answer, error) {
	if len(candidates) < 2 {
		return candidates, nil
	}
	if l.equal == nil {
		columns := l.state.Input.Columns()
		l.singles, l.equal = exec.NewBatch(columns), exec.NewGroupTable(plan.TypesOf(columns))
	}
	defer l.singles.Reset()
	defer l.equal.Reset()
	isSingle := func(a *answer) bool { return a.IsSingle() && nullsem.AllExact(a.Values) }
	for i := range candidates {
		if a := &candidates[i]; isSingle(a) {
			l.printed = nullsem.ShownValues(a.Values, l.printed)
			l.singles.AppendRow(l.printed)
		}
	}
	places := l.equal.Insert(l.singles)
	if len(places) == 0 || l.equal.Len() == len(candidates) {
		return candidates, nil
	}
	rest, sets := make([]answer, 0, len(candidates)), make([][]answer, l.equal.Len())
	for i := range candidates {
		if a := &candidates[i]; isSingle(a) {
			sets[places[0]], places = append(sets[places[0]], *a), places[1:]
		} else {
			rest = append(rest, *a)
		}
	}
	for _, set := range sets {
		if len(set) > 1 {
			var present nullsem.Input
			promoted := set[0]
			for _, a := range set {
				present.Add(a.Row, nullsem.True)
				promoted.Blame = promoted.Blame.Union(a.Blame)
			}
			if least := nullsem.Narrow(present.Unestimated(nullsem.CountRule), nullsem.True).Low.Int(); least > 0 {
				promoted.class, promoted.Copies, set = certain, nullsem.Exactly(least), set[least:]
				if err := l.hold(promoted); err != nil {
					return nil, err
				}
			}
		}
		rest = append(rest, set...)
	}
	return rest, nil
}
