package mvcc

import (
	"slices"
	"strings"
	"sync"

	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/intern"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// A table's rows are stored as the row id and then its columns. A stream's readings
// are stored as the time, then with a sequence the number and the time until the last
// resend, then the measures. The key is stored once, with the channel.
const (
	timeColumn   = 0
	numberColumn = 1
	resendColumn = 2
)

const (
	streamRunRows = 1024
	// Smaller, since a look-up or an update decodes a whole run.
	tableRunRows = 256
)

// Definition is a relation with what the archive derives from it.
type Definition struct {
	Relation *catalog.Relation
	Stream   *catalog.Stream
	Layout   series.Layout
	// stored gives each column's place in the layout, or for a key column the
	// complement of its place in the key.
	stored []int
	// firstMeasure is where the layout's columns that are no part of an identity begin.
	firstMeasure int
	// Unique lists a table's unique indexes, the primary key first.
	Unique []catalog.Index
	// Registry lasts from the relation's creation or truncation to the next.
	Registry *Registry

	lineage     *lineage
	declareOnce sync.Once
	declared    *declarations
}

func NewDefinition(relation *catalog.Relation, registry *Registry) *Definition {
	d := &Definition{Relation: relation, Registry: registry, lineage: &lineage{}, stored: make([]int, len(relation.Columns))}
	add := func(t types.Type, dropped bool) int {
		d.Layout.Types, d.Layout.Dropped = append(d.Layout.Types, t), append(d.Layout.Dropped, dropped)
		return len(d.Layout.Types) - 1
	}
	if relation.Kind == catalog.KindStream {
		d.Stream = relation.Stream
		d.Layout.Timed, d.Layout.MaxRows = true, streamRunRows
		d.stored[d.Stream.Time] = add(relation.Columns[d.Stream.Time].Type, false)
		if d.Layout.Numbered = d.Stream.Sequence >= 0; d.Layout.Numbered {
			d.stored[d.Stream.Sequence] = add(relation.Columns[d.Stream.Sequence].Type, false)
			add(types.Int8, false)
		}
		for place, column := range d.Stream.Key {
			d.stored[column] = ^place
		}
	} else {
		d.Layout.MaxRows = tableRunRows
		add(types.Int8, false)
		d.Unique = uniqueIndexes(relation)
	}
	d.firstMeasure = len(d.Layout.Types)
	for i, column := range relation.Columns {
		if d.Stream == nil || d.Stream.IsMeasure(i) {
			d.stored[i] = add(column.Type, column.Dropped)
		}
	}
	d.stored, d.Layout.Types, d.Layout.Dropped = intern.Slice(d.stored), intern.Slice(d.Layout.Types), intern.Slice(d.Layout.Dropped)
	return d
}

// Altered returns the definition of another version of the relation, which keeps its rows.
func (d *Definition) Altered(relation *catalog.Relation) *Definition {
	next := NewDefinition(relation, d.Registry)
	next.lineage = d.lineage
	return next
}

func uniqueIndexes(table *catalog.Relation) (unique []catalog.Index) {
	for _, index := range table.Indexes {
		if index.Primary {
			unique = slices.Insert(unique, 0, index)
		} else if index.Unique {
			unique = append(unique, index)
		}
	}
	return unique
}

// Validate refuses a relation that the archive could not store.
func Validate(relation *catalog.Relation) error {
	valid := func(columns ...int) bool {
		return !slices.ContainsFunc(columns, func(i int) bool { return i < 0 || i >= len(relation.Columns) || relation.Columns[i].Dropped })
	}
	ok := relation.ID != 0
	for _, index := range uniqueIndexes(relation) {
		ok = ok && index.ID != TableRows && len(index.Columns) > 0 && valid(index.Columns...)
	}
	if stream := relation.Stream; relation.Kind == catalog.KindStream {
		integer := func(i int) bool {
			return valid(i) && relation.Columns[i].Type.Rep() == types.RepInt && !slices.Contains(stream.Key, i)
		}
		ok = ok && stream != nil && valid(stream.Key...) && integer(stream.Time) &&
			(stream.Sequence < 0 || (integer(stream.Sequence) && stream.Sequence != stream.Time))
	}
	if !ok {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "relation %q lacks an id, or its key, time or sequence is not a suitable column", relation.Name)
	}
	return nil
}

// StoresAs reports whether rows stored under d can be read under next.
func (d *Definition) StoresAs(next *Definition) bool {
	if d.Relation.Kind != next.Relation.Kind || len(d.stored) > len(next.stored) || !slices.Equal(d.stored, next.stored[:len(d.stored)]) {
		return false
	}
	if d.Stream != nil && (d.Stream.Keyed != next.Stream.Keyed || len(d.Stream.Key) != len(next.Stream.Key)) {
		return false
	}
	for i, column := range d.Relation.Columns {
		after := next.Relation.Columns[i]
		if column.Type.Rep() != after.Type.Rep() || (!after.Dropped && (column.Dropped || !column.Type.Is(after.Type))) {
			return false
		}
	}
	return true
}

// PassesTo reports whether a write that was validated under d is valid under next,
// so that the write and the alteration need not fail each other.
func (d *Definition) PassesTo(next *Definition) bool {
	if d == next {
		return true
	}
	if d.Registry != next.Registry || !slices.EqualFunc(d.Unique, next.Unique, SameIndex) || !d.CountsAs(next) {
		return false
	}
	before, after := d.Relation, next.Relation
	for i, column := range after.Columns {
		if i >= len(before.Columns) {
			if column.NotNull || column.Default != "" {
				return false
			}
		} else if !column.Dropped && (column.Type != before.Columns[i].Type || (column.NotNull && !before.Columns[i].NotNull)) {
			return false
		}
	}
	for _, check := range after.Checks {
		if !slices.ContainsFunc(before.Checks, func(old catalog.Check) bool { return old.ID == check.ID }) {
			return false
		}
	}
	if d.Stream != nil && len(after.Checks) > 0 {
		for column, measure := range d.Stream.Measures {
			if measure.UnknownWhen != "" && measure.UnknownWhen != next.Stream.Measures[column].UnknownWhen {
				return false
			}
		}
	}
	for _, key := range after.ForeignKeys {
		if !slices.ContainsFunc(before.ForeignKeys, func(old catalog.ForeignKey) bool { return old.ID == key.ID }) {
			return false
		}
	}
	return true
}

func SameIndex(a, b catalog.Index) bool { return a.ID == b.ID && slices.Equal(a.Columns, b.Columns) }

// Accepts checks that a batch has the relation's columns, but for some added since.
func (d *Definition) Accepts(batch *vector.Batch) error {
	columns := d.Relation.Columns
	if kind := d.Relation.Kind; kind != catalog.KindTable && kind != catalog.KindStream {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a table or a stream", d.Relation.Name)
	}
	fits := len(batch.Cols) <= len(columns)
	for i := 0; fits && i < len(columns); i++ {
		if i >= len(batch.Cols) {
			fits = d.stored[i] >= d.firstMeasure
		} else if !columns[i].Dropped {
			fits = batch.Cols[i].Type.Rep() == columns[i].Type.Rep() && batch.Cols[i].Len() >= batch.Len
		}
	}
	if !fits {
		return sqlerr.New(sqlerr.InternalError, "a batch does not have the columns of %q", d.Relation.Name)
	}
	return nil
}

// view returns a batch of the relation's columns as one of stored columns, with no
// copying. Those that it lacks, the row id among them, are nil.
func (d *Definition) view(batch *vector.Batch) *vector.Batch {
	view := &vector.Batch{Cols: make([]*vector.Vector, len(d.Layout.Types)), Len: batch.Len}
	for i, column := range batch.Cols {
		if place := d.stored[i]; place >= 0 && !d.Layout.Dropped[place] {
			view.Cols[place] = column
		}
	}
	return view
}

// wholeRow returns a stored row as the relation's columns.
func (d *Definition) wholeRow(rows *vector.Batch, i int, key []types.Value) []types.Value {
	row := make([]types.Value, len(d.stored))
	for column, place := range d.stored {
		if place < 0 {
			row[column] = key[^place]
		} else {
			row[column] = rows.Cols[place].Value(i)
		}
	}
	return row
}

// describeKey writes columns and their values as PostgreSQL does: (a, b)=(1, 2).
func (d *Definition) describeKey(columns []int, row []types.Value) string {
	var names, values []string
	for _, i := range columns {
		column := d.Relation.Columns[i]
		names = append(names, column.Name)
		values = append(values, string(types.AppendText(nil, column.Type, row[i], types.DefaultStyle())))
	}
	return "(" + strings.Join(names, ", ") + ")=(" + strings.Join(values, ", ") + ")"
}

func (d *Definition) newRows() *vector.Batch { return vector.NewBatch(d.Layout.Types) }

func (d *Definition) LayoutOf(part uint32) *series.Layout {
	if d.Stream == nil && part != TableRows {
		return &indexLayout
	}
	return &d.Layout
}
