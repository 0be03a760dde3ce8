package pgcatalog

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

func init() {
	defineView(lacunaSchema, "streams", `stream text, key_columns _text, time_column text, period interval,
		sequence_column text, sequence_modulus int8, repeat_window interval, trust_silence bool, grace interval,
		retention interval, earliest timestamptz, max_future interval, measure_options _text, channels int8, readings int8,
		zone text, heartbeat interval, retire_after interval, complete bool`,
		streamRows)
	defineView(lacunaSchema, "producers", `producer text, stream text, condition text, period interval, starts timestamptz,
		ends timestamptz, lease interval, source_retention interval, declared timestamptz, renewed timestamptz, live bool,
		zone text, heartbeat interval, retire_after interval, measure_options _text`,
		producerRows)
	defineView(lacunaSchema, "expectations", `stream text, position int4, expect text, condition text,
		from_ts timestamptz, until_ts timestamptz, recurs text, from_clock text, until_clock text`, expectationRows)
}

func streamRows(s *scope, out *output) {
	for _, relation := range s.relations(catalog.KindStream) {
		stream := relation.Stream
		sequence, grace := null, null
		if stream.Sequence >= 0 {
			sequence = text(relation.Columns[stream.Sequence].Name)
		}
		// With a learned period, the default differs from channel to channel.
		if declared := max(stream.Period, stream.Heartbeat); declared != 0 || stream.Grace != nil {
			grace = types.NewObject(inDays(schedule.Grace(stream, declared)))
		}
		readings, unserved := s.snapshot.Count(relation)
		out.add(streamName(relation), array(types.Text, lists.Map(relation.ColumnNames(stream.Key), text)),
			text(relation.Columns[stream.Time].Name), period(stream.Period, stream.Calendar), sequence,
			when(stream.Modulus != 0, number(stream.Modulus)), when(stream.Sequence >= 0, interval(stream.RepeatWindow)),
			flag(stream.TrustSilence), grace, interval(stream.Retention), instant(stream.Earliest), interval(stream.MaxFuture),
			textArray(measureOptions(relation, stream.Measures)), number(len(s.snapshot.Channels(relation))), when(unserved == nil, number(readings)),
			text(cmp.Or(stream.Zone, "UTC")), interval(stream.Heartbeat), interval(stream.RetireAfter), flag(stream.Complete))
	}
}

func producerRows(s *scope, out *output) {
	end := s.end()
	for _, relation := range s.relations(catalog.KindStream) {
		for _, producer := range relation.Stream.Producers {
			renewed := s.snapshot.Renewed(&producer)
			live := end <= producer.Ends && (producer.Lease == 0 || end <= renewed+producer.Lease.Microseconds())
			out.add(text(producer.Name), streamName(relation), textOrNull(producer.View.Condition), period(producer.Period, producer.Calendar),
				instant(producer.Starts), instant(producer.Ends), interval(producer.Lease), interval(producer.SourceRetention),
				instant(producer.Declared), instant(renewed), flag(live), textOrNull(producer.Zone), interval(producer.Heartbeat),
				interval(producer.RetireAfter), textArray(measureOptions(relation, producer.Measures)))
		}
	}
}

func expectationRows(s *scope, out *output) {
	for _, relation := range s.relations(catalog.KindStream) {
		for i, expectation := range relation.Stream.Expectations {
			once, weekly := expectation.Every == 0, expectation.Every > 24*time.Hour
			out.add(streamName(relation), number(i+1), text(either(expectation.Readings, "readings", "nothing")),
				textOrNull(expectation.Channels.Condition), when(once, instant(expectation.From)), when(once, instant(expectation.Until)),
				when(!once, text(either(weekly, "weekly", "daily"))), when(!once, clockTime(expectation.From, weekly)), when(!once, clockTime(expectation.Until, weekly)))
		}
	}
}

// clockTime prints a time of the day or week as EXPECT takes it.
func clockTime(micros int64, weekly bool) types.Value {
	monday := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	clock := monday.Add(time.Duration(micros) * time.Microsecond)
	return text(strings.ToLower(clock.Format(either(weekly, "Mon ", "") + "15:04:05.999999")))
}

// period prints days only for a period that follows the calendar, so that it can be declared again.
func period(length time.Duration, calendar catalog.Calendar) types.Value {
	return when(length != 0, types.NewObject(periodDuration(length, calendar)))
}

func periodDuration(length time.Duration, calendar catalog.Calendar) types.Duration {
	if calendar == (catalog.Calendar{}) {
		return types.Duration{Micros: length.Microseconds()}
	}
	return types.Duration{Months: int32(calendar.Months), Days: int32(calendar.Days)}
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
	add(stream.Period != 0, "period="+periodDuration(stream.Period, stream.Calendar).String())
	add(stream.Heartbeat != 0, "heartbeat="+inDays(stream.Heartbeat).String())
	add(stream.Zone != "", "zone="+stream.Zone)
	add(stream.RetireAfter != 0, "retire_after="+inDays(stream.RetireAfter).String())
	add(stream.Complete, "complete=true")
	if stream.Sequence >= 0 {
		add(true, "sequence="+relation.Columns[stream.Sequence].Name)
	}
	add(stream.Modulus != 0, "sequence_modulus="+strconv.FormatInt(stream.Modulus, 10))
	add(stream.TrustSilence, "trust_silence=true")
	if stream.Grace != nil {
		add(true, "grace="+inDays(*stream.Grace).String())
	}
	add(stream.Retention != 0, "retention="+inDays(stream.Retention).String())
	return append(options, measureOptions(relation, stream.Measures)...)
}

func measureOptions(relation *catalog.Relation, measures map[int]catalog.Measure) []string {
	var options []string
	for _, i := range slices.Sorted(maps.Keys(measures)) {
		column, measure := relation.Columns[i], measures[i]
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
		if measure.UnknownWhen != "" {
			options = append(options, column.Name+".unknown_when="+measure.UnknownWhen)
		}
		if measure.Low != "" || measure.High != "" {
			options = append(options, column.Name+".range="+rangeText(measure))
		}
	}
	return options
}
