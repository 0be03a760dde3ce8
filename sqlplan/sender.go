package sqlplan

import (
	"cmp"
	"strings"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
)

// NewSenderSession starts a session that stores a sender's readings. It counts towards MaxSessions but
// is never refused for it, so that queries cannot keep readings out. The caller bounds how many there are.
func (e *Engine) NewSenderSession(options SessionOptions) (*Session, error) {
	options.Trusted = true
	s, err := e.NewSession(options)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	s.options.Trusted = false
	e.clients++
	return s, nil
}

// Default returns a function that evaluates the default of a column of the relation, for one row at each call.
func (w *Writer) Default(column int) (func() (types.Value, error), error) {
	return w.loader.Default(column)
}

// OnReject has see told of every row that is rejected, where Counts lists only the first.
func (w *Writer) OnReject(see func(Reject)) { w.loader.OnReject = see }

// StoredReading returns the reading that had the identity of the given one in the statement's snapshot, or nil.
func (w *Writer) StoredReading(stream *catalog.Relation, reading []types.Value) ([]types.Value, error) {
	return w.x.Snapshot().FindReading(stream, reading)
}

// Mark takes a batch as Write does, of readings that are lost. Each leaves the gap that deleting it would.
func (w *Writer) Mark(batch *vector.Batch) error { return w.loader.Mark(batch) }

// SetOrigin changes what a stream remembers of its points. Call it inside Transact. Whoever may insert into it may.
func (s *Session) SetOrigin(stream *catalog.Relation, origin catalog.Origin) (err error) {
	defer s.settle(&err)
	x := s.newExecution()
	defer x.close()
	if err := cmp.Or(x.authorize(bind.Need{Relation: stream, Privileges: catalog.Insert}), x.startWriting(AnyUser, "COPY FROM", false)); err != nil {
		return err
	}
	if x.Snapshot().RelationByID(stream.ID) != stream {
		return sqlerr.New(sqlerr.SerializationFailure, "stream %q was changed during the write", stream.Name)
	}
	changed := *stream
	changed.Origin = origin
	return x.txn.store.AlterRelation(x.env.Context, &changed)
}

// IsReservedSchema reports whether CREATE SCHEMA refuses a name.
func IsReservedSchema(name string) bool {
	return names.IsSystem(name) || strings.HasPrefix(name, "pg_")
}
