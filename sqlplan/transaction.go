package sqlplan

import (
	"context"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/dump"
	"lacuna/sqlplan/internal/settings"
	"lacuna/sqlplan/internal/write"
)

// transaction is a transaction block, or the implicit transaction around statements outside one.
type transaction struct {
	store            archive.Txn
	started          time.Time
	explicit, failed bool
	// several is whether it is implicit and spans the statements of one query text.
	several bool
	// queried and wrote are whether a statement has read, and whether one has written.
	queried, wrote bool
	// caughtUp is whether its statements need not catch up with other nodes.
	caughtUp bool
	// pinned is the one snapshot of an isolation level above READ COMMITTED.
	pinned archive.Snapshot
	// settings and portals are as they were at the start.
	settings   settings.State
	portals    int
	savepoints []savepoint
	// undo reverses, last first, what the archive does not roll back.
	undo  []func() error
	known ddl.Known
	// parents are to be locked just before the commit.
	parents []write.Parents
	// portable is nil until pg_dump needs it, and portableOf is the version of the catalog that it was made from.
	portable   *dump.Portable
	portableOf uint64
}

type savepoint struct {
	name                 string
	store                archive.Savepoint
	settings             settings.State
	portals, undo, locks int
}

// begin returns the open transaction, which is an implicit one if there was none.
func (s *Session) begin() *transaction {
	if s.txn == nil {
		s.blind = false
		s.txn = &transaction{store: s.engine.archive.Begin(), started: time.Now(), settings: s.settings.Save(), portals: s.portalCount}
	}
	return s.txn
}

// commit ends the open transaction, if there is one. If it fails, all is rolled back.
func (s *Session) commit(ctx context.Context) error {
	if s.txn == nil {
		return nil
	}
	err := s.prepareCommit(ctx)
	if err == nil {
		if s.txn.wrote && s.engine.options.Owners != nil {
			x := s.newExecution()
			defer x.close()
			defer x.watchAside(ctx)()
			ctx = x.env.Context
		}
		err = s.txn.store.Commit(ctx)
	}
	if err != nil {
		s.rollback()
		return err
	}
	s.settings.Commit()
	s.end()
	return nil
}

func (s *Session) prepareCommit(ctx context.Context) error {
	for _, portal := range s.portals {
		if portal.hold {
			if err := portal.materialize(ctx); err != nil {
				return err
			}
		}
	}
	s.closePortals(func(p *Portal) bool { return !p.hold })
	if err := s.lockParents(ctx); err != nil {
		return err
	}
	if !s.usedTemp || !s.txn.wrote {
		return nil
	}
	x := s.newExecution()
	defer x.close()
	x.quiet = true
	return ddl.BeforeCommit(x, s.tempSchema)
}

func (s *Session) lockParents(ctx context.Context) (err error) {
	if s.txn.parents == nil {
		return nil
	}
	x := s.newExecution()
	defer x.close()
	defer x.watchAside(ctx)()
	for i := 0; i < len(s.txn.parents) && err == nil; i++ {
		err = x.locks.Share(s.txn.parents[i])
	}
	return err
}

func (s *Session) rollback() {
	if t := s.txn; t != nil {
		s.closePortals(func(p *Portal) bool { return p.number > t.portals })
		s.undoTo(0)
		t.store.Rollback()
		s.settings.Restore(t.settings)
		s.end()
	}
}

func (s *Session) end() {
	if s.txn.pinned != nil {
		s.txn.pinned.Release()
	}
	s.locks.ReleaseTo(0)
	s.txn = nil
}

// fail leaves a block only the way back to a savepoint, so others need not wait for what it has locked since the last.
func (s *Session) fail() {
	kept := 0
	if count := len(s.txn.savepoints); count > 0 {
		kept = s.txn.savepoints[count-1].locks
	}
	s.txn.failed = true
	s.locks.ReleaseTo(kept)
}

func (s *Session) undoTo(count int) {
	for _, undo := range slices.Backward(s.txn.undo[count:]) {
		if err := undo(); err != nil {
			s.warn(sqlerr.Warning, "a sequence could not be put back: %s", err)
		}
	}
	s.txn.undo = s.txn.undo[:count]
}

func (s *Session) mark(name string) savepoint {
	return savepoint{name, s.txn.store.Savepoint(), s.settings.Save(), s.portalCount, len(s.txn.undo), s.locks.Mark()}
}

func (s *Session) returnTo(point savepoint) {
	s.closePortals(func(p *Portal) bool { return p.number > point.portals })
	s.undoTo(point.undo)
	s.txn.store.RollbackTo(point.store)
	s.locks.ReleaseTo(point.locks)
	s.settings.Restore(point.settings)
}

// checkUsable refuses, in a failed transaction, any statement but those that get out of it.
func (s *Session) checkUsable(statement ast.Statement) error {
	switch statement.(type) {
	case nil, *ast.Commit, *ast.Rollback, *ast.RollbackTo:
		return nil
	}
	if s.Status() == Failed {
		return sqlerr.New(sqlerr.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	}
	return nil
}

func needsBlock(command string) *sqlerr.Error {
	return sqlerr.New(sqlerr.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

func (t *transaction) inBlock() bool { return t.explicit || t.several }

func (t *transaction) refuseInBlock(command string) error {
	if t.inBlock() {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "%s cannot run inside a transaction block", command)
	}
	return nil
}

func (s *Session) runBegin(statement *ast.Begin) (string, error) {
	if s.txn.explicit {
		s.warn(sqlerr.ActiveSQLTransaction, "there is already a transaction in progress")
	}
	if err := s.setModes("transaction_", statement.Modes); err != nil {
		return "", err
	}
	s.txn.explicit = true
	if statement.Start {
		return "START TRANSACTION", nil
	}
	return "BEGIN", nil
}

func (s *Session) setModes(prefix string, modes ast.TransactionModes) error {
	for _, mode := range []Setting{{"isolation", modes.Isolation}, {"read_only", modes.ReadOnly}, {"deferrable", modes.Deferrable}} {
		if mode.Value == "" {
			continue
		}
		if err := s.set(prefix+mode.Name, mode.Value, false); err != nil {
			return err
		}
	}
	return nil
}

// runEnd is COMMIT or ROLLBACK, by its tag.
func (s *Session) runEnd(ctx context.Context, tag string, chain bool) (string, error) {
	switch {
	case !s.txn.explicit && chain:
		return "", needsBlock(tag + " AND CHAIN")
	case !s.txn.explicit:
		s.warn(sqlerr.NoActiveSQLTransaction, "there is no transaction in progress")
	case s.txn.failed:
		tag = "ROLLBACK"
	}
	values := s.settings.Current()
	if tag == "ROLLBACK" {
		s.rollback()
	} else if err := s.commit(ctx); err != nil {
		return "", err
	}
	if !chain {
		return tag, nil
	}
	var modes ast.TransactionModes
	modes.Isolation, _ = values.Get("transaction_isolation")
	modes.ReadOnly, _ = values.Get("transaction_read_only")
	modes.Deferrable, _ = values.Get("transaction_deferrable")
	s.begin().explicit = true
	return tag, s.setModes("transaction_", modes)
}

func (s *Session) runSavepoint(name string) error {
	if !s.txn.explicit {
		return needsBlock("SAVEPOINT")
	}
	s.txn.savepoints = append(s.txn.savepoints, s.mark(name))
	return nil
}

func (t *transaction) findSavepoint(command, name string) (int, error) {
	if !t.explicit {
		return 0, needsBlock(command)
	}
	for i, point := range slices.Backward(t.savepoints) {
		if point.name == name {
			return i, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidSavepointSpecification, "savepoint %q does not exist", name)
}

func (s *Session) runRelease(name string) error {
	i, err := s.txn.findSavepoint("RELEASE SAVEPOINT", name)
	if err == nil {
		s.txn.store.ReleaseSavepoint(s.txn.savepoints[i].store)
		s.txn.savepoints = s.txn.savepoints[:i]
	}
	return err
}

func (s *Session) runRollbackTo(name string) error {
	i, err := s.txn.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err == nil {
		s.returnTo(s.txn.savepoints[i])
		s.txn.savepoints, s.txn.failed = s.txn.savepoints[:i+1], false
	}
	return err
}
