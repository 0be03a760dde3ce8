package records

import (
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const maxWorkbookBytes = 4 << 30

func badWorkbook(err error) error {
	return badFile("could not read the file as an xlsx workbook: %w", err).WithHint("If it is a zip archive, unpack it first.")
}

// choosePart picks the sheet, table or measurement that was asked for, or the only one.
func (r *reading) choosePart(noun string, names []string) (string, error) {
	at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, r.Part) })
	switch list := strings.Join(names, ", "); {
	case at >= 0:
		return names[at], nil
	case len(names) == 0:
		return "", badFile("the file has no %s with readings", noun)
	case r.Part != "":
		return "", sqlerr.New(sqlerr.UndefinedObject, "the file has no %s %q", noun, r.Part).WithHint("It has: %s.", list)
	case len(names) > 1:
		return "", sqlerr.New(sqlerr.AmbiguousParameter, "the file has more than one %s: %s", noun, list).WithHint("Choose one with --%s.", noun)
	}
	return names[0], nil
}

func (r *reading) readWorkbook(source io.Reader) error {
	book, err := excelize.OpenReader(source, excelize.Options{UnzipSizeLimit: maxWorkbookBytes})
	if err != nil {
		return badWorkbook(err)
	}
	defer func() { _ = book.Close() }() // It only removes temporary files.
	sheets := book.GetSheetList()
	if len(sheets) > 1 && r.Part == "" {
		sheets = slices.DeleteFunc(sheets, func(sheet string) bool { return !hasReadings(book, sheet) })
	}
	sheet, err := r.choosePart("sheet", sheets)
	if err != nil {
		return err
	}
	if len(book.GetSheetList()) > 1 && r.Part == "" {
		r.layout.Notef("only the sheet %q has readings; --sheet names another", sheet)
	}
	t := table{reading: r}
	if err := readSheet(book, sheet, t.add); err != nil {
		return err
	}
	return t.finish()
}

var errEnough = errors.New("enough rows were read")

// hasReadings tells a sheet of data from a cover or notes: it has rows with several numbers or times.
func hasReadings(book *excelize.File, sheet string) bool {
	rows := 0
	// A sheet that can't be read counts as data, so that its fault is reported.
	err := readSheet(book, sheet, func(row Record) error {
		if len(slices.DeleteFunc(row.Cells, func(cell Cell) bool { return shapeOf(cell) < shapeNumber })) >= 2 {
			rows++
		}
		if rows == 2 || row.Line > headRows {
			return errEnough
		}
		return nil
	})
	return rows == 2 || err != nil && !errors.Is(err, errEnough)
}

// readSheet streams a sheet twice over, as stored and as shown. A date is stored as a
// plain number, and only how it is shown tells it from one.
func readSheet(book *excelize.File, sheet string, add func(Record) error) error {
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return badWorkbook(err)
	}
	dayZero := int64(SpreadsheetDayZero)
	if properties.Date1904 != nil && *properties.Date1904 {
		dayZero = types.DaysFromCivil(1904, 1, 1)
	}
	var passes [2]*excelize.Rows
	for i := range passes {
		if passes[i], err = book.Rows(sheet); err != nil {
			return badWorkbook(err)
		}
		defer func() { _ = passes[i].Close() }() // It was only read.
	}
	for line := int64(1); passes[0].Next() && passes[1].Next(); line++ {
		stored, storedErr := passes[0].Columns(excelize.Options{RawCellValue: true})
		shown, shownErr := passes[1].Columns()
		if err := errors.Join(storedErr, shownErr); err != nil {
			return badWorkbook(err)
		}
		shown = append(shown, stored[min(len(shown), len(stored)):]...)
		row := Record{Line: line, Cells: make([]Cell, len(stored))}
		for i := range stored {
			row.Cells[i] = sheetCell(strings.TrimSpace(stored[i]), strings.TrimSpace(shown[i]), dayZero)
		}
		if err := add(row); err != nil {
			return err
		}
	}
	if err := passes[0].Error(); err != nil {
		return badWorkbook(err)
	}
	return nil
}

// SpreadsheetDayZero is 1899-12-30, from which spreadsheets count days.
const SpreadsheetDayZero = -25569

// FromSerial converts a spreadsheet's days to a timestamp. A float of days is not exact to more than the millisecond.
func FromSerial(days float64, dayZero int64) int64 {
	return dayZero*types.MicrosPerDay + int64(math.Round(days*(types.MicrosPerDay/1000)))*1000
}

var shownAsTime = regexp.MustCompile(`(?i)\d:\d|\d[-/.]\d+[-/.]\d|^\d+[-/]\d+$|\d[年月]|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b`)

func sheetCell(stored, shown string, dayZero int64) Cell {
	const lastSerial = 2958465 // 9999-12-31
	if shown == "TRUE" || shown == "FALSE" {
		return Cell{Kind: Plain, Text: shown}
	}
	if !types.IsJSONNumber(stored) {
		return Cell{Kind: Plain, Text: strings.ToValidUTF8(stored, "\uFFFD")}
	}
	days, err := strconv.ParseFloat(stored, 64)
	switch {
	case stored == shown && SpellingOf(stored) == PointOrGroup:
		// The library does not say whether 1.234 was a number or typed as text, where it may mean 1234.
		return Cell{Kind: Plain, Text: stored}
	case err != nil || days < 0 || days > lastSerial || stored == shown || !shownAsTime.MatchString(shown):
		return Cell{Kind: Number, Text: stored}
	case days <= 1:
		return Cell{Kind: Plain, Text: types.Format(types.Time, types.NewInt(FromSerial(days, 0)), nil)}
	case days == math.Trunc(days) && !strings.Contains(shown, ":"):
		return Cell{Kind: Plain, Text: types.Format(types.Date, types.NewInt(dayZero+int64(days)), nil)}
	}
	return Cell{Kind: Plain, Text: types.Format(types.Timestamp, types.NewInt(FromSerial(days, dayZero)), nil)}
}
