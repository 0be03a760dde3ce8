package archive

import (
	"context"

	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Snapshot is a counted reference to an unchanging view of the archive. It is safe for concurrent use.
type Snapshot interface {
	Catalog
	Declarations
	RowReader
	ChannelReader
	Availability

	// Commit is the same for two snapshots of committed data only if they hold the same.
	Commit() uint64
	// Retain returns another reference to the same view, whose reads end with ctx.
	Retain(ctx context.Context) Snapshot
	// Release drops this reference, so that replaced blocks can be deleted. The Catalog stays
	// readable, but nothing else, scans included. A second call does nothing.
	Release()
}

// Catalog reads what is declared, and the key-value area. Don't change what it returns.
type Catalog interface {
	// CatalogVersion is the same for two snapshots only if their catalogs are.
	CatalogVersion() uint64
	// Relation and RelationByID return nil if there is none.
	Relation(schema, name string) *catalog.Relation
	RelationByID(id catalog.ID) *catalog.Relation
	// Relations, which leaves out the hidden ones, and Schemas are in order of id.
	Relations() []*catalog.Relation
	Schemas() []Schema
	// Tagged is Relations for those that have a tag, at a cost only for them.
	Tagged(tag catalog.Tag) []*catalog.Relation
	Schema(name string) (Schema, bool)
	// Get returns a value from the key-value area, or nil.
	Get(key string) []byte
	// Entries lists the pairs whose keys have a prefix, by key.
	Entries(prefix string) []Entry
	// Renewed returns when a producer's lease was last renewed, which is at first its declaration.
	Renewed(producer *catalog.Producer) int64
	// LastValue returns a sequence's state now, since sequences are outside transactions.
	LastValue(sequence *catalog.Relation) (value int64, called bool)
}

// Declarations reads which channels a stream has, and what is declared of each. It needs no readings.
type Declarations interface {
	// Channels lists the channels seen or declared, by id. Don't change the slice.
	Channels(stream *catalog.Relation) []Channel
	// Channel finds one of those by its key.
	Channel(stream *catalog.Relation, key []types.Value) (Channel, bool)
	// Terms returns a measure's declarations over all time, in order.
	Terms(stream *catalog.Relation, channel ChannelID, column int) ([]Term, error)
	// UnwatchedKey is Unwatched for a channel that the stream does not have. A part of the key that
	// is NULL may be anything, so a declaration that depends on it excuses nothing.
	UnwatchedKey(stream *catalog.Relation, key []types.Value, from, to int64) ([]Gap, error)
}

// RowReader reads whole tables and streams.
type RowReader interface {
	// Scan plans the reading of a table, by row id, or of a stream, by channel and then time.
	Scan(relation *catalog.Relation, spec ScanSpec) (Scan, error)
	// Count returns the number of rows or readings. With an error, it is of those that are served.
	Count(relation *catalog.Relation) (int64, error)
	// RowCount is Count for estimates.
	RowCount(relation *catalog.Relation) int64
	// Size estimates a relation's bytes on disk, with its indexes.
	Size(relation *catalog.Relation) int64
	// Lookup finds a table's row, whole, by the key of a unique index. The row is nil if there is none.
	Lookup(table *catalog.Relation, index catalog.ID, key []types.Value) (RowID, []types.Value, error)
	// FindReading returns the stored reading, whole, that has the identity of the given one, or nil.
	FindReading(stream *catalog.Relation, reading []types.Value) ([]types.Value, error)
	// NthNewest returns the time of a stream's nth newest reading, counted from 1, or catalog.Always if it has fewer.
	NthNewest(stream *catalog.Relation, n int64) (int64, error)
	// ChangedSince and ChangesSince are Commit's Touches and Changes.
	ChangedSince(before Snapshot, relation *catalog.Relation) bool
	ChangesSince(before Snapshot, relation *catalog.Relation, emit func(deleted, inserted *vector.Batch) error) error
	// ChannelsChanged is ChangesSince for one who follows a stream's channels. A channel may come more than once,
	// and the arguments of emit last until it returns. It fails if the stream has been emptied meanwhile.
	ChannelsChanged(before Snapshot, stream *catalog.Relation, emit func(changes []ChannelChange, added *vector.Batch) error) error
}

// ChannelReader reads one channel of a stream. Ranges of time include both ends.
type ChannelReader interface {
	// Gaps returns the gaps in a range, in order.
	Gaps(stream *catalog.Relation, channel ChannelID, from, to int64) ([]Gap, error)
	// Due returns what the channel lacks in a query's window.
	Due(stream *catalog.Relation, channel ChannelID, window schedule.Window) (schedule.Due, error)
	// Unwatched returns the parts of a range in which the channel may have taken readings
	// before anything was expected of it, as gaps of unknown size.
	Unwatched(stream *catalog.Relation, channel ChannelID, from, to int64) ([]Gap, error)
	// Status says whether the channel is expected at t, with its schedule, producer and liveness.
	Status(stream *catalog.Relation, channel ChannelID, t int64) (ChannelStatus, error)
	// Outline describes the channel to those who keep results that depend on it.
	Outline(stream *catalog.Relation, channel ChannelID) (Outline, error)
	// Removals returns, in a stored form, what the channel remembers of readings that were deleted, rejected or discarded, or nil.
	Removals(stream *catalog.Relation, channel ChannelID) ([]byte, error)
	// Readings returns the readings in a range, in order, in a batch that the caller owns.
	Readings(stream *catalog.Relation, channel ChannelID, from, to int64, columns []int) (*vector.Batch, error)
	// LastReadings returns the last n readings at or before to, oldest first.
	LastReadings(stream *catalog.Relation, channel ChannelID, to, n int64, columns []int) (*vector.Batch, error)
	// AppendLast adds those to a batch of the columns.
	AppendLast(dst *vector.Batch, stream *catalog.Relation, channel ChannelID, to, n int64, columns []int) error
	// LacksValue is the LacksValue of a summary of some measures, which it seldom has to make.
	LacksValue(stream *catalog.Relation, channel ChannelID, from, to int64, measures []int) (bool, error)
	// Summarize describes the readings in a range, and counts a measure that is not known as NULL.
	Summarize(stream *catalog.Relation, channel ChannelID, from, to int64, columns []int) (ChannelSummary, error)
	// Motion describes how a measure moved in a range.
	Motion(stream *catalog.Relation, channel ChannelID, column int, from, to int64) (Motion, error)
	// KnownBefore and KnownAfter return the nearest reading, at t or on that side of it, whose
	// measure is known. Column -1 stands for any reading.
	KnownBefore(stream *catalog.Relation, channel ChannelID, column int, t int64) (Known, bool, error)
	KnownAfter(stream *catalog.Relation, channel ChannelID, column int, t int64) (Known, bool, error)
}

// Availability deals with readings that are kept on other machines, which may be out of reach.
type Availability interface {
	// Pin fixes all that the snapshot holds now. Otherwise each machine's part is fixed when it is first read.
	Pin()
	// Unserved says why a channel can't be read, or returns nil.
	Unserved(stream *catalog.Relation, channel ChannelID) *sqlerr.Error
	// Tolerant returns the same reference, but one that gives no error for such a channel:
	// it has no readings, and one gap of unknown size wherever it is asked for gaps.
	Tolerant() Snapshot
}

// Scan is a planned scan. Its parts can be read in parallel, and more than once.
type Scan interface {
	// Parts returns the number of parts. Read in turn, they give the rows in order. A long channel may span parts.
	Parts() int
	// Rows returns an upper bound on the rows that the scan gives.
	Rows() int64
	NewCursor() Cursor
}

// Cursor has the buffers with which one goroutine reads the parts of a scan.
type Cursor interface {
	// Read emits one part's rows. It first offers each run to want, unless that is nil, and leaves out
	// those for which it returns false: the caller has ruled them out, or has used their summaries.
	Read(part int, want func(*Run) bool, emit func(*vector.Batch) error) error
	// HasRuns reports whether Read can offer a part's runs. It can't if they are on another machine.
	HasRuns(part int) bool
}

// Run is consecutive readings of one channel, or rows of a table. It is valid during
// the call that it is passed to. A busy channel's runs don't cross an hour of UTC.
type Run struct {
	Channel     Channel
	First, Last int64
	Count       int
	// Whole is whether all of it lies in the scan's range of time. If not, its
	// summaries cover more than the scan would give.
	Whole bool
	Summarizer
}

// Summarizer describes a run without decoding it.
type Summarizer interface {
	// Summarize describes a column of the relation over the whole run. It reports false for
	// columns of objects, such as numeric, or of long strings. Times have no sum.
	Summarize(summary *Summary, column int) bool
}

// ScanAll reads some columns of all a relation's rows, in order.
func ScanAll(s Snapshot, relation *catalog.Relation, columns []int, emit func(*vector.Batch) error) error {
	return ScanEach(s, relation, ScanSpec{Columns: columns, Channels: s.Channels(relation), From: catalog.Always, To: catalog.Forever}, emit)
}

// ScanEach plans a scan and reads its parts in turn.
func ScanEach(r RowReader, relation *catalog.Relation, spec ScanSpec, emit func(*vector.Batch) error) error {
	scan, err := r.Scan(relation, spec)
	if err != nil {
		return err
	}
	cursor := scan.NewCursor()
	for part := 0; part < scan.Parts() && err == nil; part++ {
		err = cursor.Read(part, nil, emit)
	}
	return err
}
