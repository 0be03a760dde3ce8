package intake

import (
	"cmp"
	"context"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// Rows takes the rows of one load, a row at a time. A row has a place for every column of the relation.
type Rows struct {
	*sqlplan.Writer
	// Writable lists the columns that are neither dropped nor generated.
	Writable []int
	defaults []func() (types.Value, error)
	batch    *vector.Batch
	tags     []int64
	// err is the writer's first, after which it takes nothing.
	err error
}

// Load writes the rows that feed adds, with the checks of INSERT and COPY.
func Load(ctx context.Context, session *sqlplan.Session, relation *catalog.Relation, options sqlplan.LoadOptions, feed func(*Rows) error) (sqlplan.Counts, error) {
	options.Schema, options.Relation, options.Columns = relation.Schema, relation.Name, nil
	return session.Load(ctx, options, func(w *sqlplan.Writer) error {
		r := &Rows{Writer: w, Writable: writable(relation), defaults: make([]func() (types.Value, error), len(relation.Columns))}
		var columnTypes []types.Type
		for i, column := range w.Columns() {
			if len(w.Columns()) != len(r.Writable) || column.Table != uint32(relation.ID) ||
				int(column.Number)-1 != r.Writable[i] || column.Type != relation.Columns[r.Writable[i]].Type {
				return sqlerr.New(sqlerr.SerializationFailure, "%q was changed during the write", relation.Name)
			}
			columnTypes = append(columnTypes, column.Type)
		}
		r.batch = vector.NewBatch(columnTypes)
		if err := feed(r); err != nil {
			return err
		}
		return r.flush()
	})
}

func writable(relation *catalog.Relation) (columns []int) {
	for i, column := range relation.Columns {
		if !column.Dropped && !column.Generated {
			columns = append(columns, i)
		}
	}
	return columns
}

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
	if r.tags = append(r.tags, tag); r.batch.Len < vector.BatchRows {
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
	return r.Mark(r.batch)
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
		r.err = r.Write(r.batch, r.tags)
	}
	r.batch.Reset()
	r.tags = r.tags[:0]
	return r.err
}
