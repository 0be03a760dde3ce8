package ddl

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/parse"
)

var (
	streamOptions = slices.Concat([]string{"time", "key"}, scheduleOptions, []string{"complete", "sequence", "sequence_modulus",
		"repeat_window", "trust_silence", "grace", "retention", "earliest", "max_future", "origin"})

	defaultStream = catalog.Stream{
		Time: -1, Sequence: -1, RepeatWindow: time.Minute, MaxFuture: day,
		Earliest: time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(),
	}
)

func fixedIdentity(stream *catalog.Relation) error {
	return sqlerr.Unsupported("changing the key, time or sequence of stream %q", stream.Name).
		WithHint("They say which reading is which. Create a new stream, and fill it with INSERT ... SELECT.")
}

func isTimestamp(t types.Type) bool { return t.Is(types.TimestampTZ) || t.Is(types.Timestamp) }

func namesColumn(option ast.Option) bool {
	return option.Qualifier == "" && (option.Name == "time" || option.Name == "sequence" || option.Name == "key")
}

// declareStream fills in Stream from the options, once the columns and keys are known.
func (d definer) declareStream(relation *catalog.Relation, options []ast.Option) error {
	if err := checkDistinct(options); err != nil {
		return err
	}
	stream := defaultStream
	relation.Stream = &stream
	for _, option := range options {
		if namesColumn(option) && option.Name != "key" {
			if err := d.setIdentityColumn(relation, option); err != nil {
				return err
			}
		}
	}
	if stream.Time < 0 {
		if err := findTimeColumn(relation); err != nil {
			return err
		}
	}
	relation.Columns[stream.Time].NotNull = true
	if i := primaryKey(relation); i >= 0 {
		index := &relation.Indexes[i]
		stream.Keyed = true
		stream.Key = slices.DeleteFunc(slices.Clone(index.Columns), func(c int) bool { return c == stream.Time || c == stream.Sequence })
		if len(stream.Key) == len(index.Columns) {
			// The key alone names a channel, and the index must not claim that it names one reading.
			last := stream.Time
			if stream.Sequence >= 0 {
				last = stream.Sequence
			}
			index.Columns, index.Descending = append(index.Columns, last), append(index.Descending, false)
		}
	}
	if option, given := lists.Find(options, func(o ast.Option) bool { return optionName(o) == "key" }); given {
		key, err := d.columnsOption(relation, option)
		switch {
		case err != nil:
			return err
		case stream.Keyed || slices.Contains(key, stream.Time) || slices.Contains(key, stream.Sequence):
			return invalidOption(option, "is for a stream with no PRIMARY KEY, and leaves out its time and sequence")
		}
		setKey(relation, key)
	}
	return d.setStreamOptions(relation, slices.DeleteFunc(slices.Clone(options), namesColumn), false)
}

func setKey(stream *catalog.Relation, key []int) {
	stream.Stream.Key = key
	for _, column := range key {
		stream.Columns[column].NotNull = true
	}
}

// columnsOption reads names between commas, as SQL has them.
func (d definer) columnsOption(relation *catalog.Relation, option ast.Option) ([]int, error) {
	value, err := d.optionValue(option, "'site, device'")
	if err != nil || value.Str() == "" {
		return nil, err
	}
	list, err := parse.Expression("(" + value.Str() + ")")
	var key []ast.Ident
	for _, field := range fieldsOf(list) {
		ref, ok := field.(*ast.ColumnRef)
		if err != nil || !ok || ref.Star {
			return nil, invalidOption(option, "is not a list of columns: %q", value.Str())
		}
		key = append(key, ast.Ident{Pos: option.ValuePos, Name: strings.Join(ref.Parts, ".")})
	}
	return keyColumns(relation, key, "named in key")
}

func (d definer) setIdentityColumn(relation *catalog.Relation, option ast.Option) error {
	value, err := d.optionValue(option, "a_column")
	if err != nil {
		return err
	}
	index := relation.ColumnIndex(value.Str())
	if index < 0 {
		index = relation.ColumnIndex(strings.ToLower(value.Str()))
	}
	if index < 0 {
		return names.NoColumn(relation, value.Str()).At(option.ValuePos.Offset())
	}
	column := &relation.Columns[index]
	switch {
	case option.Name == "time" && !isTimestamp(column.Type):
		return sqlerr.New(sqlerr.DatatypeMismatch, "time column %q is of type %s", column.Name, column.Type).
			WithHint("Declare it as timestamptz.").At(option.ValuePos.Offset())
	case option.Name == "time":
		relation.Stream.Time = index
	case !column.Type.IsInteger():
		return sqlerr.New(sqlerr.DatatypeMismatch, "sequence column %q is of type %s", column.Name, column.Type).
			WithHint("Declare it as smallint, integer or bigint.").At(option.ValuePos.Offset())
	default:
		relation.Stream.Sequence = index
	}
	column.NotNull = true
	return nil
}

func findTimeColumn(relation *catalog.Relation) error {
	var found []int
	for i, column := range relation.Columns {
		if isTimestamp(column.Type) {
			found = append(found, i)
		}
	}
	switch len(found) {
	case 0:
		return sqlerr.New(sqlerr.InvalidTableDefinition, "stream %q has no time column", relation.Name).
			WithHint("Add a column of type timestamptz.")
	case 1:
		relation.Stream.Time = found[0]
		return nil
	}
	list := relation.ColumnNames(found)
	return sqlerr.New(sqlerr.InvalidTableDefinition, "stream %q has more than one timestamp column: %s", relation.Name, strings.Join(list, ", ")).
		WithHint("Say which one is the time of a reading, as in WITH (time = %s).", ast.QuoteIdent(list[0]))
}

// setStreamOptions applies options, or with reset returns those named to their defaults.
func (d definer) setStreamOptions(relation *catalog.Relation, options []ast.Option, reset bool) error {
	if err := checkDistinct(options); err != nil {
		return err
	}
	stream := relation.Stream
	before := *stream
	// The zone goes first, since earliest may be read in it.
	if err := d.setSchedule(scheduleOfStream(stream), options, reset); err != nil {
		return err
	}
	for _, option := range options {
		var err error
		switch {
		case option.Qualifier != "":
			err = d.setMeasureOption(relation, nil, option, reset)
		case slices.Contains(scheduleOptions, option.Name):
		case namesColumn(option):
			err = fixedIdentity(relation)
		case slices.Contains(measureOptions, option.Name):
			err = needsMeasure(option)
		case !slices.Contains(streamOptions, option.Name):
			err = unknownOption(option, "stream", streamOptions)
		case reset && option.Name == "origin":
			relation.Origin = catalog.Origin{}
		case reset:
			resetStreamOption(stream, option.Name)
		default:
			err = d.setStreamOption(relation, option)
		}
		if err != nil {
			return err
		}
	}
	return checkSchedules(relation, before)
}

func (d definer) setStreamOption(relation *catalog.Relation, option ast.Option) (err error) {
	stream := relation.Stream
	if stream.Sequence < 0 && slices.Contains([]string{"sequence_modulus", "repeat_window", "trust_silence"}, option.Name) {
		return invalidOption(option, "applies only to a stream with a sequence").WithHint("Name the counter column, as in sequence = seq.")
	}
	switch option.Name {
	case "complete":
		stream.Complete, err = d.boolOption(option)
	case "repeat_window":
		stream.RepeatWindow, err = d.durationOption(option, 0)
	case "trust_silence":
		stream.TrustSilence, err = d.boolOption(option)
	case "grace":
		stream.Grace = new(time.Duration)
		*stream.Grace, err = d.durationOption(option, 0)
	case "retention":
		stream.Retention, err = d.durationOption(option, time.Microsecond)
	case "earliest":
		stream.Earliest, err = d.timeOption(relation, option)
	case "max_future":
		stream.MaxFuture, err = d.durationOption(option, 0)
	case "origin":
		var text string
		if text, err = d.textOption(option, `'{"Database": "telegraf"}'`); err == nil && json.Unmarshal([]byte(text), &relation.Origin) != nil {
			return invalidOption(option, "must be what lacuna dump wrote")
		}
	case "sequence_modulus":
		var modulus types.Value
		if modulus, err = d.optionValue(option, "65536"); err == nil && modulus.Int() < 2 {
			return invalidOption(option, "must be at least 2")
		}
		stream.Modulus = modulus.Int()
	}
	return err
}

func resetStreamOption(stream *catalog.Stream, name string) {
	switch name {
	case "complete":
		stream.Complete = defaultStream.Complete
	case "repeat_window":
		stream.RepeatWindow = defaultStream.RepeatWindow
	case "trust_silence":
		stream.TrustSilence = defaultStream.TrustSilence
	case "grace":
		stream.Grace = defaultStream.Grace
	case "retention":
		stream.Retention = defaultStream.Retention
	case "earliest":
		stream.Earliest = defaultStream.Earliest
	case "max_future":
		stream.MaxFuture = defaultStream.MaxFuture
	case "sequence_modulus":
		stream.Modulus = defaultStream.Modulus
	}
}
