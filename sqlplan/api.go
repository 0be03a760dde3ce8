// Package sqlplan runs SQL over an archive. An Engine owns a data directory, and
// a Session holds one connection's transaction, settings, statements and portals.
package sqlplan

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

var errPending = sqlerr.Unsupported("running statements")

// Options configure an Engine.
type Options struct {
	Logger zerolog.Logger
	// Version is the product's, for SHOW lacuna.version.
	Version string
}

// Engine is an open data directory. It is safe for concurrent use.
type Engine struct{}

// Open opens or creates the archive in dir.
func Open(dir string, options Options) (*Engine, error) { return &Engine{}, nil }

// Close closes the archive. Close every session first.
func (e *Engine) Close() error { return nil }

// SessionOptions describe a connection.
type SessionOptions struct {
	User, Database string
	// Settings are the startup parameters, which RESET returns to.
	Settings map[string]string
	// Notify receives notices, never at the same time as a call to a Client. It may be nil.
	Notify func(Notice)
}

// NewSession starts a session. It fails if a setting is refused.
func (e *Engine) NewSession(options SessionOptions) (*Session, error) { return &Session{}, nil }

// Session is one connection. It belongs to one goroutine, except for Cancel.
// An error from any of its methods has already failed the transaction.
type Session struct{}

// Close rolls back what is open and drops the temporary tables.
func (s *Session) Close() {}

// ProcessID is the session's number, as pg_backend_pid gives it.
func (s *Session) ProcessID() int32 { return 0 }

// Cancel stops the running statement, if there is one. Any goroutine may call it.
func (s *Session) Cancel() {}

// Status reports the state of the transaction.
func (s *Session) Status() Status { return Idle }

// Style returns the current settings for text forms. Ask again after each statement.
func (s *Session) Style() *types.Style { return types.DefaultStyle() }

// ChangedSettings returns the settings that clients track and that have changed
// since the last call: all of them, the first time.
func (s *Session) ChangedSettings() []Setting { return nil }

// IdleTimeout is how long the session may now wait for its client, or 0 for ever.
func (s *Session) IdleTimeout() time.Duration { return 0 }

// Query runs the statements of text, as the simple protocol does: in one implicit
// transaction unless they say otherwise, committed before the last Complete.
func (s *Session) Query(ctx context.Context, text string, client Client) error { return errPending }

// Prepare parses and describes at most one statement, and keeps it under a name.
// The name "" is replaced silently. A parameter type with OID 0 is inferred.
func (s *Session) Prepare(name, text string, params []types.Type) (*Statement, error) {
	return nil, errPending
}

// Statement returns a prepared statement.
func (s *Session) Statement(name string) (*Statement, error) { return nil, errPending }

// CloseStatement forgets a prepared statement, if it exists.
func (s *Session) CloseStatement(name string) {}

// Bind makes a portal from a statement and a value for each of its Params. The
// portal keeps both slices, and lasts until the transaction ends.
func (s *Session) Bind(name string, statement *Statement, params []types.Value, formats []int16) (*Portal, error) {
	return nil, errPending
}

// Portal returns a portal or cursor.
func (s *Session) Portal(name string) (*Portal, error) { return nil, errPending }

// ClosePortal closes a portal, if it exists.
func (s *Session) ClosePortal(name string) {}

// Execute runs a portal. If limit is positive it stops after that many rows, does
// not call Complete, and reports that the portal is suspended.
func (s *Session) Execute(ctx context.Context, portal *Portal, limit int64, client Client) (suspended bool, err error) {
	return false, errPending
}

// Sync commits the implicit transaction that Prepare, Bind and Execute opened.
func (s *Session) Sync(ctx context.Context) error { return nil }

// Fail fails the transaction, for an error that the caller found itself.
func (s *Session) Fail() {}

// Load writes what feed hands to the Writer, as one statement, and commits it
// unless a transaction is open.
func (s *Session) Load(ctx context.Context, options LoadOptions, feed func(*Writer) error) (Counts, error) {
	return Counts{}, errPending
}

// Statement is a prepared statement.
type Statement struct {
	Text   string
	Params []types.Type
	// Columns is nil if it returns no rows.
	Columns []Column
}

// Portal is a statement with its parameters, ready to run or partly run.
type Portal struct {
	// Text is the query text that its errors' offsets refer to.
	Text string
	// Columns is nil if it returns no rows.
	Columns []Column
	// Formats are the result format codes given to Bind.
	Formats []int16
}

// OnConflict is what to do with a row whose identity is stored with other values.
type OnConflict uint8

// The answers to a conflict.
const (
	ConflictError OnConflict = iota
	ConflictIgnore
	ConflictReplace
)

// LoadOptions say where and how Load writes.
type LoadOptions struct {
	// Schema is empty for the search path.
	Schema, Relation string
	// Columns is nil for all of them. The others take their defaults.
	Columns    []string
	OnConflict OnConflict
	// IgnoreErrors stores the good rows and lists the bad ones.
	IgnoreErrors bool
	// Producer is empty for the setting lacuna.producer.
	Producer string
}

// Counts is what became of the rows of one write.
type Counts struct {
	// Repeated rows were there already; Ignored and Replaced ones were conflicts.
	Stored, Repeated, Ignored, Replaced, Rejected int64
	// Rejects lists the first of the rejected rows.
	Rejects []Reject
}

// Reject is a row that was refused.
type Reject struct {
	Line int64
	// Column is empty if the fault is the whole row's. Value is then the line, if known.
	Column, Value string
	Cause         *sqlerr.Error
}

// Writer validates and stores the rows of one statement. It belongs to one goroutine.
type Writer struct{}

// Relation returns the name of the table or stream.
func (w *Writer) Relation() string { return "" }

// Columns describes the batches that Write takes.
func (w *Writer) Columns() []Column { return nil }

// Style returns the settings for reading text.
func (w *Writer) Style() *types.Style { return types.DefaultStyle() }

// Write takes rows whose values fit their columns' types and modifiers, and the
// line that each came from. It does not keep the batch's or the lines' memory.
func (w *Writer) Write(batch *vector.Batch, lines []int64) error { return errPending }

// Reject reports a row that could not be read. It returns nil if bad rows are
// being ignored, and otherwise the statement's error, naming the place.
func (w *Writer) Reject(reject Reject) error { return errPending }
