package mvcc

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// Verdicts records what becomes of the rows of one write.
type Verdicts struct {
	Conflict archive.Conflict
	// Tolerant is whether a bad row is rejected alone.
	Tolerant bool
	// Outcomes is by row, and may be nil.
	Outcomes []archive.Outcome
	// Counts lacks Stored, which is what the others leave.
	Counts  archive.Counts
	Rejects []*archive.RowError
	// First is the error of the earliest bad row, if the write is not tolerant.
	First *archive.RowError
}

// NewVerdicts begins those of an insertion of so many rows.
func NewVerdicts(rows int, options archive.WriteOptions) *Verdicts {
	return &Verdicts{Conflict: options.Conflict, Tolerant: options.Reject != nil, Outcomes: make([]archive.Outcome, rows)}
}

// Result ends an insertion that has succeeded, and tells reject of the bad rows in order.
func (v *Verdicts) Result(reject func(*archive.RowError)) archive.Result {
	slices.SortStableFunc(v.Rejects, func(a, b *archive.RowError) int { return cmp.Compare(a.Row, b.Row) })
	for _, e := range v.Rejects {
		reject(e)
	}
	v.Counts.Stored = int64(len(v.Outcomes)) - v.Counts.Repeated - v.Counts.Ignored - v.Counts.Replaced - v.Counts.Rejected
	return archive.Result{Counts: v.Counts, Outcomes: v.Outcomes}
}

// Insert adds rows or readings. Leases returns those that decide whether a producer may take a channel.
func (d *Draft) Insert(e *Env, batch *vector.Batch, options archive.WriteOptions, v *Verdicts, leases func() trie.Map[Lease]) (err error) {
	switch {
	case d.Def.Stream == nil:
		err = d.insertRows(batch, v, e.Numbering)
	case options.Removals != nil:
		err = e.admitReadings(d, batch, 0, leases, v, func(w *streamWrite, id archive.ChannelID, _ series.Rows) error {
			return w.restoreRemovals(id, options.Removals)
		})
	case options.MarkOnly:
		err = e.admitReadings(d, batch, options.Producer, leases, v, (*streamWrite).markIn)
	default:
		err = e.admitReadings(d, batch, options.Producer, leases, v, nil)
	}
	if err == nil && v.First != nil {
		return v.First
	}
	return err
}

func (v *Verdicts) Set(row int, outcome archive.Outcome) {
	if v.Outcomes != nil {
		v.Outcomes[row] = outcome
	}
	switch outcome {
	case archive.Repeated:
		v.Counts.Repeated++
	case archive.Ignored:
		v.Counts.Ignored++
	case archive.Replaced:
		v.Counts.Replaced++
	case archive.Rejected:
		v.Counts.Rejected++
	}
}

// Refuse records a bad row. Only the errors that will be reported are built.
func (v *Verdicts) Refuse(row int, why func() *sqlerr.Error) {
	v.Set(row, archive.Rejected)
	if v.Tolerant {
		v.Rejects = append(v.Rejects, &archive.RowError{Row: int64(row), Err: why()})
	} else if v.First == nil || int64(row) < v.First.Row {
		v.First = &archive.RowError{Row: int64(row), Err: why()}
	}
}
