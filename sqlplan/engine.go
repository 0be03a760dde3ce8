// Package sqlplan runs SQL over an archive. An Engine owns a data directory, and
// a Session holds one connection's transaction, settings, statements and portals.
package sqlplan

import (
	"errors"
	"sync"

	"github.com/rs/zerolog"

	"lacuna/archive"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

// Options configure an Engine.
type Options struct {
	Logger zerolog.Logger
	// Version is the product's, for SHOW lacuna.version.
	Version string
	// Users lists who may do what. If it is nil or lists nobody, anyone may do anything.
	Users func(*archive.Snapshot) []User
}

// Engine is an open data directory. It is safe for concurrent use.
type Engine struct {
	archive    *archive.Archive
	options    Options
	extensions []Extension
	// retrying is held by a statement that is trying again after a concurrent
	// update, so that those who lost one race don't go on to race each other.
	retrying chan struct{}

	mu            sync.Mutex // guards the fields below
	sessions      map[int32]*Session
	lastProcessID int32
}

// Open opens or creates the archive in dir.
func Open(dir string, options Options) (*Engine, error) {
	store, err := archive.Open(dir, archive.Options{Match: new(write.Matcher).Match, Log: options.Logger})
	if err != nil {
		return nil, err
	}
	e := &Engine{archive: store, options: options, retrying: make(chan struct{}, 1), sessions: map[int32]*Session{}}
	if err := e.dropLeftovers(); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return e, nil
}

// dropLeftovers removes the temporary tables of sessions that a crash ended.
func (e *Engine) dropLeftovers() error {
	session, err := e.NewSession(SessionOptions{})
	if err != nil {
		return err
	}
	defer session.Close()
	snapshot := e.archive.Snapshot()
	defer snapshot.Release()
	for _, schema := range snapshot.Schemas() {
		if !names.IsTemporary(schema.Name) {
			continue
		}
		session.tempSchema = schema.Name
		if err := session.dropTemporary(); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the archive. Close every session first.
func (e *Engine) Close() error { return e.archive.Close() }

// Archive returns the engine's storage, for backups and for following its commits.
func (e *Engine) Archive() *archive.Archive { return e.archive }
