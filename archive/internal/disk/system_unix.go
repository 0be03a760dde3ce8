//go:build unix

package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrLocked says that another holds a lock.
var ErrLocked error = unix.EWOULDBLOCK

// Lock makes a file if need be, and takes a lock on it that the system releases however the process ends.
func Lock(path string) (io.Closer, error) {
	f, err := Create(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// IsFull reports whether an error is for want of space.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// FreeSpace returns the bytes that can still be written in a directory.
func FreeSpace(dir string) (int64, bool) {
	var status unix.Statfs_t
	if unix.Statfs(dir, &status) != nil || status.Blocks == 0 {
		return 0, false
	}
	return product(status.Bavail, status.Bsize), true
}

// product is generic because the fields of Statfs_t differ in type by system.
func product[A, B ~int32 | ~uint32 | ~int64 | ~uint64](a A, b B) int64 { return int64(a) * int64(b) }

// isOurs reports whether this user owns a file. In a shared directory, another's may hold links to anywhere.
func isOurs(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
