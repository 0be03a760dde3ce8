package store

import (
	"database/sql"
	"errors"
	"maps"
	"slices"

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
	slot       *slot
}

// newBlock must be called with s.mu held.
func (s *Store) newBlock(id int64, relation uint32, owner string, entries []block.Entry) *Block {
	b := &Block{ID: id, Owner: owner, Runs: len(entries), relation: relation, store: s, slot: &slot{}}
	for _, entry := range entries {
		b.Size += entry.Length
	}
	s.blocks[id] = b.slot
	s.lastBlock = max(s.lastBlock, id)
	return b
}

// Damaged returns the error that names the block.
func (b *Block) Damaged(cause error) error { return damaged(cause, "block %d of %q", b.ID, b.Owner) }

// Data returns the block's runs, from the cache if it can.
func (b *Block) Data() ([]byte, error) {
	if data, ok := b.slot.get(); ok {
		return data, nil
	}
	b.slot.loading.Lock()
	defer b.slot.loading.Unlock()
	if data, ok := b.slot.get(); ok {
		return data, nil
	}
	var stored []byte
	err := each(b.store.readers, "SELECT data FROM blocks WHERE id = ?", []any{b.ID}, func(rows *sql.Rows) error { return rows.Scan(&stored) })
	if err != nil {
		failure := sqlerr.From(b.store.describe(err))
		return nil, sqlerr.New(failure.Code, "could not read block %d of %q: %w", b.ID, b.Owner, failure)
	}
	data, err := block.Verify(stored, b.ID)
	if err == nil && len(data) != b.Size {
		err = block.ErrMalformed
	}
	if err != nil {
		return nil, b.Damaged(err)
	}
	b.store.cache.put(b.slot, data)
	return data, nil
}

// PutBlock stores a block, which no reader will find after a restart until SetLive.
func (tx *Tx) PutBlock(relation uint32, owner string, entries []block.Entry, data []byte) *Block {
	b := tx.store.newBlock(tx.store.lastBlock+1, relation, owner, entries)
	stored := checksummed(data, b.ID)
	tx.exec("INSERT INTO blocks VALUES (?, ?, ?, ?)", b.ID, int64(relation), block.AppendChecksum(block.AppendDirectory(nil, entries), b.ID), stored)
	tx.store.cache.put(b.slot, stored[:len(data)])
	return b
}

// SetLive records which of a block's runs are part of the archive, a bit each. With
// nil, none is.
func (tx *Tx) SetLive(b *Block, live []byte) {
	if live == nil {
		tx.exec("DELETE FROM manifest WHERE block = ?", b.ID)
	} else {
		live = checksummed(live, b.ID)
		tx.exec("INSERT OR REPLACE INTO manifest VALUES (?, ?)", b.ID, live)
	}
	count(tx, manifestTable, tx.store.hashes.manifest, b.ID, hashRow("", int64(b.relation), b.ID, live), live != nil)
}

// Manifest reads the directory of each block that has live runs. The caller sets the
// block's Owner, and must keep its handle.
func (s *Store) Manifest(visit func(b *Block, relation uint32, entries []block.Entry, live []byte) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	const query = "SELECT block, coalesce(relation, 0), directory, live FROM manifest LEFT JOIN blocks ON id = block ORDER BY block"
	return s.describe(each(s.readers, query, nil, func(rows *sql.Rows) error {
		var id int64
		var relation uint32
		var storedDirectory, storedLive []byte
		if err := rows.Scan(&id, &relation, &storedDirectory, &storedLive); err != nil {
			return err
		}
		entries, live, err := readDirectory(id, storedDirectory, storedLive)
		if err == nil {
			err = visit(s.newBlock(id, relation, "", entries), relation, entries, live)
		}
		if err != nil {
			return damaged(err, "the directory of block %d of relation %d", id, relation)
		}
		return nil
	}))
}

func readDirectory(id int64, storedDirectory, storedLive []byte) (entries []block.Entry, live []byte, err error) {
	if storedDirectory == nil {
		return nil, nil, errors.New("it is missing")
	}
	directory, err := block.Verify(storedDirectory, id)
	if err != nil {
		return nil, nil, err
	}
	if live, err = block.Verify(storedLive, id); err != nil {
		return nil, nil, err
	}
	if entries, err = block.ReadDirectory(directory); err == nil && len(live) != (len(entries)+7)/8 {
		err = block.ErrMalformed
	}
	return entries, live, err
}

// BlockIDs returns the set of blocks on disk, in the manifest or not.
func (s *Store) BlockIDs() map[int64]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := make(map[int64]bool, len(s.blocks))
	for id := range s.blocks {
		ids[id] = true
	}
	return ids
}

// Sweep deletes blocks that nothing reads any more.
func (s *Store) Sweep(dead []int64) error {
	const blocksPerTransaction = 256
	var slots []*slot
	s.mu.Lock()
	for _, id := range dead {
		if slot := s.blocks[id]; slot != nil {
			slots = append(slots, slot)
		}
	}
	s.mu.Unlock()
	s.cache.drop(slots)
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
	err := each(s.conn, "SELECT id FROM blocks WHERE id NOT IN (SELECT block FROM manifest)", nil, func(rows *sql.Rows) error {
		var id int64
		err := rows.Scan(&id)
		s.blocks[id], s.lastBlock = &slot{}, max(s.lastBlock, id)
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
