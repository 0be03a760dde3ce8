package exec

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// window sorts its input, and appends a column for each call.
type window struct {
	b       *Builder
	columns []types.Type
	input   Operator
	// keys is the partition's keys, and then the order's.
	keys, partition []orderKey
	functions       []*windowFunction
	// rowBytes is what the layout and the functions take for each row.
	rowBytes int64
	sort     *externalSort
	layout   *windowLayout
}

// Window returns an operator that sorts the rows of input, which has the given
// columns, by partition and order, and appends a column for each call.
func (b *Builder) Window(input Operator, columns, partition []plan.Column, order []plan.SortKey, calls []plan.WindowCall) (_ Operator, err error) {
	w := &window{b: b, columns: plan.TypesOf(columns), input: input, rowBytes: wordBytes}
	if w.keys, err = orderOf(WindowOrder(partition, order), columns); err != nil {
		return nil, err
	}
	for i := range calls {
		f, err := b.newWindowFunction(&calls[i], columns)
		if err != nil {
			return nil, err
		}
		w.functions, w.rowBytes = append(w.functions, f), w.rowBytes+f.rowBytes()
	}
	w.partition, w.sort = w.keys[:len(partition)], b.newExternalSort(w.columns, w.keys)
	return w, nil
}

// WindowOrder returns the keys by which a window sorts its rows.
func WindowOrder(partition []plan.Column, order []plan.SortKey) (keys []plan.SortKey) {
	for _, c := range partition {
		keys = append(keys, plan.SortKey{Column: c})
	}
	return append(keys, order...)
}

// Run implements Operator.
func (w *window) Run(sinks []Sink) error {
	if w.layout == nil {
		w.layout = &windowLayout{partition: w.partition, order: w.keys[len(w.partition):]}
	}
	if !w.b.repeats() {
		defer func() { w.layout = nil }()
	}
	defer w.sort.reset()
	if err := w.input.Run([]Sink{w.sort.add}); err != nil || w.sort.isEmpty() {
		return err
	}
	compute := func(rows *vector.Batch) error {
		if err := w.layout.arrange(w.b.Query, rows); err != nil {
			return err
		}
		return w.compute(w.layout, sinks[0])
	}
	if all := w.sort; len(all.runs) == 0 {
		switch fits, err := w.b.Fits(all.memory, withSlack(all.bytes)+all.bytes+max(sortEntryBytes, w.rowBytes)*int64(all.rows.Len)); {
		case err != nil:
			return err
		case fits:
			return compute(all.rows)
		}
	}
	cutter := w.b.newPartitionCutter(w.columns, w.partition, w.rowBytes, compute)
	cutter.long = func(rows *Spool) error { return w.computeLong(rows.tape, sinks[0]) }
	return cutter.run(w.sort.each)
}

// compute gives sink the rows that a layout wants, with their results.
func (w *window) compute(l *windowLayout, sink Sink) error {
	memory := w.b.NewMemory()
	defer memory.Release()
	out := &vector.Batch{Cols: slices.Clone(l.rows.Cols), Len: l.rows.Len}
	for _, f := range w.functions {
		if err := f.compute(l, memory); err != nil {
			return err
		}
		out.Cols = append(out.Cols, &f.out)
	}
	return w.b.Emit(out.Slice(l.wanted.from, l.wanted.to), sink)
}

// span is the rows [from, to).
type span struct{ from, to int }

func (s span) size() int { return s.to - s.from }

// windowLayout is sorted rows, cut into partitions and groups of peers. It keeps its memory from run to run.
type windowLayout struct {
	partition, order []orderKey
	rows             *vector.Batch
	gatherer         Gatherer
	// peers holds the first row of each group, and partitions the first group of
	// each partition. Both end with their total.
	peers, partitions []int32
	// wanted is the rows whose results are needed.
	wanted span
	// piece is set if the rows are only a part of one partition.
	piece *piece
}

// arrange sorts the input, unless it came in order, as a channel's readings do.
func (l *windowLayout) arrange(q *Query, input *vector.Batch) error {
	if l.rows, l.wanted = input, (span{0, input.Len}); l.cut() {
		return nil
	}
	sorted, err := q.sortedRows(input, slices.Concat(l.partition, l.order))
	if err == nil {
		l.rows = l.gatherer.Rows(input, sorted)
		l.cut()
	}
	return err
}

// cut finds the partitions and the peers. It gives up if the rows are out of order.
func (l *windowLayout) cut() (inOrder bool) {
	l.partitions, l.peers = append(l.partitions[:0], 0), append(l.peers[:0], 0)
	for row := 1; row < l.rows.Len; row++ {
		order := compareRows(l.partition, l.rows, row-1, l.rows, row)
		if order < 0 {
			l.partitions = append(l.partitions, int32(len(l.peers)))
		} else if order == 0 {
			order = compareRows(l.order, l.rows, row-1, l.rows, row)
		}
		if order > 0 {
			return false
		} else if order < 0 {
			l.peers = append(l.peers, int32(row))
		}
	}
	l.partitions = append(l.partitions, int32(len(l.peers)))
	l.peers = append(l.peers, int32(l.rows.Len))
	return true
}

// place is where a row stands.
type place struct {
	row, group int
	// partition and peers are rows; groups are the partition's groups.
	partition, peers, groups span
}

// each visits the wanted rows in order.
func (l *windowLayout) each(q *Query, visit func(*place) error) error {
	var p place
	for i, first := range l.partitions[:len(l.partitions)-1] {
		p.groups = span{int(first), int(l.partitions[i+1])}
		p.partition = span{int(l.peers[p.groups.from]), int(l.peers[p.groups.to])}
		for p.group = p.groups.from; p.group < p.groups.to; p.group++ {
			p.peers = span{int(l.peers[p.group]), int(l.peers[p.group+1])}
			for p.row = max(p.peers.from, l.wanted.from); p.row < min(p.peers.to, l.wanted.to); p.row++ {
				if err := q.Err(); err != nil {
					return err
				}
				if err := visit(&p); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
