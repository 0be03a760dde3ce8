package sqlplan

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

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

// MaySpanPartitions is lacuna.span_partitions for the open transaction. It suits a sender that
// will send its whole batch again after any failure.
func (s *Session) MaySpanPartitions() { s.begin().maySpan = true }

// checkAtomic refuses a transaction block, or a statement with writes in its WITH, that a cluster could commit in part.
func (s *Session) checkAtomic() error {
	if t := s.txn; t == nil || !t.explicit && !t.compound || t.maySpan || s.settings.Current().SpanPartitions || t.store.Atomic() {
		return nil
	}
	return sqlerr.Unsupported("in a cluster, a transaction block or a data-modifying WITH that writes to more than one partition").
		WithDetail("Channels are spread over partitions, and the catalog with the tables is one more. Each commits by itself.").
		WithHint("Write outside BEGIN and COMMIT, or SET lacuna.span_partitions = on to accept that a failure may leave some of the writes.")
}
