package points

import (
	"context"
	"slices"
	"sync"

	"lacuna/ingest/intake"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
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
	w := writing{store: s, session: session, batch: batch, options: options, rows: &batch.rows}
	w.onReject = w.noteReject
	defer func() {
		if w.declaring {
			s.declaring.Unlock()
		}
	}()
	// A write that stops at its first bad point must know which that is.
	defers := options.IgnoreErrors
	err := intake.Transact(ctx, session, func() error {
		if w.result = batch.unread; defers {
			session.Defer(w.result.Add)
			defers = false
		}
		if err := w.tryGroups(ctx, batch.groups); err != nil {
			return err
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
	rows      *intake.Rows

	// The rest is about the group in hand.
	preparation
	maker  rowMaker
	losses []point
	// name, points and pass are those of the load in hand, and clashes lists the points that it found to clash.
	name    string
	points  []point
	pass    pass
	clashes []int64
	// onReject is noteReject.
	onReject func(sqlplan.Reject)
}

// tryGroups keeps a measurement that cannot be stored at all from failing the others. That is rare, so
// they share one savepoint, and those before such a measurement are written a second time.
func (w *writing) tryGroups(ctx context.Context, groups []*group) error {
	for len(groups) > 0 {
		before, rest := w.result, groups
		fault, err := intake.Try(w.session, func() error { return w.writeGroups(ctx, &rest) })
		if fault == nil {
			return err
		} else if len(rest) == 0 {
			return fault
		}
		w.result = before
		if err := w.tryGroups(ctx, groups[:len(groups)-len(rest)]); err != nil {
			return err
		}
		for _, p := range rest[0].points {
			w.result.Reject(w.batch.rejectOf(rest[0].name, p, sqlplan.Reject{Value: rest[0].name, Cause: fault}))
		}
		groups = rest[1:]
	}
	return nil
}

// writeGroups takes each group off the list once it is written. They are one statement, until one needs a declaration.
func (w *writing) writeGroups(ctx context.Context, groups *[]*group) error {
	for w.preparation = (preparation{}); ; {
		var step func() error
		err := w.session.LoadMany(ctx, func(l *sqlplan.Loading) (err error) {
			for ; len(*groups) > 0; *groups, w.preparation = (*groups)[1:], (preparation{}) {
				var ready bool
				if ready, step, err = w.prepare(ctx, l, (*groups)[0]); ready {
					err = w.writeGroup(l, (*groups)[0])
				}
				if err != nil || step != nil {
					break
				}
			}
			return err
		})
		if err != nil || step == nil {
			return err
		}
		if err := step(); err != nil {
			return explain(err, (*groups)[0])
		}
	}
}

func (w *writing) writeGroup(l *sqlplan.Loading, g *group) error {
	w.name, w.losses, w.clashes = g.name, slices.Clip(g.losses), nil
	first := asAsked
	if w.options.Careful && w.maker.mergeHazard() {
		first = findClashes
	}
	err := w.load(l, g.points, first)
	if err == nil && len(w.clashes) > 0 {
		slices.Sort(w.clashes)
		l.Refresh()
		err = w.load(l, lists.Map(w.clashes, func(i int64) point { return g.points[i] }), mergeClashes)
	}
	if err == nil && len(w.losses) > 0 {
		err = w.markLosses(l)
	}
	return err
}

func (w *writing) reject(p *point, reject sqlplan.Reject) {
	if w.result.Reject(w.batch.rejectOf(w.name, *p, reject)); w.options.MarksLosses {
		w.losses = append(w.losses, *p)
	}
}

func (w *writing) markLosses(l *sqlplan.Loading) error {
	_, err := w.rows.Load(l, w.maker.relation, w.options.LoadOptions, func() error {
		for _, p := range w.losses {
			w.maker.place(&p)
			// Tags that fit no channel have none to doubt.
			if p.fields = nil; w.maker.fill(&p, w.rows, false) == nil {
				if err := w.rows.MarkLost(w.maker.row); err != nil {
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

func (w *writing) noteReject(reject sqlplan.Reject) {
	if w.pass == findClashes && reject.Cause.Code == sqlerr.UniqueViolation {
		w.clashes = append(w.clashes, reject.Line)
	} else {
		w.reject(&w.points[reject.Line], reject)
	}
}

func (w *writing) load(l *sqlplan.Loading, points []point, pass pass) error {
	options, maker := w.options.LoadOptions, &w.maker
	if options.IgnoreErrors = true; pass == findClashes {
		options.OnConflict = sqlplan.ConflictError
	}
	w.points, w.pass = points, pass
	counts, err := w.rows.Load(l, maker.relation, options, func() error {
		w.rows.OnReject(w.onReject)
		for i := range points {
			p := &points[i]
			reject := maker.fill(p, w.rows, pass == mergeClashes)
			if reject == nil && pass == mergeClashes {
				stored, err := w.rows.StoredReading(maker.relation, maker.row)
				if err != nil {
					return err
				}
				reject = maker.checkMerge(p, maker.row, stored)
			}
			if reject != nil {
				w.reject(p, *reject)
			} else if err := w.rows.Add(maker.row, int64(i)); err != nil {
				return err
			}
		}
		return nil
	})
	w.result.Add(counts)
	return err
}
