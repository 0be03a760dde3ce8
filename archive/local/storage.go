package local

import (
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/archive/internal/disk"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
)

// Storage has the latest state, and keeps the database equal to it. It is safe for concurrent use.
type Storage struct {
	Dir      string
	Options  Options
	Env      mvcc.Env
	IDs      ObjectIDs
	Counters Counters
	// Holds keeps the blocks of earlier states on disk for those who still read them.
	Holds Holds

	store  *store.Store
	holder atomic.Pointer[archive.Holder]
	expiry atomic.Pointer[expiry]
	// latest is what is committed. Only the holder of commitMu replaces it.
	latest atomic.Pointer[mvcc.State]

	// sealMu is held throughout a seal in the background, and is taken before commitMu. PackMu is taken before
	// both, so that Compact waits for the pages that are being made.
	packMu, sealMu sync.Mutex
	wakeSealer     chan struct{}

	// commitMu guards the rest.
	commitMu sync.Mutex
	lag      lag
	heads    map[catalog.ID]*head
	manifest manifest
	// changes is empty, and has the memory of the last publish.
	changes []headChange
	// inline has the streams whose entries, as an earlier release wrote them, hold their producers and expectations.
	inline     map[catalog.ID]bool
	headMemory *memory.Holder
	accounts   []*memory.Account
}

func newStorage(dir string, options Options, database *store.Store) *Storage {
	s := &Storage{Dir: dir, Options: options, store: database, heads: map[catalog.ID]*head{}, inline: map[catalog.ID]bool{}, wakeSealer: make(chan struct{}, 1)}
	s.manifest.blocks = map[int64]*liveBlock{}
	s.Env = mvcc.Env{Compile: options.Compile, Clock: options.Now, MaxChannels: options.MaxChannels, Numbering: mvcc.Numbering{Stride: 1}}
	s.IDs.numbering, s.Holds.latest = &s.Env.Numbering, &s.latest
	return s
}

// Latest returns what is committed. To read its rows, use Holds.Latest, or its blocks may be deleted meanwhile.
func (s *Storage) Latest() *mvcc.State { return s.latest.Load() }

// ReadOnly returns why writes are refused after a failure, or nil.
func (s *Storage) ReadOnly() error { return s.store.Failure() }

// CheckSpace refuses to go into the reserve, which deletions and retention need to work in.
func (s *Storage) CheckSpace(wanted int64) error {
	if free, known := disk.FreeSpace(s.Dir); known && free-wanted < s.Options.ReserveBytes {
		return sqlerr.New(sqlerr.DiskFull, "the disk that holds %q is full", s.Dir).
			WithDetail("%d MB are free, and %d MB are kept in reserve.", free>>20, s.Options.ReserveBytes>>20).
			WithHint("Free some space. DELETE, TRUNCATE, DROP and a shorter retention still work.")
	}
	return nil
}

// FileBytes returns the size of the database's files.
func (s *Storage) FileBytes() int64 { return s.store.Size() }

// ObjectIDs gives out the ids of relations, indexes, checks and producers.
type ObjectIDs struct {
	numbering *mvcc.Numbering
	last      atomic.Int64
}

// Next returns an id that was never in use.
func (o *ObjectIDs) Next() catalog.ID { return catalog.ID(o.numbering.Take(&o.last, 1)) }

// Last returns the highest id in use.
func (o *ObjectIDs) Last() int64 { return o.last.Load() }

// Skip keeps Next above an id that came from elsewhere.
func (o *ObjectIDs) Skip(id int64) { mvcc.Raise(&o.last, id) }
