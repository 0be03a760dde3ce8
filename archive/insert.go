package archive

import (
	"cmp"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// verdicts records what becomes of the rows of one write.
type verdicts struct {
	conflict Conflict
	// tolerant is whether a bad row is rejected alone.
	tolerant bool
	// marks is whether only the rows' places are kept, for MarkRejected.
	marks bool
	// tags and outcomes are by row. Either may be nil.
	tags     []int64
	outcomes []Outcome
	// counts lacks Stored, which is what the others leave.
	counts  Counts
	rejects []*RowError
	// first is the error of the earliest bad row, if the write is not tolerant.
	first *RowError
}

func (v *verdicts) set(row int, outcome Outcome) {
	if v.outcomes != nil {
		v.outcomes[row] = outcome
	}
	switch outcome {
	case Repeated:
		v.counts.Repeated++
	case Ignored:
		v.counts.Ignored++
	case Replaced:
		v.counts.Replaced++
	case Rejected:
		v.counts.Rejected++
	}
}

// refuse records a bad row. Only the errors that will be reported are built.
func (v *verdicts) refuse(row int, why func() *sqlerr.Error) {
	v.set(row, Rejected)
	tag := int64(row)
	if v.tags != nil {
		tag = v.tags[row]
	}
	if v.tolerant {
		v.rejects = append(v.rejects, &RowError{tag, why()})
	} else if v.first == nil || tag < v.first.Row {
		v.first = &RowError{tag, why()}
	}
}

// Insert adds rows to a table or readings to a stream. An error about one row is a *RowError.
func (t *openTxn) Insert(relation *catalog.Relation, batch *vector.Batch, options WriteOptions) (Result, error) {
	outcomes := make([]Outcome, batch.Len)
	counts, err := t.insert(relation, batch, options, &verdicts{outcomes: outcomes})
	if err != nil {
		return Result{}, err
	}
	return Result{counts, outcomes}, nil
}

func (t *openTxn) insert(relation *catalog.Relation, batch *vector.Batch, options WriteOptions, v *verdicts) (Counts, error) {
	c, err := t.open(relation)
	if err == nil {
		err = c.mine.def.accepts(batch)
	}
	if err != nil {
		return Counts{}, err
	}
	v.conflict, v.tolerant = options.Conflict, options.Reject != nil
	if batch.Len > 0 && t.routes(c) {
		if err := t.route(c, routedWrite{inserted: batch, options: options, tolerant: v.tolerant, marks: v.marks}, v); err != nil {
			return Counts{}, err
		}
	} else if batch.Len > 0 {
		d := t.draft(c, true)
		switch {
		case d.def.stream == nil:
			err = d.insertRows(batch, v, t.archive.member)
		case v.marks:
			err = t.admitReadings(d, batch, options.Producer, v, (*streamWrite).markIn)
		default:
			err = t.admitReadings(d, batch, options.Producer, v, (*streamWrite).insertInto)
		}
		if err == nil && v.first != nil {
			err = v.first
		}
		if err != nil {
			return Counts{}, err
		}
		// A retry that changed nothing has nothing to commit.
		if d.parts != c.mine.parts {
			c.conflicts, c.adds, c.exact = c.conflicts|1<<options.Conflict, true, c.exact || options.Resolves
			if err := t.record(relation.ID, c, d); err != nil {
				return Counts{}, err
			}
		}
	}
	if options.Producer != 0 && (!t.routes(c) || !t.renewsOften(c.mine.def.stream, options.Producer)) {
		t.renew(options.Producer, lease{written: t.archive.now()})
	}
	slices.SortStableFunc(v.rejects, func(a, b *RowError) int { return cmp.Compare(a.Row, b.Row) })
	for _, reject := range v.rejects {
		options.Reject(reject)
	}
	v.counts.Stored = int64(batch.Len) - v.counts.Repeated - v.counts.Ignored - v.counts.Replaced - v.counts.Rejected
	return v.counts, nil
}

// gather returns the listed rows of a view as a new batch. The columns that the view
// lacks are NULL, or 0 if they come before the measures.
func (d *definition) gather(view *vector.Batch, rows []int32) *vector.Batch {
	batch := d.newRows()
	batch.Len = len(rows)
	for place, column := range batch.Cols {
		switch {
		case view.Cols[place] != nil:
			column.AppendRows(view.Cols[place], rows)
			if !slices.Contains(column.Nulls, true) {
				column.Nulls = nil
			}
		case place < d.firstMeasure:
			column.Ints = make([]int64, len(rows))
		default:
			block.AppendNulls(column, len(rows))
		}
	}
	return batch
}

func allRows(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}
