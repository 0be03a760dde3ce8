package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/rs/zerolog"

	"lacuna/archive/internal/disk"
	"lacuna/internal/sqlerr"
)

const (
	// FormatVersion is the newest format that this build reads, and the one it writes.
	FormatVersion = 3
	// talliedVersion is the first with a tally.
	talliedVersion = 2
	// pagedVersion is the first with pages, and with channels in groups.
	pagedVersion = 3
	// applicationID marks the file as an archive: "Lcna".
	applicationID = 0x4c636e61
)

const schema = `
CREATE TABLE entries (kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID;
CREATE TABLE blocks (id INTEGER PRIMARY KEY, relation INTEGER NOT NULL, directory BLOB NOT NULL, data BLOB NOT NULL);
CREATE TABLE manifest (block INTEGER PRIMARY KEY, live BLOB NOT NULL, pages BLOB);
CREATE TABLE log (id INTEGER PRIMARY KEY, commit_number INTEGER NOT NULL, relation INTEGER NOT NULL, record BLOB NOT NULL, tally BLOB);
` + checkpointsSchema + channelsSchema + ownersSchema

const (
	checkpointsSchema = "CREATE TABLE checkpoints (count BLOB NOT NULL);"
	channelsSchema    = "CREATE TABLE channels (id INTEGER PRIMARY KEY, states BLOB NOT NULL);"
	ownersSchema      = "CREATE INDEX owners ON blocks (id, relation);"
)

// unpagedSchema turns the schema into that of version 2.
var unpagedSchema = strings.NewReplacer(", pages BLOB", "", ownersSchema, "",
	channelsSchema, "CREATE TABLE channels (relation INTEGER, channel INTEGER, state BLOB NOT NULL, PRIMARY KEY (relation, channel)) WITHOUT ROWID;")

// The ways to connect. A connection that only reads never changes the database or its log.
const (
	readOnly   = "mode=ro"
	withoutLog = "mode=ro&immutable=1"
	readWrite  = "mode=rw"
)

// Open locks a data directory and opens its database for writing. It creates both if there never
// was one, and refuses one that Verify would, leaving it as it is.
func Open(dir string, cacheBytes int64, log zerolog.Logger) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	lock, err := claimDirectory(dir)
	if err != nil {
		return nil, err
	}
	// Only a writer can roll back a change to WAL mode that was cut short.
	if path := filepath.Join(dir, DatabaseFile); disk.Exists(path + journalSuffix) {
		if err := execOn(path, "PRAGMA user_version"); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
	}
	s, err := OpenReadOnly(dir, cacheBytes)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.lock = lock
	if err = s.Verify(); err == nil {
		err = s.beginWriting()
	}
	if err != nil {
		s.failure.Store(ErrClosed())
		return nil, errors.Join(s.describe(err), s.Close())
	}
	s.log = log
	return s, nil
}

// OpenReadOnly opens a data directory or a backup as it is now, whatever another process writes later.
func OpenReadOnly(path string, cacheBytes int64) (*Store, error) {
	path, err := locate(path)
	if err != nil {
		return nil, err
	}
	s := newStore(path, cacheBytes)
	if s.evidence, err = gatherEvidence(path); err != nil {
		return nil, s.describe(err)
	}
	if err = s.beginReading(readOnly); err == nil {
		return s, nil
	}
	if loss := s.loss(false); loss != "" && sqlerr.Is(err, sqlerr.DataCorrupted) {
		err = s.lossError(loss)
	}
	return nil, errors.Join(err, s.Close())
}

func newStore(path string, cacheBytes int64) *Store {
	s := &Store{path: path, log: zerolog.Nop(), statements: map[string]*sql.Stmt{}, blocks: map[int64]bool{}}
	s.cache.limit = cacheBytes
	s.failure.Store(sqlerr.New(sqlerr.ReadOnlySQLTransaction, "the archive is open for reading only"))
	return s
}

func connect(path, mode string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: path, RawQuery: mode + "&_pragma=busy_timeout(10000)"}
	if device := disk.DeviceOf(path); device != nil {
		address.RawQuery += "&vfs=" + device.VFS()
	}
	return sql.Open("sqlite", address.String())
}

func execOn(path, statements string) error {
	db, err := connect(path, readWrite)
	if err == nil {
		_, err = db.Exec(statements)
		err = errors.Join(err, db.Close())
	}
	return describe(path, err)
}

func (s *Store) beginReading(mode string) (err error) {
	if s.readPool, err = connect(s.path, mode); err != nil {
		return s.describe(err)
	}
	s.readPool.SetMaxOpenConns(runtime.GOMAXPROCS(0) + 2)
	s.readPool.SetMaxIdleConns(runtime.GOMAXPROCS(0) + 2)
	if s.conn, err = s.readPool.Conn(context.Background()); err != nil {
		return s.describe(err)
	}
	s.readers = s.conn
	if err = each(s.conn, "BEGIN", nil, nil); err == nil {
		err = s.checkFormat()
	}
	return s.describe(err)
}

func (s *Store) checkFormat() error {
	var application int
	err := s.conn.QueryRowContext(context.Background(),
		"SELECT application_id, user_version FROM pragma_application_id, pragma_user_version").Scan(&application, &s.version)
	switch {
	case err != nil:
		return err
	case application != applicationID || s.version < 1:
		return sqlerr.New(sqlerr.DataCorrupted, "%q is not a Lacuna archive, or is one that has lost all its content", s.path)
	case s.version > FormatVersion:
		return sqlerr.New(sqlerr.FeatureNotSupported, "%q has format version %d, and this build reads versions up to %d", s.path, s.version, FormatVersion).
			WithHint("Open it with a newer Lacuna.")
	}
	return nil
}

func (s *Store) beginWriting() (err error) {
	err = errors.Join(each(s.conn, "COMMIT", nil, nil), s.conn.Close())
	if s.conn, s.readers = nil, s.readPool; err != nil {
		return err
	}
	if s.writePool, err = connect(s.path, readWrite); err != nil {
		return err
	}
	if s.conn, err = s.writePool.Conn(context.Background()); err != nil {
		return err
	}
	s.failure.Store(nil)
	for _, step := range []func() error{s.configure, s.settle, s.loadShared, s.upgrade, s.writeReceipt, s.SyncReceipt, s.syncDirectory, s.sweepOrphans} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// configure turns SQLite's own checkpoints off, since it hides their failures. Its last read opens the log.
func (s *Store) configure() error {
	_, err := s.conn.ExecContext(context.Background(), "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_mode = WAL; "+
		"PRAGMA journal_size_limit = 8388608; PRAGMA wal_autocheckpoint = 0; PRAGMA user_version")
	return err
}

// settle makes durable what was recovered: a kill may have come between a write and its sync.
func (s *Store) settle() error {
	database, err := filepath.EvalSymlinks(s.path)
	if err == nil {
		err = errors.Join(disk.Sync(database+walSuffix), disk.Sync(filepath.Dir(database)))
	}
	if err != nil {
		return err
	}
	if err := unlessFull(s.emptyLog()); err != nil || s.evidence.log.Sound == 0 {
		return err
	}
	// Verify read the log's pages, and what is loaded next are their copies.
	verified := s.tally
	if err := s.recount(); err != nil {
		return err
	}
	return s.matchTally(verified)
}

// syncDirectory keeps the name of a new receipt.
func (s *Store) syncDirectory() error { return disk.Sync(filepath.Dir(s.path)) }

// upgrade brings an archive of an earlier format to this one, in one transaction.
func (s *Store) upgrade() error {
	if s.version == FormatVersion {
		return nil
	}
	return s.Write(func(tx *Tx) {
		if s.version < talliedVersion {
			tx.exec("ALTER TABLE log ADD COLUMN tally BLOB")
			tx.exec(checkpointsSchema)
			tx.exec("INSERT INTO checkpoints VALUES (?)", encodeCount(0))
		}
		tx.exec("ALTER TABLE manifest ADD COLUMN pages BLOB")
		tx.exec(ownersSchema)
		tx.groupChannels()
		tx.exec(fmt.Sprint("PRAGMA user_version = ", FormatVersion))
		if len(tx.undo) == 0 {
			tx.putTally()
		}
		tx.OnCommit(func() { s.version = FormatVersion })
	})
}

// Close closes the database, and releases its directory.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	if s.Failure() == nil {
		errs = append(errs, s.SyncReceipt())
	}
	// A writer that is the last to close moves the log into the database, and deletes it. After a
	// failed sync the system may have dropped pages that SQLite takes as written, so then a reader stays.
	if failed := s.failure.Swap(ErrClosed()) != nil; !failed {
		errs = append(errs, s.readPool.Close())
	} else if s.writePool != nil {
		_ = each(s.readPool, "PRAGMA user_version", nil, nil) // so that the pool has a connection
	}
	for _, statement := range s.statements {
		errs = append(errs, statement.Close())
	}
	if s.conn != nil {
		errs = append(errs, s.conn.Close())
	}
	for _, pool := range []*sql.DB{s.writePool, s.readPool, s.barePool} {
		if pool != nil {
			errs = append(errs, pool.Close())
		}
	}
	if receipt := s.receipt.Load(); receipt != nil {
		errs = append(errs, receipt.Close())
	}
	if s.lock != nil {
		errs = append(errs, s.lock.Close())
	}
	return errors.Join(errs...)
}
