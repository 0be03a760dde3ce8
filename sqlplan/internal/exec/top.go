package exec

import (
	"math"
	"sync/atomic"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// sort keeps the input's order among ties. If limit is not nil, each run reads there how many rows are
// wanted, holds little more than those, and stores in cutoff the first key of the last one so far.
func (b *Builder) sort(n *plan.Sort, limit *int, cutoff *atomic.Pointer[types.Value]) (Operator, error) {
	columns := n.Columns()
	order, err := orderOf(n.Keys, columns)
	if err != nil {
		return nil, err
	}
	input, err := b.Build(n.Input)
	if err != nil {
		return nil, err
	}
	return OperatorFunc(func(sinks []Sink) error {
		top := topRows{query: b.Query, columns: columns, order: order, limit: math.MaxInt, rows: NewBatch(columns), memory: b.NewMemory(), cutoff: cutoff}
		cutoff.Store(nil)
		defer top.memory.Release()
		if limit != nil {
			top.limit = max(*limit, 1)
		}
		if err := input.Run([]Sink{top.add}); err != nil {
			return err
		}
		return b.emitSorted(top.rows, order, top.limit, sinks[0])
	}), nil
}

// topRows holds a superset of the first limit rows seen so far.
type topRows struct {
	query   *Query
	columns []plan.Column
	order   []orderKey
	limit   int
	rows    *vector.Batch
	// Once trimmed, rows starts with limit rows in order, and a later row must beat the last of them.
	trimmed bool
	// cutoff tells other goroutines that last row's first key.
	cutoff   *atomic.Pointer[types.Value]
	memory   *Memory
	better   []int32
	gatherer Gatherer
}

func (t *topRows) add(batch *vector.Batch) error {
	if !t.trimmed {
		return t.keep(batch)
	}
	t.better = t.better[:0]
	for row := range batch.Len {
		if compareRows(t.order, batch, row, t.rows, t.limit-1) < 0 {
			t.better = append(t.better, int32(row))
		}
	}
	return t.gatherer.Pass(batch, t.better, t.keep)
}

func (t *topRows) keep(batch *vector.Batch) error {
	if err := t.memory.Grow(BatchBytes(batch)); err != nil {
		return err
	}
	t.rows.AppendRange(batch, 0, batch.Len)
	if (t.rows.Len-vector.BatchRows)/2 < t.limit {
		return nil
	}
	sorted, err := t.query.sortedRows(t.rows, t.order)
	if err != nil {
		return err
	}
	kept := NewBatch(t.columns)
	kept.AppendRows(t.rows, sorted[:t.limit])
	if t.rows, t.trimmed = kept, true; len(t.order) > 0 {
		t.cutoff.Store(new(kept.Cols[t.order[0].position].Value(t.limit - 1)))
	}
	return t.memory.Resize(BatchBytes(kept))
}

func (b *Builder) topN(n *physical.TopN, limit *int) (Operator, error) {
	cutoff := new(atomic.Pointer[types.Value])
	if n.Newest != nil {
		b = b.withFilters(n.Newest, func(f *scanFilters) { f.newest = limit })
	}
	if n.Prunes != nil {
		b = b.withFilters(n.Prunes, func(f *scanFilters) {
			f.newSkipper = func(analyzer *RunAnalyzer) func(*Run) bool {
				return pastCutoff(analyzer.Range(n.Cutoff), n.Keys[0], cutoff)
			}
		})
	}
	return b.sort(&n.Sort, limit, cutoff)
}

// pastCutoff returns a test of whether all of a run's values sort after the cutoff.
func pastCutoff(values Ranger, key plan.SortKey, cutoff *atomic.Pointer[types.Value]) func(*Run) bool {
	return func(run *Run) bool {
		last := cutoff.Load()
		if last == nil || last.IsNull() {
			return false
		}
		r, ok := values(run)
		switch {
		case !ok || r.HasNull && key.NullsFirst:
			return false
		case key.Descending:
			return types.Compare(r.High, *last) < 0
		}
		return types.Compare(r.Low, *last) > 0
	}
}
