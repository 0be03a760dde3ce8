package points

import (
	"context"
	"sync"

	"lacuna/ingest/intake"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// Options say where and how points are stored.
type Options struct {
	// LoadOptions apply to every stream. Their Relation and Columns are not used.
	sqlplan.LoadOptions
	// Period, if set, is given to the open streams that have none.
	Period string
}

// Store writes points, and declares the streams and columns that they need. Its zero value is ready.
type Store struct {
	// declaring is held from a write's first declaration to its end. Senders start
	// in parallel with the same new streams, and would undo each other's work.
	declaring sync.Mutex
}

// Write stores a batch in one transaction, its declarations included.
func (s *Store) Write(ctx context.Context, session *sqlplan.Session, batch *Batch, options Options) (sqlplan.Counts, error) {
	if batch.unread.Rejected > 0 && !options.IgnoreErrors {
		first := batch.unread.Rejects[0]
		err := *first.Cause
		err.Where = first.Place()
		return sqlplan.Counts{}, &err
	}
	w := writing{store: s, session: session, options: options}
	defer func() {
		if w.declaring {
			s.declaring.Unlock()
		}
	}()
	err := intake.Transact(ctx, session, func() error {
		w.counts = sqlplan.Counts{}
		intake.Add(&w.counts, batch.unread)
		for _, g := range batch.groups {
			if err := w.tryGroup(ctx, g); err != nil {
				return err
			}
		}
		return nil
	})
	return w.counts, err
}

type writing struct {
	store     *Store
	session   *sqlplan.Session
	options   Options
	declaring bool
	counts    sqlplan.Counts
}

// tryGroup keeps a measurement that cannot be stored at all from failing the others, if bad points are being ignored.
func (w *writing) tryGroup(ctx context.Context, g *group) error {
	if !w.options.IgnoreErrors {
		return w.writeGroup(ctx, g)
	}
	fault, err := intake.Try(ctx, w.session, func() error { return w.writeGroup(ctx, g) })
	if fault != nil {
		reject := sqlplan.Reject{Line: g.points[0].line, Value: g.name, Cause: fault}
		intake.Add(&w.counts, sqlplan.Counts{Rejected: int64(len(g.points)), Rejects: []sqlplan.Reject{reject}})
	}
	return err
}

func (w *writing) writeGroup(ctx context.Context, g *group) error {
	relation, err := w.prepareStream(ctx, g)
	if err != nil {
		return err
	}
	rows, options := newRowMaker(newLayout(relation), g), w.options.LoadOptions
	options.Relation, options.Columns = relation.Name, rows.names()
	counts, err := w.session.Load(ctx, options, func(writer *sqlplan.Writer) error { return rows.feed(writer, g) })
	intake.Add(&w.counts, counts)
	return err
}

// prepareStream returns the group's stream, once it lacks nothing.
func (w *writing) prepareStream(ctx context.Context, g *group) (*catalog.Relation, error) {
	// The steps are the lock, the stream, its columns and its period, and the same again after another's change.
	const maxSteps = 8
	for range maxSteps {
		relation, err := findStream(w.session, w.options.Schema, g.name)
		if err != nil {
			return nil, err
		}
		declare := w.nextDeclaration(ctx, relation, g)
		switch {
		case declare == nil:
			return relation, nil
		case !w.declaring:
			// Look again, since the write that had the lock may have done the job.
			w.store.declaring.Lock()
			w.declaring = true
		default:
			if err := declare(); sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
				return nil, sqlerr.From(err).WithHint("%q needs a new stream, column or period. Have an admin declare it.", g.name)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "could not declare a stream for %q", g.name)
}

// nextDeclaration returns a step that the stream needs before it can take the group, or nil.
func (w *writing) nextDeclaration(ctx context.Context, relation *catalog.Relation, g *group) func() error {
	if relation == nil {
		return func() error {
			return intake.Exec(ctx, w.session, g.createStatement(w.options.Schema, w.options.Period))
		}
	}
	l := newLayout(relation)
	if missing := l.missingColumns(g); len(missing) > 0 {
		return func() error { return intake.AddColumns(ctx, w.session, relation, missing) }
	}
	if w.options.Period != "" && l.isOpen() && relation.Stream.Period == 0 {
		name := ast.Name{Schema: relation.Schema, Name: relation.Name}.SQL()
		return func() error {
			return intake.Exec(ctx, w.session, "ALTER STREAM "+name+" SET (period = "+ast.QuoteString(w.options.Period)+")")
		}
	}
	return nil
}
