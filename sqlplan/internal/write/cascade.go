package write

import (
	"maps"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// cascade does to a child's rows what ON DELETE or ON UPDATE says. One statement
// either deletes a table's rows or updates them, so one action serves every key.
func (r *Runner) cascade(l *link) error {
	var action byte
	deleted := false
	for d := range maps.Values(l.doubts) {
		if action, deleted = l.Key.OnUpdate, d.successor == nil; deleted {
			action = l.Key.OnDelete
		}
		break
	}
	if action != 'c' && action != 'n' && action != 'd' {
		return nil
	}
	child, err := r.newChangeTarget(l.Child)
	if err != nil {
		return err
	}
	snapshot := r.Txn.Snapshot(r.Query.Env.Context)
	defer snapshot.Release()
	err = l.eachHolder(snapshot, l.doubts, func(rows *vector.Batch, ids []archive.RowID, held []doubt) error {
		if err := r.Query.Err(); err != nil {
			return err
		}
		if action == 'c' && deleted {
			return child.delete(snapshot, rows, ids)
		}
		updated := rows
		for i, column := range l.Key.Columns {
			values := vector.New(l.Child.Columns[column].Type)
			for _, d := range held {
				value, err := child.followingValue(l, action, i, d)
				if err != nil {
					return err
				}
				values.Append(value)
			}
			updated = withColumn(updated, column, values)
		}
		_, err := child.update(snapshot, rows, updated, ids)
		return err
	})
	if err != nil {
		return err
	}
	return child.finish()
}

// followingValue is what part i of a child's key becomes when the parent's goes or changes.
func (t *target) followingValue(l *link, action byte, i int, d doubt) (types.Value, error) {
	column := l.Key.Columns[i]
	switch {
	case action == 'd' && t.relation.Columns[column].Default != "":
		value, err := t.defaultOf(t.rules, column)
		if err != nil {
			return types.Null, err
		}
		return eval.Value(value.Expr, t.Query.Builder().Scope)
	case action != 'c' || d.successor[i].IsNull():
		return types.Null, nil
	}
	from := t.Query.Snapshot.RelationByID(l.Key.Parent).Columns[l.Key.ParentColumns[i]].Type
	cast, _ := builtin.FindCast(from, t.relation.Columns[column].Type, builtin.Assignment)
	return cast.Scalar(&builtin.Call{Resolved: cast, Env: t.Query.Env}, d.successor[i:i+1])
}
