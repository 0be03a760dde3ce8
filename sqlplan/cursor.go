package sqlplan

import (
	"context"
	"errors"
	"iter"
	"math"
	"strconv"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

const allRows = math.MaxInt64

var errAbandoned = errors.New("the portal was closed")

// rowSource takes a result's rows a few at a time, with the query paused in between.
type rowSource struct {
	next    func() (*vector.Batch, bool)
	stop    func()
	endless bool
	// err is the query's, once it has ended.
	err error
	// The rows from at onwards of batch come next. If whole, no more follow them.
	batch *vector.Batch
	at    int
	whole bool
	// position is the number of the last row taken; one more once the end has been passed.
	position int64
}

func (p *Portal) source() *rowSource {
	if p.rows == nil {
		r := &rowSource{endless: p.result.Endless, batch: &vector.Batch{}}
		r.next, r.stop = iter.Pull(func(yield func(*vector.Batch) bool) {
			r.err = p.result.Rows(func(batch *vector.Batch) error {
				if !yield(batch) {
					return errAbandoned
				}
				return nil
			})
		})
		p.rows = r
	}
	return p.rows
}

// take gives sink the next count rows, and reports whether there were fewer.
func (r *rowSource) take(count int64, sink func(*vector.Batch) error) (exhausted bool, err error) {
	for wanted := count; count > 0; {
		if r.at == r.batch.Len {
			if r.endless && count < wanted {
				break
			}
			batch, more := r.next()
			if !more {
				return true, r.err
			}
			r.batch, r.at = batch, 0
		}
		n := int(min(count, int64(r.batch.Len-r.at)))
		r.at, r.position, count = r.at+n, r.position+int64(n), count-int64(n)
		if err := r.batch.EachPart(r.at-n, r.at, sink); err != nil {
			return false, err
		}
	}
	return false, nil
}

// materialize runs the query to its end and keeps the rows not yet taken, so that the portal needs its snapshot no more.
func (p *Portal) materialize(ctx context.Context) error {
	if p.done || p.source().whole {
		return nil
	}
	defer p.execution.follow(ctx)()
	if err := p.execution.park(); err != nil {
		return err
	}
	r, position := p.rows, p.rows.position
	buffer := newRowBuffer(p.Columns, p.execution.newQuery())
	if _, err := r.take(allRows, buffer.add); err != nil {
		return err
	}
	r.batch, r.at, r.whole, r.position = buffer.rows, 0, true, position
	p.execution.release()
	return nil
}

func (x *execution) runDeclare(declare *ast.DeclareCursor) (err error) {
	s := x.session
	if !declare.Hold && !x.txn.inBlock() {
		return needsBlock("DECLARE CURSOR")
	}
	cursor := &Portal{Text: declare.Text, statement: &parsed{syntax: declare.Query}, execution: s.newExecution(), hold: declare.Hold, scroll: declare.Scroll}
	defer func() {
		if err != nil {
			cursor.finish()
		}
	}()
	defer cursor.execution.follow(x.env.Context)()
	cursor.execution.params, cursor.execution.paramTypes = x.params, x.paramTypes
	if err := cursor.execution.start(x, func() (err error) {
		cursor.result, err = cursor.execution.dispatch(cursor.statement, nil)
		return err
	}); err != nil {
		return err
	}
	if cursor.result.Endless && (declare.Hold || declare.Scroll) {
		return sqlerr.Unsupported("WITH HOLD or SCROLL on a subscription")
	}
	if !cursor.result.Endless {
		cursor.execution.Snapshot().Pin()
	}
	// A cancel may have left some of it unpinned.
	if err := cursor.execution.interrupted(); err != nil {
		return err
	}
	cursor.Columns = make([]Column, len(cursor.result.Columns))
	for i, column := range cursor.result.Columns {
		column.Binary = declare.Binary
		cursor.Columns[i] = column
	}
	if declare.Scroll {
		if err := cursor.materialize(x.env.Context); err != nil {
			return err
		}
	}
	return s.addPortal(declare.Name, cursor)
}

// start runs the first part of a cursor's execution, as a part of the statement that opens it.
func (x *execution) start(opener *execution, run func() error) error {
	defer x.follow(opener.env.Context)()
	if err := x.park(); err != nil {
		return err
	}
	return run()
}

func (s *Session) cursor(name string) (*Portal, error) {
	if cursor := s.portals[name]; cursor != nil {
		return cursor, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "cursor %q does not exist", name)
}

func (x *execution) runClose(name string) (string, error) {
	x.session.spare(x)
	if name == "" {
		x.session.closePortals(func(*Portal) bool { return true })
		return "CLOSE CURSOR ALL", nil
	}
	_, err := x.session.cursor(name)
	x.session.ClosePortal(name)
	return "CLOSE CURSOR", err
}

func (x *execution) runFetch(fetch *ast.Fetch) (Result, error) {
	cursor, err := x.session.cursor(fetch.Cursor)
	if err != nil {
		return Result{}, err
	}
	if _, nested := cursor.statement.syntax.(*ast.Fetch); nested || cursor.Columns == nil {
		return Result{}, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q cannot be fetched from", fetch.Cursor)
	}
	if cursor.execution == nil {
		// Bind made it, and nothing has run it yet.
		cursor.execution = x.session.newExecution()
		err := cursor.execution.start(x, func() (err error) {
			cursor.result, err = cursor.execution.runRetrying(cursor, false, nil)
			return err
		})
		if err != nil {
			x.session.ClosePortal(fetch.Cursor)
			return Result{}, err
		}
	}
	if err := cursor.execution.reauthorize(); err != nil {
		return Result{}, err
	}
	source := cursor.source()
	if count, _ := steps(fetch, source.position); !cursor.scroll && (count < 0 || count == 0 && source.position > 0) {
		return Result{}, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cursor can only scan forward").
			WithHint("Declare it with SCROLL option to enable backward scan.")
	}
	rows := func(sink func(*vector.Batch) error) error {
		switch {
		case cursor.done:
			return nil
		case cursor.scroll:
			return source.scroll(fetch, sink)
		case !source.whole:
			defer cursor.execution.follow(x.env.Context)()
		}
		return source.forward(fetch, sink)
	}
	if !fetch.Move {
		return Result{Tag: "FETCH", Counted: true, Columns: cursor.Columns, Rows: rows}, nil
	}
	moved := 0
	err = rows(func(batch *vector.Batch) error { moved += batch.Len; return nil })
	return Result{Tag: "MOVE " + strconv.Itoa(moved)}, err
}

// steps turns a FETCH into a number of rows to go forward, negative for back, and whether only the last is wanted.
func steps(fetch *ast.Fetch, position int64) (count int64, onlyLast bool) {
	switch fetch.Direction {
	case ast.FetchBackward:
		return -fetch.Count, fetch.Count == 0
	case ast.FetchAbsolute:
		return fetch.Count - position, true
	}
	return fetch.Count, fetch.Direction == ast.FetchRelative || fetch.Count == 0
}

func (r *rowSource) forward(fetch *ast.Fetch, sink func(*vector.Batch) error) error {
	count, onlyLast := steps(fetch, r.position)
	if onlyLast && count > 0 {
		for target := r.position + count - 1; r.position < target; {
			if exhausted, err := r.take(target-r.position, func(*vector.Batch) error { return nil }); exhausted || err != nil {
				return err
			}
		}
		count = 1
	}
	_, err := r.take(count, sink)
	return err
}

// scroll is forward for a cursor that holds all its rows, numbered from 1.
func (r *rowSource) scroll(fetch *ast.Fetch, sink func(*vector.Batch) error) error {
	end := int64(r.batch.Len) + 1
	count, onlyLast := steps(fetch, r.position)
	if fetch.Direction == ast.FetchAbsolute && fetch.Count < 0 {
		count = end + max(fetch.Count, -end) - r.position
	}
	from := r.position
	r.position += max(-from, min(count, end-from))
	r.at = int(min(r.position, end-1))
	switch {
	case onlyLast && (r.position == 0 || r.position == end):
		return nil
	case onlyLast:
		return r.batch.EachPart(r.at-1, r.at, sink)
	case count > 0:
		return r.batch.EachPart(int(from), r.at, sink)
	}
	for row := from - 1; row >= max(r.position, 1); row-- {
		if err := r.batch.EachPart(int(row)-1, int(row), sink); err != nil {
			return err
		}
	}
	return nil
}
