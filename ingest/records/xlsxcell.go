package records

import (
	"math"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"

	"lacuna/internal/types"
)

// SpreadsheetDayZero is 1899-12-30, from which spreadsheets count days.
const SpreadsheetDayZero = -25569

// DayZero is the day from which the file's serial dates count.
func (l *Layout) DayZero() int64 {
	if l.From1904 {
		return types.DaysFromCivil(1904, 1, 1)
	}
	return SpreadsheetDayZero
}

// FromSerial converts a spreadsheet's days to a timestamp. A float of days is not exact to more than the millisecond.
func FromSerial(days float64, dayZero int64) int64 {
	return dayZero*types.MicrosPerDay + int64(math.Round(days*(types.MicrosPerDay/1000)))*1000
}

// One built-in number format for each thing that a number can be.
const (
	formatNumber   = 11 // 1.20E+00
	formatDate     = 14 // 01-31-24
	formatClock    = 22 // 1/31/24 12:00
	formatDuration = 46 // 28:48:00
)

// simplifyFormats gives each style the format of its kind. Excelize streams cells only as
// text, and as the workbook shows them, 1/4 or 20240101 may be a number or a date.
func simplifyFormats(book *excelize.File) {
	styles := book.Styles
	if styles == nil || styles.CellXfs == nil {
		return
	}
	custom := map[int]int{}
	if styles.NumFmts != nil {
		for _, format := range styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = simpleFormatOf(format.FormatCode)
		}
	}
	styles.NumFmts = nil
	for i, style := range styles.CellXfs.Xf {
		simple := formatNumber
		switch id := style.NumFmtID; {
		case id == nil:
		case custom[*id] != 0:
			simple = custom[*id]
		case *id == formatDuration, *id == 79:
			simple = formatDuration
		case *id >= 18 && *id <= 22, *id >= 32 && *id <= 35, *id == 45, *id == 47, *id >= 75 && *id <= 80:
			simple = formatClock
		case *id >= 14 && *id <= 17, *id >= 27 && *id <= 36, *id >= 50 && *id <= 58, *id >= 71 && *id <= 81:
			simple = formatDate
		}
		styles.CellXfs.Xf[i].NumFmtID = &simple
	}
}

func simpleFormatOf(code string) int {
	simple, parser := formatNumber, nfp.NumberFormatParser()
	for _, section := range parser.Parse(code) {
		for _, token := range section.Items {
			switch {
			case token.TType == nfp.TokenTypeElapsedDateTimes:
				return formatDuration
			case token.TType == nfp.TokenTypeDateTimes && strings.ContainsAny(token.TValue, "hHsS"):
				simple = formatClock
			case token.TType == nfp.TokenTypeDateTimes && simple == formatNumber && strings.ContainsAny(token.TValue, "yYmMdD"):
				simple = formatDate
			}
		}
	}
	return simple
}

// sheetCell takes a cell as it is stored, and as one of the simple formats shows it.
func sheetCell(stored, shown string, dayZero int64) Cell {
	const lastSerial = 2958465 // 9999-12-31
	if shown == "TRUE" || shown == "FALSE" {
		return Cell{Kind: Plain, Text: shown}
	}
	if !types.IsJSONNumber(stored) {
		return Cell{Kind: Plain, Text: strings.ToValidUTF8(stored, "\uFFFD")}
	}
	days, err := strconv.ParseFloat(stored, 64)
	hasClock := strings.Contains(shown, ":")
	switch {
	case stored == shown && SpellingOf(stored) == PointOrGroup:
		// With no style, the library does not say whether 1.234 was a number or typed as text, where it may mean 1234.
		return Cell{Kind: Plain, Text: stored}
	case err != nil || days < 0 || days > lastSerial || stored == shown || strings.Contains(shown, "E") || types.IsJSONNumber(shown):
		return Cell{Kind: Number, Text: stored}
	case hasClock && !strings.Contains(shown, "/"):
		return Cell{Kind: Duration, Text: types.Duration{Micros: FromSerial(days, 0)}.String()}
	case days <= 1:
		return Cell{Kind: Plain, Text: types.Format(types.Time, types.NewInt(FromSerial(days, 0)), nil)}
	case days == math.Trunc(days) && !hasClock:
		return Cell{Kind: Plain, Text: types.Format(types.Date, types.NewInt(dayZero+int64(days)), nil)}
	}
	return Cell{Kind: Plain, Text: types.Format(types.Timestamp, types.NewInt(FromSerial(days, dayZero)), nil)}
}
