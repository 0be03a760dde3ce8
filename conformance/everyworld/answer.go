package everyworld

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// value is one output value. Numbers, times and booleans are all numbers here.
type value struct {
	null   bool
	number float64
	// text is as printed. It is compared only if isText.
	text   string
	isText bool
}

func parseValue(text string) value {
	v := value{text: text}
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
	for _, layout := range []string{"2006-01-02 15:04:05Z07", time.RFC3339} {
		if at, err := time.Parse(layout, text); err == nil {
			v.number = at.Sub(epoch).Seconds()
			return v
		}
	}
	v.isText = true
	return v
}

func parseRow(fields [][]byte) []value {
	row := make([]value, len(fields))
	for i, field := range fields {
		if row[i] = (value{null: true, text: "NULL"}); field != nil {
			row[i] = parseValue(string(field))
		}
	}
	return row
}

// compare orders two values that are not NULL. Quotients may differ in their last digits.
func (v value) compare(other value) int {
	if v.isText || other.isText {
		return cmp.Compare(v.text, other.text)
	}
	if math.Abs(v.number-other.number) <= 1e-11*max(1, min(math.Abs(v.number), math.Abs(other.number))) {
		return 0
	}
	return cmp.Compare(v.number, other.number)
}

func (v value) equal(other value) bool {
	return v.null == other.null && (v.null || v.compare(other) == 0)
}

func sameRow(a, b []value) bool { return slices.EqualFunc(a, b, value.equal) }

func showRow(row []value) string {
	return "(" + joined(row, ", ", func(v value) string { return v.text }) + ")"
}

// bounds is an entry of value_bounds. An end that is NULL is no bound.
type bounds struct {
	low, high value
	orNull    bool
}

func (b *bounds) admit(v value) bool {
	if v.null {
		return b.orNull
	}
	return (b.low.null || b.low.compare(v) <= 0) && (b.high.null || v.compare(b.high) <= 0)
}

// labelled is a row of Lacuna's answer.
type labelled struct {
	values []value
	// bounds is nil for each exact value.
	bounds     []*bounds
	class      string
	boundsText string
	// blames is whether channel_stats names any channel.
	blames bool
}

func (r *labelled) certain() bool { return r.class == "certain" }

func (r *labelled) String() string { return showRow(r.values) + " " + r.class + " " + r.boundsText }

// matches reports whether a world's row is one that r may stand for.
func (r *labelled) matches(row []value) bool {
	for i, v := range row {
		if r.bounds[i] == nil && !r.values[i].equal(v) || r.bounds[i] != nil && !r.bounds[i].admit(v) {
			return false
		}
	}
	return true
}

// parseLabelled reads a row whose columns are c1, c2 and so on, and then the three labels.
func parseLabelled(fields [][]byte) (*labelled, error) {
	width := len(fields) - 3
	if width < 1 {
		return nil, fmt.Errorf("a row has only %d columns", len(fields))
	}
	r := &labelled{values: parseRow(fields[:width]), bounds: make([]*bounds, width), class: string(fields[width]), boundsText: string(fields[width+1])}
	if r.blames = fields[width+2] != nil; fields[width+1] == nil {
		return r, nil
	}
	var entries map[string][]json.RawMessage
	if err := json.Unmarshal(fields[width+1], &entries); err != nil {
		return nil, fmt.Errorf("value_bounds %s: %w", r.boundsText, err)
	}
	for name, entry := range entries {
		column := 0
		if _, err := fmt.Sscanf(name, "c%d", &column); err != nil || column < 1 || column > width ||
			len(entry) != 2 && (len(entry) != 3 || string(entry[2]) != `"or null"`) {
			return nil, fmt.Errorf("value_bounds %s is not in the documented form", r.boundsText)
		}
		r.bounds[column-1] = &bounds{low: parseEnd(entry[0]), high: parseEnd(entry[1]), orNull: len(entry) == 3}
	}
	return r, nil
}

func parseEnd(end json.RawMessage) value {
	if text, err := strconv.Unquote(string(end)); err == nil {
		return parseValue(text)
	}
	if string(end) == "null" {
		return value{null: true}
	}
	return parseValue(string(end))
}
