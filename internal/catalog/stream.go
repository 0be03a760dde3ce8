package catalog

import (
	"math"
	"slices"
	"time"

	"lacuna/internal/types"
)

// The ends of time, for declarations with no start or no end.
const (
	Always  int64 = math.MinInt64
	Forever int64 = math.MaxInt64
)

// Stream is what a stream declares beyond its columns.
type Stream struct {
	// Key lists the columns that name a channel. It may be empty, and needs no PRIMARY KEY.
	Key []int
	// Keyed is whether there is a PRIMARY KEY. With none, and no sequence, a
	// reading's identity is the whole row.
	Keyed bool
	Time  int
	// Sequence is the counter column, or -1. Modulus is where it wraps, or 0.
	Sequence int
	Modulus  int64
	// Period is 0 for none. If it was given in days or months, Calendar says so.
	Period   time.Duration
	Calendar Calendar
	// Zone names the zone of the calendar, of recurring expectations and of a
	// time column that has none. It is empty for UTC.
	Zone string
	// Heartbeat is the longest silence of a device that reports on change, or 0.
	Heartbeat time.Duration
	// RetireAfter is the silence after which a channel is no longer expected, or 0.
	RetireAfter time.Duration
	// Complete is whether only a counter or a declared schedule can show a loss.
	Complete     bool
	RepeatWindow time.Duration
	TrustSilence bool
	Grace        *time.Duration // nil for the default, which follows the period
	Retention    time.Duration  // 0 for ever
	Earliest     int64
	MaxFuture    time.Duration
	// Measures holds the options of measures, by column.
	Measures map[int]Measure
	// Producers and Expectations are stored one by one, apart from the rest.
	Producers    Producers         `json:"-"`
	Expectations List[Expectation] `json:"-"`
}

// Calendar is a period of whole months or of whole days, or else is zero. The
// Period beside it is its usual length, with 30 days to a month.
type Calendar struct{ Months, Days int }

// Measure is what is declared about a measure's values. A stream's range is not
// here: that is read from the relation's CHECK constraints.
type Measure struct {
	Optional      bool
	Nondecreasing bool
	// The measure moves by at most MaxChange in MaxChangePer, if that is not 0.
	MaxChange    float64
	MaxChangePer time.Duration
	// UnknownWhen is a condition on the reading under which the measure counts as unknown.
	UnknownWhen string
	// Low and High are the range that a producer declares, as text of the column's
	// type. Either is empty for no bound.
	Low, High string
}

// IsBounded reports whether it declares anything that bounds a value.
func (m Measure) IsBounded() bool {
	return m.Nondecreasing || m.MaxChangePer > 0 || m.Low != "" || m.High != ""
}

// IsMeasure reports whether a column is neither key, time nor sequence.
func (s *Stream) IsMeasure(column int) bool {
	return column != s.Time && column != s.Sequence && !slices.Contains(s.Key, column)
}

// ChannelSet is the channels that a condition on key columns selects.
type ChannelSet struct {
	// Condition is empty for every channel.
	Condition string
	// Pinned lists the keys, if the condition pins the whole key.
	Pinned [][]types.Value
	// Open is whether Condition also selects channels that Pinned does not list.
	Open bool
}

// Producer is a source's registration.
type Producer struct {
	ID       ID
	Name     string
	View     ChannelSet
	Declared int64
	// What is zero of the next five is inherited.
	Period      time.Duration
	Calendar    Calendar
	Zone        string
	Heartbeat   time.Duration
	RetireAfter time.Duration
	// Measures holds max_change and ranges for its channels, by column.
	Measures map[int]Measure
	Starts   int64         // Always if not declared
	Ends     int64         // Forever if not declared
	Lease    time.Duration // 0 for none
	// SourceRetention is how long the source keeps readings, 0 if not declared.
	SourceRetention time.Duration
}

// Expectation is one EXPECT NOTHING or EXPECT READINGS over [From, Until).
// Where two overlap, the later one holds.
type Expectation struct {
	Channels ChannelSet
	From     int64
	Until    int64
	Readings bool
	// Every is a day or a week if it recurs, and otherwise 0. From and Until are then
	// microseconds on the clock of the stream's zone, after midnight or Monday's
	// midnight. If Until is not after From, it is in the next day or week.
	Every time.Duration
}
