package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"lacuna/archive/internal/disk"
	"lacuna/internal/sqlerr"
)

// The files of a data directory. SQLite names its own after the database.
const (
	DatabaseFile  = "archive.db"
	walSuffix     = "-wal"
	shmSuffix     = "-shm"
	journalSuffix = "-journal"
	lockFile      = "lock"
)

// lockDirectory creates a data directory if need be, and locks it.
func lockDirectory(dir string) (io.Closer, error) {
	if err := disk.MkdirAll(dir); err != nil {
		return nil, fileError(err, "could not create data directory")
	}
	lock, err := disk.Lock(filepath.Join(dir, lockFile))
	if errors.Is(err, disk.ErrLocked) {
		return nil, sqlerr.New(sqlerr.ObjectInUse, "data directory %q is in use by another server", dir).
			WithHint("Stop that server, or choose another directory.")
	} else if err != nil {
		return nil, fileError(err, "could not lock data directory %q", dir)
	}
	disk.RemoveAbandoned(dir)
	return lock, nil
}

// claimDirectory locks a data directory, and gives it a database if it never had one.
func claimDirectory(dir string) (io.Closer, error) {
	path := filepath.Join(dir, DatabaseFile)
	// The lock file is all that may be left of an archive of format 1. So a first start says
	// what it is before it makes one.
	if !disk.Exists(path) && !heldArchive(dir) {
		if err := markAsNew(path); err != nil {
			return nil, fileError(err, "could not create data directory")
		}
	}
	lock, err := lockDirectory(dir)
	if err != nil {
		return nil, err
	}
	if !disk.Exists(path) && !heldArchive(dir) {
		err = install(path, create)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func markAsNew(path string) error {
	dir := filepath.Dir(path)
	if err := disk.MkdirAll(dir); err != nil {
		return err
	}
	receipt, err := disk.Create(path + receiptSuffix)
	if err != nil {
		return err
	}
	return errors.Join(receipt.Close(), disk.Sync(dir), disk.Sync(filepath.Dir(dir)))
}

// heldArchive reports whether a directory has traces of a database.
func heldArchive(dir string) bool {
	path := filepath.Join(dir, DatabaseFile)
	if disk.Exists(path+walSuffix) || disk.Exists(path+shmSuffix) {
		return true
	}
	if receipt, err := os.Stat(path + receiptSuffix); err == nil {
		return receipt.Size() > 0
	}
	return disk.Exists(filepath.Join(dir, lockFile))
}

// locate returns the database of a data directory, or a backup file itself. It refuses an empty
// file, which SQLite would take for a new database, and whose log it would delete.
func locate(path string) (string, error) {
	const hint = "Put the file back, or restore a backup. To start with no data, use a new directory."
	info, err := os.Stat(path)
	if dir := path; err == nil && info.IsDir() {
		path = filepath.Join(dir, DatabaseFile)
		if info, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) && heldArchive(dir) {
			return "", sqlerr.New(sqlerr.DataCorrupted, "%q is missing from a directory that held an archive, or in which a restore did not finish", path).WithHint(hint)
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", sqlerr.New(sqlerr.IOError, "there is no archive at %q", path)
	case err != nil:
		return "", fileError(err, "could not read the archive")
	case info.Size() == 0:
		return "", sqlerr.New(sqlerr.DataCorrupted, "%q is damaged: it is empty", path).WithHint(hint)
	}
	return filepath.Abs(path)
}

// create makes a database with no rows.
func create(file string) error {
	return execOn(file, fmt.Sprintf("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; %s "+
		"INSERT INTO entries VALUES ('%s', '', x'%x'); INSERT INTO checkpoints VALUES (x'%x'); PRAGMA application_id = %d; PRAGMA user_version = %d;",
		schema, kindTally, tally{}.encode(), encodeCount(0), applicationID, FormatVersion))
}

// install has fill write an empty file, which gets its name only once it is whole and durable.
func install(name string, fill func(file string) error) error {
	scratch, err := disk.NewScratch(filepath.Dir(name))
	if err != nil {
		return fileError(err, "could not create %q", name)
	}
	defer scratch.Close()
	partial := filepath.Join(scratch.Dir, DatabaseFile)
	file, err := disk.Create(partial)
	if err == nil {
		err = file.Close()
	}
	if err == nil {
		err = fill(partial)
	}
	if err == nil {
		err = CheckAbsent(name)
	}
	if err == nil {
		err = disk.Install(partial, name)
	}
	return fileError(err, "could not create %q", name)
}

// CheckAbsent refuses a file that exists.
func CheckAbsent(file string) error {
	if disk.Exists(file) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "file %q already exists", file)
	}
	return nil
}

// CopyTo writes a consistent, compact copy of a store that is open for reading only to a new
// file. It holds up no writer, and the copy may have writes made since the store was opened.
func (s *Store) CopyTo(ctx context.Context, name string) error {
	if err := CheckAbsent(name); err != nil {
		return err
	}
	name, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	return install(name, func(file string) error {
		_, err := s.conn.ExecContext(ctx, "COMMIT; VACUUM INTO ?", file)
		return describe(s.path+" or "+name, err)
	})
}

// RestoreTo is CopyTo for a data directory, which must hold no archive.
func (s *Store) RestoreTo(ctx context.Context, dir string) (err error) {
	lock, err := lockDirectory(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	path := filepath.Join(dir, DatabaseFile)
	// SQLite would replay a stray log of another database into the restored one.
	if disk.Exists(path) || disk.Exists(path+walSuffix) || disk.Exists(path+journalSuffix) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q already holds an archive", dir).
			WithHint("Restore into a new directory, or move this one away first.")
	}
	// With a lock file and no receipt, the directory is refused until a restore has finished.
	if err := errors.Join(disk.Remove(path+receiptSuffix), disk.Sync(dir), disk.Sync(filepath.Join(dir, ".."))); err != nil {
		return fileError(err, "could not restore to %q", dir)
	}
	return s.CopyTo(ctx, path)
}

// Size returns the bytes of the database and its write-ahead log.
func (s *Store) Size() (bytes int64) {
	for _, path := range []string{s.path, s.path + walSuffix} {
		if info, err := os.Stat(path); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}
