package exec

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/spill"
	"lacuna/internal/vector"
)

// A join whose table does not fit deals both sides to partitions, and joins each pair of those
// in the same way. A spilled row of the build side is its keys, and then its stored columns.

// spillTable moves the table's rows to new partitions.
func (j *hashJoin) spillTable(level int) (*Partitions, error) {
	keys, rows := j.table.Keys(), j.table.rows
	defer j.dropTable()
	if j.testsExistence() {
		parts := j.b.NewPartitions(typesIn(keys), level)
		return parts, j.b.Emit(keys, func(keys *vector.Batch) error { return parts.add(keys, keys) })
	}
	parts, groups := j.b.NewPartitions(append(typesIn(keys), typesIn(rows)...), level), j.table.groupOf
	var gatherer Gatherer
	return parts, j.b.Emit(rows, func(stored *vector.Batch) error {
		own := groups[:stored.Len]
		groups = groups[stored.Len:]
		return spillBuildRows(parts, gatherer.Rows(keys, own), stored)
	})
}

func spillBuildRows(parts *Partitions, keys, stored *vector.Batch) error {
	return parts.add(keys, &vector.Batch{Cols: slices.Concat(keys.Cols, stored.Cols), Len: keys.Len})
}

func (j *hashJoin) spilledBuildRows(tape *spill.Tape) buildRows {
	width := len(j.keys.Right)
	return func(add func(keys, stored *vector.Batch) error) error {
		return tape.Each(func(batch *vector.Batch) error {
			return add(&vector.Batch{Cols: batch.Cols[:width], Len: batch.Len}, &vector.Batch{Cols: batch.Cols[width:], Len: batch.Len})
		})
	}
}

func (j *hashJoin) joinSpilled(right *Partitions, left Operator, sink Sink) error {
	lefts := j.b.NewPartitions(plan.TypesOf(j.leftColumns), right.level)
	defer lefts.Close()
	if err := lefts.AddAll(left, j.workers[0].leftKeys); err != nil {
		return err
	}
	return EachPartition([]*Partitions{right, lefts}, func(tapes []*spill.Tape) error {
		switch {
		case tapes[1].Rows() == 0 && !j.marksRight():
			return nil
		case right.Dominates(tapes[0]):
			return j.joinInPasses(tapes[0], tapes[1], sink)
		}
		parts, err := j.buildTable(j.spilledBuildRows(tapes[0]), right.level+1)
		switch {
		case err != nil:
			return err
		case parts != nil:
			defer parts.Close()
			return j.joinSpilled(parts, Replay(tapes[1]), sink)
		}
		return j.probeWith(Replay(tapes[1]), []Sink{sink})
	})
}

// joinInPasses is for right rows that no hash sets apart. It passes all the left rows by as many as fit at a time.
func (j *hashJoin) joinInPasses(right, left *spill.Tape, sink Sink) error {
	w, memory := j.workers[0], j.b.NewMemory()
	defer memory.Release()
	passes, unread := &joinPasses{}, right.Rows()
	if j.kind != plan.InnerJoin {
		if err := MustFit(memory, left.Rows()/8); err != nil {
			return err
		}
		passes.matched, w.passes = make([]uint64, left.Rows()/64+1), passes
		defer func() { w.passes = nil }()
	}
	j.emptyTable()
	return j.spilledBuildRows(right)(func(keys, stored *vector.Batch) error {
		unread -= int64(keys.Len)
		if fits, err := j.addToTable(keys, stored); err != nil || fits && unread > 0 {
			return err
		}
		defer j.emptyTable()
		j.finishTable()
		passes.first, passes.next, passes.isLast = 0, 0, unread == 0
		return j.probeWith(Replay(left), []Sink{sink})
	})
}

// joinPasses remembers which left rows have had a match in any pass.
type joinPasses struct {
	matched []uint64
	// The current batch is the rows [first, next).
	first, next int64
	isLast      bool
}

func (p *joinPasses) start(rows int) { p.first, p.next = p.next, p.next+int64(rows) }

func (p *joinPasses) mark(row int32) {
	at := p.first + int64(row)
	p.matched[at/64] |= 1 << (at % 64)
}

// settles reports whether this is the last pass, and the row has or has not had a match.
func (p *joinPasses) settles(row int32, matched bool) bool {
	at := p.first + int64(row)
	return p.isLast && (p.matched[at/64]>>(at%64)&1 == 1) == matched
}
