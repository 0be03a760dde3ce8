package pgcatalog

import (
	"maps"
	"slices"
	"strconv"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

func init() {
	defineView(lacunaSchema, "streams", `stream text, key_columns _text, time_column text, period interval,
		sequence_column text, sequence_modulus int8, repeat_window interval, trust_silence bool, grace interval,
		retention interval, earliest timestamptz, max_future interval, measure_options _text, channels int8, readings int8`,
		streamRows)
	defineView(lacunaSchema, "producers", `producer text, stream text, condition text, period interval, starts timestamptz,
		ends timestamptz, lease interval, source_retention interval, declared timestamptz, renewed timestamptz, live bool`,
		producerRows)
	defineView(lacunaSchema, "expectations", `stream text, position int4, expect text, condition text,
		from_ts timestamptz, until_ts timestamptz`, expectationRows)
}

func columnNames(relation *catalog.Relation, columns []int) []string {
	return each(columns, func(i int) string { return relation.Columns[i].Name })
}

func streamRows(s *scope, out *output) {
	for _, relation := range s.relations(catalog.KindStream) {
		stream := relation.Stream
		sequence, grace := null, interval(stream.Period)
		if stream.Sequence >= 0 {
			sequence = text(relation.Columns[stream.Sequence].Name)
		}
		if stream.Grace != nil {
			grace = types.NewObject(inDays(*stream.Grace))
		}
		readings, unserved := s.snapshot.Count(relation)
		out.add(streamName(relation), array(types.Text, each(columnNames(relation, stream.Key), text)),
			text(relation.Columns[stream.Time].Name), interval(stream.Period), sequence,
			when(stream.Modulus != 0, number(stream.Modulus)), when(stream.Sequence >= 0, interval(stream.RepeatWindow)),
			flag(stream.TrustSilence), grace, interval(stream.Retention), instant(stream.Earliest), interval(stream.MaxFuture),
			textArray(measureOptions(relation)), number(len(s.snapshot.Channels(relation))), when(unserved == nil, number(readings)))
	}
}

func producerRows(s *scope, out *output) {
	end := s.end()
	for _, relation := range s.relations(catalog.KindStream) {
		for _, producer := range relation.Stream.Producers {
			renewed := s.snapshot.Renewed(&producer)
			live := end <= producer.Ends && (producer.Lease == 0 || end <= renewed+producer.Lease.Microseconds())
			out.add(text(producer.Name), streamName(relation), textOrNull(producer.View.Condition), interval(producer.Period),
				instant(producer.Starts), instant(producer.Ends), interval(producer.Lease), interval(producer.SourceRetention),
				instant(producer.Declared), instant(renewed), flag(live))
		}
	}
}

func expectationRows(s *scope, out *output) {
	for _, relation := range s.relations(catalog.KindStream) {
		for i, expectation := range relation.Stream.Expectations {
			out.add(streamName(relation), number(i+1), text(either(expectation.Readings, "readings", "nothing")),
				textOrNull(expectation.Channels.Condition), instant(expectation.From), instant(expectation.Until))
		}
	}
}

// streamOptions is a stream's pg_class.reloptions, which psql's \d+ shows.
func streamOptions(relation *catalog.Relation) []string {
	stream := relation.Stream
	if stream == nil {
		return nil
	}
	options := []string{"time=" + relation.Columns[stream.Time].Name}
	add := func(declared bool, option string) {
		if declared {
			options = append(options, option)
		}
	}
	add(stream.Period != 0, "period="+inDays(stream.Period).String())
	if stream.Sequence >= 0 {
		add(true, "sequence="+relation.Columns[stream.Sequence].Name)
	}
	add(stream.Modulus != 0, "sequence_modulus="+strconv.FormatInt(stream.Modulus, 10))
	add(stream.TrustSilence, "trust_silence=true")
	if stream.Grace != nil {
		add(true, "grace="+inDays(*stream.Grace).String())
	}
	add(stream.Retention != 0, "retention="+inDays(stream.Retention).String())
	return append(options, measureOptions(relation)...)
}

func measureOptions(relation *catalog.Relation) []string {
	var options []string
	for _, i := range slices.Sorted(maps.Keys(relation.Stream.Measures)) {
		column, measure := relation.Columns[i], relation.Stream.Measures[i]
		if column.Dropped {
			continue
		}
		if measure.MaxChangePer != 0 {
			change := strconv.FormatFloat(measure.MaxChange, 'g', -1, 64)
			options = append(options, column.Name+".max_change="+change+" per "+inDays(measure.MaxChangePer).String())
		}
		if measure.Nondecreasing {
			options = append(options, column.Name+".nondecreasing=true")
		}
		if measure.Optional {
			options = append(options, column.Name+".optional=true")
		}
	}
	return options
}
