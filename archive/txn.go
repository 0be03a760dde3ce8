package archive

import (
	"context"

	"lacuna/internal/catalog"
	"lacuna/internal/vector"
)

// Txn is a transaction, which takes no locks. It belongs to one goroutine. A write applies to
// what the last Snapshot showed, and one that fails changes nothing.
type Txn interface {
	CatalogWriter
	RowWriter
	Sequences

	// Snapshot returns what is committed now, with the transaction's own writes so far. Release it.
	// A relation in which those clash with a later commit stays as it was, and Commit will fail.
	Snapshot(ctx context.Context) Snapshot
	// Freeze makes later snapshots show no commit that the last one lacked. That does
	// not hold for readings that are kept on other machines.
	Freeze()

	// Defer lets Insert take readings unchecked, to go to other machines with the commit, and report
	// them all as stored. If they turn out otherwise, a commit that succeeds gives amend what to add to
	// those counts. If one is refused, or if the transaction reads readings, it fails with 40001:
	// run it again without Defer.
	Defer(amend func(Counts))

	// Savepoint marks the writes so far. RollbackTo returns to it, any number of times, and drops
	// the savepoints after it. ReleaseSavepoint drops it too, and keeps the writes.
	Savepoint() Savepoint
	RollbackTo(Savepoint)
	ReleaseSavepoint(Savepoint)

	// BeforeCommit adds a check of the state that the commit would publish, made while no
	// other commit can come between. It must be quick, and must not write.
	BeforeCommit(check func(Snapshot) error)
	// Commit makes the writes durable and visible, and ends the transaction. It fails with 23505
	// or 40001 if they clash with what was committed meanwhile. After 08007, which a cancel may
	// also give, either all of them are stored or none. After any other error, none is.
	Commit(ctx context.Context) error
	// Rollback ends the transaction. It does nothing after Commit.
	Rollback()
}

// Savepoint is a place in a transaction's stack of savepoints.
type Savepoint int

// CatalogWriter changes what is declared, and the key-value area.
type CatalogWriter interface {
	CreateSchema(name string) error
	CommentSchema(name, comment string) error
	// DropSchema removes a schema that is empty.
	DropSchema(name string) error
	// CreateRelation adds a relation, whose ids come from NewID. The archive keeps the
	// pointer: never change a relation that it has been given.
	CreateRelation(relation *catalog.Relation) error
	// AlterRelation replaces the relation that has the same ID: any name, option, producer,
	// expectation, check or index may differ. An appended column is NULL in stored rows.
	// A new unique index is built (23505), and stored readings must suit a new repeat window
	// or modulus (55000). A column's type, or a stream's key, time or sequence, may change
	// only while the relation is empty: to convert, take a snapshot, Truncate, alter, and
	// insert from the snapshot.
	AlterRelation(ctx context.Context, relation *catalog.Relation) error
	DropRelation(relation *catalog.Relation) error
	// Truncate empties a table, or makes a stream forget its readings and channels.
	Truncate(relation *catalog.Relation) error
	// RequireEmpty goes with a change to a stream that suits only an empty one. The commit
	// fails if another transaction has given the stream readings by then.
	RequireEmpty(stream *catalog.Relation) error
	// Renew is ALTER PRODUCER ... RENEW.
	Renew(producer catalog.ID)
	// Put stores a value in the key-value area, or removes the key if value is nil.
	// The area is for small things, and is held in memory. The last commit wins.
	Put(key string, value []byte)
}

// RowWriter changes rows and readings. An error about one row is a *RowError.
type RowWriter interface {
	// Insert adds rows to a table or readings to a stream.
	Insert(ctx context.Context, relation *catalog.Relation, batch *vector.Batch, options WriteOptions) (Result, error)
	// UpdateRows gives new values to a table's rows, which were read from seen, or deletes them if rows
	// is nil. It fails with 40001, now or at commit, if another transaction has changed one since.
	// Of two updates to one row, the first holds.
	UpdateRows(seen Snapshot, table *catalog.Relation, ids []RowID, rows *vector.Batch) error
	// RequireUnchanged fails with 40001 if another transaction has committed a change to one of some rows that were read from seen.
	RequireUnchanged(seen Snapshot, table *catalog.Relation, ids []RowID) error
	// UpdateReadings replaces readings, given whole as they were read, with others. If updated is nil,
	// each leaves a gap. It fails with 40001, now or at commit, if one is no longer stored as it was read.
	UpdateReadings(ctx context.Context, stream *catalog.Relation, old, updated *vector.Batch) error
}

// Sequences changes the values of sequences, from any goroutine. No rollback undoes that.
type Sequences interface {
	NextValue(ctx context.Context, sequence *catalog.Relation) (int64, error)
	SetValue(ctx context.Context, sequence *catalog.Relation, value int64, called bool) error
}

// MarkRejected leaves for each of some readings the gap that deleting it would, unless one
// of its identity is stored. It passes over those that Insert would refuse.
func MarkRejected(ctx context.Context, txn RowWriter, stream *catalog.Relation, readings *vector.Batch, producer catalog.ID) error {
	_, err := txn.Insert(ctx, stream, readings, WriteOptions{Producer: producer, MarkOnly: true, Reject: func(*RowError) {}})
	return err
}
