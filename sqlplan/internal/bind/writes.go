package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Write is an INSERT, UPDATE or DELETE in WITH. To the rest of the statement it is the rows that it returned.
type Write struct {
	Name   string
	Modify *plan.Modify
	Fields []Field
}

// Returner is the session of a statement that has Writes.
type Returner interface {
	// Returned gives the rows of a write that has run.
	Returned(write *Write) *vector.Batch
}

// Rows implements plan.Virtual.
func (w *Write) Rows(env *builtin.Env, emit func(row []types.Value) error) (err error) {
	rows := env.Session.(Returner).Returned(w)
	var row []types.Value
	for i := 0; i < rows.Len && err == nil; i++ {
		row = rows.Row(i, row)
		err = emit(row)
	}
	return err
}

func (b *binder) write(syntax ast.Statement, outer *scope) (bound *Statement) {
	switch s := syntax.(type) {
	case *ast.Insert:
		bound = b.insert(s, outer)
	case *ast.Update:
		bound = b.update(s, outer)
	case *ast.Delete:
		bound = b.delete(s, outer)
	}
	if b.err == nil && b.facts.HasHistory && bound.Modify.Relation.Stream != nil {
		b.keepEstimatesOut(bound.Modify)
	}
	return bound
}

// bindWrite binds a CTE that modifies data, once. The writes that it reads come before it in b.writes.
func (b *binder) bindWrite(c *cte) {
	switch {
	case c.write != nil:
		return
	case !b.options.Writes:
		b.fail(c.syntax, sqlerr.Unsupported("a data-modifying WITH in this kind of statement"))
	case b.inHistory:
		b.fail(c.syntax, sqlerr.Unsupported("a data-modifying statement in the WITH of a history query"))
	case c.open != nil:
		b.failf(c.syntax, sqlerr.InvalidRecursion, `recursive query "%s" must not contain data-modifying statements`, c.syntax.Name)
	}
	if b.err != nil {
		return
	}
	c.open = &recursion{}
	bound := b.write(c.syntax.Write, c.scope)
	c.open, c.write = nil, &Write{Name: c.syntax.Name, Modify: bound.Modify, Fields: bound.Fields}
	b.writes = append(b.writes, c.write)
}

// returnedRows binds a reference to a CTE that modifies data.
func (b *binder) returnedRows(at ast.Node, c *cte) relation {
	if b.bindWrite(c); b.err == nil && c.write.Fields == nil {
		b.failf(at, sqlerr.FeatureNotSupported, `WITH query "%s" does not have a RETURNING clause`, c.syntax.Name)
	}
	if b.err != nil {
		return noRelation()
	}
	rows := &catalog.Relation{Name: c.syntax.Name, Kind: catalog.KindView}
	rows.Columns = lists.Map(c.write.Fields, func(f Field) catalog.Column { return catalog.Column{Name: f.Name, Type: f.Type} })
	scan, columns := b.scan(rows)
	for i := range columns {
		columns[i].number = 0
	}
	return b.nameCTE(c, relation{node: &plan.VirtualScan{Relation: rows, Rows: c.write, Output: scan.Output, Source: scan.Source}, columns: columns})
}

// checkUpserts refuses a statement in which ON CONFLICT DO UPDATE, which looks past the
// statement's snapshot, could meet a row that another part changes. The last part may be nil.
func (b *binder) checkUpserts(last *plan.Modify) {
	if b.err != nil || b.writes == nil {
		return
	}
	isUpsert := func(m *plan.Modify) bool { return m.OnConflict != nil && m.OnConflict.Update != nil }
	changes := append(lists.Map(b.writes, func(w *Write) *plan.Modify { return w.Modify }), last)
	changes = slices.DeleteFunc(changes, func(m *plan.Modify) bool { return m == nil || m.Action == plan.Insert && !isUpsert(m) })
	for _, m := range changes {
		if isUpsert(m) && slices.ContainsFunc(changes, func(other *plan.Modify) bool { return other != m && other.Relation.ID == m.Relation.ID }) {
			b.fail(nil, sqlerr.Unsupported(`ON CONFLICT DO UPDATE on "%s", which another part of the statement changes too,`, m.Relation.Name).
				WithHint("Use two statements in one transaction."))
		}
	}
}
