package sqlplan

import (
	"context"

	"lacuna/internal/ast"
)

// catchUp lets a statement on a cluster's node see all that any node has acknowledged. It must
// come before the statement's first snapshot.
func (x *execution) catchUp(statement ast.Statement) error {
	switch statement.(type) {
	case nil, *ast.Begin, *ast.Commit, *ast.Rollback, *ast.Savepoint, *ast.Release, *ast.RollbackTo,
		*ast.SetTransaction, *ast.Set, *ast.Reset, *ast.Show, *ast.Fetch, *ast.Close, *ast.Deallocate:
		return nil
	}
	if t := x.session.txn; t != nil && t.caughtUp {
		return nil
	}
	return x.session.engine.archive.Sync(x.env.Context)
}

// CaughtUp says that the archive has been synced since the request came that the next Transact serves.
func (s *Session) CaughtUp() { s.caughtUp = true }

// catchUpOnce stands for the catchUp of each of the open transaction's statements.
func (s *Session) catchUpOnce(ctx context.Context) error {
	if s.txn.caughtUp = true; s.caughtUp || s.engine.options.Owners == nil {
		s.caughtUp = false
		return nil
	}
	x := s.newExecution()
	defer x.close()
	defer x.watchAside(ctx)()
	return s.engine.archive.Sync(x.env.Context)
}
