package pgwire

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/jackc/pgproto3/v2"

	"lacuna/ingest"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/server/internal/parquetout"
	"lacuna/sqlplan"
)

func (r *results) CopyOut(columns []sqlplan.Column, format sqlplan.CopyFormat) (err error) {
	code := copyFormatCode(format)
	r.expect(columns, []int16{int16(code)})
	if r.copying = (&copyEncoder{format: format}); format.Encoding == sqlplan.CopyParquet {
		if r.copying.file, err = parquetout.New(columns); err != nil {
			return err
		}
	}
	r.conn.out.Send(&pgproto3.CopyOutResponse{
		OverallFormat:     byte(code),
		ColumnFormatCodes: slices.Repeat([]uint16{code}, len(columns)),
	})
	if format.Header {
		names := lists.Map(columns, func(c sqlplan.Column) []byte { return []byte(c.Name) })
		format.ForceQuote = nil
		r.conn.out.Send((&copyEncoder{format: format}).row(names))
	}
	return r.sendFailure()
}

// addToFile takes rows of COPY TO in Parquet, and sends the row groups that they complete.
func (r *results) addToFile(batch *vector.Batch, style *types.Style) error {
	var row []types.Value
	for i := range batch.Len {
		row = batch.Row(i, row)
		if err := r.copying.file.Add(row, style); err != nil {
			return err
		}
	}
	r.sendFile(r.conn.session.Sending().Done())
	return r.sendFailure()
}

func (r *results) sendFile(stop <-chan struct{}) {
	const messageBytes = 64 << 10
	for part := range slices.Chunk(r.copying.file.Take(), messageBytes) {
		r.conn.out.SendUntil(&pgproto3.CopyData{Data: part}, stop)
	}
}

func (r *results) finishCopyOut() error {
	if r.copying.file != nil {
		if err := r.copying.file.Close(); err != nil {
			return err
		}
		r.sendFile(nil)
	}
	if r.copying.format.Encoding == sqlplan.CopyBinary {
		trailer := binary.BigEndian.AppendUint16(r.copying.startBinary(nil), math.MaxUint16)
		r.conn.out.Send(&pgproto3.CopyData{Data: trailer})
	}
	r.conn.out.Send(&pgproto3.CopyDone{})
	r.copying = nil
	return nil
}

func copyFormatCode(format sqlplan.CopyFormat) uint16 {
	if format.IsBinary() {
		return pgproto3.BinaryFormat
	}
	return pgproto3.TextFormat
}

// copyEncoder writes the rows of COPY TO, a message each, as clients expect.
type copyEncoder struct {
	format  sqlplan.CopyFormat
	started bool
	message pgproto3.CopyData
	// file is set for Parquet, which has no message for a row.
	file *parquetout.Writer
}

// row returns the message for a row's values, nil for NULL. It is valid until the next call.
func (e *copyEncoder) row(values [][]byte) *pgproto3.CopyData {
	if e.format.Encoding == sqlplan.CopyBinary {
		e.message.Data = appendBinaryRow(e.startBinary(e.message.Data[:0]), values)
		return &e.message
	}
	line := e.message.Data[:0]
	for i, value := range values {
		if i > 0 {
			line = append(line, e.format.Delimiter)
		}
		switch {
		case value == nil:
			line = append(line, e.format.Null...)
		case e.format.Encoding == sqlplan.CopyText:
			line = e.appendEscaped(line, value)
		case i < len(e.format.ForceQuote) && e.format.ForceQuote[i], e.needsQuotes(value, len(values) == 1):
			line = e.appendQuoted(line, value)
		default:
			line = append(line, value...)
		}
	}
	e.message.Data = append(line, '\n')
	return &e.message
}

// startBinary appends the file header if it is still due. It shares the first row's message.
func (e *copyEncoder) startBinary(dst []byte) []byte {
	if e.started {
		return dst
	}
	e.started = true
	return binary.BigEndian.AppendUint64(append(dst, ingest.BinarySignature...), 0) // no flags, no extension
}

func appendBinaryRow(dst []byte, values [][]byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(values)))
	for _, value := range values {
		if value == nil {
			dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32)
			continue
		}
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
	}
	return dst
}

func (e *copyEncoder) appendEscaped(dst, value []byte) []byte {
	for _, b := range value {
		switch {
		case '\b' <= b && b <= '\r':
			dst = append(dst, '\\', "btnvfr"[b-'\b'])
		case b == '\\' || b == e.format.Delimiter:
			dst = append(dst, '\\', b)
		default:
			dst = append(dst, b)
		}
	}
	return dst
}

// needsQuotes reports whether a bare CSV value would read back as something else.
func (e *copyEncoder) needsQuotes(value []byte, alone bool) bool {
	if string(value) == e.format.Null || alone && bytes.Equal(value, []byte(ingest.EndMarker)) {
		return true
	}
	for _, b := range value {
		if b == e.format.Delimiter || b == e.format.Quote || b == '\n' || b == '\r' {
			return true
		}
	}
	return false
}

func (e *copyEncoder) appendQuoted(dst, value []byte) []byte {
	dst = append(dst, e.format.Quote)
	for _, b := range value {
		if b == e.format.Quote || b == e.format.Escape {
			dst = append(dst, e.format.Escape)
		}
		dst = append(dst, b)
	}
	return append(dst, e.format.Quote)
}
