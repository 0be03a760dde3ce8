// Package spill keeps rows that do not fit in memory in temporary files.
//
// A server has one Disk. An operator creates a File on it, and writes any number of Tapes in
// that file. A file has no name once it is open, so the system frees it however the process ends.
package spill

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"lacuna/internal/sqlerr"
)

const (
	// DefaultLimit is how many bytes all files together may hold.
	DefaultLimit = 32e9
	// headroom is left free above the archive's reserve, so that a query is refused before a write is.
	headroom = 256 << 20
	// grantBytes is how much room a file asks for at once.
	grantBytes = 1 << 20
	// fileName is the same for all, so that the next file removes one that a crash left, still empty.
	fileName = "spill.tmp"
)

// Disk is the room for temporary files. It is safe for concurrent use.
type Disk struct {
	dir        string
	limit      int64
	checkSpace func(wanted int64) error

	mu   sync.Mutex // guards used, and the one name
	used int64
}

// NewDisk returns room for limit bytes in dir, which no other process may use for this.
// CheckSpace says why that many more bytes must not be written there.
func NewDisk(dir string, limit int64, checkSpace func(wanted int64) error) *Disk {
	return &Disk{dir: dir, limit: limit, checkSpace: checkSpace}
}

// Used returns the bytes that open files have been granted.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used
}

func (d *Disk) grant(bytes int64) error {
	if err := d.checkSpace(bytes + headroom); err != nil {
		return errDiskFull()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.used+bytes > d.limit {
		return sqlerr.New(sqlerr.ConfigurationLimitExceeded, "temporary files have reached their limit of %d MB", d.limit/1e6).
			WithHint("Sort, group or join fewer rows, or start the server with a greater --temp-space.")
	}
	d.used += bytes
	return nil
}

func errDiskFull() error {
	return sqlerr.New(sqlerr.DiskFull, "the disk has no room for temporary files").
		WithDetail("What is free is kept for the archive.").
		WithHint("Free some space, or sort, group or join fewer rows.")
}

// File holds tapes. One goroutine at a time may write them, and any number read those that are finished.
type File struct {
	disk *Disk
	ctx  context.Context
	file *os.File
	// written, if not nil, counts the bytes.
	written *atomic.Int64
	size    int64
	buffer  []byte
	forget  func() bool

	mu      sync.Mutex // guards the fields below
	granted int64
	closed  bool
}

// Create returns an empty file, which the end of ctx closes if nothing has before. Written may be nil.
func (d *Disk) Create(ctx context.Context, written *atomic.Int64) (*File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	path := filepath.Join(d.dir, fileName)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		if err = os.Remove(path); err != nil {
			err = errors.Join(err, file.Close())
		}
	}
	f := &File{disk: d, ctx: ctx, file: file, written: written}
	if err != nil {
		return nil, f.failure("create", err)
	}
	f.forget = context.AfterFunc(ctx, f.close)
	return f, nil
}

// Close frees the file and its tapes. A nil or closed file may be closed.
func (f *File) Close() {
	if f != nil {
		f.forget()
		f.close()
	}
}

func (f *File) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	f.closed = true
	// Freeing gigabytes takes the system a while, and a cancelled statement must not wait for that.
	// Nothing in the file is wanted, so no error matters.
	go func() { _ = f.file.Close() }()
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.used -= f.granted
}

// append returns where it put the data.
func (f *File) append(data []byte) (int64, error) {
	at := f.size
	if err := f.reserve(at + int64(len(data))); err != nil {
		return 0, err
	}
	if _, err := f.file.WriteAt(data, at); err != nil {
		return 0, f.failure("write", err)
	}
	if f.size += int64(len(data)); f.written != nil {
		f.written.Add(int64(len(data)))
	}
	return at, nil
}

func (f *File) reserve(size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.ctx.Err() != nil {
		return f.failure("write", os.ErrClosed)
	}
	if size <= f.granted {
		return nil
	}
	more := max(size-f.granted, min(size, grantBytes))
	err := f.disk.grant(more)
	if err == nil {
		f.granted += more
	}
	return err
}

func (f *File) failure(verb string, err error) error {
	switch {
	case f.ctx.Err() != nil:
		return sqlerr.From(context.Cause(f.ctx))
	case errors.Is(err, syscall.ENOSPC):
		return errDiskFull()
	}
	return sqlerr.New(sqlerr.IOError, "could not %s a temporary file: %w", verb, err)
}
