package local

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lacuna/internal/sqlerr"
)

// lockDirectory takes a lock that the system releases however the process ends.
func lockDirectory(dir string) (io.Closer, error) {
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, sqlerr.New(sqlerr.IOError, "could not lock data directory: %w", err)
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		return file, nil
	}
	_ = file.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, sqlerr.New(sqlerr.ObjectInUse, "data directory %q is in use by another server", dir).
			WithHint("Stop that server, or choose another directory.")
	}
	return nil, sqlerr.New(sqlerr.IOError, "could not lock data directory %q: %w", dir, err)
}

// freeSpace returns the bytes that can still be written in a directory.
func freeSpace(dir string) (int64, bool) {
	var status unix.Statfs_t
	if unix.Statfs(dir, &status) != nil || status.Blocks == 0 {
		return 0, false
	}
	return product(status.Bavail, status.Bsize), true
}

// product is generic because the fields of Statfs_t differ in type by system.
func product[A, B ~int32 | ~uint32 | ~int64 | ~uint64](a A, b B) int64 { return int64(a) * int64(b) }

// syncPath makes a file, or a directory's names, durable.
func syncPath(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil // a parent that we may not read is not one that we made
	}
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	if err != nil && !errors.Is(err, unix.EINVAL) {
		return sqlerr.New(sqlerr.IOError, "could not sync %q: %w", path, err)
	}
	return nil
}
