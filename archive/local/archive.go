// Package local is the archive in one data directory: it commits, seals, applies retention,
// and makes and checks backups. docs/internals/storage.md describes the design.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
)

const (
	defaultMemory       = 1 << 30
	maxHeadBytes        = 32 << 20
	defaultReserveBytes = 128 << 20
	defaultMaxChannels  = 2_000_000

	// As in PostgreSQL.
	publicSchemaID catalog.ID = 2200
	firstObjectID  catalog.ID = 16384
)

// Options configure an archive. The zero value is ready for use.
type Options struct {
	// Compile evaluates the conditions that streams declare.
	Compile archive.Compiler
	// Now is the clock for retention and leases.
	Now func() time.Time
	Log zerolog.Logger
	// Memory is the budget that heads, the cache and transactions draw on.
	Memory *memory.Budget
	// CacheBytes bounds the cache of blocks. It and HeadBytes follow from Memory unless they are set.
	CacheBytes int64
	// HeadBytes is the size at which a relation's unsealed changes become blocks.
	HeadBytes int64
	// ReserveBytes is the free space below which writes that add data are refused.
	ReserveBytes int64
	// MaxChannels bounds the channels of one stream.
	MaxChannels int
}

func (o Options) withDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Memory = cmp.Or(o.Memory, memory.New(defaultMemory))
	o.CacheBytes = cmp.Or(o.CacheBytes, o.Memory.Limit(memory.Cache))
	o.HeadBytes = cmp.Or(o.HeadBytes, min(maxHeadBytes, o.Memory.Limit(memory.Heads)/maxHeads))
	o.ReserveBytes = cmp.Or(o.ReserveBytes, defaultReserveBytes)
	o.MaxChannels = cmp.Or(o.MaxChannels, defaultMaxChannels)
	return o
}

// Archive is an open data directory. It implements archive.Archive.
type Archive struct {
	*Storage
	commits group.Queue[mvcc.WriteSet]
	feeds   feeds
	// closing is closed by Close, after which the background goroutines end.
	closing    chan struct{}
	background sync.WaitGroup
	closeOnce  sync.Once
	closeErr   error
}

// ErrFollower refuses a directory that was written through OpenFollower, since it may hold only a part of the data.
var ErrFollower = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the archive follows an outside log")

// ErrLeaked is what Close returns, having done all its work, if something was never released.
var ErrLeaked = errors.New("the archive was closed with snapshots or transactions still open")

// Open opens a data directory, and creates it if need be, with the schema public.
func Open(dir string, options Options) (*Archive, error) { return OpenFollower(dir, options, nil) }

// OpenFollower opens an archive that is kept in step with an outside log, unless decode is nil.
// Each state then carries a position in that log, which is stored atomically with the data and read
// back by decode. A follower never changes its data by itself, so its caller applies retention.
func OpenFollower(dir string, options Options, decode func(*block.Input) mvcc.Position) (*Archive, error) {
	options = options.withDefaults()
	database, err := store.Open(dir, options.CacheBytes, options.Log)
	if err != nil {
		return nil, err
	}
	a := &Archive{Storage: newStorage(dir, options, database), closing: make(chan struct{})}
	a.commits = group.NewQueue[mvcc.WriteSet](a.closing)
	if decode == nil {
		err = refuseFollower(database)
	}
	if err == nil {
		err = a.load(decode)
	}
	if err == nil && a.Latest().Commit == 0 {
		err = a.initialize()
	}
	if err != nil {
		return nil, errors.Join(err, database.Close())
	}
	a.openAccounts()
	a.background.Go(func() { a.commits.Serve(a.commitBatch) })
	a.background.Go(func() {
		group.Repeat(&a.Options.Log, a.closing, "could not maintain the archive", func() error { return a.tidy(decode == nil) })
	})
	a.background.Go(func() {
		group.RepeatOrWake(&a.Options.Log, a.closing, a.wakeSealer, "could not seal the archive", func() error { return a.keepUp(a.closing) })
	})
	return a, nil
}

func refuseFollower(database *store.Store) error {
	follows := false
	err := database.Entries(kindMeta, func(key string, _ []byte) error {
		follows = follows || key == positionKey
		return nil
	})
	if err == nil && follows {
		return ErrFollower
	}
	return err
}

func (a *Archive) initialize() error {
	public := map[string]mvcc.SchemaChange{"public": {Mine: &archive.Schema{ID: publicSchemaID, Name: "public"}}}
	first := &group.Request[mvcc.WriteSet]{Value: mvcc.WriteSet{Schemas: public}}
	a.commitBatch([]*group.Request[mvcc.WriteSet]{first})
	return first.Err
}

// Close seals what is unsealed and releases the directory.
func (a *Archive) Close() error { return a.shutDown(true) }

// Abort releases the directory as a crash would, so that the next start replays the log.
func (a *Archive) Abort() error { return a.shutDown(false) }

func (a *Archive) shutDown(clean bool) error {
	a.closeOnce.Do(func() {
		close(a.closing)
		a.background.Wait()
		defer a.closeAccounts()
		a.feeds.close()
		if clean && a.store.Failure() == nil {
			// The log holds whatever this fails to seal.
			if err := a.sealAll(); err != nil {
				a.Options.Log.Warn().Err(err).Msg("could not seal the archive while closing it")
			}
		}
		if open := a.Holds.Count(); clean && open > 0 {
			a.closeErr = fmt.Errorf("%w: %d of them", ErrLeaked, open)
		}
		a.closeErr = cmp.Or(a.store.Close(), a.closeErr)
	})
	return a.closeErr
}

// Sync has nothing to wait for, since a commit is visible before it is acknowledged.
func (a *Archive) Sync(context.Context) error { return nil }

func (a *Archive) Snapshot(context.Context) archive.Snapshot { return a.Stored() }
func (a *Archive) Stored() archive.Snapshot                  { return a.SnapshotOf(a.Holds.Latest()) }
func (a *Archive) Begin() archive.Txn                        { return a.NewTxn() }
func (a *Archive) NewID() catalog.ID                         { return a.IDs.Next() }
func (a *Archive) Leads() bool                               { return true }
func (a *Archive) Slot() (slot, slots int)                   { return 0, 1 }

func (a *Archive) Maintain(ctx context.Context) error {
	if err := a.ApplyRetention(ctx, true, nil, a.Apply); err != nil {
		return err
	}
	return a.Compact()
}
