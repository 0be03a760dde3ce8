// Package sqlplan runs SQL over an archive. An Engine owns the archive, and
// a Session holds one connection's transaction, settings, statements and portals.
package sqlplan

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/spill"
	"lacuna/sqlplan/internal/distribute"
	"lacuna/sqlplan/internal/locks"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/settings"
	"lacuna/sqlplan/internal/write"
)

// Options configure an Engine.
type Options struct {
	Logger zerolog.Logger
	// Version is the product's, for SHOW lacuna.version.
	Version string
	// Users lists who may do what. If it is nil or lists nobody, anyone may do anything.
	Users func(archive.Snapshot) []User
	// Settings are what each session starts with, under its own.
	Settings map[string]string
	// MaxSessions is 0 for no limit.
	MaxSessions int
	// Memory is the server's budget, or nil for no limit.
	Memory *memory.Budget
	// Disk has room for what does not fit in a statement's memory. If it is nil, such a statement fails.
	Disk *spill.Disk
	// SlowStatement is the least time for which a statement is logged, or 0 for none.
	SlowStatement time.Duration
	// Owners lets parts of a plan run on the nodes that hold the readings. It may be nil.
	Owners archive.Owners
}

// Engine is SQL over an archive. It is safe for concurrent use.
type Engine struct {
	archive    archive.Archive
	options    Options
	extensions []Extension
	observer   atomic.Pointer[Observer]
	// queryMemory is the budget that a session starts with.
	queryMemory int64
	// retrying is held by a statement that is trying again after a concurrent
	// update, so that those who lost two races don't go on to race each other.
	retrying chan struct{}
	locks    locks.Table
	fills    fills

	mu            sync.Mutex // guards the fields below
	sessions      map[int32]*Session
	lastProcessID int32
	// clients counts the sessions that are not Trusted.
	clients int
}

// NewCompiler returns what an archive needs to evaluate the conditions that streams declare.
func NewCompiler() archive.Compiler { return new(write.Compiler).Compile }

// Worker returns what runs the parts of other nodes' queries, on readings that this node holds.
// It uses the memory and the disk of the options.
func Worker(options Options) archive.Worker {
	budget := cmp.Or(options.Memory, memory.New(0))
	return func(ctx context.Context, snapshot archive.Snapshot, stream *catalog.Relation, work []byte, reply func([]byte) error) error {
		return distribute.Serve(ctx, budget, options.Disk, snapshot, stream, work, reply)
	}
}

// New returns an engine over an archive. It closes the archive when it is closed, or at once if it fails.
func New(store archive.Archive, options Options) (*Engine, error) {
	options.Memory = cmp.Or(options.Memory, memory.New(0))
	e := &Engine{archive: store, options: options, retrying: make(chan struct{}, 1), sessions: map[int32]*Session{}}
	defaults, err := settings.New(nil, options.Settings)
	if err == nil {
		e.queryMemory = defaults.Current().QueryMemory
		err = e.dropLeftovers()
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	e.fills.turn = make(chan struct{}, 1)
	store.HoldWith(e.holdForRollups)
	return e, nil
}

// dropLeftovers removes the temporary tables of sessions that a crash ended.
func (e *Engine) dropLeftovers() error {
	session, err := e.NewSession(SessionOptions{Trusted: true})
	if err != nil {
		return err
	}
	defer session.Close()
	snapshot := e.archive.Stored()
	defer snapshot.Release()
	slot, slots := e.archive.Slot()
	for _, schema := range snapshot.Schemas() {
		if owner, temporary := names.TempOwner(schema.Name); !temporary || int(owner/processIDsANode) != slot && slots > 1 {
			continue
		}
		session.tempSchema = schema.Name
		if err := session.dropTemporary(); err != nil {
			return err
		}
	}
	return nil
}

// processIDsANode keeps the sessions of a cluster's nodes, and so their temporary schemas, apart.
const processIDsANode = (1 << 31) / archive.MaxSlots

// newProcessID needs mu.
func (e *Engine) newProcessID() int32 {
	for slot, _ := e.archive.Slot(); ; {
		e.lastProcessID = e.lastProcessID%(processIDsANode-1) + 1
		if id := int32(slot)*processIDsANode + e.lastProcessID; e.sessions[id] == nil {
			return id
		}
	}
}

// Close closes the archive. Close every session first.
func (e *Engine) Close() error { return e.archive.Close() }

// Memory returns the server's budget.
func (e *Engine) Memory() *memory.Budget { return e.options.Memory }

// Archive returns the engine's storage, for following its commits.
func (e *Engine) Archive() archive.Archive { return e.archive }
