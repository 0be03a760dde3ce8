package ingest

import (
	"strings"

	"lacuna/internal/bug"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// minRememberedBytes is the length below which parsing a number costs less than looking back.
const minRememberedBytes = 8

// chunk is some whole records and the rows made of them. Its memory is reused.
type chunk struct {
	data []byte
	// first is whether data is the start of the input.
	first bool
	// parsed receives once the fields below are filled in.
	parsed chan struct{}

	// batch has room for every row; those accepted so far have an entry in lines.
	batch   *vector.Batch
	lines   []int64
	rejects []rejected
	// line is that of the record being parsed, from 1; in the end, the one after the last.
	line int64
	// err is a fault at line that parsing can't go past.
	err error
	// ended is whether the data closed with the end marker.
	ended bool

	columns []column
	style   *types.Style
	arena   arena
	cuts    []int32
}

// rejected is a bad row and its place among the good ones.
type rejected struct {
	sqlplan.Reject
	rowsBefore int
}

// column is a vector of the batch, and what is needed to read its values.
type column struct {
	*vector.Vector
	name string
	rep  types.Rep
	// lastText was read as lastInt or lastValue. Keys and times often repeat from row to row.
	lastText  string
	lastInt   int64
	lastValue types.Value
}

func newChunk(columns []sqlplan.Column, style *types.Style) *chunk {
	c := &chunk{parsed: make(chan struct{}, 1), batch: &vector.Batch{}, style: style}
	for _, each := range columns {
		values := vector.New(each.Type)
		c.columns = append(c.columns, column{Vector: values, name: each.Name, rep: each.Type.Rep()})
		c.batch.Cols = append(c.batch.Cols, values)
	}
	return c
}

func (c *chunk) parseWith(l layout) {
	defer func() {
		if cause := recover(); cause != nil { // a bug costs the statement, not the server
			c.err = bug.Error(cause)
		}
		c.parsed <- struct{}{}
	}()
	c.lines, c.rejects, c.line, c.ended = c.lines[:0], c.rejects[:0], 1, false
	c.err = l.parse(c)
}

// makeRoom readies the batch for up to n rows.
func (c *chunk) makeRoom(n int) {
	for _, values := range c.batch.Cols {
		values.Resize(n)
	}
	c.batch.Len = n
}

// set gives a column of the current row its value.
func (c *chunk) set(index int, value types.Value) { c.columns[index].Set(len(c.lines), value) }

// setText reads a column of the current row from its text form.
func (c *chunk) setText(index int, text string) error {
	column, row := &c.columns[index], len(c.lines)
	if len(column.Nulls) > 0 {
		column.Nulls[row] = false // a rejected row may have been here
	}
	return c.parseInto(column, row, text)
}

func (c *chunk) parseInto(column *column, row int, text string) (err error) {
	switch {
	case column.rep == types.RepFloat:
		column.Floats[row], err = types.ParseFloat(column.Type, text)
	case column.rep != types.RepInt:
		return c.parseValue(column, row, text)
	case len(text) > types.MaxShortText:
		return types.TextTooLong()
	case len(text) < minRememberedBytes:
		column.Ints[row], err = types.ParseInt(column.Type, text, c.style)
	case text == column.lastText:
		column.Ints[row] = column.lastInt
	default:
		if column.Ints[row], err = types.ParseInt(column.Type, text, c.style); err == nil {
			column.lastText, column.lastInt = text, column.Ints[row]
		}
	}
	return err
}

func (c *chunk) parseValue(column *column, row int, text string) error {
	if text != column.lastText || column.lastValue.IsNull() {
		text = c.arena.keep(text)
		value, err := types.Parse(column.Type, text, c.style)
		if err != nil {
			return err
		}
		column.lastText, column.lastValue = text, value
	}
	column.Set(row, column.lastValue)
	return nil
}

// accept keeps the current row.
func (c *chunk) accept() { c.lines = append(c.lines, c.line) }

// reject records why the current row is bad. With no column, value is the whole record.
func (c *chunk) reject(column, value string, cause error) {
	reject := sqlplan.Reject{Line: c.line, Column: column, Value: strings.Clone(value), Cause: sqlerr.From(cause)}
	c.rejects = append(c.rejects, rejected{Reject: reject, rowsBefore: len(c.lines)})
}

const arenaBlockBytes = 8 << 10

// arena packs strings into small blocks, so that a string costs no allocation of
// its own, and one that the archive keeps does not hold a whole chunk in memory.
type arena struct{ block strings.Builder }

func (a *arena) keep(text string) string {
	start := a.reserve(len(text))
	a.block.WriteString(text)
	return a.block.String()[start:]
}

func (a *arena) keepBytes(text []byte) string {
	start := a.reserve(len(text))
	a.block.Write(text)
	return a.block.String()[start:]
}

// reserve makes room for n bytes, and returns where they will start.
func (a *arena) reserve(n int) int {
	if a.block.Cap()-a.block.Len() < n {
		a.block.Reset()
		a.block.Grow(max(n, arenaBlockBytes))
	}
	return a.block.Len()
}
