package exec

import (
	"math"
	"sync/atomic"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Sort returns an operator that orders the rows of input, which has the given
// columns, and keeps its order among ties. If limit is not nil, each run reads
// there how many rows are wanted, and holds little more than those.
func (b *Builder) Sort(input Operator, columns []plan.Column, keys []plan.SortKey, limit *int) (Operator, error) {
	return b.sort(input, columns, keys, limit, new(atomic.Pointer[types.Value]))
}

func (b *Builder) sort(input Operator, columns []plan.Column, keys []plan.SortKey, limit *int, cutoff *atomic.Pointer[types.Value]) (Operator, error) {
	order, err := orderOf(keys, columns)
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

// topSort builds a sort of which only the first *limit rows are wanted. A stream's
// scan just below skips the runs that lie wholly after the last row so far.
func (b *Builder) topSort(n *plan.Sort, limit *int) (Operator, error) {
	below, cutoff := b.newestFirst(n, nil, limit), new(atomic.Pointer[types.Value])
	if scan, lower := StreamBelow(n.Input); scan != nil && len(n.Keys) > 0 {
		key := n.Keys[0]
		below = below.Hint(scan, func(h *ScanHints) {
			h.newSkipper = func(judge *RunJudge) func(*Run) bool {
				values := judge.Range(lower(key.Column.Ref()))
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
		})
	}
	return below.over(n.Input, func(input Operator) (Operator, error) { return b.sort(input, n.Columns(), n.Keys, limit, cutoff) })
}
