package archive

import (
	"math"
	"slices"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Horizon is how far from 1970, in microseconds, readings and gaps can lie.
const Horizon = schedule.Horizon

// NoChannel stands for a channel that has never reported and that no producer names.
const NoChannel ChannelID = math.MaxUint32

// ChannelID numbers a stream's channels, densely from 0. It is the same in every
// snapshot while the archive is open.
type ChannelID uint32

// Channel is a channel and its key, in the order of Stream.Key.
type Channel struct {
	ID  ChannelID
	Key []types.Value
}

// Gap is a run of slots with no reading.
type Gap = schedule.Gap

// GapReason says how a gap was found.
type GapReason = schedule.Reason

// The reasons for a gap.
const (
	GapByPeriod    = schedule.ByPeriod
	GapBySequence  = schedule.BySequence
	GapRestart     = schedule.Restart
	GapSilence     = schedule.Silence
	GapUnscheduled = schedule.Unscheduled
	GapWrongClock  = schedule.WrongClock
	GapDeleted     = schedule.Deleted
	GapRetention   = schedule.Retention
	GapUnserved    = schedule.Unserved
	GapUnwatched   = schedule.Unwatched
)

// Unbounded is the Max of a gap of unknown size.
const Unbounded = schedule.Unbounded

// ChannelStatus is what is declared or learned about a channel at an instant.
type ChannelStatus struct {
	// Expected is false after its producer's end, under EXPECT NOTHING and once it is retired.
	Expected bool
	// Paused is whether only a DAILY or WEEKLY time keeps it from being expected.
	Paused bool
	// Retired is whether it is not expected, and nothing that is declared says that it will be again.
	Retired  bool
	Schedule schedule.Kind
	// Period is 0 if there is none.
	Period time.Duration
	// Producer is the one that it follows, or nil.
	Producer *catalog.Producer
	// Live is whether it is expected and its producer's lease, if any, has not lapsed.
	Live bool
}

// Summary describes one column of some readings or rows: see its fields Count, Nulls,
// Min, Max, Sum, IntSum and Overflowed, and its method Merge.
type Summary = block.Summary

// ChannelSummary describes a channel's readings in a range of time.
type ChannelSummary struct {
	Received int64
	// First and Last mean nothing if Received is 0.
	First, Last int64
	Columns     []Summary
}

// LacksValue reports whether a reading has no known value in one of the columns.
func (s ChannelSummary) LacksValue() bool {
	return slices.ContainsFunc(s.Columns, func(c Summary) bool { return c.Nulls > 0 })
}

// RowID names a table's row for good; an update keeps it.
type RowID = int64

// RowIDColumn stands for the row id, a bigint, among the columns of a table's scan.
const RowIDColumn = -1

// ScanSpec says what a scan reads.
type ScanSpec struct {
	// Columns are indexes into Relation.Columns, in the order wanted. There may be none.
	Columns []int
	// Channels, From and To apply to streams alone. Times are inclusive: for all
	// of them, pass catalog.Always and catalog.Forever.
	Channels []Channel
	From, To int64
	// Start, if set, gives each channel a time before which it is not read either.
	Start func(Channel) int64
}

// FromOf returns the time from which a channel is read.
func (s ScanSpec) FromOf(channel Channel) int64 {
	if s.Start == nil {
		return s.From
	}
	return max(s.From, s.Start(channel))
}

// Segment says that rows [From, To) of a batch are readings of one channel, in order.
type Segment struct {
	Channel  Channel
	From, To int
}

// ChannelChange is what happened to a channel between two snapshots. Its segment has the readings that it gained.
type ChannelChange struct {
	Segment
	// Revised is whether it did more than gain readings, or gained none.
	Revised bool
}

// Conflict says what a write does on meeting the same identity with other values.
type Conflict uint8

const (
	// ConflictError fails with 23505.
	ConflictError Conflict = iota
	// ConflictIgnore keeps what is stored. In a table, if the other row is
	// committed meanwhile, the commit fails with 40001 and can be tried again.
	ConflictIgnore
	// ConflictReplace keeps the new values. In a table it goes by the primary key.
	ConflictReplace
	// ConflictMerge keeps the new values that are not NULL.
	ConflictMerge
)

// WriteOptions shape an insertion.
type WriteOptions struct {
	Conflict Conflict
	// Resolves says that the caller deals with the rows that are ignored. It cannot with
	// a conflict that comes to light at commit, so that fails the commit with 40001.
	Resolves bool
	// Producer is the one in whose name readings are written, or 0. The write
	// renews its lease and binds the channels to it.
	Producer catalog.ID
	// MarkOnly is for MarkRejected: only the places of the readings are kept.
	MarkOnly bool
	// Removals, if set, is what Snapshot.Removals gave. It is all that is written, to the
	// channel of the one row, which must never have had a reading.
	Removals []byte
	// Reject, if set, is told of each row that would fail the write, and the
	// write goes on without that row.
	Reject func(*RowError)
}

// Outcome is what became of one row of a write.
type Outcome uint8

// The outcomes.
const (
	Stored   Outcome = iota
	Repeated         // the same reading was there already
	Ignored
	Replaced
	Rejected
)

// Counts tallies the outcomes of a write.
type Counts struct {
	Stored, Repeated, Ignored, Replaced, Rejected int64
}

// Result is what an insertion did.
type Result struct {
	Counts
	// Outcomes has an entry for each row of the batch.
	Outcomes []Outcome
}

// RowError is an error about one row of a write.
type RowError struct {
	// Row is the row's index in its batch, or the tag that a Writer was given for it.
	Row int64
	Err *sqlerr.Error
}

func (e *RowError) Error() string { return e.Err.Error() }

func (e *RowError) Unwrap() error { return e.Err }

// Schema is a namespace of relations.
type Schema struct {
	ID      catalog.ID
	Name    string
	Comment string
}

// Entry is a pair in the key-value area.
type Entry struct {
	Key   string
	Value []byte
}
