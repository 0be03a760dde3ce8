package archive

import (
	"slices"
	"strings"
	"sync"

	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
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

// definition is a relation with what the archive derives from it.
type definition struct {
	relation *catalog.Relation
	stream   *catalog.Stream
	layout   series.Layout
	// stored gives each column's place in the layout, or for a key column the
	// complement of its place in the key.
	stored []int
	// firstMeasure is where the layout's columns that are no part of an identity begin.
	firstMeasure int
	// unique lists a table's unique indexes, the primary key first.
	unique []catalog.Index
	// registry lasts from the relation's creation or truncation to the next.
	registry *registry

	declareOnce sync.Once
	declared    *declarations
}

func newDefinition(relation *catalog.Relation, registry *registry) *definition {
	d := &definition{relation: relation, registry: registry, stored: make([]int, len(relation.Columns))}
	add := func(t types.Type, dropped bool) int {
		d.layout.Types, d.layout.Dropped = append(d.layout.Types, t), append(d.layout.Dropped, dropped)
		return len(d.layout.Types) - 1
	}
	if relation.Kind == catalog.KindStream {
		d.stream = relation.Stream
		d.layout.Timed, d.layout.MaxRows = true, streamRunRows
		d.stored[d.stream.Time] = add(relation.Columns[d.stream.Time].Type, false)
		if d.layout.Numbered = d.stream.Sequence >= 0; d.layout.Numbered {
			d.stored[d.stream.Sequence] = add(relation.Columns[d.stream.Sequence].Type, false)
			add(types.Int8, false)
		}
		for place, column := range d.stream.Key {
			d.stored[column] = ^place
		}
	} else {
		d.layout.MaxRows = tableRunRows
		add(types.Int8, false)
		d.unique = uniqueIndexes(relation)
	}
	d.firstMeasure = len(d.layout.Types)
	for i, column := range relation.Columns {
		if d.stream == nil || d.stream.IsMeasure(i) {
			d.stored[i] = add(column.Type, column.Dropped)
		}
	}
	return d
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

// validate refuses a relation that the archive could not store.
func validate(relation *catalog.Relation) error {
	valid := func(columns ...int) bool {
		return !slices.ContainsFunc(columns, func(i int) bool { return i < 0 || i >= len(relation.Columns) || relation.Columns[i].Dropped })
	}
	ok := relation.ID != 0
	for _, index := range uniqueIndexes(relation) {
		ok = ok && index.ID != tableRows && len(index.Columns) > 0 && valid(index.Columns...)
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

// storesAs reports whether rows stored under d can be read under next.
func (d *definition) storesAs(next *definition) bool {
	if d.relation.Kind != next.relation.Kind || len(d.stored) > len(next.stored) || !slices.Equal(d.stored, next.stored[:len(d.stored)]) {
		return false
	}
	if d.stream != nil && (d.stream.Keyed != next.stream.Keyed || len(d.stream.Key) != len(next.stream.Key)) {
		return false
	}
	for i, column := range d.relation.Columns {
		after := next.relation.Columns[i]
		if column.Type.Rep() != after.Type.Rep() || (!after.Dropped && (column.Dropped || !column.Type.Is(after.Type))) {
			return false
		}
	}
	return true
}

// passesTo reports whether a write that was validated under d is valid under next,
// so that the write and the alteration need not fail each other.
func (d *definition) passesTo(next *definition) bool {
	if d == next {
		return true
	}
	if d.registry != next.registry || !slices.EqualFunc(d.unique, next.unique, sameIndex) || !d.countsAs(next) {
		return false
	}
	before, after := d.relation, next.relation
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
	if d.stream != nil && len(after.Checks) > 0 {
		for column, measure := range d.stream.Measures {
			if measure.UnknownWhen != "" && measure.UnknownWhen != next.stream.Measures[column].UnknownWhen {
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

func sameIndex(a, b catalog.Index) bool { return a.ID == b.ID && slices.Equal(a.Columns, b.Columns) }

// accepts checks that a batch has the relation's columns, but for some added since.
func (d *definition) accepts(batch *vector.Batch) error {
	columns := d.relation.Columns
	if kind := d.relation.Kind; kind != catalog.KindTable && kind != catalog.KindStream {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a table or a stream", d.relation.Name)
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
		return sqlerr.New(sqlerr.InternalError, "a batch does not have the columns of %q", d.relation.Name)
	}
	return nil
}

// view returns a batch of the relation's columns as one of stored columns, with no
// copying. Those that it lacks, the row id among them, are nil.
func (d *definition) view(batch *vector.Batch) *vector.Batch {
	view := &vector.Batch{Cols: make([]*vector.Vector, len(d.layout.Types)), Len: batch.Len}
	for i, column := range batch.Cols {
		if place := d.stored[i]; place >= 0 && !d.layout.Dropped[place] {
			view.Cols[place] = column
		}
	}
	return view
}

// wholeRow returns a stored row as the relation's columns.
func (d *definition) wholeRow(rows *vector.Batch, i int, key []types.Value) []types.Value {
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
func (d *definition) describeKey(columns []int, row []types.Value) string {
	var names, values []string
	for _, i := range columns {
		column := d.relation.Columns[i]
		names = append(names, column.Name)
		values = append(values, string(types.AppendText(nil, column.Type, row[i], types.DefaultStyle())))
	}
	return "(" + strings.Join(names, ", ") + ")=(" + strings.Join(values, ", ") + ")"
}

func columnTypes(relation *catalog.Relation) []types.Type {
	all := make([]types.Type, len(relation.Columns))
	for i, column := range relation.Columns {
		all[i] = column.Type
	}
	return all
}

func (d *definition) newRows() *vector.Batch { return vector.NewBatch(d.layout.Types) }

func (d *definition) layoutOf(part uint32) *series.Layout {
	if d.stream == nil && part != tableRows {
		return &indexLayout
	}
	return &d.layout
}
