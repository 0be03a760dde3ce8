// Package disk is the way to the archive's files. It goes straight to the system, and leaves
// SQLite its own VFS, except below a directory on which a test has mounted a Device.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Kind is what an operation does.
type Kind string

// The kinds of operation. Create opens a file, and makes it if need be.
const (
	OpCreate   Kind = "create"
	OpMkdir    Kind = "mkdir"
	OpRead     Kind = "read"
	OpWrite    Kind = "write"
	OpTruncate Kind = "truncate"
	OpSync     Kind = "sync"
	OpRename   Kind = "rename"
	OpRemove   Kind = "remove"
)

// Op is an operation on a file or directory.
type Op struct {
	Kind Kind
	Path string
	// To is the new path of a rename.
	To string
	// Offset is where Data is read or written, or where a file is truncated.
	Offset int64
	Data   []byte
}

// Device stands between the archive and the system.
type Device interface {
	// Do decides what becomes of an operation. Perform carries it out.
	Do(op Op, perform func(Op) error) error
	// VFS names the SQLite VFS that passes SQLite's operations to Do.
	VFS() string
}

// mounts maps directories to their Devices.
var mounts sync.Map

// Mount puts a device under all that lies in a directory, whose path is absolute.
func Mount(dir string, device Device) (unmount func()) {
	mounts.Store(dir, device)
	return func() { mounts.Delete(dir) }
}

// DeviceOf returns the device under a path, or nil for the system's own.
func DeviceOf(path string) Device {
	for dir, device := range mounts.Range {
		if strings.HasPrefix(path+"/", dir.(string)+"/") {
			return device.(Device)
		}
	}
	return nil
}

// Do passes an operation to its device.
func Do(op Op, perform func(Op) error) error {
	if device := DeviceOf(op.Path); device != nil {
		return device.Do(op, perform)
	}
	return perform(op)
}

// File is an open file.
type File struct{ file *os.File }

// Open opens a file for reading.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	return &File{file}, err
}

// Create opens a file for writing, and if need be makes it, for its owner alone.
func Create(path string) (*File, error) {
	f := &File{}
	err := Do(Op{Kind: OpCreate, Path: path}, func(Op) (err error) {
		f.file, err = os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
		return err
	})
	return f, err
}

// ReadAt is that of io.ReaderAt.
func (f *File) ReadAt(data []byte, offset int64) (n int, err error) {
	err = Do(Op{Kind: OpRead, Path: f.file.Name(), Offset: offset, Data: data}, func(Op) (err error) {
		n, err = f.file.ReadAt(data, offset)
		return err
	})
	return n, err
}

// WriteAt is that of io.WriterAt.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	err := Do(Op{Kind: OpWrite, Path: f.file.Name(), Offset: offset, Data: data}, func(op Op) error {
		_, err := f.file.WriteAt(op.Data, op.Offset)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

// Sync makes what was written durable.
func (f *File) Sync() error {
	return Do(Op{Kind: OpSync, Path: f.file.Name()}, func(Op) error { return f.file.Sync() })
}

// Close closes the file. It also ends this process's POSIX locks on it, SQLite's among them.
func (f *File) Close() error { return f.file.Close() }

// Sync makes a file durable, or the names in a directory.
func Sync(path string) error {
	f, err := Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a parent that we may not read is not one that we made
	} else if err != nil {
		return err
	}
	if err = f.Sync(); errors.Is(err, syscall.EINVAL) {
		err = nil // some file systems sync no directories
	}
	return errors.Join(err, f.Close())
}

// Exists reports whether anything has a name, be it a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Mkdir makes a directory, for its owner alone.
func Mkdir(dir string) error {
	return Do(Op{Kind: OpMkdir, Path: dir}, func(Op) error { return os.Mkdir(dir, 0o700) })
}

// MkdirAll durably makes a directory and those above it, where they are missing.
func MkdirAll(dir string) error {
	parent := filepath.Dir(dir)
	if Exists(dir) || parent == dir {
		return nil
	}
	if err := MkdirAll(parent); err != nil {
		return err
	}
	if err := Mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(parent)
}

// Install gives a finished file or directory its name: durably, and never before it is durable itself.
func Install(path, name string) error {
	if err := Sync(path); err != nil {
		return err
	}
	if err := Do(Op{Kind: OpRename, Path: path, To: name}, func(Op) error { return os.Rename(path, name) }); err != nil {
		return err
	}
	return Sync(filepath.Dir(name))
}

// Remove removes a file, or a directory with all in it, if it is there.
func Remove(path string) error {
	if !Exists(path) {
		return nil
	}
	return Do(Op{Kind: OpRemove, Path: path}, func(Op) error { return os.RemoveAll(path) })
}

// Truncate durably shortens a file.
func Truncate(path string, size int64) error {
	if err := Do(Op{Kind: OpTruncate, Path: path, Offset: size}, func(Op) error { return os.Truncate(path, size) }); err != nil {
		return err
	}
	return Sync(path)
}

// Copy makes a copy of a file, whose content is durable.
func Copy(from, to string) (err error) {
	source, err := Open(from)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	target, err := Create(to)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.NewOffsetWriter(target, 0), source.Reader()); err == nil {
		err = target.Sync()
	}
	return errors.Join(err, target.Close())
}

// Reader reads the file from its start.
func (f *File) Reader() io.Reader { return io.NewSectionReader(f, 0, 1<<63-1) }
