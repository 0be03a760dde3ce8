// Package store is the data directory of an archive, and the SQLite database in it. It knows
// tables of blobs, and nothing of what they mean.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"lacuna/archive/internal/disk"
	"lacuna/internal/sqlerr"
)

// Store is an open database. It is safe for concurrent use.
type Store struct {
	path string
	log  zerolog.Logger
	// version is the format's, and evidence is as it was found.
	version  int
	evidence evidence
	// writePool and lock are nil in a store that only reads.
	readPool, writePool *sql.DB
	lock                io.Closer
	// barePool reads the database without its log. It is closed last, since that ends the others' POSIX locks.
	barePool *sql.DB
	readers  querier
	cache    cache
	// failure is why the store is read-only.
	failure         atomic.Pointer[sqlerr.Error]
	receipt         atomic.Pointer[disk.File]
	receiptUnsynced atomic.Bool

	// mu guards the one connection that writes, and everything below.
	mu         sync.Mutex
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	blocks     map[int64]bool
	lastBlock  int64
	tally      tally
	hashes     hashes
	shared     sharedLog
	// logPages were written to the write-ahead log since it was last copied whole.
	logPages int
	// checkpoints is their stored count, and checkpointed says that there has been one since.
	checkpoints  uint64
	checkpointed bool
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// ErrClosed is the error of using an archive after closing it.
func ErrClosed() *sqlerr.Error { return sqlerr.New(sqlerr.AdminShutdown, "the archive is closed") }

// Failure returns why writes are refused, or nil.
func (s *Store) Failure() error {
	if failure := s.failure.Load(); failure != nil {
		return sqlerr.From(failure)
	}
	return nil
}

// Write runs one durable transaction. After an I/O error nothing says what reached the
// disk, so the store refuses all later writes; opening it again recovers.
func (s *Store) Write(body func(*Tx)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Failure(); err != nil {
		return err
	}
	tx := &Tx{store: s, tally: s.tally, small: smallRecords{row: s.shared.buffer}}
	if err := s.commit(tx, body); err != nil {
		if err = s.failed(err); s.Failure() != nil {
			return sqlerr.From(err).WithDetail("The archive is now read-only. Whether this write was stored will be known after a restart.")
		}
		return err
	}
	for _, action := range tx.onCommit {
		action()
	}
	// This write is durable, so a failure from here on is for the next one to report.
	var err error
	if s.tally != tx.tally {
		s.tally = tx.tally
		err = s.writeReceipt()
	}
	if err == nil {
		err = s.checkpointIfDue()
	}
	if err != nil {
		s.stopWrites(err)
	}
	return nil
}

// commit rolls back unless it succeeds, even if body panics.
func (s *Store) commit(tx *Tx, body func(*Tx)) error {
	committed := false
	defer func() {
		if !committed {
			_ = s.exec("ROLLBACK") // it fails if SQLite has rolled back by itself
			for _, undo := range slices.Backward(tx.undo) {
				undo()
			}
		}
	}()
	tx.exec("BEGIN IMMEDIATE")
	lastBlock := s.lastBlock
	body(tx)
	if tx.flushSmall(); len(tx.undo) > 0 {
		tx.putTally()
	}
	if s.checkpointed && (len(tx.undo) > 0 || s.lastBlock != lastBlock) {
		tx.countCheckpoint()
	}
	tx.exec("COMMIT")
	committed = tx.err == nil
	return tx.err
}

const mendHint = "Mend the disk and restart the server."

// failed describes an error in writing, and stops writes if it is the disk's.
func (s *Store) failed(cause error) error {
	_, ofFile := errors.AsType[*fs.PathError](cause)
	if !ofFile && resultCode(cause) != codes.SQLITE_IOERR {
		return s.describe(cause)
	}
	s.stopWrites(cause)
	return sqlerr.From(s.describe(cause)).WithHint(mendHint)
}

func (s *Store) stopWrites(cause error) {
	failure := sqlerr.New(sqlerr.ReadOnlySQLTransaction, "the archive is read-only, since a write to it failed").
		WithDetail("The failure was: %s.", cause).WithHint(mendHint)
	if s.failure.CompareAndSwap(nil, failure) {
		s.log.Error().Err(cause).Str("file", s.path).Msg("a write or sync failed, and the archive is read-only until the server restarts")
	}
}

func (s *Store) exec(query string, args ...any) error {
	statement, ok := s.statements[query]
	if !ok {
		var err error
		if statement, err = s.conn.PrepareContext(context.Background(), query); err != nil {
			return err
		}
		s.statements[query] = statement
	}
	_, err := statement.Exec(args...)
	return err
}

// each calls row for every row of a query.
func each(on querier, query string, args []any, row func(*sql.Rows) error) error {
	rows, err := on.QueryContext(context.Background(), query, args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		if row != nil {
			err = row(rows)
		}
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

func resultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func isFull(err error) bool { return disk.IsFull(err) || resultCode(err) == codes.SQLITE_FULL }

func (s *Store) describe(err error) error { return describe(s.path, err) }

// describe gives an error of SQLite's a SQLSTATE.
func describe(path string, err error) error {
	if known, ok := errors.AsType[*sqlerr.Error](err); ok {
		return known
	}
	switch code := resultCode(err); {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return sqlerr.From(err)
	case isFull(err):
		return sqlerr.New(sqlerr.DiskFull, "could not write to %q: no space left on device", path).WithHint("Free some disk space.")
	// Our statements fit every sound archive, so an error in one is damage too.
	case code == codes.SQLITE_CORRUPT, code == codes.SQLITE_NOTADB, code == codes.SQLITE_ERROR:
		return sqlerr.New(sqlerr.DataCorrupted, "%q is damaged: %w", path, err).WithHint("Restore it from a backup.")
	}
	return sqlerr.New(sqlerr.IOError, "could not access %q: %w", path, err)
}

// fileError gives an error of the system's a SQLSTATE, and says what was being done.
func fileError(err error, format string, args ...any) error {
	if _, known := errors.AsType[*sqlerr.Error](err); known || err == nil {
		return err
	}
	code := sqlerr.IOError
	if isFull(err) {
		code = sqlerr.DiskFull
	}
	return sqlerr.New(code, "%s: %w", fmt.Sprintf(format, args...), err)
}
