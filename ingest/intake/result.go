package intake

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"lacuna/sqlplan"
)

// maxListedRejects bounds the rejects that a reply lists. All are counted, and kept in lacuna.rejects.
const maxListedRejects = 100

// Reject is a reading that was not stored.
type Reject struct {
	sqlplan.Reject
	// Source is the route or topic. Stream is empty if it is not known.
	Source, Stream string
	// Payload is the reading as it was sent.
	Payload string
}

// Sentence is the place and the cause.
func (r Reject) Sentence() string {
	where := r.Cause.Where
	if r.Line > 0 {
		where = r.Place()
	}
	text := r.Cause.Message
	if r.Cause.Detail != "" {
		text += ". " + r.Cause.Detail
	}
	return strings.TrimPrefix(where+": "+text, ": ")
}

// Result is what became of the readings of one write. A copy can be returned to.
type Result struct {
	Stored, Repeated, Ignored, Replaced, Rejected int64
	// Rejects lists those with the lowest lines.
	Rejects []Reject
	// Notes tell of what was assumed or left out.
	Notes []string
	kept  sqlplan.Rejections
}

// Add adds what a load stored. Its rejects come through Reject.
func (r *Result) Add(counts sqlplan.Counts) {
	r.Stored += counts.Stored
	r.Repeated += counts.Repeated
	r.Ignored += counts.Ignored
	r.Replaced += counts.Replaced
}

// Reject notes a reading that is not stored.
func (r *Result) Reject(reject Reject) {
	r.Rejected++
	r.kept.Add(sqlplan.Rejection{Time: time.Now().UnixMicro(), Source: reject.Source, Stream: reject.Stream,
		Code: reject.Cause.Code, Cause: reject.Sentence(), Payload: []byte(reject.Payload)})
	at, _ := slices.BinarySearchFunc(r.Rejects, reject.Line+1, func(r Reject, line int64) int { return cmp.Compare(r.Line, line) })
	if at < maxListedRejects {
		listed := slices.Insert(slices.Clip(r.Rejects), at, reject)
		r.Rejects = listed[:min(len(listed), maxListedRejects)]
	}
}

// maxNotes keeps a strange body from flooding the reply.
const maxNotes = 20

func (r *Result) note(note string) {
	if len(r.Notes) < maxNotes && !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// Tally accounts for what one kind of source has sent since the start. It is safe for concurrent use.
type Tally struct {
	Log *sqlplan.RejectLog
	// Stored includes replaced readings, and Repeated ignored ones.
	Stored, Repeated, Rejected atomic.Int64
	// Refused counts the requests or messages that were turned down whole.
	Refused atomic.Int64
}

// Settle puts the rejects of a committed write in lacuna.rejects, and counts it.
// The sender may be answered only once this has succeeded.
func (t *Tally) Settle(ctx context.Context, result Result) error {
	if err := t.Log.Append(ctx, result.kept); err != nil {
		return err
	}
	t.Stored.Add(result.Stored + result.Replaced)
	t.Repeated.Add(result.Repeated + result.Ignored)
	t.Rejected.Add(result.Rejected)
	return nil
}
