package sqlplan

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Portal is a statement with its parameters, ready to run or partly run. A cursor is one too.
type Portal struct {
	// Text is the query text that its errors' offsets refer to.
	Text string
	// Columns is nil if it returns no rows.
	Columns []Column
	// Formats are the result format codes given to Bind.
	Formats []int16

	statement  *parsed
	params     []types.Value
	paramTypes []types.Type
	// simple is whether it comes from Query, and so has not been described.
	simple  bool
	number  int
	created time.Time

	// execution is nil until it starts, and rows until only some of its rows are wanted.
	execution *execution
	result    Result
	rows      *rowSource
	done      bool

	hold, scroll bool
}

// Query runs the statements of text, as the simple protocol does: in one implicit
// transaction unless they say otherwise, committed before the last Complete.
func (s *Session) Query(ctx context.Context, text string, client Client) (err error) {
	defer s.settle(&err)
	s.CloseStatement("")
	s.ClosePortal("")
	statements, release, err := s.parse(text)
	defer func() { release() }()
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		statements = []*parsed{{}}
	}
	if len(statements) > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		s.cancelText.Store(&cancel)
		defer cancel()
		defer s.cancelText.Store(nil)
	}
	for several := len(statements) > 1; len(statements) > 0; {
		portal := &Portal{Text: text, statement: statements[0], simple: true}
		s.begin().several, statements = several, statements[1:]
		wasMySQL := s.settings.Current().MySQL
		if _, err := s.run(ctx, portal, 0, len(statements) == 0, client); err != nil {
			return err
		}
		if len(statements) > 0 && s.settings.Current().MySQL != wasMySQL {
			// The rest means what the new dialect says. Blanks keep its places in the text.
			next := statements[0].syntax.Offset()
			release()
			if statements, release, err = s.parse(strings.Repeat(" ", next) + text[next:]); err != nil {
				return err
			}
			if len(statements) == 0 {
				statements = []*parsed{{}}
			}
		}
	}
	return nil
}

// Bind makes a portal from a statement and a value for each of its Params. The
// portal keeps both slices, and lasts until the transaction ends.
func (s *Session) Bind(name string, statement *Statement, params []types.Value, formats []int16) (_ *Portal, err error) {
	defer s.settle(&err)
	if err := s.checkUsable(statement.syntax); err != nil {
		return nil, err
	}
	if len(params) != len(statement.Params) {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "%d parameters were given, but the statement requires %d", len(params), len(statement.Params))
	}
	portal := &Portal{Text: statement.Text, Columns: statement.Columns, Formats: formats,
		statement: statement.parsed, params: params, paramTypes: statement.Params}
	if fetch, ok := statement.syntax.(*ast.Fetch); ok && !fetch.Move && s.portals[fetch.Cursor] != nil {
		portal.Columns = s.portals[fetch.Cursor].Columns
	}
	if err := s.revalidate(statement); err != nil {
		return nil, err
	}
	return portal, s.addPortal(name, portal)
}

func (s *Session) addPortal(name string, portal *Portal) error {
	if name == "" {
		s.ClosePortal(name)
	} else if s.portals[name] != nil {
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", name)
	}
	s.begin()
	s.portalCount++
	portal.number, portal.created = s.portalCount, time.Now()
	s.portals[name] = portal
	return nil
}

// Portal returns a portal or cursor.
func (s *Session) Portal(name string) (_ *Portal, err error) {
	defer s.settle(&err)
	if portal := s.portals[name]; portal != nil {
		return portal, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "portal %q does not exist", name)
}

// ClosePortal closes a portal, if it exists.
func (s *Session) ClosePortal(name string) {
	if portal := s.portals[name]; portal != nil {
		delete(s.portals, name)
		portal.finish()
	}
}

func (s *Session) closePortals(chosen func(*Portal) bool) {
	for name, portal := range s.portals {
		if chosen(portal) {
			s.ClosePortal(name)
		}
	}
}

// finish lets go of all that the portal holds.
func (p *Portal) finish() {
	if p.done = true; p.execution == nil {
		return
	}
	if p.rows != nil {
		p.execution.cancel(nil)
		p.rows.stop()
		p.rows = nil
	}
	p.execution.close()
}

// Execute runs a portal. If limit is positive it stops after that many rows, does
// not call Complete, and reports that the portal is suspended.
func (s *Session) Execute(ctx context.Context, portal *Portal, limit int64, client Client) (suspended bool, err error) {
	defer s.settle(&err)
	return s.run(ctx, portal, limit, false, client)
}

// ExecuteLast is Execute when Sync is known to come next. It commits an implicit
// transaction before Complete, and so can try again after a concurrent update.
func (s *Session) ExecuteLast(ctx context.Context, portal *Portal, limit int64, client Client) (suspended bool, err error) {
	defer s.settle(&err)
	return s.run(ctx, portal, limit, true, client)
}

// Sync commits the implicit transaction that Prepare, Bind and Execute opened.
func (s *Session) Sync(ctx context.Context) (err error) {
	defer s.settle(&err)
	return s.commitImplicit(ctx)
}

func (s *Session) commitImplicit(ctx context.Context) error {
	if s.Status() != Idle {
		return nil
	}
	return s.commit(ctx)
}

// run is Execute. Last says that an implicit transaction ends with this statement.
func (s *Session) run(ctx context.Context, p *Portal, limit int64, last bool, client Client) (suspended bool, err error) {
	if err := s.checkUsable(p.statement.syntax); err != nil {
		return false, err
	}
	if p.done && p.result.Rows == nil && p.statement.syntax != nil {
		return false, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal cannot be run again")
	}
	var count int64
	if !p.done {
		if count, suspended, err = s.advance(ctx, p, limit, last, client); err != nil || suspended {
			return suspended, err
		}
	}
	if last {
		if err := s.commitImplicit(ctx); err != nil {
			return false, err
		}
	}
	s.deliverNotices()
	if p.result.Counted {
		return false, client.Complete(p.result.Tag + " " + strconv.FormatInt(count, 10))
	}
	return false, client.Complete(p.result.Tag)
}

// advance starts the portal if need be, and sends up to limit of its rows.
func (s *Session) advance(ctx context.Context, p *Portal, limit int64, last bool, client Client) (count int64, suspended bool, err error) {
	fresh := p.execution == nil
	if fresh {
		p.execution = s.newExecution()
	}
	s.noteActive(p.Text)
	defer p.execution.watch(ctx)()
	defer func() {
		if !p.result.Endless {
			s.noteRan()
		}
		if !suspended {
			p.finish()
		}
	}()
	if fresh {
		if err := s.start(p, last, client); err != nil {
			return 0, false, err
		}
	} else if err := p.execution.reauthorize(); err != nil {
		return 0, false, err
	}
	if p.result.Rows == nil {
		return 0, false, nil
	}
	if p.result.Endless {
		if err := cmp.Or(p.execution.park(), flush(client)); err != nil {
			return 0, false, err
		}
	}
	send := func(batch *vector.Batch) error {
		count += int64(batch.Len)
		s.deliverNotices()
		err := p.execution.whileSending(func() error { return client.Rows(batch) })
		if err == nil && p.result.Endless {
			return flush(client)
		}
		return err
	}
	if fresh && (limit <= 0 || p.result.copyFormat != nil) {
		err = p.result.Rows(send)
		return count, false, err
	}
	if _, fetches := p.statement.syntax.(*ast.Fetch); fetches {
		// Its cursor may move on, or close, while it is suspended.
		if err := p.materialize(ctx); err != nil {
			return 0, false, err
		}
	}
	if limit <= 0 {
		limit = allRows
	}
	exhausted, err := p.source().take(limit, send)
	if err == nil && !exhausted {
		err = p.execution.park()
	}
	return count, err == nil && !exhausted, err
}

// start runs the statement as far as its first row, and announces the rows.
func (s *Session) start(p *Portal, last bool, client Client) (err error) {
	if p.result, err = p.execution.runRetrying(p, last, client); err != nil {
		return err
	}
	s.deliverNotices()
	switch {
	case p.result.copyFormat != nil:
		return client.CopyOut(p.result.Columns, *p.result.copyFormat)
	case p.simple && p.result.Columns != nil:
		return client.Columns(p.result.Columns)
	}
	return nil
}
