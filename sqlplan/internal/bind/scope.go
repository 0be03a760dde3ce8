package bind

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

// column is a plan's column under the name that SQL knows it by.
type column struct {
	plan.Column
	// table and number are where it comes from, if it is not computed.
	table  catalog.ID
	number int
	// untyped is the literal or parameter behind a select-list item whose type
	// is left to the set operation or INSERT above it.
	untyped plan.Expr
}

// relation is a bound query. Its columns are its node's, in order.
type relation struct {
	node    plan.Node
	columns []column
}

// source is an item of FROM, as names see it.
type source struct {
	// name is the alias, else the relation's name. It is empty if there is neither.
	name    string
	columns []column
	// stored is set for a table, stream or view, and aliased if it goes by another name.
	stored  *catalog.Relation
	aliased bool
	// table is the scan of a stored table, and subquery is set for a SELECT in FROM.
	table    *plan.Scan
	subquery bool
	// scalar is set for a function of one column, whose whole row is that column.
	scalar bool
	// joined is set once a join offers the columns to unqualified names instead.
	joined bool
	// barred says why a LATERAL reference may not reach it just now.
	barred  string
	padding padding
}

// scope is the names that an expression can see: its own, then its parent's.
type scope struct {
	parent  *scope
	level   *level
	sources []*source
	ctes    []*cte
}

// clause is a place for expressions, and what it allows.
type clause struct {
	name                        string
	aggregates, windows, sets   bool
	noSubqueries, noColumnNames bool
}

func (c clause) singular() string { return strings.TrimSuffix(c.name, "s") }

// level is what one SELECT collects as its expressions are bound. An aggregate,
// window function or set-returning call is bound to a reference to its result.
type level struct {
	depth  int
	clause clause
	// sources has every FROM item so far, in sight or not.
	sources      []*source
	aggregates   []*aggregate
	groupings    []*groupingCall
	namedWindows []*ast.Window
	windows      []*window
	sets         []*setCall
	// syntax is set for a SELECT, and gapfill if it calls time_bucket_gapfill.
	syntax  *ast.Select
	gapfill *gapfill
	fills   []*fillCall
	// laterals counts the FROM items that could see their neighbours.
	laterals int
	// locks is whether the query has a locking clause.
	locks bool
}

type originKind uint8

const (
	fromInput originKind = iota
	fromAggregate
	fromWindow
	fromSet
)

// origin is what makes a column that an expression has referred to.
type origin struct {
	kind   originKind
	level  *level
	source *source // for fromInput
}

// newLevel returns the scope of a query inside s, which may be nil.
func (s *scope) newLevel() *scope {
	inner := &scope{parent: s, level: &level{}}
	if s != nil {
		inner.level.depth = s.level.depth + 1
	}
	return inner
}

// seeing returns a scope of the same query in which just these sources are in sight.
func (s *scope) seeing(sources []*source) *scope {
	return &scope{parent: s.parent, level: s.level, sources: sources}
}

// in moves the scope's query on to a clause.
func (s *scope) in(place clause) *scope {
	s.level.clause = place
	return s
}

func (b *binder) columnRef(ref *ast.ColumnRef, sc *scope) plan.Expr {
	if sc.level.clause.noColumnNames {
		return b.failf(ref, sqlerr.FeatureNotSupported, "cannot use column reference in %s", sc.level.clause.singular())
	}
	if ref.Star {
		if found, owner := b.findSource(ref, ref.Parts, sc); found != nil {
			return b.wholeRow(ref, found, owner)
		}
		return b.failf(ref, sqlerr.SyntaxError, `syntax error at or near "*"`)
	}
	qualifier, name := ref.Parts[:len(ref.Parts)-1], ref.Parts[len(ref.Parts)-1]
	if len(qualifier) > 0 {
		found, owner := b.findSource(ref, qualifier, sc)
		if found != nil {
			if c := b.columnIn(ref, found, name); c != nil {
				return b.refer(ref, *c, found, owner)
			} else if system := b.systemColumn(ref, found, owner, name); system != nil {
				return system
			}
		}
		return b.fail(ref, b.missingColumn(qualifier, name, sc))
	}
	for s := sc; s != nil; s = s.parent {
		if c, found := b.columnInScope(ref, s, name); c != nil {
			return b.refer(ref, *c, found, s.level)
		} else if len(s.sources) != 1 {
			continue
		}
		if system := b.systemColumn(ref, s.sources[0], s.level, name); system != nil {
			return system
		}
	}
	if found, owner := b.sourceNamed(ref, "", name, sc); found != nil {
		return b.wholeRow(ref, found, owner)
	}
	return b.fail(ref, b.missingColumn(nil, name, sc))
}

// columnInScope looks for an unqualified name among one query's sources.
func (b *binder) columnInScope(at ast.Node, sc *scope, name string) (match *column, owner *source) {
	for _, candidate := range sc.sources {
		if candidate.joined {
			continue
		}
		if c := b.columnIn(at, candidate, name); c != nil {
			if match != nil {
				b.failf(at, sqlerr.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
			}
			match, owner = c, candidate
		}
	}
	return match, owner
}

func (b *binder) columnIn(at ast.Node, from *source, name string) (match *column) {
	for i := range from.columns {
		if from.columns[i].Name == name {
			if match != nil {
				b.failf(at, sqlerr.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
			}
			match = &from.columns[i]
		}
	}
	return match
}

// findSource resolves the qualifier of a name, or fails.
func (b *binder) findSource(at ast.Node, qualifier []string, sc *scope) (*source, *level) {
	if len(qualifier) == 0 {
		return nil, nil
	}
	if len(qualifier) > 3 {
		b.failf(at, sqlerr.SyntaxError, "improper qualified name (too many dotted names): %s", strings.Join(qualifier, "."))
		return nil, nil
	}
	schema, name := "", qualifier[len(qualifier)-1]
	if len(qualifier) > 1 {
		schema = qualifier[len(qualifier)-2]
	}
	found, owner := b.sourceNamed(at, schema, name, sc)
	if found == nil {
		b.fail(at, missingSource(name, sc))
	}
	return found, owner
}

func (b *binder) sourceNamed(at ast.Node, schema, name string, sc *scope) (match *source, owner *level) {
	for s := sc; s != nil && match == nil; s = s.parent {
		for _, candidate := range s.sources {
			if candidate.name != name || schema != "" && candidate.schema() != schema {
				continue
			}
			if match != nil {
				b.failf(at, sqlerr.AmbiguousAlias, `table reference "%s" is ambiguous`, name)
			}
			match, owner = candidate, s.level
		}
	}
	return match, owner
}

// schema returns the schema that may qualify the source's name, if any may.
func (s *source) schema() string {
	if s.stored == nil || s.aliased {
		return ""
	}
	return s.stored.Schema
}

// refer makes a reference to a source's column, and notes whose it is.
func (b *binder) refer(at ast.Node, c column, from *source, owner *level) plan.Expr {
	if from.barred != "" {
		err := sqlerr.New(sqlerr.InvalidColumnReference, `invalid reference to FROM-clause entry for table "%s"`, from.name)
		return b.fail(at, err.WithDetail("%s", from.barred))
	}
	if _, known := b.origins[c.ID]; !known {
		b.origins[c.ID] = origin{level: owner, source: owner.maker(c.ID, from)}
	}
	ref := c.Ref()
	b.positions[ref] = at.Offset()
	return ref
}

// maker returns the source that first had a column, since joins pass columns on.
func (l *level) maker(id plan.ColumnID, seenIn *source) *source {
	if seenIn.stored != nil {
		return seenIn
	}
	for _, candidate := range l.sources {
		if candidate.find(id) >= 0 {
			return candidate
		}
	}
	return seenIn
}

func (s *source) find(id plan.ColumnID) int {
	return slices.IndexFunc(s.columns, func(c column) bool { return c.ID == id })
}

// result makes a reference to the result of an aggregate, window function or set-returning call.
func (b *binder) result(at ast.Node, c plan.Column, kind originKind, owner *level) plan.Expr {
	b.origins[c.ID] = origin{kind: kind, level: owner}
	ref := c.Ref()
	b.positions[ref] = at.Offset()
	return ref
}

// findRef returns the first reference in the expressions, subqueries included,
// to a column of the given query and kind, or nil.
func (b *binder) findRef(owner *level, kind originKind, exprs ...plan.Expr) (found *plan.Ref) {
	for _, e := range exprs {
		eachRef(e, func(ref *plan.Ref) {
			if from := b.origins[ref.Column.ID]; found == nil && from.level == owner && from.kind == kind {
				found = ref
			}
		})
	}
	return found
}

// eachRef visits the references in e, which may be nil, and in its subqueries.
func eachRef(e plan.Expr, visit func(*plan.Ref)) {
	plan.HoldsDeep(e, func(e plan.Expr) bool {
		if ref, ok := e.(*plan.Ref); ok {
			visit(ref)
		}
		return false
	})
}
