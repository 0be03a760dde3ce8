package store

import (
	"database/sql"
	"maps"
	"slices"
	"sync/atomic"
	"weak"

	"lacuna/archive/internal/block"
	"lacuna/internal/sqlerr"
)

// Block is the handle of a stored block, which stays on disk until it is given to Sweep.
type Block struct {
	ID int64
	// Owner names its relation, for errors.
	Owner string
	// Runs and Size are those of its directory's entries, live or not.
	Runs, Size int
	relation   uint32
	store      *Store
	data       Cached[[]byte]
	// directory lasts until the next collection, since the pages of a block are mostly opened one after another.
	directory atomic.Pointer[weak.Pointer[[]block.Entry]]
}

// noteBlock must be called with s.mu held.
func (s *Store) noteBlock(id int64) { s.blocks[id], s.lastBlock = true, max(s.lastBlock, id) }

func (b *Block) measure(entries []block.Entry) {
	b.Runs, b.Size = len(entries), 0
	for _, entry := range entries {
		b.Size += entry.Length
	}
}

// Damaged returns the error that names the block.
func (b *Block) Damaged(cause error) error { return damaged(cause, "block %d of %q", b.ID, b.Owner) }

// Data returns the block's runs, from the cache if it can.
func (b *Block) Data() ([]byte, error) {
	if data := b.data.peek(); data != nil {
		return *data, nil
	}
	return b.data.Get(b, func() ([]byte, int, error) {
		stored, err := b.read("SELECT data FROM blocks WHERE id = ?")
		if err != nil {
			return nil, 0, err
		}
		data, err := block.Verify(stored, b.ID)
		if err == nil && len(data) != b.Size {
			err = block.ErrMalformed
		}
		if err != nil {
			return nil, 0, b.Damaged(err)
		}
		return data, len(data), nil
	})
}

// Entries reads the block's directory, which callers share.
func (b *Block) Entries() ([]block.Entry, error) {
	if last := b.directory.Load(); last != nil {
		if entries := last.Value(); entries != nil {
			return *entries, nil
		}
	}
	stored, err := b.read("SELECT directory FROM blocks WHERE id = ?")
	if err != nil {
		return nil, err
	}
	entries, err := b.readDirectory(stored)
	if err == nil && len(entries) != b.Runs {
		err = block.ErrMalformed
	}
	if err != nil {
		return nil, b.Damaged(err)
	}
	b.directory.Store(new(weak.Make(&entries)))
	return entries, nil
}

func (b *Block) read(query string) (stored []byte, _ error) {
	if err := each(b.store.readers, query, []any{b.ID}, func(rows *sql.Rows) error { return rows.Scan(&stored) }); err != nil {
		failure := sqlerr.From(b.store.describe(err))
		return nil, sqlerr.New(failure.Code, "could not read block %d of %q: %w", b.ID, b.Owner, failure)
	}
	return stored, nil
}

// PutBlock stores a block, which no reader will find after a restart until SetLive. One that is hot also goes into the cache.
func (tx *Tx) PutBlock(relation uint32, owner string, entries []block.Entry, data []byte, hot bool) *Block {
	b := &Block{ID: tx.store.lastBlock + 1, Owner: owner, relation: relation, store: tx.store}
	b.measure(entries)
	tx.store.noteBlock(b.ID)
	stored := checksummed(data, b.ID)
	tx.exec("INSERT INTO blocks VALUES (?, ?, ?, ?)", b.ID, int64(relation), block.AppendChecksum(block.AppendDirectory(nil, entries), b.ID), stored)
	if hot {
		b.data.put(b, stored[:len(data)], len(data))
	}
	return b
}

// BlockIDs returns the set of blocks on disk, in the manifest or not.
func (s *Store) BlockIDs() map[int64]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.blocks)
}

// Sweep deletes blocks that nothing reads any more.
func (s *Store) Sweep(dead []int64) error {
	const blocksPerTransaction = 256
	slices.Sort(dead)
	s.cache.drop(dead)
	for rest := dead; len(rest) > 0; {
		some := rest[:min(len(rest), blocksPerTransaction)]
		rest = rest[len(some):]
		err := s.Write(func(tx *Tx) {
			for _, id := range some {
				if _, live := s.hashes.manifest[id]; !live {
					tx.exec("DELETE FROM blocks WHERE id = ?", id)
				}
			}
			tx.OnCommit(func() {
				for _, id := range some {
					delete(s.blocks, id)
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sweepOrphans deletes the blocks outside the manifest, which belonged to transactions and
// snapshots that are gone. Deleting takes space, so on a full disk they wait for a later Sweep.
func (s *Store) sweepOrphans() error {
	err := each(s.conn, "SELECT id FROM blocks INDEXED BY owners WHERE id NOT IN (SELECT block FROM manifest)", nil, func(rows *sql.Rows) error {
		var id int64
		err := rows.Scan(&id)
		s.noteBlock(id)
		return err
	})
	if err != nil {
		return s.describe(err)
	}
	if err := s.Sweep(slices.Collect(maps.Keys(s.blocks))); !sqlerr.Is(err, sqlerr.DiskFull) {
		return err
	}
	return nil
}

// Shrink returns all but spare free pages to the system, in steps that let writers in.
func (s *Store) Shrink(spare int) error {
	for free := spare + 1; free > spare; {
		err := s.Write(func(tx *Tx) {
			tx.Fail(each(s.conn, "PRAGMA freelist_count", nil, func(rows *sql.Rows) error { return rows.Scan(&free) }))
			if free > spare {
				before := free
				tx.Fail(each(s.conn, "PRAGMA incremental_vacuum(1024)", nil, nil))
				tx.Fail(each(s.conn, "PRAGMA freelist_count", nil, func(rows *sql.Rows) error { return rows.Scan(&free) }))
				if free >= before {
					free = 0
				}
			}
		})
		if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Failure(); err != nil {
		return err
	}
	return s.failed(s.emptyLog())
}

// Blocks returns the number of blocks on disk, in the manifest or not.
func (s *Store) Blocks() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.blocks)
}
