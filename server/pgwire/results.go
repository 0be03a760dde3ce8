package pgwire

import (
	"context"
	"slices"

	"github.com/jackc/pgproto3/v2"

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
	vectors []vector.Vector
	scratch []byte
	row     pgproto3.DataRow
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
	// The columns as described decide the forms, whatever types the vectors were made with.
	r.vectors = r.vectors[:0]
	for c, column := range r.columns {
		r.vectors = append(r.vectors, *batch.Cols[c])
		r.vectors[c].Type = column.Type
	}
	defer clear(r.vectors)
	ctx := r.conn.session.Sending()
	for i := 0; i < batch.Len && r.conn.out.Err() == nil; i++ {
		if ctx.Err() != nil {
			return sqlerr.From(context.Cause(ctx))
		}
		r.encodeRow(i, style)
		if r.copying != nil {
			r.conn.out.SendUntil(r.copying.row(r.row.Values), ctx.Done())
		} else {
			r.conn.out.SendUntil(&r.row, ctx.Done())
		}
	}
	return r.sendFailure()
}

// Flush makes it a sqlplan.Flusher.
func (r *results) Flush() error {
	r.conn.out.Flush()
	return r.sendFailure()
}

// encodeRow leaves the text or binary form of each value in r.row, nil for NULL.
func (r *results) encodeRow(i int, style *types.Style) {
	// The scratch memory is never nil, or an empty value would pass for NULL.
	scratch, values := slices.Grow(r.scratch[:0], 1), r.row.Values[:0]
	for c := range r.vectors {
		column, start := &r.vectors[c], len(scratch)
		switch {
		case column.IsNull(i):
			values = append(values, nil)
			continue
		case formatOf(r.formats, c) == pgproto3.BinaryFormat:
			scratch = column.AppendBinary(scratch, i)
		case r.columns[c].HasOwnText():
			scratch = r.columns[c].AppendText(scratch, column.Value(i), style)
		default:
			scratch = column.AppendText(scratch, i, style)
		}
		values = append(values, scratch[start:])
	}
	r.scratch, r.row.Values = scratch, values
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
	if cap(r.scratch) > maxIdleScratchBytes {
		r.scratch, r.row.Values = nil, nil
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
