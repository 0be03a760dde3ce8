package plan

import (
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
)

// Rollup is a continuous query that groups one stream, or another roll-up, by key columns and a bucket of time.
//
// Its columns are the relation's and then its tally, which counts a bucket's readings: those
// received in a plain query, and those that were due in a history query.
type Rollup struct {
	// Relation is the continuous query as scans see it: with a Stream that names its key and time, and with the tally.
	Relation *catalog.Relation
	// Root is the stream at the bottom. Source is the roll-up that this one reads, or nil if it reads Root.
	Root   *catalog.Relation
	Source *Rollup
	// RootKey gives, for each part of the key, its column in Root.
	RootKey []int
	// Channels is a scan of Root with just the conditions that choose channels.
	Channels *Scan
	// Bucket gives the start of the bucket of Time.
	Bucket Expr
	Time   Column
	// Values are the columns that are neither key nor time, in order. The last is the tally.
	Values []RollupValue
	// Measures are the columns of Root that it reads.
	Measures []int
	// Conditional is whether the values of readings decide which buckets have a row, and Frail
	// whether more readings can take a row away.
	Conditional, Frail bool
	// OverTime is whether a bucket takes values from the readings on either side of it.
	OverTime bool

	// Definition gives the columns. It may call the functions of history queries.
	Definition Node
	// Plans is filled in when the statement is planned.
	Plans RollupPlans
}

// RollupValue is a column that a roll-up computes.
type RollupValue struct {
	Column int
	// WithReadings is how more readings move it. Decided is whether it turns on a condition that they could overturn.
	WithReadings builtin.Trend
	Decided      bool
	// HistoryOnly is whether it has no meaning in a plain query, which is then given its estimate.
	HistoryOnly bool
}

// RollupPlans compute the buckets in a range of time. Both give the key and the time first.
type RollupPlans struct {
	// Plain then gives each value.
	Plain Node
	// Bounded then gives each value's estimate, low, high and flags; the time's flags; how many readings
	// have all their values; if GivesPlain, each value over those readings alone; and answer_class.
	Bounded    Node
	GivesPlain bool
	// Limits has what is declared of each of Measures, for the stream as a whole.
	Limits []MeasureLimits
}

// The parameters of RollupPlans. Times are as the stream holds them, and the ends are left out.
const (
	RollupFrom = iota
	RollupUntil
	// RollupPresent is whether the range ends at the present, and RollupOpen whether that is because no end was stated.
	RollupPresent
	RollupOpen
	// RollupReadFrom and RollupReadUntil are the same range, in the time column's type.
	RollupReadFrom
	RollupReadUntil
	// RollupWantsPlain is whether Bounded is to compute the plain values that it can give.
	RollupWantsPlain
)

// MeasureLimits is what a stream's constraints say of a measure.
type MeasureLimits struct {
	// Low and High are its CHECK range, or infinite.
	Low, High float64
	// UnknownWhen has its columns by number, so that it stays the same when they are renamed.
	UnknownWhen string
}

// Tally returns the index of the tally among the relation's columns.
func (r *Rollup) Tally() int { return len(r.Relation.Columns) - 1 }
