package records

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/parquet-go/parquet-go"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// sized is what an Input must open for Parquet, whose directory is at its end.
type sized interface {
	io.ReaderAt
	Size() int64
}

// guarded runs a call of the library, which panics on some damaged files.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = badFile("could not read the file as Parquet: %w", err).WithHint("It may be damaged or cut short.")
		}
	}()
	return call()
}

// parquetColumn turns a leaf's values into cells.
type parquetColumn struct {
	cell     func(parquet.Value) Cell
	repeated bool
}

// listLevels are the levels that the format puts around a list's elements.
var listLevels = regexp.MustCompile(`\.(list\.(element|item)|bag\.array(_element)?|key_value)\b`)

func (r *reading) readParquet(source sized) error {
	var file *parquet.File
	var columns []parquetColumn
	err := guarded(func() (err error) {
		file, err = parquet.OpenFile(source, source.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		return err
	})
	if err == nil {
		columns, err = r.parquetColumns(file.Schema())
	}
	if err != nil {
		return err
	}
	record := Record{Cells: make([]Cell, len(columns))}
	for _, group := range file.RowGroups() {
		if err := r.readRowGroup(group, columns, &record); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) parquetColumns(schema *parquet.Schema) (columns []parquetColumn, err error) {
	if len(schema.Columns()) > MaxColumns {
		return nil, tooWide(1)
	}
	for _, path := range schema.Columns() {
		leaf, ok := schema.Lookup(path...)
		name := strings.ToValidUTF8(listLevels.ReplaceAllString(strings.Join(path, "."), ""), "")
		if !ok {
			return nil, badFile("the Parquet schema is damaged at the column %q", name)
		}
		cell, isText := parquetCell(leaf.Node.Type())
		if cell == nil || leaf.MaxRepetitionLevel > 1 {
			return nil, sqlerr.New(sqlerr.FeatureNotSupported, "the column %q holds lists of lists, or a type that cannot be imported", name).WithHint("Save the file without it.")
		}
		columns = append(columns, parquetColumn{cell: cell, repeated: leaf.MaxRepetitionLevel > 0})
		r.layout.Columns = append(r.layout.Columns, Column{Name: name, IsText: isText && leaf.MaxRepetitionLevel == 0})
	}
	return columns, nil
}

// readRowGroup numbers the records on from the last.
func (r *reading) readRowGroup(group parquet.RowGroup, columns []parquetColumn, record *Record) error {
	var rows parquet.Rows
	if err := guarded(func() error { rows = group.Rows(); return nil }); err != nil {
		return err
	}
	defer func() { _ = guarded(rows.Close) }() // It was only read.
	batch := make([]parquet.Row, 256)
	for left := group.NumRows(); left > 0 && len(columns) > 0; {
		var n int
		err := guarded(func() (err error) {
			if n, err = rows.ReadRows(batch[:min(left, int64(len(batch)))]); n == 0 && (err == nil || errors.Is(err, io.EOF)) {
				return io.ErrUnexpectedEOF
			} else if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		})
		for i := 0; i < n && err == nil; i, left = i+1, left-1 {
			if record.Line++; guarded(func() error { return fillFromParquet(record.Cells, columns, batch[i]) }) != nil {
				return atLine(record.Line, badFile("the Parquet file is damaged: a row's values do not fit its schema"))
			}
			err = r.emit(*record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func fillFromParquet(cells []Cell, columns []parquetColumn, row parquet.Row) error {
	filled := 0
	row.Range(func(i int, values []parquet.Value) bool {
		switch filled++; {
		case len(values) == 1 && values[0].IsNull():
			cells[i] = Cell{Kind: Null}
		case columns[i].repeated:
			cells[i] = columns[i].array(values)
		default:
			cells[i] = columns[i].cell(values[0])
		}
		return true
	})
	if filled != len(cells) {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (c parquetColumn) array(values []parquet.Value) Cell {
	elements := make([]string, len(values))
	for i, value := range values {
		cell := Cell{Kind: Null}
		if !value.IsNull() {
			cell = c.cell(value)
		}
		switch {
		case cell.Kind == Null:
			elements[i] = "null"
		case cell.Kind == Plain, cell.Kind == Number && types.IsJSONNumber(cell.Text):
			elements[i] = cell.Text
		default:
			elements[i] = string(types.AppendJSONString(nil, cell.Text))
		}
	}
	return Cell{Kind: JSON, Text: "[" + strings.Join(elements, ",") + "]"}
}
