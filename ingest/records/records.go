// Package records reads files as people and programs save them, and yields rows
// of named cells. It decides what is a row and what is a cell; what a cell means
// is for package survey, which sees the whole column.
package records

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"lacuna/internal/sqlerr"
)

// Kind is what the format itself says of a cell.
type Kind uint8

// The kinds of cell.
const (
	// Absent is a field that a record does not mention, and Null one that it says has no value.
	Absent Kind = iota
	Null
	// Plain is text that could spell anything, as in CSV.
	Plain
	// String is text that the format marks as text.
	String
	// Number is a number with a decimal point, if any, and no grouping.
	Number
	// JSON is the text of an array, or of an object that Options.Whole asks for.
	JSON
	// Duration is a length of time, as in 28:48:00.
	Duration
)

// Cell is one value. Its text is valid UTF-8, and may hold a large block of the input in memory.
type Cell struct {
	Kind Kind
	Text string
}

// Record is one row. It is valid until the next is read.
type Record struct {
	// Line is where the row starts, from 1. In Parquet it is the row's number.
	Line  int64
	Cells []Cell
	// Text is the row, object or point as it was written, in the formats that have one.
	Text string
	// Fault, if set, is why the row could not be read. Reading can go on after it.
	Fault *sqlerr.Error
}

// Cell returns the cell of a column; one past the end is Absent.
func (r *Record) Cell(column int) Cell {
	if column < len(r.Cells) {
		return r.Cells[column]
	}
	return Cell{}
}

// Column is what the format itself says of a column.
type Column struct {
	// Name is as written, with dots between the levels of JSON. It may be empty.
	Name string
	// IsText and IsKey are set where the format declares them.
	IsText, IsKey bool
	// Remark is what stands between the name and the readings, such as a unit.
	Remark string
	// Outer is whether it is a field of a JSON object around the list of readings.
	Outer bool
}

// Format is a kind of file.
type Format string

// The formats. CSV takes any delimiter; JSON takes an array, an object, or objects one after another.
const (
	FormatCSV     Format = "csv"
	FormatJSON    Format = "json"
	FormatXLSX    Format = "xlsx"
	FormatMySQL   Format = "mysql"
	FormatLines   Format = "line"
	FormatParquet Format = "parquet"
)

// Options settle what would otherwise be found from the content.
type Options struct {
	Format Format
	// Strict is for CSV or JSON that a program sends. Nothing is decompressed, passed over or reshaped,
	// the first row is the header, and quoted text is a String that keeps its spaces.
	Strict bool
	// Encoding is a name such as windows-1252, for text that has no byte order mark and is not UTF-8.
	Encoding  string
	Delimiter byte
	// HeaderLine is the line of the column names, or negative if there are none.
	HeaderLine int64
	// Part names the sheet, table or measurement to read.
	Part string
	// Lists names the JSON arrays whose elements are records. One may lie in the elements of another.
	Lists []string
	// AsIs keeps each row or JSON object one record, even if it seems to hold many.
	AsIs bool
	// Whole, if set, tells the JSON fields whose object or array is one cell, neither flattened nor taken for the readings.
	Whole func(path string) bool
}

// Input is a file that can be read more than once.
type Input struct {
	Options
	// Open returns the bytes from the start. For Parquet they must also have ReadAt and Size.
	Open func() (io.ReadCloser, error)
}

// FromBytes returns an input that is held in memory.
func FromBytes(data []byte, options Options) Input {
	return Input{Options: options, Open: func() (io.ReadCloser, error) { return inMemory{bytes.NewReader(data)}, nil }}
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// Layout is what a reading found out about the file as a whole.
type Layout struct {
	Format  Format
	Columns []Column
	// Delimiter is CSV's.
	Delimiter byte
	// Headless is whether the file has no column names.
	Headless bool
	// Part is the table or measurement that was read.
	Part string
	// List is the JSON array that was last taken for the records.
	List string
	// Preamble is the rows above the header.
	Preamble []string
	// From1904 is whether a workbook counts its days from 1904.
	From1904 bool
	// Notes tell of what was assumed or passed over.
	Notes []string
}

// MaxColumns is PostgreSQL's limit, and maxNotes keeps a strange file from flooding the terminal.
const (
	MaxColumns = 1600
	maxNotes   = 20
)

// Notef adds a note, unless it is there already.
func (l *Layout) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(l.Notes) < maxNotes && !slices.Contains(l.Notes, note) {
		l.Notes = append(l.Notes, note)
	}
}

// Visitor takes each record, with the layout so far: in JSON, columns appear as they are met.
type Visitor func(layout *Layout, record *Record) error

// Read calls visit for each record, and stops at its first error.
func (in Input) Read(visit Visitor) (*Layout, error) {
	source, err := in.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }() // It was only read.
	r := &reading{Options: in.Options, visit: visit}
	return &r.layout, r.run(source)
}

// reading is one pass over an input.
type reading struct {
	Options
	layout Layout
	visit  Visitor
	record Record
}

func (r *reading) emit(record Record) error {
	r.record = record
	return r.visit(&r.layout, &r.record)
}

func badFile(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}

func tooWide(line int64) *sqlerr.Error {
	return atLine(line, sqlerr.New(sqlerr.ProgramLimitExceeded, "there are more than %d columns", MaxColumns))
}

func atLine(line int64, err *sqlerr.Error) *sqlerr.Error {
	err.Where = fmt.Sprintf("line %d", line)
	return err
}
