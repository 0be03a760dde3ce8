package vector

import "lacuna/internal/types"

// BatchRows is the size that producers of batches aim for. Consumers take any size.
const BatchRows = 2048

// Batch is rows held as columns. It may have rows but no columns.
//
// A batch handed to a callback is read-only and valid until the callback
// returns; copy what you keep. The strings and objects in it are immutable.
type Batch struct {
	Cols []*Vector
	Len  int
}

// NewBatch returns an empty batch with columns of the given types.
func NewBatch(columns []types.Type) *Batch {
	b := &Batch{Cols: make([]*Vector, len(columns))}
	for i, t := range columns {
		b.Cols[i] = New(t)
	}
	return b
}

// Reset empties b, keeping its memory.
func (b *Batch) Reset() {
	for _, col := range b.Cols {
		col.Resize(0)
	}
	b.Len = 0
}

// Row returns row i, in the memory of buffer if it fits.
func (b *Batch) Row(i int, buffer []types.Value) []types.Value {
	buffer = buffer[:0]
	for _, col := range b.Cols {
		buffer = append(buffer, col.Value(i))
	}
	return buffer
}

// AppendRow adds one row.
func (b *Batch) AppendRow(row []types.Value) {
	for i, col := range b.Cols {
		col.Append(row[i])
	}
	b.Len++
}

// AppendRange adds rows [from, to) of src.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	for i, col := range b.Cols {
		col.AppendRange(src.Cols[i], from, to)
	}
	b.Len += to - from
}

// AppendRows adds the listed rows of src.
func (b *Batch) AppendRows(src *Batch, rows []int32) {
	for i, col := range b.Cols {
		col.AppendRows(src.Cols[i], rows)
	}
	b.Len += len(rows)
}

// Slice returns rows [from, to), sharing b's memory.
func (b *Batch) Slice(from, to int) *Batch {
	part := &Batch{Cols: make([]*Vector, len(b.Cols)), Len: to - from}
	for i, col := range b.Cols {
		part.Cols[i] = col.Slice(from, to)
	}
	return part
}

// EachPart gives visit rows [from, to), at most BatchRows at a time.
func (b *Batch) EachPart(from, to int, visit func(*Batch) error) error {
	for ; from < to; from += BatchRows {
		if err := visit(b.Slice(from, min(from+BatchRows, to))); err != nil {
			return err
		}
	}
	return nil
}

// Bytes estimates the memory that a copy of rows [from, to) takes.
func (b *Batch) Bytes(from, to int) (bytes int64) {
	for _, col := range b.Cols {
		bytes += col.Bytes(from, to)
	}
	return bytes
}
