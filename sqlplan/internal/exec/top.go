package exec

import (
	"cmp"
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
	all, stop := b.newExternalSort(plan.TypesOf(columns), order), NewStop()
	return OperatorFunc(func(sinks []Sink) error {
		defer all.reset()
		top := topRows{externalSort: all, limit: math.MaxInt, cutoff: cutoff}
		cutoff.Store(nil)
		if limit != nil {
			top.limit = max(*limit, 1)
		}
		if err := input.Run([]Sink{top.add}); err != nil {
			return err
		}
		return RunUntil(OperatorFunc(func(sinks []Sink) error { return all.each(sinks[0]) }), stop, func(batch *vector.Batch) error {
			if top.limit -= batch.Len; top.limit > 0 {
				return sinks[0](batch)
			}
			return cmp.Or(sinks[0](batch.Slice(0, batch.Len+top.limit)), stop)
		})
	}), nil
}

// topRows sorts a superset of the first limit rows seen so far.
type topRows struct {
	*externalSort
	limit int
	// last, if set, is a row that has limit-1 before it, and that a later row must beat.
	last *vector.Batch
	// cutoff tells other goroutines its first key.
	cutoff   *atomic.Pointer[types.Value]
	better   []int32
	gatherer Gatherer
}

func (t *topRows) add(batch *vector.Batch) error {
	if t.last == nil {
		return t.keep(batch)
	}
	t.better = t.better[:0]
	for row := range batch.Len {
		if compareRows(t.order, batch, row, t.last, 0) < 0 {
			t.better = append(t.better, int32(row))
		}
	}
	return t.gatherer.Pass(batch, t.better, t.keep)
}

func (t *topRows) keep(batch *vector.Batch) error {
	t.hold(batch)
	switch fits, err := t.fits(); {
	case err != nil, fits && (t.rows.Len-vector.BatchRows)/2 < t.limit:
		return err
	case t.rows.Len/2 < t.limit:
		return t.spill()
	}
	sorted, err := t.b.sortedRows(t.rows, t.order)
	if err != nil {
		return err
	}
	t.rows = new(Gatherer).Rows(t.rows, sorted[:t.limit])
	t.last, t.bytes = new(Gatherer).Rows(t.rows, []int32{int32(t.limit - 1)}), BatchBytes(t.rows)
	if len(t.order) > 0 {
		t.cutoff.Store(new(t.last.Cols[t.order[0].position].Value(0)))
	}
	return t.makeRoom()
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
		r := values(run)
		switch {
		case r == nil || r.HasNull && key.NullsFirst:
			return false
		case key.Descending:
			return types.Compare(r.High, *last) < 0
		}
		return types.Compare(r.Low, *last) > 0
	}
}
