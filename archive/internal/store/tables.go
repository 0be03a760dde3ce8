package store

import (
	"database/sql"
	"hash/crc32"

	"lacuna/archive/internal/block"
	"lacuna/internal/sqlerr"
)

// Tx is a transaction being written. Its first error fails it whole.
type Tx struct {
	store    *Store
	err      error
	onCommit []func()
	// tally is the store's, as this transaction leaves it. Undo takes its hashes back.
	tally tally
	undo  []func()
	// lastLog is a row of the log that is held back, to be given the tally if no other follows.
	lastLog []any
	small   smallRecords
}

func (tx *Tx) exec(query string, args ...any) {
	if tx.err == nil {
		tx.err = tx.store.exec(query, args...)
	}
}

// Fail makes the transaction fail, unless err is nil.
func (tx *Tx) Fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// OnCommit runs an action once the transaction is durable, before any other begins.
func (tx *Tx) OnCommit(action func()) { tx.onCommit = append(tx.onCommit, action) }

// checksummed returns a copy of data that ends with its checksum.
func checksummed(data []byte, id int64) []byte {
	return block.AppendChecksum(append(make([]byte, 0, len(data)+crc32.Size), data...), id)
}

// damaged names what is damaged, unless the cause is only that something could not be read.
func damaged(cause error, format string, args ...any) error {
	if sqlerr.Is(cause, sqlerr.IOError) {
		return cause
	}
	return sqlerr.New(sqlerr.DataCorrupted, format+" is damaged: %w", append(args, cause)...).
		WithHint("Run lacuna check to see how far the damage goes, and restore from a backup.")
}

// PutEntry stores a small value, or removes it if value is nil.
func (tx *Tx) PutEntry(kind, key string, value []byte) {
	if value == nil {
		tx.exec("DELETE FROM entries WHERE kind = ? AND key = ?", kind, key)
	} else {
		value = checksummed(value, 0)
		tx.exec("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", kind, key, value)
	}
	name := entryName(kind, key)
	count(tx, entriesTable, tx.store.hashes.entries, name, hashRow(name, 0, 0, value), value != nil)
}

// Entries reads the entries of one kind.
func (s *Store) Entries(kind string, visit func(key string, value []byte) error) error {
	return s.describe(each(s.readers, "SELECT key, value FROM entries WHERE kind = ?", []any{kind}, func(rows *sql.Rows) error {
		var key string
		var stored []byte
		if err := rows.Scan(&key, &stored); err != nil {
			return err
		}
		value, err := block.Verify(stored, 0)
		if err == nil {
			err = visit(key, value)
		}
		if err != nil {
			return damaged(err, "the entry for %s %q", kind, key)
		}
		return nil
	}))
}

// CheckStructure returns SQLite's own complaints about the file, among them the pages that it failed to read.
func (s *Store) CheckStructure() []error {
	var problems []error
	err := each(s.readers, "PRAGMA integrity_check", nil, func(rows *sql.Rows) error {
		var finding string
		err := rows.Scan(&finding)
		if err == nil && finding != "ok" {
			problems = append(problems, sqlerr.New(sqlerr.DataCorrupted, "%q is damaged, or could not be read: %s", s.path, finding))
		}
		return err
	})
	if err != nil {
		problems = append(problems, s.describe(err))
	}
	return problems
}
