package sqlplan

import (
	"slices"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
)

// maxAttempts bounds the tries of one statement. It keeps its locks and takes turns, so it is not met by chance.
const maxAttempts = 200

// retry calls attempt, each time on a new snapshot, for as long as it loses a race with another transaction.
// Alone says that it is all that its transaction does, so that it can give up its locks to end a deadlock.
func (x *execution) retry(statement ast.Statement, alone bool, attempt func() (Result, error)) (Result, error) {
	defer x.endTurn()
	for attempts := 1; ; attempts++ {
		result, err := attempt()
		yields := alone && sqlerr.Is(err, sqlerr.DeadlockDetected)
		if !yields && !sqlerr.Is(err, sqlerr.SerializationFailure) || x.values.OneSnapshot || attempts == maxAttempts {
			return result, err
		}
		if yields {
			x.session.locks.ReleaseTo(0)
		}
		x.env.Memory.Clear() // the statement that has the turn may be waiting for it
		// Its locks usually get it through the second time. They don't cover definitions, or other nodes.
		if attempts > 1 && !x.hasTurn {
			select {
			case x.session.engine.retrying <- struct{}{}:
				x.hasTurn = true
			case <-x.env.Context.Done():
			}
		}
		if err := x.interrupted(); err != nil {
			return Result{}, err
		}
		if err := x.catchUp(statement); err != nil {
			return Result{}, err
		}
		x.session.takeNotices()
		x.locks.Forget()
		x.release()
		x.Refresh()
	}
}

func (x *execution) endTurn() {
	if x.hasTurn {
		x.hasTurn = false
		<-x.session.engine.retrying
	}
}

// awaitLock is a locks.Waiter.
func (x *execution) awaitLock(granted <-chan struct{}) error {
	x.endTurn() // the holder may need it
	var timeout <-chan time.Time
	if limit := x.values.LockTimeout; limit > 0 {
		timeout = time.After(limit)
	}
	select {
	case <-granted:
		return nil
	case <-timeout:
		return sqlerr.New(sqlerr.LockNotAvailable, "canceling statement due to lock timeout")
	case <-x.env.Context.Done():
		return x.interrupted()
	}
}

// These implement bind.Locker.

func (x *execution) Claim(lock *bind.RowLock, row int64)        { x.locks.Claim(lock, row) }
func (x *execution) IsTaken(lock *bind.RowLock, row int64) bool { return x.locks.IsTaken(lock, row) }

// permitLocks refuses locking clauses where they would not keep out every writer.
func (x *execution) permitLocks(p *cachedPlan) error {
	for _, lock := range p.Locks {
		command, temporary := "SELECT FOR "+lock.Strength, names.IsTemporary(lock.Table.Schema)
		if err := x.permit(AnyUser, command, temporary); err != nil {
			return err
		}
		if x.session.engine.options.Owners != nil && !temporary {
			return sqlerr.Unsupported("in a cluster, %s", command).WithDetail("A lock would not keep out the writers on other nodes.").
				WithHint("Read and write at REPEATABLE READ, and run the transaction again on 40001.")
		}
	}
	return nil
}

// runLocking runs a query that has locking clauses. It holds the rows back until all are locked.
func (x *execution) runLocking(statement *parsed) (Result, error) {
	return x.retry(statement.syntax, false, func() (Result, error) {
		p, err := x.planOf(statement)
		if err != nil {
			return Result{}, err
		}
		return x.runWrites(p)
	})
}

// runLock is LOCK TABLE ... IN ACCESS SHARE MODE, which asks only that the relations stay as they are for the transaction.
func (x *execution) runLock(statement *ast.Lock) error {
	if !x.txn.inBlock() {
		return needsBlock("LOCK TABLE")
	}
	if !x.values.OneSnapshot {
		return sqlerr.Unsupported("LOCK TABLE at READ COMMITTED").WithHint("At REPEATABLE READ, every relation stays as it was.")
	}
	for _, name := range statement.Tables {
		if _, err := x.readable(name); err != nil {
			return err
		}
	}
	return nil
}

// checkRepeatable refuses to read readings where the transaction's one snapshot can't hold them:
// their owners show a transaction's own writes only on top of what is committed by then.
func (x *execution) checkRepeatable(facts bind.Facts, modify *plan.Modify) error {
	if !x.values.OneSnapshot || !x.txn.wrote || x.session.engine.options.Owners == nil {
		return nil
	}
	reads := facts.Reads
	if modify != nil && modify.Action == plan.Insert && !facts.HasFrom && (modify.OnConflict == nil || modify.OnConflict.Update == nil) {
		reads = nil
	}
	if slices.ContainsFunc(reads, func(r *catalog.Relation) bool {
		return r.Stream != nil || r.Continuous != nil || r.Alert != nil || r.Schema == "lacuna"
	}) {
		return sqlerr.Unsupported("in a cluster, reading a stream after a write at REPEATABLE READ").
			WithHint("Read before the transaction's first write, or use READ COMMITTED.")
	}
	return nil
}

func init() {
	builtin.Define("pg_blocking_pids", types.Int4.Info().Array, func(call *builtin.Call, args []types.Value) (types.Value, error) {
		var ids []int32
		if s := sessionOf(call.Env).engine.openSessions()[int32(args[0].Int())]; s != nil {
			ids = s.locks.Blockers()
		}
		return builtin.NewList(types.Int4, lists.Map(ids, func(id int32) types.Value { return types.NewInt(int64(id)) })), nil
	}, types.Int4).AsVolatile()
}
