package pgwire

import (
	"context"
	"slices"

	"github.com/jackc/pgproto3/v2"

	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// maxIdleScratchBytes is the most memory that a connection keeps after a wide row.
const maxIdleScratchBytes = 64 << 10

// results sends what statements produce to the client. It is a sqlplan.Client.
type results struct {
	conn    *conn
	columns []sqlplan.Column
	formats []int16
	// copying is set while the rows are those of COPY TO.
	copying *copyEncoder

	// These are reused from row to row.
	fields []field
	row    pgproto3.DataRow
}

// field prints one column of a batch.
type field struct {
	vector.Vector
	column      *sqlplan.Column
	binary, own bool
	times       types.TimestampPrinter
	// text is the form of row at, which is -1 at first. It is never nil, or an empty value would pass for NULL.
	text []byte
	at   int
}

// form returns the text or binary form of row i, which is not NULL. Rows mostly come by channel, so a key is printed once for many.
func (f *field) form(i int, style *types.Style) []byte {
	switch {
	case f.at >= 0 && (len(f.Ints) > 0 && f.Ints[i] == f.Ints[f.at] || len(f.Strings) > 0 && f.Strings[i] == f.Strings[f.at]):
	case f.binary:
		f.text = f.AppendBinary(f.text[:0], i)
	case f.own:
		f.text = f.column.AppendText(f.text[:0], f.Value(i), style)
	case f.Type.Is(types.TimestampTZ) || f.Type.Is(types.Timestamp):
		f.text = f.times.Append(f.text[:0], f.Type, f.Ints[i], style)
	default:
		f.text = f.AppendText(f.text[:0], i, style)
	}
	f.at = i
	return f.text
}

// expect prepares for rows that have been described already.
func (r *results) expect(columns []sqlplan.Column, formats []int16) {
	r.columns, r.formats, r.copying = columns, formats, nil
}

func (r *results) Columns(columns []sqlplan.Column) error {
	var formats []int16
	if len(columns) > 0 && columns[0].Binary {
		formats = []int16{pgproto3.BinaryFormat}
	}
	r.expect(columns, formats)
	r.conn.out.Send(rowDescription(columns, formats))
	return r.sendFailure()
}

func (r *results) Rows(batch *vector.Batch) error {
	style := r.conn.session.Style()
	if r.copying != nil && r.copying.file != nil {
		return r.addToFile(batch, style)
	}
	r.startBatch(batch)
	defer r.endBatch()
	ctx := r.conn.session.Sending()
	stop := ctx.Done()
	for i := 0; i < batch.Len && r.conn.out.Err() == nil; i++ {
		if ctx.Err() != nil {
			return sqlerr.From(context.Cause(ctx))
		}
		for c := range r.fields {
			if f := &r.fields[c]; f.IsNull(i) {
				r.row.Values[c] = nil
			} else {
				r.row.Values[c] = f.form(i, style)
			}
		}
		if r.copying != nil {
			r.conn.out.SendUntil(r.copying.row(r.row.Values), stop)
		} else {
			r.conn.out.SendUntil(&r.row, stop)
		}
	}
	return r.sendFailure()
}

// Flush makes it a sqlplan.Flusher.
func (r *results) Flush() error {
	r.conn.out.Flush()
	return r.sendFailure()
}

func (r *results) startBatch(batch *vector.Batch) {
	r.fields, r.row.Values = lists.Sized(r.fields, len(r.columns)), lists.Sized(r.row.Values, len(r.columns))
	for c := range r.columns {
		f := &r.fields[c]
		f.Vector, f.column, f.text, f.at = *batch.Cols[c], &r.columns[c], slices.Grow(f.text[:0], 1), -1
		f.binary, f.own = formatOf(r.formats, c) == pgproto3.BinaryFormat, f.column.HasOwnText()
		// The columns as described decide the forms, whatever types the vectors were made with.
		f.Type = f.column.Type
	}
}

// endBatch lets go of the batch, and of the memory that wide rows took.
func (r *results) endBatch() {
	clear(r.row.Values)
	kept := 0
	for c := range r.fields {
		f := &r.fields[c]
		if kept += cap(f.text); kept > maxIdleScratchBytes {
			f.text = nil
		}
		f.Vector, f.column = vector.Vector{}, nil
	}
}

func (r *results) Complete(tag string) error {
	if r.copying != nil {
		if err := r.finishCopyOut(); err != nil {
			return err
		}
	}
	if tag == "" {
		r.conn.out.Send(&pgproto3.EmptyQueryResponse{})
	} else {
		r.conn.out.Send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	}
	return r.sendFailure()
}

// sendFailure stops a statement whose client has gone.
func (r *results) sendFailure() error {
	if err := r.conn.out.Err(); err != nil {
		return sqlerr.New(sqlerr.ConnectionFailure, "could not send data to client: %w", err)
	}
	return nil
}

func rowDescription(columns []sqlplan.Column, formats []int16) *pgproto3.RowDescription {
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name:                 []byte(column.Name),
			TableOID:             column.Table,
			TableAttributeNumber: uint16(column.Number),
			DataTypeOID:          column.Type.OID,
			DataTypeSize:         column.Type.Info().Length,
			TypeModifier:         column.Type.Typmod(),
			Format:               formatOf(formats, i),
		}
	}
	return &pgproto3.RowDescription{Fields: fields}
}
