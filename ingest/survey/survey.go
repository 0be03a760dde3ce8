// Package survey gives meaning to the records of a file: it reads the file once to
// see how each column is spelled, can propose a stream for it, and reads it again
// as the typed rows of a stream.
//
// A cell alone can be ambiguous (03/04/2024, 1,234), so nothing is converted until
// the whole column has been seen. What is still ambiguous then is an error that
// names the option which settles it, and what is assumed goes into the notes.
package survey

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

// Options settle how cells are read. The zero value leaves everything to the content.
type Options struct {
	// Time names the time column, or the columns of its parts from the largest to the smallest.
	Time []string
	// TimeUnit is for times that are numbers: s, ms, us or ns since 1970, or excel.
	TimeUnit string
	// DateOrder is dmy, mdy or ymd.
	DateOrder string
	// Zone is that of times which name none. If it is nil they are in the zone that the file states, and else UTC unless they show a clock change.
	Zone *time.Location
	// Decimal is '.' or ','.
	Decimal byte
	// Null lists more spellings of a missing measure, such as -200.
	Null []string
	// Text names columns that are text however they look, and Skip columns to leave out.
	Text, Skip []string
	// Readings names the JSON array that holds the readings.
	Readings string
}

// File is an input that has been surveyed.
type File struct {
	records.Layout
	// Rows counts the records, good and bad.
	Rows int64

	input   records.Input
	options Options
	columns []*column
	nulls   []string
	// firstFault explains a file in which nothing else could be read.
	firstFault *sqlerr.Error
	faults     int64
	// source is the time that a stream was proposed for.
	source *timeSource
}

// Run reads the whole input once, and again if the readings turn out to lie deeper in it.
func Run(input records.Input, options Options) (*File, error) {
	f, err := run(input, options, 0)
	if err != nil || f.Rows == 0 {
		return f, err
	}
	if err := cmp.Or(f.checkReadings(), f.checkKeys()); err != nil {
		return nil, err
	}
	for _, name := range options.Text {
		c, err := f.find(name, "--text")
		if err != nil {
			return nil, err
		}
		c.IsText = true
	}
	for _, name := range options.Skip {
		c, err := f.find(name, "--skip")
		if err != nil {
			return nil, err
		}
		c.skipped = true
	}
	return f, nil
}

func run(input records.Input, options Options, depth int) (*File, error) {
	f, err := observeAll(input, options)
	if err != nil {
		return nil, err
	}
	path, err := f.chooseList(depth)
	if path == nil {
		return f, err
	}
	input.Lists = slices.Concat(input.Lists, path)
	if f, err = observeAll(input, options); err != nil {
		return nil, err
	}
	f.Notef("the readings are the elements of %s; --readings names another array, or none", strings.Join(path, ", and in those, of "))
	if depth == 0 {
		f.skipOtherLists()
	}
	return f, nil
}

func observeAll(input records.Input, options Options) (*File, error) {
	f := &File{input: input, options: options, nulls: lists.Map(options.Null, withoutZeroFraction)}
	layout, err := input.Read(f.observe)
	if err != nil {
		return nil, err
	}
	f.Layout = *layout
	f.grow(layout)
	f.nameColumns()
	return f, nil
}

var errEnough = errors.New("enough rows were read")

// readWhile reads the input again, for as long as visit asks for more.
func (f *File) readWhile(visit func(record *records.Record) (more bool)) error {
	_, err := f.input.Read(func(_ *records.Layout, record *records.Record) error {
		if !visit(record) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (f *File) grow(layout *records.Layout) {
	for i := len(f.columns); i < len(layout.Columns); i++ {
		f.columns = append(f.columns, &column{Column: layout.Columns[i], index: i})
	}
}

func (f *File) observe(layout *records.Layout, record *records.Record) error {
	f.grow(layout)
	if f.Rows++; record.Fault != nil {
		if f.faults++; f.firstFault == nil {
			f.firstFault = placed(record.Line, "", record.Fault)
		}
		return nil
	}
	for i, cell := range record.Cells {
		if cell.Kind > records.Null && !f.isSentinel(cell.Text) {
			f.columns[i].observe(record.Line, cell)
		} else if cell.Kind == records.Null {
			f.columns[i].counts[classMissing]++
		}
	}
	return nil
}

func (f *File) isSentinel(text string) bool {
	return len(f.nulls) > 0 && slices.Contains(f.nulls, withoutZeroFraction(text))
}

// withoutZeroFraction makes -200, -200.0 and -200,00 the same.
func withoutZeroFraction(text string) string {
	if at := strings.LastIndexAny(text, ".,"); at >= 0 {
		return text[:at] + strings.TrimRight("."+text[at+1:], ".0")
	}
	return text
}

func invalid(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}
