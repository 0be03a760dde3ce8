// Package archive keeps everything durable: the catalog, readings, gaps and tables.
//
// Relations are passed as *catalog.Relation, of which reads and writes use the ID
// alone. Batches that are written have a vector for every column of the relation,
// dropped ones included, and are copied. Times are microseconds since 1970.
package archive

import (
	"context"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

var errPending = sqlerr.Unsupported("storage")

// Archive is an open data directory. It is safe for concurrent use.
type Archive struct{}

// Open opens a data directory, and creates it if need be, with the schema public.
func Open(dir string, options Options) (*Archive, error) { return nil, errPending }

// Close seals what is unsealed and releases the directory.
func (a *Archive) Close() error { return errPending }

// Snapshot returns what is committed.
func (a *Archive) Snapshot() *Snapshot { return nil }

// Begin starts a transaction. It costs next to nothing until it writes.
func (a *Archive) Begin() *Txn { return nil }

// NewID returns an object id that was never in use, for a relation, index, check or producer.
func (a *Archive) NewID() catalog.ID { return 0 }

// Maintain applies retention, seals every head and returns free space to the system.
// The archive also does this by itself.
func (a *Archive) Maintain() error { return errPending }

// Backup writes a consistent copy of the archive to a new file, while writes go on.
func (a *Archive) Backup(ctx context.Context, file string) error { return errPending }

// Backup copies the archive in dir, which a server may be using, to a new file.
func Backup(ctx context.Context, dir, file string) error { return errPending }

// Restore checks a backup and makes it the archive of dir, which must hold none.
func Restore(ctx context.Context, file, dir string) error { return errPending }

// Report is what Check found.
type Report struct {
	Blocks, Runs, Rows, LogRecords int64
	// Problems each name what is damaged.
	Problems []error
}

// Check reads the whole of a data directory, which a server may be using, or of a backup.
func Check(ctx context.Context, path string) (Report, error) { return Report{}, errPending }

// Txn is a READ COMMITTED transaction. It belongs to one goroutine. A write that
// fails changes nothing.
type Txn struct{}

// Savepoint is a point that a transaction can return to, any number of times.
type Savepoint struct{}

// Snapshot returns what is committed now, with the transaction's own writes so far.
func (t *Txn) Snapshot() *Snapshot { return nil }

// Savepoint marks the transaction's writes so far. It is cheap, and needs no release.
func (t *Txn) Savepoint() Savepoint { return Savepoint{} }

// RollbackTo undoes the writes made since a savepoint.
func (t *Txn) RollbackTo(Savepoint) {}

// Commit makes the writes durable and visible, or none of them, and ends the transaction.
// It fails with 23505 or 40001 if they clash with what was committed meanwhile.
func (t *Txn) Commit() error { return errPending }

// Rollback ends the transaction. It does nothing after Commit.
func (t *Txn) Rollback() {}

// BeforeCommit adds a check of the state that the commit would publish, made while no
// other commit can come between. It must be quick, and must not write.
func (t *Txn) BeforeCommit(check func(*Snapshot) error) {}

// CreateSchema adds a schema (42P06).
func (t *Txn) CreateSchema(name string) error { return errPending }

// DropSchema removes an empty schema (3F000, 2BP01).
func (t *Txn) DropSchema(name string) error { return errPending }

// CreateRelation adds a relation (42P07, 3F000), whose ids come from NewID. The
// archive keeps the pointer: never change a relation that it has been given.
func (t *Txn) CreateRelation(relation *catalog.Relation) error { return errPending }

// AlterRelation replaces the relation that has the same ID: any name, option, producer,
// expectation, check or index may differ. An appended column is NULL in stored rows.
// A new unique index is built (23505). A column's type, or a stream's key, time or
// sequence, may change only while the relation is empty: to convert, take a snapshot,
// Truncate, alter, and insert from the snapshot.
func (t *Txn) AlterRelation(relation *catalog.Relation) error { return errPending }

// DropRelation removes a relation and its data.
func (t *Txn) DropRelation(relation *catalog.Relation) error { return errPending }

// Truncate empties a table, or makes a stream forget its readings and channels.
func (t *Txn) Truncate(relation *catalog.Relation) error { return errPending }

// Insert adds rows to a table or readings to a stream. An error about one row is a *RowError.
func (t *Txn) Insert(relation *catalog.Relation, batch *vector.Batch, options WriteOptions) (Result, error) {
	return Result{}, errPending
}

// Writer inserts in bulk, in bounded memory: use it for COPY and for INSERT ... SELECT.
// It holds rows back, so a *RowError may be about an earlier batch. After an error,
// roll back to a savepoint from before the writer was made.
type Writer struct{}

// NewWriter starts a bulk insertion.
func (t *Txn) NewWriter(relation *catalog.Relation, options WriteOptions) *Writer { return nil }

// Write adds a batch. Tags, one a row, are what a RowError reports, such as line
// numbers. With none, rows are numbered from 0 across batches.
func (w *Writer) Write(batch *vector.Batch, tags []int64) error { return errPending }

// Close writes the rows held back.
func (w *Writer) Close() (Counts, error) { return Counts{}, errPending }

// UpdateRows gives new values to a table's rows, which were read from seen. It fails
// with 40001, now or at commit, if another transaction has changed one since.
func (t *Txn) UpdateRows(seen *Snapshot, table *catalog.Relation, ids []RowID, rows *vector.Batch) error {
	return errPending
}

// DeleteRows removes a table's rows, under the same rule as UpdateRows.
func (t *Txn) DeleteRows(seen *Snapshot, table *catalog.Relation, ids []RowID) error {
	return errPending
}

// UpdateReadings replaces readings, given whole as they were read, with others. It
// fails with 40001, now or at commit, if one is no longer stored as it was read.
func (t *Txn) UpdateReadings(stream *catalog.Relation, old, updated *vector.Batch) error {
	return errPending
}

// DeleteReadings removes readings, under the same rule as UpdateReadings. Each leaves a gap.
func (t *Txn) DeleteReadings(stream *catalog.Relation, old *vector.Batch) error { return errPending }

// Renew is ALTER PRODUCER ... RENEW.
func (t *Txn) Renew(producer catalog.ID) {}

// NextValue advances a sequence (2200H at its end). No rollback undoes it.
func (t *Txn) NextValue(sequence *catalog.Relation) (int64, error) { return 0, errPending }

// SetValue is setval. No rollback undoes it.
func (t *Txn) SetValue(sequence *catalog.Relation, value int64, called bool) error { return errPending }

// Put stores a value in the key-value area, or removes the key if value is nil.
// The area is for small things, and is held in memory. The last commit wins.
func (t *Txn) Put(key string, value []byte) {}

// Snapshot is an unchanging view of the archive. It is safe for concurrent use.
type Snapshot struct{}

// Release ends the use of the snapshot's data. Its catalog stays readable.
func (s *Snapshot) Release() {}

// Commit returns the number of the last commit that the snapshot holds.
func (s *Snapshot) Commit() uint64 { return 0 }

// CatalogVersion is the same for two snapshots only if their catalogs are.
func (s *Snapshot) CatalogVersion() uint64 { return 0 }

// Relation returns the named relation, or nil.
func (s *Snapshot) Relation(schema, name string) *catalog.Relation { return nil }

// RelationByID returns a relation, or nil.
func (s *Snapshot) RelationByID(id catalog.ID) *catalog.Relation { return nil }

// Relations lists the relations by id. Don't change the slice.
func (s *Snapshot) Relations() []*catalog.Relation { return nil }

// Schemas lists the schemas by id.
func (s *Snapshot) Schemas() []Schema { return nil }

// Schema returns the named schema.
func (s *Snapshot) Schema(name string) (Schema, bool) { return Schema{}, false }

// Get returns a value from the key-value area, or nil.
func (s *Snapshot) Get(key string) []byte { return nil }

// Entries lists the pairs whose keys have a prefix, by key.
func (s *Snapshot) Entries(prefix string) []Entry { return nil }

// LastValue returns a sequence's state, as SELECT from it shows.
func (s *Snapshot) LastValue(sequence *catalog.Relation) (value int64, called bool) { return 0, false }

// RowCount returns the exact number of rows or readings.
func (s *Snapshot) RowCount(relation *catalog.Relation) int64 { return 0 }

// Lookup finds a table's row, whole, by the key of one of its unique indexes.
// The row is nil if there is none.
func (s *Snapshot) Lookup(table *catalog.Relation, index catalog.ID, key []types.Value) (RowID, []types.Value, error) {
	return 0, nil, errPending
}

// FindReading returns the stored reading, whole, that has the identity of the given one, or nil.
func (s *Snapshot) FindReading(stream *catalog.Relation, reading []types.Value) ([]types.Value, error) {
	return nil, errPending
}

// Channels lists the channels seen or declared, by id. Don't change the slice.
func (s *Snapshot) Channels(stream *catalog.Relation) []Channel { return nil }

// Channel finds a channel, seen or declared, by its key.
func (s *Snapshot) Channel(stream *catalog.Relation, key []types.Value) (Channel, bool) {
	return Channel{}, false
}

// Gaps returns a channel's gaps in [from, to], in order. A Timed gap is clipped to the
// range; any other is returned whole if its interval overlaps the range, but a
// silence ends at to.
func (s *Snapshot) Gaps(stream *catalog.Relation, channel ChannelID, from, to int64) ([]Gap, error) {
	return nil, errPending
}

// DetectsGaps reports whether a stream has a sequence, or a period of its own or of a producer.
func (s *Snapshot) DetectsGaps(stream *catalog.Relation) bool { return false }

// Status says whether a channel is expected at t, with its period, producer and liveness.
func (s *Snapshot) Status(stream *catalog.Relation, channel ChannelID, t int64) (ChannelStatus, error) {
	return ChannelStatus{}, errPending
}

// Renewed returns when a producer's lease was last renewed, which is at first its declaration.
func (s *Snapshot) Renewed(producer *catalog.Producer) int64 { return 0 }

// KnownBefore returns the nearest reading at or before t whose column is not NULL.
// Column -1 stands for any reading.
func (s *Snapshot) KnownBefore(stream *catalog.Relation, channel ChannelID, column int, t int64) (Known, bool, error) {
	return Known{}, false, errPending
}

// KnownAfter is KnownBefore for at or after t.
func (s *Snapshot) KnownAfter(stream *catalog.Relation, channel ChannelID, column int, t int64) (Known, bool, error) {
	return Known{}, false, errPending
}

// Summarize describes a channel's readings in [from, to], decoding at most the runs at its ends.
func (s *Snapshot) Summarize(stream *catalog.Relation, channel ChannelID, from, to int64, columns []int) (ChannelSummary, error) {
	return ChannelSummary{}, errPending
}

// Readings returns a channel's readings in [from, to], in order, in a batch that the caller owns.
func (s *Snapshot) Readings(stream *catalog.Relation, channel ChannelID, from, to int64, columns []int) (*vector.Batch, error) {
	return nil, errPending
}

// LastReadings returns a channel's last n readings at or before to, oldest first.
func (s *Snapshot) LastReadings(stream *catalog.Relation, channel ChannelID, to int64, n int64, columns []int) (*vector.Batch, error) {
	return nil, errPending
}

// Scan plans the reading of a table, by row id, or of a stream, by channel and then time.
func (s *Snapshot) Scan(relation *catalog.Relation, spec ScanSpec) (*Scan, error) {
	return nil, errPending
}

// Scan is a planned scan. Its parts can be read in parallel, and more than once.
type Scan struct{}

// Parts returns the number of parts. Read in turn, they give the rows in order.
// A long channel may span parts.
func (s *Scan) Parts() int { return 0 }

// Rows returns an upper bound on the rows that the scan gives.
func (s *Scan) Rows() int64 { return 0 }

// NewReader returns the buffers with which one goroutine reads parts.
func (s *Scan) NewReader() *Reader { return nil }

// Reader reads parts of a scan.
type Reader struct{}

// Read emits one part's rows. It first offers each run to want, unless that is nil,
// and leaves out those for which it returns false: the caller has ruled them out,
// or has taken its answer from their summaries.
func (r *Reader) Read(part int, want func(*Run) bool, emit func(*vector.Batch) error) error {
	return errPending
}

// Segments says, during a call of emit, which channels the batch holds.
func (r *Reader) Segments() []Segment { return nil }

// Run is consecutive readings of one channel, or rows of a table. It is valid during
// the call that it is passed to. A busy channel's runs don't cross an hour of UTC.
type Run struct {
	Channel     Channel
	First, Last int64
	Count       int
	// Whole is whether all of it lies in the scan's range of time. If not, its
	// summaries cover more than the scan would give.
	Whole bool
}

// Summary describes a column of the relation over the whole run. There is none for
// columns of objects, such as numeric, or of long strings.
func (r *Run) Summary(column int) (Summary, bool) { return Summary{}, false }

// Follow returns a feed of the commits after the snapshot that it also returns. The feed
// never slows a writer: it fails once more than backlog commits are waiting.
func (a *Archive) Follow(backlog int) (*Feed, *Snapshot) { return nil, nil }

// Feed gives commits in order.
type Feed struct{}

// Next waits for the next commit.
func (f *Feed) Next(ctx context.Context) (Commit, error) { return Commit{}, errPending }

// Close ends the feed.
func (f *Feed) Close() {}

// Commit is one transaction's effect. Its catalog changed if the CatalogVersions differ.
type Commit struct {
	Before, After *Snapshot
}

// Changes emits the rows or readings, whole, that the commit removed from a relation and
// added to it. An update is both. The batches are the caller's to keep.
func (c Commit) Changes(relation *catalog.Relation, emit func(deleted, inserted *vector.Batch) error) error {
	return errPending
}
