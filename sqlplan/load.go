package sqlplan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

// OnConflict is what to do with a row whose identity is stored with other values.
type OnConflict = archive.Conflict

// The answers to a conflict. ConflictMerge keeps the new values that are not NULL.
const (
	ConflictError   = archive.ConflictError
	ConflictIgnore  = archive.ConflictIgnore
	ConflictReplace = archive.ConflictReplace
	ConflictMerge   = archive.ConflictMerge
)

// LoadOptions say where and how Load writes.
type LoadOptions struct {
	// Schema is empty for the search path.
	Schema, Relation string
	// Columns is nil for all of them. The others take their defaults.
	Columns    []string
	OnConflict OnConflict
	// IgnoreErrors stores the good rows and lists the bad ones.
	IgnoreErrors bool
	// Producer is empty for the setting lacuna.producer.
	Producer string
}

type (
	// Counts is what became of the rows of one write.
	Counts = write.Counts
	// Reject is a row that was refused, with its line, column, value and cause.
	Reject = write.Reject
)

// Writer validates and stores the rows of one statement. It belongs to one goroutine.
type Writer struct {
	loader   *write.Loader
	relation *catalog.Relation
	columns  []Column
	x        *execution
}

// Relation returns the name of the table or stream.
func (w *Writer) Relation() string { return w.relation.Name }

// Columns describes the batches that Write takes.
func (w *Writer) Columns() []Column { return w.columns }

// Style returns the settings for reading text.
func (w *Writer) Style() *types.Style { return &w.x.style }

// Context ends when the statement is cancelled or times out.
func (w *Writer) Context() context.Context { return w.x.env.Context }

// Write takes rows whose values fit their columns' types and modifiers, and the
// line that each came from. It does not keep the batch's or the lines' memory.
func (w *Writer) Write(batch *vector.Batch, lines []int64) error { return w.loader.Write(batch, lines) }

// WriteLast is Write for a batch that no other follows.
func (w *Writer) WriteLast(batch *vector.Batch, lines []int64) error {
	return w.loader.WriteLast(batch, lines)
}

// Reject reports a row that could not be read. It returns nil if bad rows are
// being ignored, and otherwise the statement's error, naming the place.
func (w *Writer) Reject(reject Reject) error { return w.loader.Reject(reject) }

// copiedColumns returns the named columns, or with no names all that are not generated.
func copiedColumns(relation *catalog.Relation, named []string) ([]int, error) {
	if named == nil {
		return slices.DeleteFunc(names.Visible(relation), func(i int) bool { return relation.Columns[i].Generated }), nil
	}
	columns := make([]int, 0, len(named))
	for _, name := range named {
		switch i := relation.ColumnIndex(name); {
		case i < 0:
			return nil, names.NoColumn(relation, name)
		case slices.Contains(columns, i):
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name)
		case relation.Columns[i].Generated:
			return nil, sqlerr.New(sqlerr.InvalidColumnReference, "column %q is a generated column", name).
				WithDetail("Generated columns cannot be used in COPY.")
		default:
			columns = append(columns, i)
		}
	}
	return columns, nil
}

// maxNoticedRejects bounds the rejects that a NOTICE spells out.
const maxNoticedRejects = 10

// noticeCounts says what became of the rows, unless all were simply stored.
func (x *execution) noticeCounts(counts Counts) {
	if counts.Repeated == 0 && counts.Ignored == 0 && counts.Replaced == 0 && counts.Rejected == 0 {
		return
	}
	message := fmt.Sprintf("%d stored", counts.Stored)
	for _, tally := range []struct {
		count int64
		fate  string
	}{{counts.Repeated, "repeated"}, {counts.Ignored, "ignored"}, {counts.Replaced, "replaced"}, {counts.Rejected, "rejected"}} {
		if tally.count > 0 {
			message += fmt.Sprintf(", %d %s", tally.count, tally.fate)
		}
	}
	var lines []string
	for _, reject := range counts.Rejects[:min(len(counts.Rejects), maxNoticedRejects)] {
		line := reject.Place() + ": " + reject.Cause.Message
		if reject.Column == "" && reject.Cause.Detail != "" {
			line += ". " + reject.Cause.Detail
		}
		lines = append(lines, line)
	}
	if more := counts.Rejected - int64(len(lines)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	x.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", message).WithDetail("%s", strings.Join(lines, "\n")))
}
