// Package archive is the API of everything durable: the catalog, readings, gaps and tables.
// Package local implements it on one machine, and package cluster on several.
// docs/internals/storage.md describes the design.
//
// Relations are passed as *catalog.Relation and known by their ID. Batches that are
// written have a vector for every column of the relation, dropped ones included, and
// are copied. Times are microseconds since 1970; for a stream, as its time column holds them.
//
// Any wait for another machine ends soon after the context does. A snapshot keeps the
// context that it was taken with, as the rows of database/sql do.
package archive

import (
	"context"

	"lacuna/internal/catalog"
	"lacuna/internal/vector"
)

// Archive is an open store. It is safe for concurrent use.
type Archive interface {
	// Sync makes later snapshots hold every commit that has been acknowledged so far, by any process.
	Sync(ctx context.Context) error
	// Snapshot returns what is committed. Release it.
	Snapshot(ctx context.Context) Snapshot
	// Stored is Snapshot for just what is in this process's data directory.
	Stored() Snapshot
	// Begin starts a transaction, which costs next to nothing until it writes. End it with Commit or Rollback.
	Begin() Txn
	// Follow returns a snapshot, to be released, and a feed of the commits after it. The feed
	// never slows a writer: it fails once more than backlog commits are waiting.
	Follow(ctx context.Context, backlog int) (Feed, Snapshot)

	// NewID returns an object id that was never in use, for a relation, index, check or producer.
	NewID() catalog.ID
	// Slot tells apart the processes that share an archive: each has its own, from 0 to slots-1.
	Slot() (slot, slots int)
	// Leads reports whether this process should do what only one of them must. For a moment two may, or none.
	Leads() bool

	// Maintain applies retention, seals recent writes and returns free space to the system.
	// The archive does all this by itself, in time.
	Maintain(ctx context.Context) error
	// HoldWith sets what says how much retention must keep for roll-ups. Until then it keeps all the readings of their streams.
	HoldWith(holder Holder)
	// ReadOnly returns why writes are refused after a failure, or nil.
	ReadOnly() error
	// Close ends the use of the archive. It reports any snapshot, transaction or feed that was left open.
	Close() error
}

// MaxSlots bounds the processes that share an archive.
const MaxSlots = 64

// Feed gives commits in order. What retention discards is not among them. It belongs to one goroutine.
type Feed interface {
	// Next waits for the next commit, whose snapshots last until the next call.
	Next(ctx context.Context) (Commit, error)
	// Lossless reports whether each commit is in the feed, by itself, before it is acknowledged.
	// If not, commits may come merged, and reading one may fail with 58000 or 40001 where
	// starting again from a later snapshot would work.
	Lossless() bool
	Close()
}

// Commit is the difference between two snapshots. The catalog changed if their CatalogVersions differ.
type Commit struct {
	Before, After Snapshot
}

// Touches reports whether the commit may have changed a relation's rows or definition.
func (c Commit) Touches(relation *catalog.Relation) bool {
	return c.After.ChangedSince(c.Before, relation)
}

// Changes emits the rows or readings, whole, that the commit removed from a relation and added
// to it, by channel and then in order. An update is both. The batches are the caller's to keep.
func (c Commit) Changes(relation *catalog.Relation, emit func(deleted, inserted *vector.Batch) error) error {
	return c.After.ChangesSince(c.Before, relation, emit)
}
