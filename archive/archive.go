// Package archive keeps everything durable: the catalog, readings, gaps and tables.
// docs/internals/storage.md describes the design.
//
// Relations are passed as *catalog.Relation and known by their ID. Batches that are
// written have a vector for every column of the relation, dropped ones included, and
// are copied. Times are microseconds since 1970.
package archive

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

const (
	databaseFile = "archive.db"
	lockFile     = "lock"

	defaultCacheBytes   = 96 << 20
	defaultHeadBytes    = 32 << 20
	defaultReserveBytes = 128 << 20
	defaultMaxChannels  = 2_000_000

	// As in PostgreSQL.
	publicSchemaID catalog.ID = 2200
	firstObjectID  catalog.ID = 16384
)

// Archive is an open data directory. It is safe for concurrent use.
type Archive struct {
	dir     string
	options Options
	store   *store.Store
	lock    io.Closer

	// latest is what is committed. Only the holder of commitMu replaces it.
	latest   atomic.Pointer[state]
	lastID   atomic.Uint32
	counters counters
	// member is nil on a single server.
	member *member

	requests chan *request
	// closing is closed by Close, after which the background goroutines end.
	closing    chan struct{}
	background sync.WaitGroup
	closeOnce  func() error

	// sweepMu keeps one sweep from looking at blocks during another's garbage
	// collection, which would make them count as used.
	sweepMu sync.Mutex

	// commitMu guards the rest.
	commitMu sync.Mutex
	heads    map[catalog.ID]*head
	manifest map[int64]*liveBlock
	feeds    map[*Feed]struct{}
}

func newArchive(dir string, options Options, database *store.Store) *Archive {
	return &Archive{
		dir: dir, options: options, store: database,
		requests: make(chan *request), closing: make(chan struct{}),
		heads: map[catalog.ID]*head{}, manifest: map[int64]*liveBlock{}, feeds: map[*Feed]struct{}{},
	}
}

func (o Options) withDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.CacheBytes = cmp.Or(o.CacheBytes, defaultCacheBytes)
	o.HeadBytes = cmp.Or(o.HeadBytes, defaultHeadBytes)
	o.ReserveBytes = cmp.Or(o.ReserveBytes, defaultReserveBytes)
	o.MaxChannels = cmp.Or(o.MaxChannels, defaultMaxChannels)
	return o
}

// Open opens a data directory, and creates it if need be, with the schema public.
func Open(dir string, options Options) (*Archive, error) {
	options = options.withDefaults()
	lock, err := claimDirectory(dir)
	if err != nil {
		return nil, err
	}
	database, err := store.Open(filepath.Join(dir, databaseFile), options.CacheBytes)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	a := newArchive(dir, options, database)
	a.lock = lock
	if err = a.load(); err == nil && a.latest.Load().commit == 0 {
		err = a.initialize()
	}
	if err == nil && options.Membership == nil && a.latest.Load().place != nil {
		err = a.leaveUnfinishedMove()
	}
	if err != nil {
		return nil, errors.Join(err, database.Close(), lock.Close())
	}
	a.closeOnce = sync.OnceValue(a.close)
	if options.Membership != nil {
		a.member = newMember(a)
	}
	a.background.Go(a.serveCommits)
	if a.member != nil {
		if err := a.member.join(); err != nil {
			return nil, errors.Join(err, a.Close())
		}
		if a.member.onlyReads {
			return a, nil
		}
		a.background.Go(a.member.keepHandles)
	}
	a.background.Go(a.maintainPeriodically)
	return a, nil
}

// claimDirectory creates a data directory if need be, and locks it.
func claimDirectory(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, sqlerr.New(sqlerr.IOError, "could not create data directory: %w", err)
	}
	return lockDirectory(dir)
}

func (a *Archive) initialize() error {
	first := &request{writes: writes{schemas: map[string]schemaChange{"public": {mine: &Schema{ID: publicSchemaID, Name: "public"}}}}}
	a.commitGroup([]*request{first})
	if first.err != nil {
		return first.err
	}
	return errors.Join(syncPath(a.dir), syncPath(filepath.Dir(filepath.Clean(a.dir))))
}

// Close seals what is unsealed and releases the directory.
func (a *Archive) Close() error { return a.closeOnce() }

func (a *Archive) close() error {
	if close(a.closing); a.member != nil {
		a.member.stop()
	}
	a.background.Wait()
	if a.store.Failure() == nil {
		// The log holds whatever this fails to seal.
		if err := a.compact(); err != nil {
			a.options.Log.Warn().Err(err).Msg("could not seal the archive while closing it")
		}
	}
	a.endFeeds()
	return errors.Join(a.store.Close(), a.lock.Close())
}

// Snapshot returns what is committed.
func (a *Archive) Snapshot() *snap { return a.spreadSnapshot(a.latest.Load(), writes{}) }

// Stored is Snapshot for what is in this data directory, which on a node is a share of the readings.
func (a *Archive) Stored() *snap { return a.snapshotOf(a.latest.Load()) }

// NewID returns an object id that was never in use, for a relation, index, check or producer.
func (a *Archive) NewID() catalog.ID {
	if a.member == nil {
		return catalog.ID(a.lastID.Add(1))
	}
	for {
		last := a.lastID.Load()
		if id := uint32(a.member.numberAfter(int64(last))); a.lastID.CompareAndSwap(last, id) {
			return catalog.ID(id)
		}
	}
}

// sawID keeps NewID above an id that another node gave out.
func (a *Archive) sawID(id uint32) {
	for last := a.lastID.Load(); last < id && !a.lastID.CompareAndSwap(last, id); {
		last = a.lastID.Load()
	}
}

// ReadOnly returns why the archive refuses writes after a failure, or nil.
func (a *Archive) ReadOnly() error { return a.store.Failure() }

func (a *Archive) now() int64 { return a.options.Now().UnixMicro() }
