package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/parse"
)

// maxViewDepth stops views that have been redefined into a cycle.
const maxViewDepth = 100

// fromItem is a bound item of FROM. The last of its sources offers its columns.
type fromItem struct {
	node    plan.Node
	sources []*source
}

// from joins the items of a FROM list to input, which may be nil, and brings them into sight.
func (b *binder) from(items []ast.TableExpr, input plan.Node, sc *scope) plan.Node {
	for _, syntax := range items {
		laterals := sc.level.laterals
		item := b.fromItem(syntax, sc)
		b.checkDistinctNames(sc.sources, item.sources)
		sc.sources = append(sc.sources, item.sources...)
		if input == nil {
			input = item.node
			continue
		}
		input = &plan.Join{Left: input, Right: item.node, Lateral: sc.level.laterals > laterals && refersTo(item.node, input)}
	}
	if input == nil {
		return plan.OneRow()
	}
	return input
}

func refersTo(node, other plan.Node) bool {
	outer := plan.OuterColumns(node)
	return slices.ContainsFunc(other.Columns(), func(c plan.Column) bool { return outer.Has(c.ID) })
}

func (b *binder) checkDistinctNames(left, right []*source) {
	for _, r := range right {
		for _, l := range left {
			inOtherSchemas := l.schema() != "" && r.schema() != "" && l.schema() != r.schema()
			if r.name != "" && l.name == r.name && !inOtherSchemas {
				b.failf(nil, sqlerr.DuplicateAlias, `table name "%s" specified more than once`, r.name)
			}
		}
	}
}

// fromItem binds one item. The scope's sources are those that LATERAL can see.
func (b *binder) fromItem(syntax ast.TableExpr, sc *scope) fromItem {
	var node plan.Node
	var from *source
	switch syntax := syntax.(type) {
	case *ast.Join:
		return b.join(syntax, sc)
	case *ast.TableRef:
		node, from = b.tableRef(syntax, sc)
	case *ast.FunctionRef:
		sc.level.laterals++
		if call := EpisodesCall(syntax); call != nil {
			node, from = b.episodes(call, syntax, sc)
		} else {
			node, from = b.functionRef(syntax, sc)
		}
	case *ast.SubqueryRef:
		outer := sc.seeing(nil)
		if syntax.Lateral {
			sc.level.laterals++
			outer = sc
		}
		result := b.derivedQuery(syntax.Query, outer.in(clause{name: "FROM clause of their own query level"}))
		node, from = result.node, &source{columns: result.columns, subquery: true}
		b.alias(from, syntax.Alias)
	}
	sc.level.sources = append(sc.level.sources, from)
	return fromItem{node: node, sources: []*source{from}}
}

func (b *binder) alias(from *source, alias *ast.Alias) {
	if alias == nil {
		return
	}
	if alias.Name != "" {
		from.name, from.aliased = alias.Name, true
	}
	if len(alias.Columns) > len(from.columns) {
		b.failf(nil, sqlerr.InvalidColumnReference, `table "%s" has %d columns available but %d columns specified`,
			from.name, len(from.columns), len(alias.Columns))
		return
	}
	from.columns = renamed(from.columns, alias.Columns)
}

func renamed(columns []column, names []ast.Ident) []column {
	columns = slices.Clone(columns)
	for i, name := range names {
		columns[i].Name = name.Name
	}
	return columns
}

func (b *binder) tableRef(syntax *ast.TableRef, sc *scope) (plan.Node, *source) {
	from := &source{name: syntax.Name.Name}
	result, window := noRelation(), syntax.Window
	b.facts.HasFrom = true
	if shared := findCTE(syntax.Name, sc); shared != nil {
		result = b.cteRef(syntax, shared)
	} else if stored, virtual := b.lookUp(syntax.Name, catalog.Select); stored != nil && stored.Rollup() != nil {
		from.stored, window = stored, nil
		result = b.rollup(syntax, stored)
	} else if stored != nil && stored.Continuous != nil && virtual != nil {
		from.stored, window = stored, nil
		result = b.continuous(syntax, stored, virtual)
	} else if stored != nil {
		from.stored = stored
		result = b.read(syntax, stored, virtual)
		if stored.Kind == catalog.KindTable && virtual == nil {
			if from.table = result.node.(*plan.Scan); sc.level.locks {
				b.rowID(from)
			}
		}
	}
	if window != nil {
		b.streamWindow(window, syntax.Name, result.node)
	}
	from.columns = result.columns
	b.alias(from, syntax.Alias)
	return result.node, from
}

// lookUp is where a name becomes a relation, and so where privileges are checked.
func (b *binder) lookUp(name ast.Name, privileges catalog.Privileges) (stored *catalog.Relation, virtual plan.Virtual) {
	if b.options.Catalog != nil {
		stored, virtual = b.options.Catalog.Relation(name.Schema, name.Name)
	}
	if stored == nil {
		b.failf(name, sqlerr.UndefinedTable, `relation "%s" does not exist`, name)
		return nil, nil
	}
	if b.require(stored, privileges); b.err != nil {
		return nil, nil
	}
	if personal, ok := virtual.(Personal); ok && b.definer != nil {
		virtual = personal.ReadBy(b.definer)
	}
	b.noteRead(stored)
	return stored, virtual
}

func (b *binder) read(at ast.Node, stored *catalog.Relation, virtual plan.Virtual) relation {
	switch {
	case virtual != nil:
		scan, columns := b.scan(stored)
		return relation{node: &plan.VirtualScan{Relation: stored, Rows: virtual, Output: scan.Output, Source: scan.Source}, columns: columns}
	case stored.Kind == catalog.KindView:
		return b.view(at, stored)
	case stored.Kind == catalog.KindSequence:
		b.fail(at, sqlerr.Unsupported("reading a sequence as a table"))
		return noRelation()
	}
	scan, columns := b.scan(stored)
	return relation{node: scan, columns: columns}
}

// scan reads every column that has not been dropped.
func (b *binder) scan(stored *catalog.Relation) (*plan.Scan, []column) {
	columns := visibleColumns(stored, b.rowOf(stored))
	return scanOf(stored, columns), columns
}

func scanOf(stored *catalog.Relation, columns []column) *plan.Scan {
	return &plan.Scan{Relation: stored, Output: planColumns(columns), Source: lists.Map(columns, func(c column) int { return c.number - 1 })}
}

// rowOf makes a column for each of a relation's, dropped ones too.
func (b *binder) rowOf(stored *catalog.Relation) []plan.Column {
	row := lists.Map(stored.Columns, func(c catalog.Column) plan.Column { return b.newColumn(c.Name, c.Type) })
	b.noteStored(stored, row)
	return row
}

func visibleColumns(stored *catalog.Relation, row []plan.Column) []column {
	columns := make([]column, 0, len(row))
	for i, c := range row {
		if !stored.Columns[i].Dropped {
			columns = append(columns, column{Column: c, table: stored.ID, number: i + 1})
		}
	}
	return columns
}

func (b *binder) view(at ast.Node, view *catalog.Relation) relation {
	return b.asOwner(view, func() relation { return b.viewQuery(at, view) })
}

func (b *binder) viewQuery(at ast.Node, view *catalog.Relation) relation {
	result := noRelation()
	if b.storedText >= maxViewDepth {
		b.failf(at, sqlerr.InvalidObjectDefinition, `infinite recursion detected in rules for relation "%s"`, view.Name)
	}
	b.within(at, func() {
		query, err := parse.Query(view.Query)
		if err != nil {
			b.fail(nil, err)
			return
		}
		result = b.query(query, nil, queryUse{})
	})
	if b.err != nil || len(view.Columns) == 0 {
		return result
	}
	// A star in the view's text grows with its table, while the view must not.
	grown := len(result.columns) != len(view.Columns)
	columns := make([]column, len(view.Columns))
	for i, declared := range view.Columns {
		found := i
		if grown {
			found = slices.IndexFunc(result.columns, func(c column) bool { return c.Name == declared.Name })
		}
		if found < 0 {
			b.fail(at, sqlerr.New(sqlerr.InvalidObjectDefinition, `the query of view "%s" no longer gives its column "%s"`, view.Name, declared.Name).
				WithHint("Drop the view and create it again."))
			return noRelation()
		}
		columns[i] = column{Column: result.columns[found].Column, table: view.ID, number: i + 1}
		columns[i].Name = declared.Name
	}
	if grown {
		result.node = keep(result.node, planColumns(columns))
	}
	return relation{node: result.node, columns: columns}
}
