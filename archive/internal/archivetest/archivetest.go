// Package archivetest has what the tests of the local and the clustered archive share.
package archivetest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

const second = int64(time.Second / time.Microsecond)

// Altered returns a changed copy of a relation.
func Altered(relation *catalog.Relation, change func(*catalog.Relation)) *catalog.Relation {
	copied := *relation
	copied.Columns, copied.Indexes = slices.Clone(copied.Columns), slices.Clone(copied.Indexes)
	if copied.Stream != nil {
		copied.Stream = new(*copied.Stream)
	}
	change(&copied)
	return &copied
}

// FormatRows writes rows as "1,a,_; 2,b,3", with _ for NULL and timestamps in seconds.
func FormatRows(batch *vector.Batch) string {
	var lines []string
	for row := range batch.Len {
		var fields []string
		for _, column := range batch.Cols {
			switch value := column.Value(row); {
			case value.IsNull():
				fields = append(fields, "_")
			case column.Type == types.TimestampTZ:
				fields = append(fields, fmt.Sprint(value.Int()/second))
			default:
				fields = append(fields, string(types.AppendText(nil, column.Type, value, types.DefaultStyle())))
			}
		}
		lines = append(lines, strings.Join(fields, ","))
	}
	return strings.Join(lines, "; ")
}

// FormatGaps writes a size as 3, 0-3 or 0+, and times in seconds: 1..3 if they are exact,
// 1≈3 if those are the estimates of the first and last, and 1~3 for an interval that holds them.
func FormatGaps(found []archive.Gap) string {
	var parts []string
	for _, gap := range found {
		size, first, between, last := fmt.Sprint(gap.Min), gap.First, "~", gap.Last
		if gap.Max == archive.Unbounded {
			size += "+"
		} else if gap.Max > gap.Min {
			size += fmt.Sprint("-", gap.Max)
		}
		if gap.Timed {
			between = ".."
		} else if gap.Spaced() {
			first, between, last = gap.TimeAt(0), "≈", gap.TimeAt(gap.Max-1)
		}
		text := fmt.Sprintf("%s %s at %.5g%s%.5g", gap.Reason, size, math.Round(float64(first)/1e3)/1e3, between, math.Round(float64(last)/1e3)/1e3)
		if gap.Numbered {
			text += fmt.Sprintf(" #%d..%d", gap.NumberAt(0), gap.NumberAt(gap.Max-1))
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

// ScanAll reads some columns of a relation, or with none all of them, into one batch.
func ScanAll(s archive.Snapshot, relation *catalog.Relation, columns ...int) (*vector.Batch, error) {
	for i, every := 0, columns == nil; every && i < len(relation.Columns); i++ {
		columns = append(columns, i)
	}
	var all *vector.Batch
	err := archive.ScanAll(s, relation, columns, func(batch *vector.Batch) error {
		if all == nil {
			all = &vector.Batch{}
			for _, column := range batch.Cols {
				all.Cols = append(all.Cols, vector.New(column.Type))
			}
		}
		all.AppendRange(batch, 0, batch.Len)
		return nil
	})
	return cmp.Or(all, vector.NewBatch(relation.ColumnTypes())), err
}

// Parity is an archive.Compiler of the conditions "even" and "odd", on a stream's first column.
func Parity(_ *catalog.Relation, condition string) (archive.Condition, error) {
	return archive.Condition{Columns: []int{0}, Mark: func(batch *vector.Batch, marks []bool) error {
		for i := range marks {
			marks[i] = (batch.Cols[0].Value(i).Int()%2 == 0) == (condition == "even")
		}
		return nil
	}}, nil
}
