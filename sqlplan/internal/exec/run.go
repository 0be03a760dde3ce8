package exec

import (
	"slices"

	"lacuna/archive"
)

// Run is a run of readings that remembers its summaries, since a scan's conditions
// and an aggregate's calls tend to ask for the same ones.
type Run struct {
	*archive.Run
	known []knownSummary
}

type knownSummary struct {
	archive.Summary
	column int
	ok     bool
}

// MoveTo makes it another run.
func (r *Run) MoveTo(run *archive.Run) { r.Run, r.known = run, r.known[:0] }

// summary is archive.Run.Summarize. The result is valid until the next call.
func (r *Run) summary(column int) (*archive.Summary, bool) {
	for i := range r.known {
		if known := &r.known[i]; known.column == column {
			return &known.Summary, known.ok
		}
	}
	r.known = slices.Grow(r.known, 1)[:len(r.known)+1]
	known := &r.known[len(r.known)-1]
	known.column = column
	known.ok = r.Summarize(&known.Summary, column)
	return &known.Summary, known.ok
}
