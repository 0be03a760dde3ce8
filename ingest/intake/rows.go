package intake

import (
	"cmp"
	"context"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// heldValues is about how many values are held back before they are written, unless that is under vector.BatchRows rows.
const heldValues = 64 << 10

// Rows takes the rows of a load, a row at a time. A row has a place for every column of the relation.
// The zero value is ready, and can serve one load after another.
type Rows struct {
	*sqlplan.Writer
	// Writable lists the columns that are neither dropped nor generated.
	Writable []int
	defaults []func() (types.Value, error)
	batch    vector.Batch
	tags     []int64
	// err is the writer's first, after which it takes nothing.
	err error
}

// Load is Rows.Load as a statement of its own.
func Load(ctx context.Context, session *sqlplan.Session, relation *catalog.Relation, options sqlplan.LoadOptions, feed func(*Rows) error) (counts sqlplan.Counts, err error) {
	err = session.LoadMany(ctx, func(l *sqlplan.Loading) (err error) {
		r := new(Rows)
		counts, err = r.Load(l, relation, options, func() error { return feed(r) })
		return err
	})
	return counts, err
}

// Load writes the rows that feed adds, with the checks of INSERT and COPY.
func (r *Rows) Load(l *sqlplan.Loading, relation *catalog.Relation, options sqlplan.LoadOptions, feed func() error) (sqlplan.Counts, error) {
	options.Columns = nil
	return l.Load(relation, options, func(w *sqlplan.Writer) error {
		r.open(w, len(relation.Columns))
		if err := feed(); err != nil || r.err != nil {
			return cmp.Or(err, r.err)
		}
		return r.WriteLast(&r.batch, r.tags)
	})
}

func (r *Rows) open(w *sqlplan.Writer, width int) {
	r.Writer, r.Writable, r.tags, r.err = w, r.Writable[:0], r.tags[:0], nil
	r.defaults = lists.Sized(r.defaults, width)
	clear(r.defaults)
	r.batch.Cols, r.batch.Len = lists.Sized(r.batch.Cols, len(w.Columns())), 0
	for i, column := range w.Columns() {
		r.Writable = append(r.Writable, int(column.Number)-1)
		if values := r.batch.Cols[i]; values == nil {
			r.batch.Cols[i] = vector.New(column.Type)
		} else {
			values.Resize(0)
			values.Type = column.Type
		}
	}
}

func writable(relation *catalog.Relation) (columns []int) {
	for i, column := range relation.Columns {
		if !column.Dropped && !column.Generated {
			columns = append(columns, i)
		}
	}
	return columns
}

// Forget lets go of the last load's statement, and keeps only the buffers.
func (r *Rows) Forget() { r.Writer, r.defaults = nil, nil }

// Default evaluates a column's default, which is NULL if it has none.
func (r *Rows) Default(column int) (types.Value, error) {
	if r.defaults[column] == nil {
		evaluate, err := r.Writer.Default(column)
		if err != nil {
			return types.Null, err
		}
		r.defaults[column] = evaluate
	}
	return r.defaults[column]()
}

// Add takes a row. If it is refused, now or later, its tag is given as its line.
func (r *Rows) Add(row []types.Value, tag int64) error {
	r.append(row)
	if r.tags = append(r.tags, tag); r.batch.Len < vector.BatchRows || r.batch.Len*len(row) < heldValues {
		return r.err
	}
	return r.flush()
}

// MarkLost leaves a gap at a row's channel and time, unless a reading is stored there.
func (r *Rows) MarkLost(row []types.Value) error {
	if err := r.flush(); err != nil {
		return err
	}
	defer r.batch.Reset()
	r.append(row)
	return r.Mark(&r.batch)
}

func (r *Rows) append(row []types.Value) {
	for at, column := range r.Writable {
		r.batch.Cols[at].Append(row[column])
	}
	r.batch.Len++
}

// Reject reports a row that could not be made. It returns nil if bad rows are being ignored.
func (r *Rows) Reject(reject sqlplan.Reject) error {
	// An earlier row's fault comes first.
	return cmp.Or(r.flush(), r.Writer.Reject(reject))
}

func (r *Rows) flush() error {
	if r.err == nil {
		r.err = r.Write(&r.batch, r.tags)
	}
	r.batch.Reset()
	r.tags = r.tags[:0]
	return r.err
}
