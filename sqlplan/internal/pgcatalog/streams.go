package pgcatalog

import (
	"cmp"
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
	for _, relation := range s.streams() {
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
			optionArray(measureOptions(relation, stream.Measures)), number(len(s.snapshot.Channels(relation))), when(unserved == nil, number(readings)),
			text(cmp.Or(stream.Zone, "UTC")), interval(stream.Heartbeat), interval(stream.RetireAfter), flag(stream.Complete))
	}
}

func producerRows(s *scope, out *output) {
	end := s.end()
	for _, relation := range s.streams() {
		for _, producer := range relation.Stream.Producers.All() {
			renewed := s.snapshot.Renewed(producer)
			live := end <= producer.Ends && (producer.Lease == 0 || end <= renewed+producer.Lease.Microseconds())
			out.add(text(producer.Name), streamName(relation), textOrNull(producer.View.Condition), period(producer.Period, producer.Calendar),
				instant(producer.Starts), instant(producer.Ends), interval(producer.Lease), interval(producer.SourceRetention),
				instant(producer.Declared), instant(renewed), flag(live), textOrNull(producer.Zone), interval(producer.Heartbeat),
				interval(producer.RetireAfter), optionArray(measureOptions(relation, producer.Measures)))
		}
	}
}

func expectationRows(s *scope, out *output) {
	for _, relation := range s.streams() {
		for i, expectation := range relation.Stream.Expectations.All() {
			once, weekly := expectation.Every == 0, expectation.Every > 24*time.Hour
			out.add(streamName(relation), number(int(i)+1), text(either(expectation.Readings, "readings", "nothing")),
				textOrNull(expectation.Channels.Condition), when(once, instant(expectation.From)), when(once, instant(expectation.Until)),
				when(!once, text(either(weekly, "weekly", "daily"))), when(!once, text(ClockTime(expectation.From, weekly))), when(!once, text(ClockTime(expectation.Until, weekly))))
		}
	}
}

// ClockTime prints a time of the day or week as EXPECT takes it.
func ClockTime(micros int64, weekly bool) string {
	monday := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	clock := monday.Add(time.Duration(micros) * time.Microsecond)
	return strings.ToLower(clock.Format(either(weekly, "Mon ", "") + "15:04:05.999999"))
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
