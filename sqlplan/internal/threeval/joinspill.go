package threeval

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/spill"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// When a join's sure right rows do not fit, the sure rows of both sides are dealt to partitions by their
// keys. A doubtful row may match in any of them, so it stays in memory: those of the right side meet each
// partition in turn, and those of the left meet, at the end, the sure right rows that their keys can reach.

// indexRowBytes is what a right row takes in sureIndex.
const indexRowBytes = 100

// addSure puts sure right rows in the table, and returns its size.
func (j *join) addSure(batch *vector.Batch) (int64, error) {
	keys, err := j.sureRight.Eval(batch)
	if err != nil {
		return 0, err
	}
	j.table.Add(keys, batch)
	j.keyBytes += exec.BatchBytes(keys) + int64(batch.Len*min(1, len(keys.Cols)))*indexRowBytes
	return j.table.Bytes() + j.keyBytes, nil
}

func (j *join) emptyTable() {
	j.table, j.keyBytes, j.sureKeys, j.sureIndex = exec.NewJoinTable(j.keys, plan.TypesOf(j.node.Right.Columns())), 0, nil, nil
	j.prober = nil
	j.tableMemory.Release()
}

func (j *join) finishTable() (err error) {
	if j.table.Finish(); j.table.Rows().Len > 0 {
		j.sureKeys, err = j.sureRight.Eval(j.table.Rows())
	}
	return err
}

// fillTable makes a table of some rows. It may give up, if they do not fit and can be split.
func (j *join) fillTable(rows exec.Operator, canSplit bool) (fits bool, err error) {
	j.emptyTable()
	fits, stop := true, exec.NewStop()
	err = exec.RunUntil(rows, stop, func(batch *vector.Batch) error {
		size, err := j.addSure(batch)
		if err != nil {
			return err
		}
		if !canSplit {
			return exec.MustFit(j.tableMemory, size)
		}
		if fits, err = j.Fits(j.tableMemory, size); fits || err != nil {
			return err
		}
		j.emptyTable()
		return stop
	})
	if err != nil || !fits {
		return false, err
	}
	return true, j.finishTable()
}

func (j *join) runSpilled(right *exec.Spool, sink exec.Sink, emit rowSink, memory *exec.Memory) error {
	var rows []nullsem.Row
	var keys [][]nullsem.Value
	keep := keepIn(&rows, memory)
	err := j.left.open(func(row nullsem.Row) error {
		return j.withKeys(j.leftKeys, row, func(part nullsem.Row, key []nullsem.Value) error {
			keys = append(keys, key)
			return keep(part)
		})
	})
	if err == nil {
		err = j.joinSure(j.left.op, right, 0, sink, emit)
	}
	if err != nil || len(rows) == 0 {
		return err
	}
	if _, err := j.fillTable(j.reachedBy(rows, keys, right), false); err != nil {
		return err
	}
	out := &writer{query: j.Query, batch: exec.NewBatch(j.node.Columns()), sink: sink, emit: emit}
	if j.rowByRow {
		emit = out.row
	}
	for i, row := range rows {
		if err := j.probeKey(row, keys[i], emit); err != nil {
			return err
		}
	}
	return out.flush()
}

// joinSure joins sure left rows with sure right rows, and with all the doubtful ones.
func (j *join) joinSure(left, right exec.Operator, level int, sink exec.Sink, emit rowSink) error {
	columns := j.node.Left.Columns()
	leftKeys, err := j.CompileAll(plainExprs(j.keys.Left), columns)
	if err != nil {
		return err
	}
	lefts, rights := j.NewPartitions(plan.TypesOf(columns), level), j.NewPartitions(plan.TypesOf(j.node.Right.Columns()), level)
	defer lefts.Close()
	defer rights.Close()
	if err := lefts.AddAll(left, leftKeys); err != nil {
		return err
	}
	if err := rights.AddAll(right, j.sureRight); err != nil {
		return err
	}
	return exec.EachPartition([]*exec.Partitions{lefts, rights}, func(tapes []*spill.Tape) error {
		if tapes[0].Rows() == 0 {
			return nil
		}
		left, right := exec.Replay(tapes[0]), exec.Replay(tapes[1])
		switch fits, err := j.fillTable(right, !rights.Dominates(tapes[1])); {
		case err != nil:
			return err
		case !fits:
			return j.joinSure(left, right, level+1, sink, emit)
		}
		return j.probe(source{relation: relation{open: func(rowSink) error { return nil }}, op: left}, []exec.Sink{sink}, emit)
	})
}

// reachedBy returns the sure right rows whose keys may be those of some doubtful left rows.
func (j *join) reachedBy(rows []nullsem.Row, keys [][]nullsem.Value, right exec.Operator) exec.Operator {
	index, key := nullsem.IndexKeys(keys), make([]nullsem.Value, len(j.keys.Right))
	reaches := func(at int32) bool {
		for k, v := range keys[at] {
			if !v.IsExact() && !v.Bounds().Covers(nullsem.Only(key[k].Shown())) {
				return false
			}
		}
		return !j.skipsKnown(rows[at]) || !rows[at].Unwatched.Stranger.Knows(keys[at], key, false)
	}
	var reached []int32
	var gatherer exec.Gatherer
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		return right.Run([]exec.Sink{func(batch *vector.Batch) error {
			sure, err := j.sureRight.Eval(batch)
			reached = reached[:0]
			for i := 0; err == nil && i < batch.Len; i++ {
				for k, column := range sure.Cols {
					key[k] = nullsem.Exact(column.Value(i))
				}
				if err = j.state.tick(); slices.ContainsFunc(index.Find(key), reaches) {
					reached = append(reached, int32(i))
				}
			}
			if err != nil {
				return err
			}
			return gatherer.Pass(batch, reached, sinks[0])
		}})
	})
}
