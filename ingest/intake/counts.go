package intake

import (
	"cmp"
	"slices"
	"sync/atomic"

	"lacuna/sqlplan"
)

// maxListedRejects bounds the rejects that are listed. All are counted.
const maxListedRejects = 100

// Add adds the counts of one load to a total, which lists the rejects with the lowest lines.
func Add(total *sqlplan.Counts, more sqlplan.Counts) {
	total.Stored += more.Stored
	total.Repeated += more.Repeated
	total.Ignored += more.Ignored
	total.Replaced += more.Replaced
	total.Rejected += more.Rejected
	for _, reject := range more.Rejects {
		at, _ := slices.BinarySearchFunc(total.Rejects, reject.Line+1, func(r sqlplan.Reject, line int64) int { return cmp.Compare(r.Line, line) })
		if at < maxListedRejects {
			listed := slices.Insert(total.Rejects, at, reject)
			total.Rejects = listed[:min(len(listed), maxListedRejects)]
		}
	}
}

// Tally counts what one kind of source has sent since the start. It is safe for concurrent use.
type Tally struct {
	// Stored includes replaced readings, and Repeated ignored ones.
	Stored, Repeated, Rejected atomic.Int64
	// Refused counts the requests or messages that were turned down whole.
	Refused atomic.Int64
}

// Count notes a write that was committed.
func (t *Tally) Count(counts sqlplan.Counts) {
	t.Stored.Add(counts.Stored + counts.Replaced)
	t.Repeated.Add(counts.Repeated + counts.Ignored)
	t.Rejected.Add(counts.Rejected)
}
