package sqlplan

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/exec"
)

// Result is what a statement gives. All else that it does is done before there is one.
type Result struct {
	// Tag is the command tag, to which Counted appends the number of rows sent.
	Tag     string
	Counted bool
	// Columns and Rows are nil if there are no rows. Rows is called at most once, and returns sink's error.
	Columns []Column
	Rows    func(sink func(*vector.Batch) error) error
	// Endless rows come as things happen, so FETCH returns those that are there rather than wait for more.
	Endless bool

	copyFormat *CopyFormat
}

// runRetrying runs a statement again, on a new snapshot, for as long as it loses a race with another
// transaction. If it is the only write of an implicit transaction, the commit is part of each attempt.
func (x *execution) runRetrying(p *Portal, last bool, client Client) (Result, error) {
	run := func() (Result, error) {
		x.params, x.paramTypes = p.params, p.paramTypes
		result, err := x.dispatch(p.statement, client)
		if err == nil && !p.simple && result.copyFormat == nil {
			err = checkResultType(p.Columns, result.Columns)
		}
		return result, err
	}
	s, t := x.session, x.txn
	if err := x.catchUp(p.statement.syntax); err != nil {
		return Result{}, err
	}
	if !s.mayRepeat(p.statement.syntax) {
		return run()
	}
	alone := last && !t.explicit && !t.wrote
	locks := s.locks.Mark()
	return x.retry(p.statement.syntax, alone && locks == 0, func() (Result, error) {
		before := s.mark("")
		defer t.store.ReleaseSavepoint(before.store)
		result, err := run()
		switch {
		case err != nil:
			before.locks = s.locks.Mark() // they are for the next attempt
			s.returnTo(before)
		case alone && t.wrote:
			if err = t.store.Commit(x.env.Context); err == nil {
				t.undo = nil
				s.locks.ReleaseTo(0)
			}
			s.undoTo(0)
			t.store = s.engine.archive.Begin()
		}
		return result, err
	})
}

// mayRepeat reports whether a statement may write, and needs nothing more from the client to do so.
func (s *Session) mayRepeat(statement ast.Statement) bool {
	if execute, ok := statement.(*ast.Execute); ok && s.statements[execute.Name] != nil {
		statement = s.statements[execute.Name].syntax
	}
	switch statement.(type) {
	case *ast.Insert, *ast.Update, *ast.Delete:
		return true
	}
	return isQueryThatWrites(statement) || ddl.Handles(statement)
}

// dispatch runs a statement once.
func (x *execution) dispatch(statement *parsed, client Client) (Result, error) {
	if err := x.interrupted(); err != nil {
		return Result{}, err
	}
	if statement.syntax == nil {
		return Result{}, nil
	}
	if err := x.checkMayRun(statement.syntax); err != nil {
		return Result{}, err
	}
	switch s := statement.syntax.(type) {
	case *ast.SelectStatement, *ast.Insert, *ast.Update, *ast.Delete:
		p, err := x.planOf(statement)
		if err == nil {
			err = x.checkRepeatable(p.Facts, p.Modify)
		}
		switch {
		case err != nil:
			return Result{}, err
		case p.Modify != nil || p.Writes != nil:
			return x.runWrites(p)
		case p.Locks != nil:
			return x.runLocking(statement)
		}
		return x.runSelect(p), nil
	case *ast.Explain:
		return x.runExplain(s)
	case *ast.Copy:
		return x.runCopy(s, client)
	case *ast.Execute:
		return x.runExecute(s, client)
	case *ast.Call:
		result, err := x.dispatch(&parsed{syntax: s.Select}, client)
		if err == nil {
			err = result.Rows(func(*vector.Batch) error { return nil })
		}
		return Result{Tag: "CALL"}, err
	case *ast.Fetch:
		return x.runFetch(s)
	case *ast.Show:
		return x.runShow(s.Name)
	}
	if extension := x.session.engine.extensionFor(statement.syntax); extension != nil {
		return extension.Run(&Call{x}, statement.syntax)
	}
	tag, err := x.runCommand(statement.syntax)
	return Result{Tag: tag}, err
}

// checkMayRun lets a user who has lost every role and privilege do nothing but end the transaction.
func (x *execution) checkMayRun(statement ast.Statement) error {
	if _, ends := statement.(*ast.Rollback); ends {
		return nil
	}
	return x.session.CheckRole(AnyUser)
}

// runCommand runs a statement that gives only a tag.
func (x *execution) runCommand(statement ast.Statement) (tag string, err error) {
	s := x.session
	switch statement := statement.(type) {
	case *ast.Begin:
		return s.runBegin(statement)
	case *ast.Commit:
		return x.runEnd("COMMIT", statement.Chain)
	case *ast.Rollback:
		return x.runEnd("ROLLBACK", statement.Chain)
	case *ast.Savepoint:
		return "SAVEPOINT", s.runSavepoint(statement.Name)
	case *ast.Release:
		return "RELEASE", s.runRelease(statement.Name)
	case *ast.RollbackTo:
		return "ROLLBACK", s.runRollbackTo(statement.Name)
	case *ast.SetTransaction:
		return "SET", s.runSetTransaction(statement)
	case *ast.Set:
		return "SET", s.runSet(statement)
	case *ast.Reset:
		return "RESET", s.runReset(statement.Name)
	case *ast.Discard:
		return "DISCARD " + statement.What, x.runDiscard(statement.What)
	case *ast.Prepare:
		return "PREPARE", s.runPrepare(statement)
	case *ast.Deallocate:
		return s.runDeallocate(statement.Name)
	case *ast.DeclareCursor:
		return "DECLARE CURSOR", x.runDeclare(statement)
	case *ast.Close:
		return x.runClose(statement.Cursor)
	case *ast.Vacuum:
		return x.runVacuum(statement)
	case *ast.Lock:
		return "LOCK TABLE", x.runLock(statement)
	case *ast.Checkpoint:
		return "CHECKPOINT", x.maintain()
	case *ast.Unlisten:
		// Nothing can be listened to, so this holds already.
		return "UNLISTEN", nil
	}
	if !ddl.Handles(statement) {
		return "", sqlerr.Unsupported("%s", commandOf(statement))
	}
	return x.runDefinition(statement)
}

func (x *execution) runEnd(tag string, chain bool) (string, error) {
	// The transaction's end closes its portals, this statement's among them, and must not cancel itself.
	x.session.spare(x)
	return x.session.runEnd(x.env.Context, tag, chain)
}

// spare takes the portal of an execution off the list, so that closing the others leaves it running.
func (s *Session) spare(x *execution) {
	for name, portal := range s.portals {
		if portal.execution == x {
			delete(s.portals, name)
		}
	}
}

// commandOf names a statement in a refusal.
func commandOf(statement ast.Statement) string {
	switch s := statement.(type) {
	case *ast.CreateContinuousQuery:
		return "CREATE CONTINUOUS QUERY"
	case *ast.CreateRole:
		return "CREATE ROLE"
	case *ast.AlterRole:
		return "ALTER ROLE"
	case *ast.Alter, *ast.Drop, *ast.CreateTableAs:
		return ddl.Tag(s)
	}
	command, _, _ := strings.Cut(statement.Source().Text, " ")
	return strings.ToUpper(command)
}

func (x *execution) runSelect(p *cachedPlan) Result {
	query := x.newQuery()
	return Result{Tag: "SELECT", Counted: true, Columns: p.columns, Rows: func(sink func(*vector.Batch) error) error {
		return query.Run(p.Plan, x.inLocalTime(p, sink))
	}}
}

// inLocalTime gives the instants of a result as the session's clocks show them, where MySQL would. That is no part of the plan, so no label changes.
func (x *execution) inLocalTime(p *cachedPlan, sink func(*vector.Batch) error) func(*vector.Batch) error {
	for c, field := range p.Fields {
		if next := sink; field.Type != p.columns[c].Type {
			sink = func(batch *vector.Batch) error {
				local := vector.New(p.columns[c].Type)
				local.AppendRange(batch.Cols[c], 0, batch.Len)
				for i, instant := range local.Ints {
					if !local.IsNull(i) && instant != catalog.Always && instant != catalog.Forever {
						local.Ints[i] = types.ToLocal(instant, x.style.Location())
					}
				}
				changed := &vector.Batch{Cols: slices.Clone(batch.Cols), Len: batch.Len}
				changed.Cols[c] = local
				return next(changed)
			}
		}
	}
	return sink
}

// rowBuffer holds rows within a query's budget of memory.
type rowBuffer struct {
	rows   *vector.Batch
	memory *exec.Memory
}

func newRowBuffer(columns []Column, query *exec.Query) *rowBuffer {
	return &rowBuffer{vector.NewBatch(ColumnTypes(columns)), query.NewMemory()}
}

func (b *rowBuffer) add(batch *vector.Batch) error {
	b.rows.AppendRange(batch, 0, batch.Len)
	return b.memory.Grow(exec.BatchBytes(batch))
}

// send pays no heed to cancellation: the rows' write may be committed already.
func (b *rowBuffer) send(sink func(*vector.Batch) error) error {
	return b.rows.EachPart(0, b.rows.Len, sink)
}

func (x *execution) runDefinition(statement ast.Statement) (string, error) {
	if err := x.startWriting(AnyUser, ddl.Tag(statement), false); err != nil {
		return "", err
	}
	tag, err := ddl.Run(x, statement)
	x.session.usedTemp = x.session.usedTemp || x.TempSchema() != ""
	return tag, err
}
