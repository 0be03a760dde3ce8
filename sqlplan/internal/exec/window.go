package exec

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/vector"
)

// Window returns an operator that sorts the rows of input, which has the given
// columns, by partition and order, and appends a column for each call.
func (b *Builder) Window(input Operator, columns, partition []plan.Column, order []plan.SortKey, calls []plan.WindowCall) (Operator, error) {
	var keys []plan.SortKey
	for _, c := range partition {
		keys = append(keys, plan.SortKey{Column: c})
	}
	sortBy, err := orderOf(append(keys, order...), columns)
	if err != nil {
		return nil, err
	}
	functions := make([]*windowFunction, len(calls))
	for i := range calls {
		if functions[i], err = b.newWindowFunction(&calls[i], columns); err != nil {
			return nil, err
		}
	}
	var l *windowLayout
	return OperatorFunc(func(sinks []Sink) error {
		if l == nil {
			l = &windowLayout{input: NewBatch(columns), partition: sortBy[:len(partition)], order: sortBy[len(partition):]}
		}
		if !b.repeats() {
			defer func() { l = nil }()
		}
		memory := b.NewMemory()
		defer memory.Release()
		if err := collectInto(l.input, input, memory); err != nil || l.input.Len == 0 {
			return err
		}
		if err := l.arrange(b.Query, memory); err != nil {
			return err
		}
		out := &vector.Batch{Cols: slices.Clone(l.rows.Cols), Len: l.rows.Len}
		for _, f := range functions {
			if err := f.compute(l, memory); err != nil {
				return err
			}
			out.Cols = append(out.Cols, &f.out)
		}
		return b.Emit(out, sinks[0])
	}), nil
}

// span is the rows [from, to).
type span struct{ from, to int }

func (s span) size() int { return s.to - s.from }

// windowLayout is sorted rows, cut into partitions and groups of peers. It keeps its memory from run to run.
type windowLayout struct {
	partition, order []orderKey
	input, rows      *vector.Batch
	gatherer         Gatherer
	// peers holds the first row of each group, and partitions the first group of
	// each partition. Both end with their total.
	peers, partitions []int32
}

// arrange sorts the input, unless it came in order, as a channel's readings do.
func (l *windowLayout) arrange(q *Query, memory *Memory) error {
	if l.rows = l.input; l.cut() {
		return nil
	}
	sorted, err := q.sortedRows(l.input, slices.Concat(l.partition, l.order))
	if err == nil {
		err = memory.Grow(BatchBytes(l.input))
	}
	if err == nil {
		l.rows = l.gatherer.Rows(l.input, sorted)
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

// each visits the rows in order.
func (l *windowLayout) each(q *Query, visit func(*place) error) error {
	var p place
	for i, first := range l.partitions[:len(l.partitions)-1] {
		p.groups = span{int(first), int(l.partitions[i+1])}
		p.partition = span{int(l.peers[p.groups.from]), int(l.peers[p.groups.to])}
		for p.group = p.groups.from; p.group < p.groups.to; p.group++ {
			p.peers = span{int(l.peers[p.group]), int(l.peers[p.group+1])}
			for p.row = p.peers.from; p.row < p.peers.to; p.row++ {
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
