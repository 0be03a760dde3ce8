package disktest

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"unsafe"

	"modernc.org/libc"
	sqlite "modernc.org/sqlite/lib"

	"lacuna/archive/internal/disk"
)

// The driver's own vfs.Register has no shared memory, without which a write-ahead log allows
// only one connection. So this is SQLite's own VFS, with its locks and shared memory, and with
// the methods that touch the medium passed through disk.Do.

const vfsName = "disktest"

var (
	// system is SQLite's own VFS.
	system uintptr
	// files has a *file for the address of each open sqlite3_file.
	files sync.Map
)

type file struct {
	path string
	// methods are SQLite's own.
	methods *sqlite.Tsqlite3_io_methods
	// newJournal says that SQLite will sync the directory along with the file, once.
	newJournal bool
}

// The C functions' types.
type (
	openFunc     = func(tls *libc.TLS, vfs, name, handle uintptr, flags int32, outFlags uintptr) int32
	deleteFunc   = func(tls *libc.TLS, vfs, name uintptr, syncDir int32) int32
	closeFunc    = func(tls *libc.TLS, handle uintptr) int32
	transferFunc = func(tls *libc.TLS, handle, buffer uintptr, size int32, offset int64) int32
	truncateFunc = func(tls *libc.TLS, handle uintptr, size int64) int32
)

// at gives a type to memory that SQLite owns.
func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// pointerTo and function convert between Go's top-level functions and the translated C's pointers to functions.
func pointerTo[F any](f F) uintptr      { return *(*uintptr)(unsafe.Pointer(&f)) }
func function[F any](pointer uintptr) F { return *(*F)(unsafe.Pointer(&pointer)) }

// clone copies a C struct to memory of C's.
func clone[T any](tls *libc.TLS, original uintptr) (uintptr, *T) {
	address := libc.Xmalloc(tls, libc.Tsize_t(unsafe.Sizeof(*at[T](original))))
	*at[T](address) = *at[T](original)
	return address, at[T](address)
}

var registerVFS = sync.OnceValue(func() string {
	tls := libc.NewTLS()
	defer tls.Close()
	system = sqlite.Xsqlite3_vfs_find(tls, 0)
	address, vfs := clone[sqlite.Tsqlite3_vfs](tls, system)
	vfs.FxOpen, vfs.FxDelete = pointerTo(openFile), pointerTo(deleteFile)
	vfs.FzName, _ = libc.CString(vfsName)
	sqlite.Xsqlite3_vfs_register(tls, address, 0)
	return vfsName
})

// resultCode is an error that SQLite's own VFS gave.
type resultCode int32

func (c resultCode) Error() string { return fmt.Sprint("SQLite's result code ", int32(c)) }

// pass returns the result of an operation, which is failure if the device has made it fail.
func pass(op disk.Op, failure int32, perform func(disk.Op) int32) int32 {
	err := disk.Do(op, func(op disk.Op) error {
		if code := perform(op); code != sqlite.SQLITE_OK {
			return resultCode(code)
		}
		return nil
	})
	if code, ok := errors.AsType[resultCode](err); ok {
		return int32(code)
	} else if err == nil {
		return sqlite.SQLITE_OK
	} else if op.Kind == disk.OpWrite && disk.IsFull(err) {
		return sqlite.SQLITE_FULL
	}
	return failure
}

func openFile(tls *libc.TLS, _, name, handle uintptr, flags int32, outFlags uintptr) (code int32) {
	open := func(disk.Op) int32 {
		return function[openFunc](at[sqlite.Tsqlite3_vfs](system).FxOpen)(tls, system, name, handle, flags, outFlags)
	}
	f, base := &file{path: libc.GoString(name)}, at[sqlite.Tsqlite3_file](handle)
	if base.FpMethods = 0; flags&sqlite.SQLITE_OPEN_CREATE == 0 {
		code = open(disk.Op{})
	} else {
		code = pass(disk.Op{Kind: disk.OpCreate, Path: f.path}, sqlite.SQLITE_CANTOPEN, open)
		f.newJournal = flags&(sqlite.SQLITE_OPEN_MAIN_JOURNAL|sqlite.SQLITE_OPEN_WAL) != 0
	}
	if code != sqlite.SQLITE_OK {
		return code
	}
	address, methods := clone[sqlite.Tsqlite3_io_methods](tls, base.FpMethods)
	methods.FxRead, methods.FxWrite, methods.FxTruncate = pointerTo(readFile), pointerTo(writeFile), pointerTo(truncateFile)
	methods.FxSync, methods.FxClose = pointerTo(syncFile), pointerTo(closeFile)
	f.methods, base.FpMethods = at[sqlite.Tsqlite3_io_methods](base.FpMethods), address
	files.Store(handle, f)
	return code
}

func deleteFile(tls *libc.TLS, _, name uintptr, syncDir int32) int32 {
	path := libc.GoString(name)
	code := pass(disk.Op{Kind: disk.OpRemove, Path: path}, sqlite.SQLITE_IOERR_DELETE, func(disk.Op) int32 {
		return function[deleteFunc](at[sqlite.Tsqlite3_vfs](system).FxDelete)(tls, system, name, 0)
	})
	if code == sqlite.SQLITE_OK && syncDir != 0 && disk.Sync(filepath.Dir(path)) != nil {
		return sqlite.SQLITE_IOERR_DIR_FSYNC
	}
	return code
}

func fileOf(handle uintptr) *file {
	f, _ := files.Load(handle)
	return f.(*file)
}

func closeFile(tls *libc.TLS, handle uintptr) int32 {
	f, methods := fileOf(handle), at[sqlite.Tsqlite3_file](handle).FpMethods
	files.Delete(handle)
	defer libc.Xfree(tls, methods)
	return function[closeFunc](f.methods.FxClose)(tls, handle)
}

func readFile(tls *libc.TLS, handle, buffer uintptr, size int32, offset int64) int32 {
	f := fileOf(handle)
	return pass(disk.Op{Kind: disk.OpRead, Path: f.path, Offset: offset}, sqlite.SQLITE_IOERR_READ, func(disk.Op) int32 {
		return function[transferFunc](f.methods.FxRead)(tls, handle, buffer, size, offset)
	})
}

func writeFile(tls *libc.TLS, handle, buffer uintptr, size int32, offset int64) int32 {
	f := fileOf(handle)
	op := disk.Op{Kind: disk.OpWrite, Path: f.path, Offset: offset, Data: unsafe.Slice(at[byte](buffer), size)}
	return pass(op, sqlite.SQLITE_IOERR_WRITE, func(op disk.Op) int32 {
		return function[transferFunc](f.methods.FxWrite)(tls, handle, buffer, int32(len(op.Data)), offset)
	})
}

func truncateFile(tls *libc.TLS, handle uintptr, size int64) int32 {
	f := fileOf(handle)
	return pass(disk.Op{Kind: disk.OpTruncate, Path: f.path, Offset: size}, sqlite.SQLITE_IOERR_TRUNCATE, func(disk.Op) int32 {
		return function[truncateFunc](f.methods.FxTruncate)(tls, handle, size)
	})
}

// syncFile never reaches the system, since the medium is simulated.
func syncFile(_ *libc.TLS, handle uintptr, _ int32) int32 {
	f := fileOf(handle)
	code := pass(disk.Op{Kind: disk.OpSync, Path: f.path}, sqlite.SQLITE_IOERR_FSYNC, func(disk.Op) int32 { return sqlite.SQLITE_OK })
	if code == sqlite.SQLITE_OK && f.newJournal {
		f.newJournal = false
		_ = disk.Sync(filepath.Dir(f.path)) // SQLite ignores this failure too
	}
	return code
}
