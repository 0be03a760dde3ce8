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
	// Key lists the columns that name a channel. It may be empty.
	Key []int
	// Keyed is whether there is a PRIMARY KEY. With none, and no sequence, a
	// reading's identity is the whole row.
	Keyed bool
	Time  int
	// Sequence is the counter column, or -1. Modulus is where it wraps, or 0.
	Sequence     int
	Modulus      int64
	Period       time.Duration // 0 for none
	RepeatWindow time.Duration
	TrustSilence bool
	Grace        *time.Duration // nil for one period
	Retention    time.Duration  // 0 for ever
	Earliest     int64
	MaxFuture    time.Duration
	// Measures holds the options of measures, by column.
	Measures map[int]Measure
	// Producers and Expectations are in the order of their declaration.
	Producers    []Producer
	Expectations []Expectation
}

// Measure is what is declared about a measure's values. Its range is not here:
// that is read from the relation's CHECK constraints.
type Measure struct {
	Optional      bool
	Nondecreasing bool
	// The measure moves by at most MaxChange in MaxChangePer, if that is not 0.
	MaxChange    float64
	MaxChangePer time.Duration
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
}

// Producer is a source's registration.
type Producer struct {
	ID       ID
	Name     string
	View     ChannelSet
	Declared int64
	Period   time.Duration // 0 for the stream's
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
}
