package bind

// A locking clause adds two conditions and no operator. Above LIMIT, one that is always true tells the session
// of each row, which it locks once they are known. Under ORDER BY, SKIP LOCKED leaves out the rows that others hold.

import (
	"fmt"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// RowLock is what a locking clause asks for the rows of one table.
type RowLock struct {
	ast.Locking
	Table *catalog.Relation
}

// Locker is the session of a statement that has Locks. Workers call it.
type Locker interface {
	// Claim notes a row that must be locked, and found unchanged, before the statement ends.
	Claim(lock *RowLock, row int64)
	// IsTaken reports whether another transaction's lock keeps a row from being locked.
	IsTaken(lock *RowLock, row int64) bool
}

// lockedRow is a lock with the place, in a select list, of its rows' ids.
type lockedRow struct {
	*RowLock
	target int
}

func (b *binder) checkLocking(query *ast.Query) {
	if len(query.Locking) == 0 {
		return
	}
	clause := query.Locking[0]
	switch _, plain := query.Body.(*ast.Select); {
	case !b.options.Writes || b.storedText > 0:
		b.fail(clause, sqlerr.Unsupported("FOR %s in this kind of statement", clause.Strength))
	case query.History != nil || b.inHistory:
		b.fail(clause, sqlerr.Unsupported("FOR %s in a history query", clause.Strength))
	case query.WithTies && slices.ContainsFunc(query.Locking, func(l ast.Locking) bool { return l.Wait == "SKIP LOCKED" }):
		b.failf(nil, sqlerr.SyntaxError, "SKIP LOCKED and WITH TIES options cannot be used together")
	case !plain:
		b.failf(clause, sqlerr.FeatureNotSupported, "FOR %s is not allowed with UNION/INTERSECT/EXCEPT", clause.Strength)
	}
}

// lockSources gives a selection what its locking clauses need.
func (b *binder) lockSources(syntax *ast.Select, s *selection, clauses []ast.Locking) (locked []lockedRow) {
	level := s.list.scope.level
	for _, clause := range clauses {
		if part := mergesRows(syntax, level); part != "" {
			b.failf(nil, sqlerr.FeatureNotSupported, "FOR %s is not allowed with %s", clause.Strength, part)
		}
		for _, name := range clause.Of {
			if !slices.ContainsFunc(level.sources, func(from *source) bool { return from.name == name.Name }) {
				b.failf(name, sqlerr.UndefinedTable, `relation "%s" in FOR %s clause not found in FROM clause`, name.Name, clause.Strength)
			}
		}
		for _, from := range level.sources {
			named := slices.ContainsFunc(clause.Of, func(name ast.Name) bool { return name.Name == from.name })
			switch {
			case !named && (clause.Of != nil || from.stored == nil && !from.subquery):
			case from.table == nil:
				b.fail(clause, sqlerr.Unsupported("FOR %s of %q, which is not a table,", clause.Strength, from.name).
					WithHint("Name the tables to lock, as in FOR %s OF t.", clause.Strength))
			case from.padding.side != nil:
				b.failf(nil, sqlerr.FeatureNotSupported, "FOR %s cannot be applied to the nullable side of an outer join", clause.Strength)
			default:
				b.require(from.stored, catalog.Update)
				lock, id := &RowLock{clause, from.stored}, b.rowID(from).Ref()
				if clause.Wait == "SKIP LOCKED" {
					s.input = b.lockFilter(s.input, "is_free", id, func(l Locker, row int64) bool { return !l.IsTaken(lock, row) })
				}
				locked = append(locked, lockedRow{lock, len(s.list.targets)})
				s.list.targets = append(s.list.targets, target{name: "rowid", expr: id, at: clause})
				b.facts.Locks = append(b.facts.Locks, lock)
			}
		}
	}
	return locked
}

// mergesRows names the part of a SELECT, if any, through which a row of its result stands for several.
func mergesRows(syntax *ast.Select, level *level) string {
	switch {
	case syntax.Distinct || len(syntax.DistinctOn) > 0:
		return "DISTINCT clause"
	case len(syntax.GroupBy) > 0:
		return "GROUP BY clause"
	case syntax.Having != nil:
		return "HAVING clause"
	case len(level.aggregates) > 0:
		return "aggregate functions"
	case len(level.windows) > 0:
		return "window functions"
	case len(level.sets) > 0:
		return "set-returning functions in the target list"
	}
	return ""
}

func (b *binder) claimRows(node plan.Node, locked []lockedRow) plan.Node {
	for _, l := range locked {
		node = b.lockFilter(node, "lock", node.Columns()[l.target].Ref(), func(locker Locker, row int64) bool {
			locker.Claim(l.RowLock, row)
			return true
		})
	}
	return node
}

func (b *binder) lockFilter(input plan.Node, name string, id plan.Expr, test func(Locker, int64) bool) plan.Node {
	return &plan.Filter{Input: input, Cond: b.ofRowID(name, types.Bool, builtin.Volatile, id, func(c *builtin.Call, row int64) types.Value {
		return types.NewBool(test(c.Env.Session.(Locker), row))
	})}
}

func (b *binder) ofRowID(name string, result types.Type, volatility builtin.Volatility, id plan.Expr, body func(*builtin.Call, int64) types.Value) plan.Expr {
	f := &builtin.Function{Name: name, Args: []types.Type{types.Int8}, Result: result, Volatility: volatility, Uses: builtin.UsesSession,
		Scalar: func(c *builtin.Call, args []types.Value) (types.Value, error) { return body(c, args[0].Int()), nil }}
	return b.call(builtin.Resolved{Function: f, ArgTypes: f.Args, ResultType: result}, []plan.Expr{id})
}

// rowID returns the column that identifies a table's rows. It must be asked for before anything projects the scan.
func (b *binder) rowID(from *source) plan.Column {
	scan := from.table
	if !slices.Contains(scan.Source, plan.RowID) {
		scan.Output, scan.Source = append(scan.Output, b.newColumn("rowid", types.Int8)), append(scan.Source, plan.RowID)
	}
	return scan.Output[slices.Index(scan.Source, plan.RowID)]
}

// systemColumn returns PostgreSQL's tableoid or ctid of a source, or nil.
func (b *binder) systemColumn(at ast.Node, from *source, owner *level, name string) plan.Expr {
	switch {
	case name == "tableoid" && from.stored != nil && from.stored.Kind != catalog.KindView:
		id := &plan.Const{Value: types.NewInt(int64(from.stored.ID)), Of: types.OID}
		return b.unlessPadded(at, from, owner, id)
	case name == "ctid" && from.table != nil && len(owner.sources) > 1:
		return b.fail(at, sqlerr.Unsupported("ctid in a join"))
	case name == "ctid" && from.table != nil:
		const rowsAPage = 256
		return b.ofRowID("ctid", types.TID, builtin.Stable, b.refer(at, column{Column: b.rowID(from)}, from, owner), func(_ *builtin.Call, row int64) types.Value {
			return types.NewString(fmt.Sprintf("(%d,%d)", (row-1)/rowsAPage, (row-1)%rowsAPage+1))
		})
	}
	return nil
}
