package write

import (
	"context"
	"errors"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/exec"
)

// Verify tests a relation's stored rows against its constraints: now, and again at
// commit, for the rows that others have committed meanwhile.
func (r *Runner) Verify(relation *catalog.Relation) error {
	snapshot := r.Txn.Snapshot(r.Query.Env.Context)
	defer snapshot.Release()
	r.VerifyAtCommit(relation)
	return r.verify(snapshot, relation.ID)
}

// VerifyAtCommit is the second half of Verify.
func (r *Runner) VerifyAtCommit(relation *catalog.Relation) {
	// By then the statement has ended, and a commit must not wait for memory.
	env, style, options := *r.Query.Env, *r.Query.Env.Style, r.Bind
	env.Context, env.Memory, env.Style, style.Allow = context.Background(), nil, &style, nil
	options.Context, options.Style = nil, &style
	later := &Runner{Query: &exec.Query{Env: &env}, Bind: options, Rules: &RuleCache{}}
	r.Txn.BeforeCommit(func(final archive.Snapshot) error { return later.verify(final, relation.ID) })
}

func (r *Runner) verify(snapshot archive.Snapshot, id catalog.ID) error {
	relation := snapshot.RelationByID(id)
	if relation == nil {
		return nil
	}
	t, err := r.newTarget(relation)
	if err != nil {
		return err
	}
	err = scanRows(snapshot, relation, func(rows *vector.Batch, _ []archive.RowID) error {
		t.testNotNull(rows)
		t.testChecks(rows)
		if len(t.faults) > 0 {
			return storedViolation(t.faults[0].cause)
		}
		t.inserting(rows, nil)
		return r.Query.Err()
	})
	for _, parent := range t.parents {
		if err == nil {
			err = parent.test(snapshot, t.style)
		}
	}
	return err
}

// storedViolation rewords the refusal of a new row for one that is stored already.
func storedViolation(err error) error {
	var cause *sqlerr.Error
	switch {
	case !errors.As(err, &cause):
		return err
	case cause.Code == sqlerr.NotNullViolation:
		cause.Message = sqlerr.New(cause.Code, "column %q of relation %q contains null values", cause.Column, cause.Table).Message
	case cause.Code == sqlerr.CheckViolation:
		cause.Message = sqlerr.New(cause.Code, "check constraint %q of relation %q is violated by some row", cause.Constraint, cause.Table).Message
	}
	return cause
}

// Fill sets a column of every stored row to an expression over the row.
func (r *Runner) Fill(relation *catalog.Relation, column int, value *bind.Expression) error {
	t, err := r.newTarget(relation)
	if err != nil {
		return err
	}
	seen := r.Query.Snapshot
	return storedViolation(r.recompute(seen, relation, column, value, func(old, updated *vector.Batch, ids []archive.RowID) error {
		_, err := t.update(seen, old, updated, ids)
		return err
	}))
}

// Convert refills a table that was emptied to change a column's type, from a snapshot of before.
func (r *Runner) Convert(before archive.Snapshot, table *catalog.Relation, column int, value *bind.Expression) error {
	loader, err := r.NewLoader(table, LoadOptions{})
	if err != nil {
		return err
	}
	err = r.recompute(before, before.RelationByID(table.ID), column, value, func(_, updated *vector.Batch, _ []archive.RowID) error {
		return loader.store(updated, nil, false)
	})
	if err == nil {
		_, err = loader.Close()
	}
	return storedViolation(err)
}

func (r *Runner) recompute(snapshot archive.Snapshot, relation *catalog.Relation, column int, value *bind.Expression,
	visit func(old, updated *vector.Batch, ids []archive.RowID) error) error {
	program, err := r.compile(value.Expr, value.Row)
	if err != nil {
		return err
	}
	return scanRows(snapshot, relation, func(rows *vector.Batch, ids []archive.RowID) error {
		if err := r.Query.Err(); err != nil {
			return err
		}
		values, err := program.Eval(rows)
		if err != nil {
			return err
		}
		return visit(rows, withColumn(rows, column, values), ids)
	})
}
