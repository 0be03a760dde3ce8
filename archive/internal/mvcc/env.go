// Package mvcc is the archive's data as immutable versions: what a state holds, how it is read,
// how a write makes a new one, and how two are merged. It writes nothing to disk.
package mvcc

import (
	"sync/atomic"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Env is what reading and writing need from outside a state.
type Env struct {
	Compile     archive.Compiler
	Clock       func() time.Time
	MaxChannels int
	// Numbering may be set until the first transaction begins.
	Numbering Numbering
}

// Now returns the clock's time, in microseconds.
func (e *Env) Now() int64 { return e.Clock().UnixMicro() }

func (e *Env) compile(stream *catalog.Relation, condition string) (archive.Condition, error) {
	if e.Compile == nil {
		return archive.Condition{}, sqlerr.New(sqlerr.InternalError, "the archive was given no way to evaluate %q", condition)
	}
	return e.Compile(stream, condition)
}

// Numbering limits new object ids and row ids to those that leave Offset when divided by Stride.
// Archives with different offsets can then exchange rows without a clash.
type Numbering struct{ Offset, Stride int64 }

// Take returns the first of n new ids, which are Stride apart, and moves last past them.
func (n Numbering) Take(last *atomic.Int64, count int) int64 {
	for {
		old := last.Load()
		if first := (old/n.Stride+1)*n.Stride + n.Offset; last.CompareAndSwap(old, first+int64(count-1)*n.Stride) {
			return first
		}
	}
}

// Raise makes last at least id.
func Raise(last *atomic.Int64, id int64) {
	for old := last.Load(); old < id && !last.CompareAndSwap(old, id); {
		old = last.Load()
	}
}
