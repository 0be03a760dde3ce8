package answer

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Value is one output value. Times, intervals and booleans are numbers here, the first two in seconds.
type Value struct {
	Null bool
	// Text is as printed. It is compared only if isText.
	Text   string
	number float64
	isText bool
}

// origin is near the times that the suites use, so that a millisecond is not taken for rounding.
var origin = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

var (
	timeLayouts     = []string{"2006-01-02 15:04:05Z07", time.RFC3339, time.DateTime, "2006-01-02T15:04:05", time.DateOnly}
	intervalPattern = regexp.MustCompile(`^(?:(\d+) days? ?)?(?:(\d+):(\d+):([\d.]+))?$`)
)

func parseValue(text string) Value {
	v := Value{Text: text}
	switch text {
	case "t", "true":
		v.number = 1
		return v
	case "f", "false":
		return v
	}
	var err error
	if v.number, err = strconv.ParseFloat(text, 64); err == nil {
		return v
	}
	if v.isText = text == "" || text[0] < '0' || text[0] > '9'; v.isText {
		return v
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			v.number = at.Sub(origin).Seconds()
			return v
		}
	}
	parts := intervalPattern.FindStringSubmatch(text)
	if v.isText = parts == nil; !v.isText {
		for i, unit := range []float64{86400, 3600, 60, 1} {
			count, _ := strconv.ParseFloat(parts[i+1], 64) // a part that is left out is 0
			v.number += count * unit
		}
	}
	return v
}

// Number returns a number, or an interval of so many seconds, which has no Text.
func Number(n float64) Value { return Value{number: n} }

// Time returns a time that has no Text.
func Time(t time.Time) Value { return Number(t.Sub(origin).Seconds()) }

func (v Value) String() string {
	if v.Text == "" && !v.isText {
		return strconv.FormatFloat(v.number, 'f', -1, 64)
	}
	return v.Text
}

// Compare orders two values that are not NULL. Quotients may differ in their last digits.
func (v Value) Compare(other Value) int {
	if a, b := v.elements(), other.elements(); a != nil && b != nil {
		return slices.CompareFunc(a, b, Value.Compare)
	} else if v.isText || other.isText {
		return cmp.Compare(v.Text, other.Text)
	}
	if math.Abs(v.number-other.number) <= 1e-11*max(1, min(math.Abs(v.number), math.Abs(other.number))) {
		return 0
	}
	return cmp.Compare(v.number, other.number)
}

// elements returns those of an array of numbers, as PostgreSQL or JSON prints it, and else nil.
func (v Value) elements() (elements []Value) {
	if list := strings.Trim(v.Text, "{}[]"); v.isText && list != v.Text {
		for text := range strings.SplitSeq(list, ",") {
			elements = append(elements, parseValue(strings.TrimSpace(text)))
		}
	}
	return elements
}

// Equal takes NULL as equal to NULL.
func (v Value) Equal(other Value) bool {
	return v.Null == other.Null && (v.Null || v.Compare(other) == 0)
}

// Row is a row of a plain query.
type Row []Value

// ParseRow reads fields in PostgreSQL's text format.
func ParseRow(fields [][]byte) Row {
	row := make(Row, len(fields))
	for i, field := range fields {
		if row[i] = (Value{Null: true, Text: "NULL"}); field != nil {
			row[i] = parseValue(string(field))
		}
	}
	return row
}

// Equal reports whether all the values are.
func (r Row) Equal(other Row) bool { return slices.EqualFunc(r, other, Value.Equal) }

func (r Row) String() string {
	texts := make([]string, len(r))
	for i, v := range r {
		texts[i] = v.String()
	}
	return "(" + strings.Join(texts, ", ") + ")"
}
