package sqlplan

import (
	"strconv"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

var commands = map[plan.Action]string{plan.Insert: "INSERT", plan.Update: "UPDATE", plan.Delete: "DELETE"}

func isQueryThatWrites(statement ast.Statement) bool {
	query, ok := statement.(*ast.SelectStatement)
	return ok && query.Query.With.FirstWrite() != nil
}

// runWrites runs a statement that writes or locks, itself or in its WITH. It holds the rows back until all has succeeded.
func (x *execution) runWrites(p *cachedPlan) (result Result, err error) {
	if err := x.permitLocks(p); err != nil {
		return Result{}, err
	}
	runner := x.Writes()
	defer func() {
		if err == nil {
			err = runner.LockClaimed()
		}
	}()
	x.settled = true
	rows := newRowBuffer(p.columns, runner.Query)
	if p.columns != nil {
		result = Result{Columns: p.columns, Rows: rows.send}
	}
	if p.Writes == nil && p.Modify != nil {
		result.Tag, err = x.runModify(runner, p.Modify, rows)
		return result, err
	}
	x.returned = map[*bind.Write]*vector.Batch{}
	err = runner.Together(func() error {
		for _, part := range p.Writes {
			returned := newRowBuffer(columnsOf(part.Fields), runner.Query)
			if _, err := x.runModify(runner, part.Modify, returned); err != nil {
				return err
			}
			x.returned[part] = returned.rows
		}
		if p.Modify == nil {
			result.Tag, result.Counted = "SELECT", true
			return runner.Query.Run(p.Plan, rows.add)
		}
		result.Tag, err = x.runModify(runner, p.Modify, rows)
		return err
	})
	return result, err
}

// Returned implements bind.Returner.
func (x *execution) Returned(part *bind.Write) *vector.Batch { return x.returned[part] }

func (x *execution) runModify(runner *write.Runner, modify *plan.Modify, returned *rowBuffer) (tag string, err error) {
	command := commands[modify.Action]
	if err := x.startWriting(AnyUser, command, names.IsTemporary(modify.Relation.Schema)); err != nil {
		return "", err
	}
	x.noteWrite(x.Rights(), modify.Relation)
	counts, err := runner.Modify(modify, returned.add)
	if err != nil {
		return "", err
	}
	if modify.Action == plan.Insert {
		if command += " 0"; modify.Relation.Kind == catalog.KindStream {
			x.noticeCounts(counts)
		}
	}
	return command + " " + strconv.FormatInt(counts.Stored+counts.Replaced, 10), nil
}
