package intake

import (
	"slices"
	"strings"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Spelling settles how cells are read. A cell that it leaves with two readings is an error.
type Spelling struct {
	// Time names the field of the time, or those of its date and its time of day.
	Time []string
	// Skip names fields to leave out, and Text those that are text if they are added as columns.
	Skip, Text []string
	// Null lists what stands for a missing measure.
	Null []string
	// TimeUnit is s, ms, us, ns or excel, and DateOrder is dmy, mdy or ymd. Either may be empty.
	TimeUnit, DateOrder string
	// Decimal is the decimal mark, or 0.
	Decimal byte
	// Zone is that of times that name none. It is nil for UTC.
	Zone *time.Location
}

// cellReader turns cells into values, each by its own text and its column's type.
type cellReader struct {
	Spelling
	layout *records.Layout
	// now is the time of arrival, in microseconds.
	now int64
	// assumedUTC is whether a time has named no zone, and neither has the Spelling.
	assumedUTC bool
	// The last time read, which the rows of many channels repeat.
	lastText string
	last     records.Moment
}

func (r *cellReader) value(t types.Type, cell records.Cell, isMeasure bool) (types.Value, error) {
	text := cell.Text
	switch {
	case cell.Kind == records.Null, isMeasure && r.standsForNull(text):
		return types.Null, nil
	case t.Category() == types.CategoryString:
		// NA and none may be Namibia and a state.
		if cell.Kind == records.Plain && (text == "" || text == `\N` || text == "NULL" || text == "null") {
			return types.Null, nil
		}
		return types.Parse(t, strings.Clone(text), nil)
	case isJSON(t) && cell.Kind == records.String && r.layout.Format == records.FormatJSON:
		return types.Parse(t, string(types.AppendJSONString(nil, text)), nil)
	case isJSON(t) && cell.Kind == records.String && text == "null":
		return types.Parse(t, text, nil)
	}
	switch text = strings.TrimSpace(text); {
	case records.IsMissing(text):
		return types.Null, nil
	case t.Category() == types.CategoryNumeric:
		return r.number(t, text, cell.Kind == records.Number)
	case t.Is(types.Timestamp), t.Is(types.TimestampTZ), t.Is(types.Date):
		return r.timeMeasure(t, text)
	}
	return types.Parse(t, strings.Clone(text), nil)
}

func isJSON(t types.Type) bool { return t.Is(types.JSONB) || t.Is(types.JSON) }

func (s Spelling) standsForNull(text string) bool {
	return slices.ContainsFunc(s.Null, func(null string) bool { return withoutZeroFraction(null) == withoutZeroFraction(text) })
}

// withoutZeroFraction makes -200, -200.0 and -200,00 the same.
func withoutZeroFraction(text string) string {
	if at := strings.LastIndexAny(text, ".,"); at >= 0 && strings.Trim(text[at+1:], "0") == "" {
		return text[:at]
	}
	return text
}

func (r *cellReader) number(t types.Type, text string, typed bool) (types.Value, error) {
	if !typed {
		var err error
		if text, err = r.plainNumber(text); err != nil {
			return types.Null, err
		}
	}
	if t.Rep() == types.RepInt && strings.ContainsAny(text, ".eE") {
		// Spreadsheets and pandas write 12 as 12.0.
		if exact, err := types.ParseDecimal(text); err == nil {
			text = exact.TrimScale().String()
		}
	}
	return types.Parse(t, text, nil)
}

// plainNumber rewrites a number as SQL spells it. As in SQL, 1.234 has a decimal point;
// but not for sure between semicolons, which are the mark of those who write a decimal comma.
func (r *cellReader) plainNumber(text string) (string, error) {
	mark := r.Decimal
	if mark == 0 {
		switch spelling := records.SpellingOf(text); {
		case spelling == records.CommaOrGroup, spelling == records.PointOrGroup && r.layout.Delimiter == ';':
			return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is one number with a decimal point and another with a decimal comma", text).
				WithHint("Pass --decimal point or --decimal comma.")
		case spelling == records.DecimalComma, spelling == records.PointGroups:
			mark = ','
		default:
			mark = '.'
		}
	}
	if mark == '.' && types.IsJSONNumber(text) {
		return text, nil
	}
	plain, ok := records.NormalizeNumber(text, mark)
	if !ok {
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%.100q is not a number", text).WithHint("If it stands for a missing value, pass it to --null.")
	}
	return plain, nil
}
