package records

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"lacuna/internal/sqlerr"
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
	data, err := io.ReadAll(source)
	if err != nil {
		return describeReadError(err)
	}
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxWorkbookBytes})
	if err != nil {
		return badWorkbook(err)
	}
	defer func() { _ = book.Close() }() // It only removes temporary files.
	if err := checkParts(data, book.CharsetReader); err != nil {
		return err
	}
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return badWorkbook(err)
	}
	r.layout.From1904 = properties.Date1904 != nil && *properties.Date1904
	simplifyFormats(book)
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
	if err := readSheet(book, sheet, r.layout.DayZero(), t.add); err != nil {
		return err
	}
	return t.finish()
}

// checkParts finds damaged XML, which excelize takes for the end of the sheet.
func checkParts(data []byte, charsets func(string, io.Reader) (io.Reader, error)) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return badWorkbook(err)
	}
	for _, part := range archive.File {
		if !cellParts.MatchString(part.Name) {
			continue
		}
		content, err := part.Open()
		if err != nil {
			return badWorkbook(err)
		}
		decoder := xml.NewDecoder(content)
		for decoder.CharsetReader = charsets; err == nil; {
			_, err = decoder.Token()
		}
		if _ = content.Close(); !errors.Is(err, io.EOF) {
			return badFile("the workbook is damaged at byte %d of its part %s: %w", decoder.InputOffset(), part.Name, err).
				WithHint("Export it again, or let a spreadsheet program repair it.")
		}
	}
	return nil
}

var cellParts = regexp.MustCompile(`(?i)(worksheets[/\\][^/\\]*|sharedStrings)\.xml$`)

var errEnough = errors.New("enough rows were read")

// hasReadings tells a sheet of data from a cover or notes: it has rows with several numbers or times.
func hasReadings(book *excelize.File, sheet string) bool {
	rows := 0
	// A sheet that can't be read counts as data, so that its fault is reported.
	err := readSheet(book, sheet, SpreadsheetDayZero, func(row Record) error {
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
func readSheet(book *excelize.File, sheet string, dayZero int64, add func(Record) error) error {
	var err error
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
