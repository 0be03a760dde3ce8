// Package parquetout writes a result as a Parquet file, a row group at a time.
package parquetout

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// ContentType is Parquet's media type.
const ContentType = "application/vnd.apache.parquet"

// A row group is held in memory until it is whole, and a page for each column.
const (
	rowGroupBytes = 16 << 20
	pageBytes     = 64 << 10
)

// Writer makes one file. It belongs to one goroutine.
type Writer struct {
	file    *parquet.GenericWriter[any]
	columns []sqlplan.Column
	cells   []cell
	rows    [1]parquet.Row
	// held counts the bytes of the open row group, and ready has those that are yet to be taken.
	held  int
	ready bytes.Buffer
}

// New starts a file. A column's name that repeats gets _2, _3 and so on, as in value_bounds.
func New(columns []sqlplan.Column) (*Writer, error) {
	if len(columns) == 0 {
		return nil, sqlerr.Unsupported("Parquet with no columns")
	}
	w, root, own := &Writer{columns: columns}, &ordered{Group: parquet.Group{}}, sqlplan.ColumnNames(columns)
	for _, column := range columns {
		name := column.Name
		for n := 2; root.Group[name] != nil || name != column.Name && slices.Contains(own, name); n++ {
			name = column.Name + "_" + strconv.Itoa(n)
		}
		node, cell := columnOf(column.Type)
		root.Group[name] = parquet.Optional(node)
		root.fields, w.cells = append(root.fields, field{root.Group[name], name}), append(w.cells, cell)
	}
	w.file = parquet.NewGenericWriter[any](&w.ready, parquet.NewSchema("lacuna", root), parquet.Compression(&parquet.Zstd), parquet.PageBufferSize(pageBytes))
	return w, nil
}

// Add takes a row.
func (w *Writer) Add(values []types.Value, style *types.Style) error {
	row := w.rows[0][:0]
	for i, column := range w.columns {
		value, defined := parquet.NullValue(), 0
		if !values[i].IsNull() {
			var fits bool
			if value, fits = w.cells[i](values[i], style); !fits {
				return sqlerr.New(sqlerr.NumericValueOutOfRange, "Parquet cannot hold the value %.100s of column %q", types.AppendText(nil, column.Type, values[i], style), column.Name).
					WithHint("Cast the column to text, or a number to numeric(38, 0) or float8.")
			}
			defined = 1
		}
		if w.held += 8; value.Kind() == parquet.ByteArray {
			w.held += len(value.ByteArray())
		}
		row = append(row, value.Level(0, defined, i))
	}
	w.rows[0] = row
	if _, err := w.file.WriteRows(w.rows[:]); err != nil || w.held < rowGroupBytes {
		return err
	}
	w.held = 0
	return w.file.Flush()
}

// Close ends the file. Without it, no reader takes what was written for one.
func (w *Writer) Close() error { return w.file.Close() }

// Take returns the next bytes of the file, which are valid until the next call of any method.
func (w *Writer) Take() []byte { return w.ready.Next(w.ready.Len()) }

// ordered is a group whose fields keep their order, where parquet.Group sorts them by name.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o *ordered) Fields() []parquet.Field { return o.fields }

type field struct {
	parquet.Node
	name string
}

func (f field) Name() string { return f.name }

func (f field) Value(row reflect.Value) reflect.Value { return row.MapIndex(reflect.ValueOf(f.name)) }
