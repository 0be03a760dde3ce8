package exec

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// heldRows keeps the rows of an aggregate with DISTINCT or ORDER BY until all have come.
// A row is the call's inputs and then its group.
type heldRows struct {
	b    *Builder
	call *plan.AggregateCall
	// ordered is whether the result depends on the order of the rows.
	ordered bool
	// With DISTINCT, rows wait in distinct. They move on to sort if they don't fit, or need an order.
	distinct *GroupTable
	memory   *Memory
	sort     *externalSort
	// counts has each group's number of rows in sort; for an ordered-set aggregate, those with a value.
	counts []int64
	// rows and bytes are the totals of sort.
	rows, bytes int64

	// After finish, next reads sort, and unread is what it gave that has yet to be fed.
	next   batchReader
	unread *vector.Batch

	row    vector.Batch
	group  vector.Vector
	groups []int32
}

func (b *Builder) newHeldRows(call *plan.AggregateCall, grouped bool) *heldRows {
	h := &heldRows{b: b, call: call, memory: b.NewMemory(), group: vector.Vector{Type: types.Int4}}
	h.ordered = len(call.OrderBy) > 0 || call.Func.KeepsRows() || call.Func.Kind == builtin.KindOrderedSet
	columns := append(TypesOfExprs(call.Inputs()), types.Int4)
	var order []orderKey
	if grouped {
		order = append(order, orderKey{position: len(columns) - 1})
	}
	for i, key := range call.OrderBy {
		order = append(order, orderKey{position: len(call.Args) + i, descending: key.Descending, nullsFirst: key.NullsFirst})
	}
	if call.Distinct {
		// This brings repeats together, and gives the order that PostgreSQL does.
		for i := range call.Args {
			order = append(order, orderKey{position: i})
		}
		h.distinct = NewGroupTable(columns)
	}
	h.sort = b.newExternalSort(columns, order)
	return h
}

func (h *heldRows) reset() {
	h.sort.reset()
	h.counts, h.rows, h.bytes, h.next, h.unread = nil, 0, 0, nil, nil
	h.forgetDistinct()
}

func (h *heldRows) forgetDistinct() {
	if h.distinct != nil && h.distinct.Len() > 0 {
		h.distinct = NewGroupTable(h.sort.columns)
		h.memory.Release()
	}
}

func (h *heldRows) add(inputs []*vector.Vector, groups []int32) error {
	h.group.Resize(len(groups))
	for i, group := range groups {
		h.group.Ints[i] = int64(group)
	}
	h.row.Cols, h.row.Len = append(append(h.row.Cols[:0], inputs...), &h.group), len(groups)
	if h.distinct == nil {
		return h.store(&h.row)
	}
	h.distinct.Insert(&h.row)
	// A table that has overflowed once is kept small, to leave the memory to the sort.
	if h.sort.isEmpty() || h.distinct.Len() < spillingGroups {
		if fits, err := h.b.Fits(h.memory, withSlack(h.distinct.Bytes())); fits || err != nil {
			return err
		}
	}
	return h.storeDistinct()
}

func (h *heldRows) storeDistinct() error {
	keys := h.distinct.Keys()
	h.forgetDistinct()
	return h.b.Emit(keys, h.store)
}

func (h *heldRows) store(rows *vector.Batch) error {
	var nulls []bool
	if h.call.Func.Kind == builtin.KindOrderedSet {
		nulls = rows.Cols[len(h.call.Args)-1].Nulls
	}
	for row, group := range groupColumn(rows) {
		for int(group) >= len(h.counts) {
			h.counts = append(h.counts, 0)
		}
		if len(nulls) == 0 || !nulls[row] {
			h.counts[group]++
		}
	}
	h.rows, h.bytes = h.rows+int64(rows.Len), h.bytes+BatchBytes(rows)
	return h.sort.add(rows)
}

func groupColumn(rows *vector.Batch) []int64 { return rows.Cols[len(rows.Cols)-1].Ints }

// split returns the inputs of some held rows, and their groups counted from first.
func (h *heldRows) split(rows *vector.Batch, first int) ([]*vector.Vector, []int32) {
	h.groups = h.groups[:0]
	for _, group := range groupColumn(rows) {
		h.groups = append(h.groups, int32(int(group)-first))
	}
	return rows.Cols[:len(rows.Cols)-1], h.groups
}

// drain gives use all rows, perhaps with repeats, and forgets them. Use may overwrite the groups.
func (h *heldRows) drain(use func(inputs []*vector.Vector, groups []int32) error) error {
	defer h.reset()
	sink := func(rows *vector.Batch) error { return use(h.split(rows, 0)) }
	if err := h.sort.drain(sink); err != nil || h.distinct == nil {
		return err
	}
	return h.b.Emit(h.distinct.Keys(), sink)
}

// needsSort reports whether the rows must be read by finish and feed. If not, drain gives each once.
func (h *heldRows) needsSort() bool { return h.ordered || !h.sort.isEmpty() }

// finish readies the rows for feed.
func (h *heldRows) finish(groups int) (err error) {
	if h.distinct != nil {
		if err := h.storeDistinct(); err != nil {
			return err
		}
	}
	h.counts = append(h.counts, make([]int64, groups-len(h.counts))...)
	if h.next, err = h.sort.sorted(); h.distinct != nil {
		h.next = withoutRepeats(h.next, h.sort.columns)
	}
	return err
}

// withoutRepeats leaves out each row that equals the one before it.
func withoutRepeats(next batchReader, columns []types.Type) batchReader {
	var (
		last     = vector.NewBatch(columns)
		fresh    []int32
		gatherer Gatherer
	)
	return func() (*vector.Batch, error) {
		for {
			rows, err := next()
			if rows == nil {
				return nil, err
			}
			if fresh = fresh[:0]; last.Len == 0 || !sameKey(last.Cols, 0, rows.Cols, 0) {
				fresh = append(fresh, 0)
			}
			for row := 1; row < rows.Len; row++ {
				if !sameKey(rows.Cols, row-1, rows.Cols, row) {
					fresh = append(fresh, int32(row))
				}
			}
			last.Reset()
			if last.AppendRange(rows, rows.Len-1, rows.Len); len(fresh) > 0 {
				return gatherer.Rows(rows, fresh), nil
			}
		}
	}
}

// groupBytes is about the most that the aggregate's state takes for a group.
func (h *heldRows) groupBytes(group int) int64 {
	return h.counts[group] * (valueBytes + h.bytes/max(1, h.rows))
}

// feed gives a new accumulator the rows of the next groups, [from, to), and charges memory for what it keeps.
func (h *heldRows) feed(into builtin.Accumulator, from, to int, memory *Memory) (err error) {
	for group := from; group < to && err == nil && h.call.Func.Kind == builtin.KindOrderedSet; group++ {
		err = into.AddTotal(group-from, h.counts[group], types.Null)
	}
	for kept := memory.Held(); err == nil; {
		if h.unread == nil || h.unread.Len == 0 {
			if h.unread, err = h.next(); h.unread == nil {
				return err
			}
		}
		count, _ := slices.BinarySearch(groupColumn(h.unread), int64(to))
		if count == 0 {
			return nil
		}
		inputs, groups := h.split(h.unread.Slice(0, count), from)
		args := &vector.Batch{Cols: inputs[:len(h.call.Args)], Len: count}
		h.unread, kept = h.unread.Slice(count, h.unread.Len), kept+keptBytes(h.call.Func, args)
		if err = MustFit(memory, kept); err == nil {
			err = into.Add(groups, args.Cols)
		}
	}
	return err
}
