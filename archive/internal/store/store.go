// Package store is the SQLite database under an archive. It knows tables of blobs,
// and nothing of what they mean.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"lacuna/internal/sqlerr"
)

const (
	// FormatVersion is the newest format that this build reads, and the one it writes.
	FormatVersion = 1
	// applicationID marks the file as an archive: "Lcna".
	applicationID = 0x4c636e61
)

const schema = `
CREATE TABLE entries (kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID;
CREATE TABLE channels (relation INTEGER, channel INTEGER, state BLOB NOT NULL, PRIMARY KEY (relation, channel)) WITHOUT ROWID;
CREATE TABLE blocks (id INTEGER PRIMARY KEY, relation INTEGER NOT NULL, directory BLOB NOT NULL, data BLOB NOT NULL);
CREATE TABLE manifest (block INTEGER PRIMARY KEY, live BLOB NOT NULL);
CREATE TABLE log (id INTEGER PRIMARY KEY, commit_number INTEGER NOT NULL, relation INTEGER NOT NULL, record BLOB NOT NULL);
`

// Store is an open database. It is safe for concurrent use.
type Store struct {
	path    string
	db      *sql.DB
	readers querier
	cache   cache
	// failure is why the store has become read-only.
	failure atomic.Pointer[sqlerr.Error]

	// mu guards the one connection that writes, and everything below.
	mu         sync.Mutex
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	blocks     map[int64]*slot
	lastBlock  int64
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Open opens a database for writing, and creates it if need be.
func Open(path string, cacheBytes int64) (*Store, error) {
	s, err := connect(path, "rwc", cacheBytes)
	if err != nil {
		return nil, err
	}
	if err := s.prepareForWriting(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// OpenReadOnly opens a database as it is now, whatever another process writes later.
func OpenReadOnly(path string, cacheBytes int64) (*Store, error) {
	s, err := connect(path, "ro", cacheBytes)
	if err != nil {
		return nil, err
	}
	s.readers = s.conn
	s.failure.Store(sqlerr.New(sqlerr.ReadOnlySQLTransaction, "the archive is open for reading only"))
	if err = s.exec("BEGIN"); err == nil {
		_, err = s.checkFormat(false)
	}
	if err != nil {
		return nil, errors.Join(s.describe(err), s.Close())
	}
	return s, nil
}

func connect(path, mode string, cacheBytes int64) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, statements: map[string]*sql.Stmt{}, blocks: map[int64]*slot{}}
	s.cache.limit = cacheBytes
	address := url.URL{Scheme: "file", Path: path, RawQuery: "mode=" + mode + "&_pragma=busy_timeout(10000)"}
	if s.db, err = sql.Open("sqlite", address.String()); err != nil {
		return nil, s.describe(err)
	}
	s.db.SetMaxOpenConns(runtime.GOMAXPROCS(0) + 3)
	s.db.SetMaxIdleConns(runtime.GOMAXPROCS(0) + 3)
	s.readers = s.db
	if s.conn, err = s.db.Conn(context.Background()); err != nil {
		return nil, errors.Join(s.describe(err), s.db.Close())
	}
	return s, nil
}

func (s *Store) prepareForWriting() error {
	fresh, err := s.checkFormat(true)
	if err != nil {
		return s.describe(err)
	}
	setup := "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608;"
	if fresh {
		setup = fmt.Sprintf("PRAGMA auto_vacuum = INCREMENTAL; %s BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT;",
			setup, schema, applicationID, FormatVersion)
	}
	if _, err := s.conn.ExecContext(context.Background(), setup); err != nil {
		return s.describe(err)
	}
	return s.sweepOrphans()
}

// checkFormat reports whether the database is still empty.
func (s *Store) checkFormat(mayBeEmpty bool) (bool, error) {
	var application, version, tables int
	err := s.conn.QueryRowContext(context.Background(),
		"SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version",
	).Scan(&application, &version, &tables)
	switch {
	case err != nil:
		return false, err
	case mayBeEmpty && application == 0 && tables == 0:
		return true, nil
	case application != applicationID:
		return false, sqlerr.New(sqlerr.DataCorrupted, "%q is not a Lacuna archive", s.path)
	case version > FormatVersion:
		return false, sqlerr.New(sqlerr.FeatureNotSupported, "%q has format version %d, and this build reads versions up to %d", s.path, version, FormatVersion).
			WithHint("Open it with a newer Lacuna.")
	}
	return false, nil
}

// Close closes the database.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure.Store(ErrClosed())
	var errs []error
	for _, statement := range s.statements {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, s.conn.Close(), s.db.Close())...)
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
	tx := &Tx{store: s}
	tx.exec("BEGIN IMMEDIATE")
	body(tx)
	if tx.exec("COMMIT"); tx.err != nil {
		_ = s.exec("ROLLBACK") // it fails if SQLite has rolled back by itself
		return s.failed(tx.err)
	}
	for _, action := range tx.onCommit {
		action()
	}
	return nil
}

func (s *Store) failed(cause error) error {
	err := s.describe(cause)
	if resultCode(cause) == codes.SQLITE_IOERR {
		const hint = "Mend the disk and restart the server."
		s.failure.Store(sqlerr.New(sqlerr.ReadOnlySQLTransaction, "the archive is read-only, since a write to it failed").
			WithDetail("The failure was: %s.", cause).WithHint(hint))
		return sqlerr.From(err).WithDetail("The archive is now read-only. Whether this write was stored will be known after a restart.").WithHint(hint)
	}
	return err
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

// describe gives an error of SQLite's a SQLSTATE.
func (s *Store) describe(err error) error {
	if known, ok := errors.AsType[*sqlerr.Error](err); ok {
		return known
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return sqlerr.From(err)
	}
	switch resultCode(err) {
	case codes.SQLITE_FULL:
		return sqlerr.New(sqlerr.DiskFull, "could not write to %q: no space left on device", s.path).WithHint("Free some disk space.")
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return sqlerr.New(sqlerr.DataCorrupted, "%q is damaged: %w", s.path, err).WithHint("Restore it from a backup.")
	}
	return sqlerr.New(sqlerr.IOError, "could not access %q: %w", s.path, err)
}
