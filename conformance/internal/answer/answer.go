// Package answer reads the rows of a history query, and matches them with those of a plain one.
package answer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
)

// Bounds is an entry of value_bounds. An end that is NULL is no bound.
type Bounds struct {
	Low, High Value
	OrNull    bool
}

func (b *Bounds) admit(v Value) bool {
	if v.Null {
		return b.OrNull
	}
	low, high := b.Low.elements(), b.High.elements()
	for i, element := range v.elements() {
		if low != nil && !(&Bounds{Low: low[i], High: Value{Null: true}}).admit(element) || high != nil && !(&Bounds{Low: Value{Null: true}, High: high[i]}).admit(element) {
			return false
		}
	}
	return (b.Low.Null || b.Low.Compare(v) <= 0) && (b.High.Null || v.Compare(b.High) <= 0)
}

// Labelled is a row of a history query.
type Labelled struct {
	Values Row
	// Bounds is nil for each exact value.
	Bounds     []*Bounds
	Class      string
	BoundsText string
	// Blames is whether channel_stats names any channel.
	Blames bool
}

// Certain reports whether that is the row's class.
func (r *Labelled) Certain() bool { return r.Class == "certain" }

func (r *Labelled) String() string { return r.Values.String() + " " + r.Class + " " + r.BoundsText }

// Matches reports whether r may stand for a row, which may have only the first few columns.
func (r *Labelled) Matches(row Row) bool {
	for i, v := range row {
		if r.Bounds[i] == nil && !r.Values[i].Equal(v) || r.Bounds[i] != nil && !r.Bounds[i].admit(v) {
			return false
		}
	}
	return true
}

// Malformed says what is wrong with a row whatever the truth is, or returns "".
func (r *Labelled) Malformed() string {
	if (!r.Certain() || r.BoundsText != "") && !r.Blames {
		return "doubt with no channel_stats"
	}
	for i, b := range r.Bounds {
		switch {
		case b == nil:
		case r.Certain() && !r.Values[i].Null:
			return "estimate in a certain row"
		case !b.Low.Null && !b.High.Null && b.Low.Compare(b.High) > 0:
			return "crossed bounds"
		}
	}
	return ""
}

// ParseLabelled reads a row whose columns are c1, c2 and so on, and then the three labels.
func ParseLabelled(fields [][]byte) (*Labelled, error) {
	width := len(fields) - 3
	if width < 1 {
		return nil, fmt.Errorf("a row has only %d columns", len(fields))
	}
	r := &Labelled{Values: ParseRow(fields[:width]), Bounds: make([]*Bounds, width), Class: string(fields[width]), BoundsText: string(fields[width+1])}
	if r.Blames = fields[width+2] != nil; fields[width+1] == nil {
		return r, nil
	}
	var entries map[string][]json.RawMessage
	if err := json.Unmarshal(fields[width+1], &entries); err != nil {
		return nil, fmt.Errorf("value_bounds %s: %w", r.BoundsText, err)
	}
	for name, entry := range entries {
		column := 0
		if _, err := fmt.Sscanf(name, "c%d", &column); err != nil || column < 1 || column > width ||
			len(entry) != 2 && (len(entry) != 3 || string(entry[2]) != "null") {
			return nil, fmt.Errorf("value_bounds %s is not in the documented form", r.BoundsText)
		}
		r.Bounds[column-1] = &Bounds{Low: parseEnd(entry[0]), High: parseEnd(entry[1]), OrNull: len(entry) == 3}
	}
	return r, nil
}

func parseEnd(end json.RawMessage) Value {
	if text, err := strconv.Unquote(string(end)); err == nil {
		return parseValue(text)
	}
	if string(end) == "null" {
		return Value{Null: true}
	}
	return parseValue(string(end))
}

// Unmatched gives each certain row a true row to itself, by augmenting paths, and
// returns one for which that cannot be done, or nil.
func Unmatched(rows []*Labelled, truth []Row) *Labelled {
	holder := make([]*Labelled, len(truth))
	tried := make([]bool, len(truth))
	var place func(r *Labelled) bool
	place = func(r *Labelled) bool {
		for i, row := range truth {
			if holder[i] == nil && r.Matches(row) {
				holder[i] = r
				return true
			}
		}
		for i, row := range truth {
			if tried[i] || !r.Matches(row) {
				continue
			}
			if tried[i] = true; place(holder[i]) {
				holder[i] = r
				return true
			}
		}
		return false
	}
	for _, r := range rows {
		if clear(tried); r.Certain() && !place(r) {
			return r
		}
	}
	return nil
}

// Hidden returns a true row that no row stands for, or nil.
func Hidden(rows []*Labelled, truth []Row) Row {
	for _, row := range truth {
		if !slices.ContainsFunc(rows, func(r *Labelled) bool { return r.Matches(row) }) {
			return row
		}
	}
	return nil
}
