package ddl

// What TimescaleDB calls a hypertable is a stream here. It needs a key, which TimescaleDB does not ask for.

import (
	"cmp"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

func (d definer) createExtension(s *ast.CreateExtension) error {
	if s.Name.Name != "timescaledb" {
		return sqlerr.Unsupported("extension %q", s.Name.Name).At(s.Name.Offset())
	}
	d.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "Lacuna takes TimescaleDB's common statements with no extension").
		WithDetail("A hypertable becomes a stream. With no zone given, time_bucket follows the connection's, where TimescaleDB's follows UTC."))
	return nil
}

// Hypertable is what create_hypertable asks for. Partition is a column's name, or empty.
type Hypertable struct {
	Time, Partition      string
	Migrate, IfNotExists bool
}

// CreateHypertable turns a table into a stream, and reports whether it was not one already.
func CreateHypertable(host Host, table *catalog.Relation, wish Hypertable) (bool, error) {
	d := definer{host}
	switch {
	case table.Kind == catalog.KindStream:
		return false, d.skip(wish.IfNotExists, sqlerr.New(sqlerr.DuplicateObject, "table %q is already a hypertable", table.Name))
	case table.Kind != catalog.KindTable || names.IsTemporary(table.Schema):
		return false, wrongKind(table.Name, "permanent table")
	case write.ReferencesTo(d.snapshot(), table.ID) != nil:
		return false, sqlerr.Unsupported("a hypertable that a foreign key refers to")
	}
	before := d.snapshot()
	count, err := before.Count(table)
	if err != nil {
		return false, err
	} else if count > 0 && !wish.Migrate {
		return false, sqlerr.New(sqlerr.FeatureNotSupported, "table %q is not empty", table.Name).WithHint("To move its rows into the hypertable, give migrate_data => true.")
	}
	var key []int
	if wish.Partition != "" {
		if key, err = keyColumns(table, []ast.Ident{{Pos: ast.NoPos, Name: wish.Partition}}, "to partition by"); err != nil {
			return false, err
		}
	}
	if err := d.Writes().LockAll(table); err != nil {
		return false, err
	}
	if err := d.Txn().Truncate(table); err != nil {
		return false, err
	}
	if err := d.edit(table, func(table *catalog.Relation) error { return d.declareHypertable(table, wish.Time, key) }); err != nil {
		return false, err
	}
	return true, d.migrate(before, table, count)
}

// migrate moves into a stream the rows that it had as a table.
func (d definer) migrate(before archive.Snapshot, table *catalog.Relation, count int64) error {
	if count == 0 {
		return nil
	}
	loader, err := d.Writes().NewLoader(d.current(table), write.LoadOptions{})
	if err != nil {
		return err
	}
	err = archive.ScanAll(before, table, lists.Positions[int](len(table.Columns)), func(rows *vector.Batch) error { return loader.Write(rows, nil) })
	if err != nil {
		return err
	}
	switch counts, err := loader.Close(); {
	case err != nil:
		return err
	case counts.Stored != count:
		return sqlerr.New(sqlerr.UniqueViolation, "%d rows of table %q are the same as others, and a stream would take them for repeats", count-counts.Stored, table.Name).
			WithHint("Delete them, or add a column that tells them apart.")
	}
	return nil
}

// declareHypertable makes a table's definition a stream's. The key is from a unique index, or else as given, or else guessed.
func (d definer) declareHypertable(relation *catalog.Relation, timeColumn string, key []int) error {
	if len(relation.ForeignKeys) > 0 {
		return sqlerr.Unsupported("a foreign key on a hypertable").WithHint("Drop constraint %q first.", relation.ForeignKeys[0].Name)
	}
	at, err := columnOf(relation, timeColumn)
	if err != nil {
		return err
	}
	for i := range relation.Indexes {
		switch index := &relation.Indexes[i]; {
		case !index.Unique:
		case !slices.Contains(index.Columns, at):
			return sqlerr.New(sqlerr.InvalidTableDefinition, "unique index %q lacks the time column %q", index.Name, timeColumn)
		case slices.ContainsFunc(index.Columns, func(c int) bool { return c != at && isMadeUp(relation.Columns[c]) }):
			// Each reading would be a channel of its own. The column's default keeps it unique.
			index.Primary, index.Unique, index.Constraint = false, false, false
		case slices.ContainsFunc(relation.Indexes[:i], func(other catalog.Index) bool { return other.Unique }):
			return sqlerr.Unsupported("a hypertable with two unique indexes").WithHint("A reading has one identity. Drop %q.", index.Name)
		default:
			index.Primary, index.Constraint = true, true
		}
	}
	relation.Kind = catalog.KindStream
	if err := d.declareStream(relation, []ast.Option{{Pos: ast.NoPos, ValuePos: ast.NoPos, Name: "time", Value: timeColumn, HasValue: true}}); err != nil {
		return err
	}
	if relation.Stream.Keyed {
		key = relation.Stream.Key
	} else if key = slices.DeleteFunc(key, func(c int) bool { return c == at }); len(key) == 0 {
		key = guessKey(relation)
	}
	setKey(relation, key)
	d.describeKey(relation)
	return nil
}

// isMadeUp reports whether a column's values come from a function, as a serial's do.
func isMadeUp(column catalog.Column) bool { return strings.Contains(column.Default, "(") }

// guessKey returns the columns that look like names: those that are NOT NULL, if any is.
func guessKey(relation *catalog.Relation) []int {
	key := lists.Filter(names.Visible(relation), func(i int) bool {
		c := relation.Columns[i]
		isID := c.Type.IsInteger() && (c.Name == "id" || strings.HasSuffix(c.Name, "_id"))
		return (isID || c.Type.Category() == types.CategoryString || c.Type.Is(types.UUID)) && !c.Generated && !isMadeUp(c)
	})
	if required := lists.Filter(key, func(i int) bool { return relation.Columns[i].NotNull }); len(required) > 0 {
		return required
	}
	return key
}

func (d definer) describeKey(stream *catalog.Relation) {
	channels := "one channel"
	if key := stream.Stream.Key; len(key) > 0 {
		channels = "a channel for each " + strings.Join(stream.ColumnNames(key), ", ")
	}
	notice := sqlerr.New(sqlerr.SuccessfulCompletion, "%q is a stream with %s", stream.Name, channels)
	if !stream.Stream.Keyed {
		notice = notice.WithDetail("A row that is the same as a stored one in every column is taken for a repeat.").
			WithHint("If other columns name a source, create a unique index on them and the time before you write.")
	}
	d.Notice(notice)
}

func isTimescaleOption(option ast.Option) bool {
	return option.Qualifier == "timescaledb" || option.Qualifier == "tsdb"
}

// tuningOptions say how TimescaleDB should cut, order and compress rows, which the archive decides for itself.
var tuningOptions = []string{"compress", "enable_columnstore", "columnstore", "orderby", "compress_orderby",
	"chunk_interval", "compress_chunk_time_interval", "create_default_indexes"}

// segmentsOf returns the columns of the option segmentby, and refuses what is neither that, tuning nor one of others.
func (d definer) segmentsOf(relation *catalog.Relation, options []ast.Option, others ...string) (columns []int, err error) {
	for _, option := range options {
		switch {
		case !isTimescaleOption(option):
			err = checkTableOptions([]ast.Option{option})
		case option.Name == "segmentby" || option.Name == "compress_segmentby":
			columns, err = d.columnsOption(relation, option)
		case !slices.Contains(tuningOptions, option.Name) && !slices.Contains(others, option.Name):
			err = unknownOption(option, "hypertable", slices.Concat(others, []string{"segmentby"}, tuningOptions))
		}
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// declareHypertableWith is CREATE TABLE ... WITH (tsdb.hypertable).
func (d definer) declareHypertableWith(relation *catalog.Relation, options []ast.Option) error {
	key, err := d.segmentsOf(relation, options, "hypertable", "partition_column")
	if err != nil {
		return err
	}
	named := func(name string) (ast.Option, bool) {
		return lists.Find(options, func(o ast.Option) bool { return o.Name == name })
	}
	wanted := false
	if option, given := named("hypertable"); given {
		wanted, err = d.boolOption(option)
	}
	if err != nil || !wanted || names.IsTemporary(relation.Schema) {
		return cmp.Or(err, checkTableOptions(options))
	}
	first, _ := lists.Find(relation.Columns, func(c catalog.Column) bool { return isTimestamp(c.Type) })
	if option, given := named("partition_column"); given {
		if first.Name, err = d.textOption(option, "'time'"); err != nil {
			return err
		}
	}
	return d.declareHypertable(relation, cmp.Or(first.Name, "time"), key)
}

func (d definer) setTimescaleOptions(stream *catalog.Relation, action *ast.SetOptions) error {
	if action.Reset {
		return nil
	}
	key, err := d.segmentsOf(stream, action.Options)
	if err != nil || key == nil {
		return err
	}
	return PartitionBy(d.Host, stream, key)
}

// PartitionBy takes some columns for a stream's key, if it is not too late. They are only advice, so otherwise it says what the key is.
func PartitionBy(host Host, stream *catalog.Relation, key []int) error {
	d := definer{host}
	switch {
	case !slices.ContainsFunc(key, stream.Stream.IsMeasure):
		return nil
	case !d.mayRekey(stream) || slices.Contains(key, stream.Stream.Time):
		d.describeKey(stream)
		return nil
	}
	return d.edit(stream, func(stream *catalog.Relation) error {
		setKey(stream, key)
		d.describeKey(stream)
		return nil
	})
}

// mayRekey reports whether a stream has no identity of its own, and nothing yet that goes by its key.
func (d definer) mayRekey(stream *catalog.Relation) bool {
	s := stream.Stream
	return !s.Keyed && s.Sequence < 0 && s.Producers.Len()+s.Expectations.Len()+len(s.Measures)+len(d.snapshot().Channels(stream)) == 0 &&
		!slices.ContainsFunc(d.dependents(stream), func(r *catalog.Relation) bool { return r.Query != "" })
}

// addUniqueIndexToStream makes the index the stream's primary key.
func (d definer) addUniqueIndexToStream(stream *catalog.Relation, index catalog.Index) error {
	at := stream.Stream.Time
	if !slices.Contains(index.Columns, at) || !d.mayRekey(stream) {
		return sqlerr.Unsupported("a unique index on a stream").WithHint("A reading's identity is its key and its time or sequence number.")
	}
	index.Primary, index.Constraint = true, true
	return d.edit(stream, func(stream *catalog.Relation) error {
		stream.Stream.Keyed = true
		setKey(stream, slices.DeleteFunc(slices.Clone(index.Columns), func(c int) bool { return c == at }))
		d.describeKey(stream)
		return d.addIndex(stream, index)
	})
}
