package sqlplan

import "lacuna/internal/ast"

// catchUp lets a statement on a cluster's node see all that any node has acknowledged. It must
// come before the statement's first snapshot.
func (x *execution) catchUp(statement ast.Statement) error {
	switch statement.(type) {
	case nil, *ast.Begin, *ast.Commit, *ast.Rollback, *ast.Savepoint, *ast.Release, *ast.RollbackTo,
		*ast.SetTransaction, *ast.Set, *ast.Reset, *ast.Show, *ast.Fetch, *ast.Close, *ast.Deallocate:
		return nil
	}
	return x.session.engine.archive.Sync(x.env.Context)
}
