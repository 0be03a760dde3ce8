package survey

import (
	"strings"

	"golang.org/x/text/unicode/norm"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// converter gives a cell's value. The cell is neither Absent nor Null.
type converter func(cell records.Cell) (types.Value, error)

func (c *column) markEvidence() (point, comma int64) {
	if c.IsText || !c.mostly(classNumber) {
		return 0, 0
	}
	return c.spellings[records.DecimalPoint], c.spellings[records.DecimalComma]
}

// decimalMark settles a column's numbers by its own cells, else by the other columns'.
func (f *File) decimalMark(c *column) (byte, error) {
	var filePoint, fileComma int64
	for _, other := range f.columns {
		point, comma := other.markEvidence()
		filePoint, fileComma = filePoint+point, fileComma+comma
	}
	point, comma := c.spellings[records.DecimalPoint], c.spellings[records.DecimalComma]+c.spellings[records.PointGroups]
	doubtful := c.examples[records.CommaOrGroup]
	if doubtful.text == "" {
		doubtful = c.examples[records.PointOrGroup]
	}
	switch {
	case f.options.Decimal != 0:
		return f.options.Decimal, nil
	case comma > point && filePoint > point && c.spellings[records.DecimalComma] > 0:
		doubtful = c.examples[records.DecimalComma]
	case comma > point:
		return ',', nil
	case point > 0 || doubtful.text == "" || c.typedFractions && c.spellings[records.CommaOrGroup] == 0:
		return '.', nil
	case f.Format == records.FormatXLSX && fileComma > 0 && c.spellings[records.PointOrGroup] > 0:
	case (filePoint > 0) != (fileComma > 0):
		mark := byte('.')
		if fileComma > 0 {
			mark = ','
		}
		if strings.IndexByte(doubtful.text, mark) < 0 {
			number, _ := records.NormalizeNumber(doubtful.text, mark)
			f.Notef("%s in column %s was read as %s, since other columns have the decimal mark %q; --decimal settles it", doubtful.text, c.name, number, mark)
		}
		return mark, nil
	case c.spellings[records.CommaOrGroup] == 0 && f.Delimiter != ';' && fileComma == 0:
		return '.', nil
	}
	return 0, placed(doubtful.line, c.name, invalid("%q is one number with a decimal point and another with a decimal comma", doubtful.text).
		WithHint("Pass --decimal point or --decimal comma, or --text %s if these are not numbers.", c.name))
}

// proposeType chooses the type of a column that is not the time.
func (f *File) proposeType(c *column) (types.Type, error) {
	isAddress := c.spellings[records.PointGroups] == c.counts[classNumber]
	switch {
	case c.IsText:
	case c.counts[classJSON] > 0:
		return types.JSONB, nil
	case c.values() == 0:
		f.Notef("column %s has no values, and was made a number", c.name)
		return types.Float8, nil
	case c.durations && c.counts[classNumber] == 0:
		return types.Interval, nil
	case c.isQuantity() && keyRank(c.name) == 0:
		return types.Float8, nil
	case c.mostly(classBool):
		return types.Bool, nil
	case c.all(classDate) && c.hasOffsets() && !c.ordered:
		return types.TimestampTZ, nil
	case c.mostly(classNumber) && c.spellings[records.Code] == 0 && !isAddress && (c.all(classNumber) && c.quantities == 0 || keyRank(c.name) == 0):
		mark, err := f.decimalMark(c)
		// Pandas writes the ids of a column that has a null as 12.0.
		if c.isWhole(mark) || keyRank(c.name) > 0 && !c.fractions {
			return types.Int8, err
		}
		return types.Float8, err
	case c.mostly(classNumber) && c.quantities == 0 && !c.isWhole('.') && c.spellings[records.DecimalPoint]+c.spellings[records.DecimalComma] > 0:
		return types.Float8, nil
	case c.mostly(classWord) && numberThenWord.MatchString(c.examples[records.NotNumber].text) && numberThenWord.MatchString(c.last.Text):
		f.Notef("column %s has cells such as %q, in no unit that is known, and was made text", c.name, c.last.Text)
	}
	return types.Text, nil
}

func (f *File) converterTo(t types.Type, c *column, isMeasure bool, comment string) (converter, error) {
	var convert converter
	switch {
	case t.Category() == types.CategoryString:
		return f.textConverter(t, isMeasure), nil
	case t.Category() == types.CategoryNumeric:
		mark, err := f.decimalMark(c)
		if err != nil {
			return nil, err
		}
		if lowest := c.numbers.low; isMeasure && c.sentinel.text != "" && lowest > -100 {
			f.Notef("%s in column %s (line %d) was stored as a number; if it stands for a missing value, pass --null %[1]s", c.sentinel.text, c.name, c.sentinel.line)
		}
		convert = numberConverter(t, mark, c.typedFractions)
		if c.isQuantity() {
			unit, err := f.storedUnit(c, comment)
			if err != nil {
				return nil, err
			}
			convert = inUnit(unit, mark, convert)
		}
	case t.Is(types.Timestamp) || t.Is(types.TimestampTZ) || t.Is(types.Date):
		source := &timeSource{file: f, date: c}
		if err := source.settle(); err != nil {
			return nil, err
		}
		convert = func(cell records.Cell) (types.Value, error) { return source.measure(t, cell.Text) }
	default:
		convert = func(cell records.Cell) (types.Value, error) {
			if cell.Kind == records.String && f.Format == records.FormatJSON && (t.Is(types.JSONB) || t.Is(types.JSON)) {
				return types.Parse(t, string(types.AppendJSONString(nil, cell.Text)), nil)
			}
			return types.Parse(t, strings.Clone(cell.Text), nil)
		}
	}
	return func(cell records.Cell) (types.Value, error) {
		if records.IsMissing(cell.Text) || isMeasure && f.isSentinel(cell.Text) {
			return types.Null, nil
		}
		return convert(cell)
	}, nil
}

// textConverter keeps NA and none, which in text may be Namibia and a state.
func (f *File) textConverter(t types.Type, isMeasure bool) converter {
	var last string
	var value types.Value
	return func(cell records.Cell) (types.Value, error) {
		text := cell.Text
		if cell.Kind == records.Plain && (text == "" || text == `\N` || text == "NULL" || text == "null") || isMeasure && f.isSentinel(text) {
			return types.Null, nil
		}
		if text != last || value.IsNull() {
			var err error
			// Both ways to write é must name one channel.
			last = strings.Clone(text)
			if value, err = types.Parse(t, norm.NFC.String(last), nil); err != nil {
				return types.Null, err
			}
		}
		return value, nil
	}
}

func numberConverter(t types.Type, mark byte, amongTyped bool) converter {
	return func(cell records.Cell) (types.Value, error) {
		text, ok := cell.Text, true
		if cell.Kind != records.Number && (mark != '.' && !amongTyped || !isPlainNumber(text)) {
			text, ok = records.NormalizeNumber(text, mark)
		}
		if !ok {
			return types.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not a number", cell.Text).
				WithHint("If it stands for a missing value, pass it to --null. If the column is text, name it in --text.")
		}
		if t.Rep() == types.RepInt && strings.ContainsAny(text, ".eE") {
			// Spreadsheets and pandas write 12 as 12.0.
			if exact, err := types.ParseDecimal(text); err == nil {
				text = exact.TrimScale().String()
			}
		}
		return types.Parse(t, text, nil)
	}
}

func isPlainNumber(text string) bool {
	points := 0
	for i := range len(text) {
		if c := text[i]; c == '.' {
			points++
		} else if (c < '0' || c > '9') && (c != '-' || i > 0) {
			return false
		}
	}
	return points <= 1
}
