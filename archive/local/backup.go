package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"lacuna/archive/internal/store"
	"lacuna/internal/sqlerr"
)

// Backup copies the archive in dir, which a server may be using, to a new file.
func Backup(ctx context.Context, dir, file string) error {
	source, err := databasePath(dir)
	if err != nil {
		return err
	}
	database, err := store.OpenReadOnly(source, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(refuseFollower(database), database.Close()); err != nil {
		return err
	}
	return copyDatabase(ctx, source, file)
}

// Restore checks a backup and makes it the archive of dir, which must hold none.
func Restore(ctx context.Context, file, dir string) (err error) {
	source, err := databasePath(file)
	if err != nil {
		return err
	}
	report, err := Check(ctx, source)
	if err != nil {
		return err
	}
	if len(report.Problems) > 0 {
		return report.Problems[0]
	}
	lock, err := claimDirectory(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	target := filepath.Join(dir, databaseFile)
	// SQLite would replay a stray log of another database into the restored one.
	for _, path := range []string{target, target + "-wal"} {
		if _, err := os.Lstat(path); err == nil {
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q already holds an archive", dir).
				WithHint("Restore into a new directory, or move this one away first.")
		}
	}
	return copyDatabase(ctx, source, target)
}

// databasePath returns the database of a data directory, or a backup file itself.
func databasePath(path string) (string, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, databaseFile)
		_, err = os.Stat(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", sqlerr.New(sqlerr.IOError, "there is no archive at %q", path)
	} else if err != nil {
		return "", sqlerr.New(sqlerr.IOError, "could not read the archive: %w", err)
	}
	return path, nil
}

// CheckAbsent refuses the name of a file that exists.
func CheckAbsent(file string) error {
	if _, err := os.Lstat(file); err == nil {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "file %q already exists", file)
	}
	return nil
}

// copyDatabase gives the copy its name only once it is whole and durable.
func copyDatabase(ctx context.Context, source, target string) error {
	if err := CheckAbsent(target); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(target), filepath.Base(target)+".partial-*")
	if err != nil {
		return sqlerr.New(sqlerr.IOError, "could not create %q: %w", target, err)
	}
	defer func() { _ = os.Remove(partial.Name()) }() // it is gone already, if all went well
	if err = partial.Close(); err == nil {
		err = store.Copy(ctx, source, partial.Name())
	}
	if err == nil {
		err = syncPath(partial.Name())
	}
	if err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), target); err != nil {
		return sqlerr.New(sqlerr.IOError, "could not create %q: %w", target, err)
	}
	return syncPath(filepath.Dir(target))
}
