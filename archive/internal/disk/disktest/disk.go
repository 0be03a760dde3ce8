// Package disktest simulates a disk that fails, and that loses power.
//
// The files are real, and stand for the system's cache. Beside them the simulator keeps what
// is on the medium, and the changes that have not been synced.
package disktest

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"lacuna/archive/internal/disk"
)

// Fault is what goes wrong with an operation.
type Fault string

const (
	// None lets it succeed.
	None Fault = ""
	// Fail gives an I/O error. A sync that fails loses some of its changes for good, though
	// they stay in the cache, as in Linux.
	Fail Fault = "fail"
	// Full says that there is no space.
	Full Fault = "full"
	// Tear does a part of a write, and then fails.
	Tear Fault = "tear"
	// Drop does nothing, and reports success.
	Drop Fault = "drop"
	// Halt fails it and all that follow, until Restart or CutPower: the process is as good as dead.
	Halt Fault = "halt"
)

// Disk is a temporary directory on a simulated disk.
type Disk struct {
	Dir string
	t   testing.TB

	mu     sync.Mutex
	random *rand.Rand
	root   *node
	inject func(disk.Op) Fault
	halted bool
}

// New returns an empty disk, which lasts until the end of the test.
func New(t testing.TB, seed uint64) *Disk {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	d := &Disk{Dir: dir, t: t, random: rand.New(rand.NewPCG(seed, 0)), root: newDirectory()}
	t.Cleanup(disk.Mount(dir, d))
	return d
}

// Inject has a function choose the fault of each operation from now on. It is never called concurrently.
func (d *Disk) Inject(choose func(disk.Op) Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inject = choose
}

// NthChange chooses a fault for one operation, counted from 0 among those that are not reads.
func NthChange(n int, fault Fault) func(disk.Op) Fault {
	return func(op disk.Op) Fault {
		if op.Kind == disk.OpRead {
			return None
		} else if n--; n != -1 {
			return None
		}
		return fault
	}
}

// VFS implements disk.Device.
func (d *Disk) VFS() string { return registerVFS() }

// Do implements disk.Device.
func (d *Disk) Do(op disk.Op, perform func(disk.Op) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	fault := None
	if d.halted {
		fault = Halt
	} else if d.inject != nil {
		fault = d.inject(op)
	}
	failure := &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: syscall.EIO}
	switch fault {
	case None:
		return d.carryOut(op, perform)
	case Drop:
		return nil
	case Full:
		failure.Err = syscall.ENOSPC
	case Halt:
		d.halted = true
	case Tear:
		if op.Kind == disk.OpWrite {
			op.Data = op.Data[:d.random.IntN(len(op.Data))]
			return errors.Join(failure, d.carryOut(op, perform))
		}
	case Fail:
		if n := d.find(op.Path); op.Kind == disk.OpSync && n != nil && n.names == nil {
			n.settle(d.random)
		}
	}
	return failure
}

func (d *Disk) carryOut(op disk.Op, perform func(disk.Op) error) error {
	if op.Kind != disk.OpSync {
		if err := perform(op); err != nil {
			return err
		}
	}
	n := d.find(op.Path)
	switch {
	case op.Kind == disk.OpMkdir:
		d.link(op.Path, newDirectory())
	case op.Kind == disk.OpCreate && n == nil:
		d.link(op.Path, &node{})
	case n == nil:
	case op.Kind == disk.OpWrite, op.Kind == disk.OpTruncate:
		op.Data = slices.Clone(op.Data)
		n.changes = append(n.changes, op)
	case op.Kind == disk.OpSync:
		n.sync()
	case op.Kind == disk.OpRename:
		d.link(op.To, n)
		d.link(op.Path, nil)
	case op.Kind == disk.OpRemove:
		d.link(op.Path, nil)
	}
	return nil
}

// find returns nil for a file that was not made through the disk.
func (d *Disk) find(path string) *node {
	n := d.root
	for _, name := range strings.FieldsFunc(strings.TrimPrefix(path, d.Dir), func(r rune) bool { return r == '/' }) {
		if n = n.names[name]; n == nil {
			break
		}
	}
	return n
}

// link gives a node a name, or with nil removes the name.
func (d *Disk) link(path string, n *node) {
	if parent := d.find(filepath.Dir(path)); parent != nil {
		parent.names[filepath.Base(path)] = n
		parent.links = append(parent.links, link{filepath.Base(path), n})
	}
}

// Halted reports whether a Halt has come.
func (d *Disk) Halted() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.halted
}

// Suspend runs a function during which every operation fails, as if the process were dead.
func (d *Disk) Suspend(during func()) {
	d.mu.Lock()
	halted := d.halted
	d.halted = true
	d.mu.Unlock()
	during()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.halted = halted
}

// Restart ends all faults. What was not synced is still in the cache, as after kill -9.
func (d *Disk) Restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.halted, d.inject = false, nil
}

// CutPower is Restart, but leaves in Dir only what was on the medium. Each change that was not
// synced may be there or not, whatever became of the others. All files must be closed.
func (d *Disk) CutPower() {
	d.t.Helper()
	d.Restart()
	err := os.RemoveAll(d.Dir)
	if err == nil {
		err = d.root.recover(d.Dir, d.random)
	}
	if err != nil {
		d.t.Fatal(err)
	}
}
