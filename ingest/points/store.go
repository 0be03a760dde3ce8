package points

import (
	"context"
	"slices"
	"sync"

	"lacuna/ingest/intake"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// Options say where and how points are stored.
type Options struct {
	// LoadOptions apply to every stream. Their Schema, Relation and Columns are not used.
	sqlplan.LoadOptions
	// Careful lets ConflictMerge change a stored value only for a point that is surely of the same instant.
	Careful bool
	// Database is the one that the sender names, or empty. With OwnSchema, all its streams are in a schema of that name.
	Database  string
	OwnSchema bool
	// Period, if set, is given to the open streams that have none.
	Period string
	// MarksLosses is whether the sender reports only changes, and the batch tells of all that may be lost.
	MarksLosses bool
}

// Store writes points, and declares the streams and columns that they need. Its zero value is ready.
type Store struct {
	// declaring is held from a write's first declaration to its end. Senders start
	// in parallel with the same new streams, and would undo each other's work.
	declaring sync.Mutex
}

// Write stores a batch in one transaction, its declarations included.
func (s *Store) Write(ctx context.Context, session *sqlplan.Session, batch *Batch, options Options) (intake.Result, error) {
	if err := checkText(options.Database); err != nil {
		return intake.Result{}, err
	}
	w := writing{store: s, session: session, batch: batch, options: options}
	defer func() {
		if w.declaring {
			s.declaring.Unlock()
		}
	}()
	err := intake.Transact(ctx, session, func() error {
		w.result = batch.unread
		for _, g := range batch.groups {
			if err := w.tryGroup(ctx, g); err != nil {
				return err
			}
		}
		if w.result.Rejected == 0 || options.IgnoreErrors {
			return nil
		}
		first := w.result.Rejects[0]
		err := *first.Cause
		err.Where = first.Place()
		return &err
	})
	return w.result, err
}

type writing struct {
	store     *Store
	session   *sqlplan.Session
	batch     *Batch
	options   Options
	declaring bool
	result    intake.Result
	// losses are those of the group that is being written.
	losses []point
}

// tryGroup keeps a measurement that cannot be stored at all from failing the others.
func (w *writing) tryGroup(ctx context.Context, g *group) error {
	before := w.result
	fault, err := intake.Try(w.session, func() error { return w.writeGroup(ctx, g) })
	if fault != nil {
		w.result = before
		for _, p := range g.points {
			w.result.Reject(w.batch.rejectOf(g.name, p, sqlplan.Reject{Value: g.name, Cause: fault}))
		}
	}
	return err
}

func (w *writing) writeGroup(ctx context.Context, g *group) error {
	relation, undeclared, err := w.prepareStream(ctx, g)
	if relation == nil {
		return err
	}
	maker, first := newRowMaker(newLayout(relation), g, undeclared), asAsked
	if w.losses = slices.Clip(g.losses); w.options.Careful && maker.mergeHazard() {
		first = findClashes
	}
	clashing, err := w.load(ctx, g.name, g.points, maker, first)
	if err == nil && len(clashing) > 0 {
		_, err = w.load(ctx, g.name, clashing, maker, mergeClashes)
	}
	if err == nil && len(w.losses) > 0 {
		err = w.markLosses(ctx, maker)
	}
	return err
}

func (w *writing) reject(name string, p point, reject sqlplan.Reject) {
	if w.result.Reject(w.batch.rejectOf(name, p, reject)); w.options.MarksLosses {
		w.losses = append(w.losses, p)
	}
}

func (w *writing) markLosses(ctx context.Context, maker *rowMaker) error {
	_, err := intake.Load(ctx, w.session, maker.relation, w.options.LoadOptions, func(rows *intake.Rows) error {
		row := make([]types.Value, len(maker.relation.Columns))
		for _, p := range w.losses {
			// Tags that fit no channel have none to doubt.
			if p.fields = nil; maker.fill(row, p, rows, false) == nil {
				if err := rows.MarkLost(row); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return err
}

// pass is what a load does with a point whose identity is stored with other values.
type pass uint8

// A careful merge takes two passes, so that only the few points that clash are looked at twice.
const (
	asAsked pass = iota
	findClashes
	mergeClashes
)

func (w *writing) load(ctx context.Context, name string, points []point, maker *rowMaker, pass pass) (clashing []point, err error) {
	options := w.options.LoadOptions
	if options.IgnoreErrors = true; pass == findClashes {
		options.OnConflict = sqlplan.ConflictError
	}
	var clashes []int64
	counts, err := intake.Load(ctx, w.session, maker.relation, options, func(rows *intake.Rows) error {
		rows.OnReject(func(reject sqlplan.Reject) {
			if pass == findClashes && reject.Cause.Code == sqlerr.UniqueViolation {
				clashes = append(clashes, reject.Line)
			} else {
				w.reject(name, points[reject.Line], reject)
			}
		})
		row := make([]types.Value, len(maker.relation.Columns))
		for i, p := range points {
			reject := maker.fill(row, p, rows, pass == mergeClashes)
			if reject == nil && pass == mergeClashes {
				stored, err := rows.StoredReading(maker.relation, row)
				if err != nil {
					return err
				}
				reject = maker.checkMerge(p, row, stored)
			}
			if reject != nil {
				w.reject(name, p, *reject)
			} else if err := rows.Add(row, int64(i)); err != nil {
				return err
			}
		}
		return nil
	})
	w.result.Add(counts)
	slices.Sort(clashes)
	for _, i := range clashes {
		clashing = append(clashing, points[i])
	}
	return clashing, err
}
