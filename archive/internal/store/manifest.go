package store

import (
	"database/sql"
	"errors"
	"hash/crc32"

	"lacuna/archive/internal/block"
)

// Live is what a block has that is part of the archive.
type Live struct {
	// Runs has a bit for each slot, or is nil if none is set. The runs of pages have none set.
	Runs  []byte
	Pages []block.Page
}

// Has reports whether a slot's bit is set.
func (l Live) Has(slot int) bool { return l.Runs != nil && l.Runs[slot/8]&(1<<(slot%8)) != 0 }

// IsEmpty reports whether nothing is live.
func (l Live) IsEmpty() bool { return l.Runs == nil && len(l.Pages) == 0 }

// SetLive records what of a block is part of the archive.
func (tx *Tx) SetLive(b *Block, live Live) {
	var runs, pages []byte
	if live.IsEmpty() {
		tx.exec("DELETE FROM manifest WHERE block = ?", b.ID)
	} else {
		if runs = checksummed(live.Runs, b.ID); len(live.Pages) > 0 {
			pages = block.AppendChecksum(block.AppendPages(block.AppendCount(block.AppendCount(nil, b.Runs), b.Size), live.Pages), b.ID)
		}
		tx.exec("INSERT OR REPLACE INTO manifest VALUES (?, ?, ?)", b.ID, runs, pages)
	}
	hash := hashRow(string(pages[max(0, len(pages)-crc32.Size):]), int64(b.relation), b.ID, runs)
	count(tx, manifestTable, tx.store.hashes.manifest, b.ID, hash, runs != nil)
}

// manifestRows joins the manifest to its blocks' relations. The index spares a read of each block.
func (s *Store) manifestRows() string {
	if s.version < pagedVersion {
		return "(SELECT *, NULL AS pages FROM manifest) LEFT JOIN blocks ON id = block"
	}
	return "manifest LEFT JOIN blocks INDEXED BY owners ON id = block"
}

// Manifest reads what is live in each block, and the directory of each that has live runs outside pages.
// The caller sets the block's Owner, and must keep its handle.
func (s *Store) Manifest(visit func(b *Block, relation uint32, entries []block.Entry, live Live) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := "SELECT block, coalesce(relation, 0), CASE WHEN length(live) > 4 THEN (SELECT directory FROM blocks WHERE id = block) END, live, pages FROM " +
		s.manifestRows() + " ORDER BY block"
	return s.describe(each(s.readers, query, nil, func(rows *sql.Rows) error {
		b := &Block{store: s}
		var directory, runs, pages []byte
		if err := rows.Scan(&b.ID, &b.relation, &directory, &runs, &pages); err != nil {
			return err
		}
		entries, live, err := b.readLive(directory, runs, pages)
		if err == nil {
			s.noteBlock(b.ID)
			err = visit(b, b.relation, entries, live)
		}
		if err != nil {
			return damaged(err, "the directory of block %d of relation %d", b.ID, b.relation)
		}
		return nil
	}))
}

// readLive also sets the block's size.
func (b *Block) readLive(directory, runs, pages []byte) (entries []block.Entry, live Live, err error) {
	if pages != nil {
		in := block.Input{}
		if in.Data, err = block.Verify(pages, b.ID); err != nil {
			return nil, live, err
		}
		b.Runs, b.Size = int(in.Uint()), int(in.Uint())
		if live.Pages, err = block.ReadPages(&in, b.Runs, b.Size); err != nil {
			return nil, live, err
		}
	}
	if runs, err = block.Verify(runs, b.ID); err != nil || len(runs) == 0 {
		return nil, live, err
	}
	if entries, err = b.readDirectory(directory); err == nil && len(runs) != (len(entries)+7)/8 {
		err = block.ErrMalformed
	}
	b.measure(entries)
	live.Runs = runs
	return entries, live, err
}

func (b *Block) readDirectory(stored []byte) ([]block.Entry, error) {
	if stored == nil {
		return nil, errors.New("it is missing")
	}
	directory, err := block.Verify(stored, b.ID)
	if err != nil {
		return nil, err
	}
	return block.ReadDirectory(directory)
}
