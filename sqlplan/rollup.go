package sqlplan

// Roll-ups are filled outside any session: in the background, before CHECKPOINT, and for retention's sake.

import (
	"context"
	"errors"
	"sync"
	"time"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/bug"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/rollup"
)

// fills is the state of this process's work on roll-ups.
type fills struct {
	// turn is held while filling, since two fills would only undo each other's work.
	turn chan struct{}
	// failures has, by roll-up, the error of its last fill.
	failures sync.Map
}

// CreateRollup stores a continuous query as a roll-up. If it is not one, it says why in a sentence and stores nothing.
func (c *Call) CreateRollup(statement *ast.CreateContinuousQuery, declared catalog.Continuous) (whyNot string, _ error) {
	if _, err := c.Write(RoleAdmin, "CREATE CONTINUOUS QUERY"); err != nil {
		return "", err
	}
	return ddl.CreateRollup(c.x, c.Env(), statement, declared)
}

func (e *Engine) backgroundQuery(ctx context.Context, snapshot archive.Snapshot, account *memory.Account) *exec.Query {
	now := time.Now()
	env := &builtin.Env{Context: ctx, Memory: account, Disk: e.options.Disk, Style: types.DefaultStyle(), TransactionStart: now, StatementStart: now}
	return &exec.Query{Env: env, Snapshot: snapshot, Owners: e.options.Owners,
		Options: e.planOptions(env, true), BuildOther: buildOther, Workers: 1}
}

// planRollup binds and plans a stored roll-up.
func (e *Engine) planRollup(q *exec.Query, relation *catalog.Relation) (*plan.Rollup, error) {
	query := &ast.Query{Body: &ast.Select{From: []ast.TableExpr{&ast.TableRef{Name: ast.Name{Schema: relation.Schema, Name: relation.Name}}}}}
	bound, err := bind.Query(query, bind.Options{Catalog: &names.Resolver{Snapshot: q.Snapshot}, Style: q.Env.Style, NoParams: true})
	if err != nil {
		return nil, err
	}
	return bound.Rollups[len(bound.Rollups)-1], planner{q.Env.Context, q.Snapshot, q.Options}.planRollups(bound.Facts)
}

// FillRollups stores the buckets that are over, of every roll-up. No answer depends on it: it makes
// them quick to read, and lets retention discard their readings. It returns the failures that are new.
func (e *Engine) FillRollups(ctx context.Context) error {
	select {
	case e.fills.turn <- struct{}{}:
		defer func() { <-e.fills.turn }()
	case <-ctx.Done():
		return nil
	}
	snapshot := e.archive.Snapshot(ctx)
	snapshot.Release()
	var failures []error
	// In order of id, a roll-up usually comes after the one that it reads.
	for _, relation := range snapshot.Tagged(catalog.Standing) {
		if relation.Rollup() == nil {
			continue
		}
		err := e.fill(ctx, relation.ID)
		if err == nil || ctx.Err() != nil {
			e.fills.failures.Delete(relation.ID)
		} else if before, _ := e.fills.failures.Swap(relation.ID, err.Error()); before != err.Error() {
			failure := sqlerr.From(err)
			failures = append(failures, sqlerr.New(failure.Code, "roll-up %q cannot be stored, and holds back its readings until it can: %s", relation.Name, failure.Message))
		}
	}
	return errors.Join(failures...)
}

func (e *Engine) fill(ctx context.Context, id catalog.ID) error {
	snapshot := e.archive.Snapshot(ctx)
	defer snapshot.Release()
	relation := snapshot.RelationByID(id)
	if relation == nil {
		return nil
	}
	account := e.Memory().Open(ctx, memory.Continuous, max(relation.Continuous.MemoryLimit, e.queryMemory))
	defer account.Close()
	newQuery := func(snapshot archive.Snapshot) *exec.Query {
		account.Clear()
		return e.backgroundQuery(ctx, snapshot, account)
	}
	planned, err := e.planRollup(newQuery(snapshot), relation)
	if snapshot.Release(); err != nil {
		return err
	}
	return rollup.Filler{Rollup: planned, Store: e.archive, NewQuery: newQuery}.Fill(ctx)
}

// holdForRollups is the archive's Holder.
func (e *Engine) holdForRollups(ctx context.Context, stream *catalog.Relation, cutoff int64) (_ archive.Hold, err error) {
	defer bug.RecoverTo(&err)
	snapshot := e.archive.Snapshot(ctx)
	defer snapshot.Release()
	q := e.backgroundQuery(ctx, snapshot, e.Memory().Open(ctx, memory.Continuous, e.queryMemory))
	defer q.Env.Memory.Close()
	var rollups []*plan.Rollup
	for _, relation := range snapshot.Tagged(catalog.RefersTo(stream.ID)) {
		if stored := relation.Rollup(); stored != nil && stored.Root == stream.ID {
			planned, err := e.planRollup(q, relation)
			if err != nil {
				return nil, err
			}
			rollups = append(rollups, planned)
		}
	}
	return rollup.Hold(q.Builder().Tolerant(), stream, rollups, cutoff)
}

// RollupStatus counts a roll-up's buckets, and has the error of this node's last attempt to store them, if it failed.
type RollupStatus struct {
	rollup.Status
	Failure string
}

// RollupStatus describes a roll-up in the statement's snapshot.
func (c *Call) RollupStatus(relation *catalog.Relation) (status RollupStatus, _ error) {
	e, q := c.x.session.engine, c.x.newQuery()
	planned, err := e.planRollup(q, relation)
	if err != nil {
		return status, err
	}
	failure, _ := e.fills.failures.Load(relation.ID)
	status.Failure, _ = failure.(string)
	status.Status, err = rollup.StatusOf(q.Builder().Tolerant(), planned)
	return status, err
}
