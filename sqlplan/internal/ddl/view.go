package ddl

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/parse"
)

func (d definer) createView(s *ast.CreateView) error {
	bound, err := bind.Query(s.Query, d.recording(literals{}))
	if err != nil {
		return err
	}
	temp := s.Temp
	if !temp && slices.ContainsFunc(bound.Named, func(r *catalog.Relation) bool { return names.IsTemporary(r.Schema) }) {
		d.notify("view %q will be a temporary view", s.Name.Name)
		temp = true
	}
	schema, err := d.Names().CreationSchema(s.Name, temp)
	if err != nil {
		return err
	}
	if old := d.snapshot().Relation(schema, s.Name.Name); old != nil && s.Replace {
		return d.replaceView(old, s, bound)
	}
	view, err := d.newRelation(s.Name, catalog.KindView, temp, false)
	if err != nil {
		return err
	}
	if err := d.defineView(view, s, bound); err != nil {
		return err
	}
	return d.create(view)
}

func (d definer) defineView(view *catalog.Relation, s *ast.CreateView, bound *bind.Statement) error {
	view.Columns, view.DependsOn, view.Invoker = nil, nil, false
	if err := setViewOptions(view, s.Options, false); err != nil {
		return err
	}
	if err := appendFields(view, bound.Fields, s.Columns); err != nil {
		return err
	}
	query, found, _, err := d.reopenQuery(s.QueryText)
	if err != nil {
		return err
	}
	d.freezeLiterals(view, found)
	for _, use := range tableUses(query, nil) {
		relation, _ := d.Names().Relation(use.ref.Name.Schema, use.ref.Name.Name)
		use.setName(relation.Schema, use.ref.Name.Name)
		if d.current(relation) != nil {
			dependOn(view, relation.ID)
		}
	}
	view.Query = ast.FormatQuery(query)
	return nil
}

func (d definer) reopenQuery(text string) (*ast.Query, literals, *bind.Statement, error) {
	query, err := parse.Query(text)
	if err != nil {
		return nil, nil, nil, err
	}
	found := literals{}
	options := d.recording(found)
	options.Windows, options.InHistory = bind.Windows{}, true
	options.Permit = nil // it reads no rows, and may be another's view
	bound, err := bind.Query(query, options)
	return query, found, bound, err
}

func (d definer) replaceView(old *catalog.Relation, s *ast.CreateView, bound *bind.Statement) error {
	if err := d.Rights().CheckOwns(old); err != nil {
		return err
	}
	if !isKind(old, ast.ViewObject) {
		return wrongKind(old.Name, ast.ViewObject)
	}
	if slices.ContainsFunc(bound.Reads, func(r *catalog.Relation) bool { return r.ID == old.ID }) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "view %q would depend on itself", old.Name)
	}
	view := clone(old)
	if err := d.defineView(view, s, bound); err != nil {
		return err
	}
	if len(view.Columns) < len(old.Columns) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop columns from view")
	}
	for i, was := range old.Columns {
		switch now := view.Columns[i]; {
		case now.Name != was.Name:
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change name of view column %q to %q", was.Name, now.Name).
				WithHint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead.")
		case now.Type != was.Type:
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change data type of view column %q from %s to %s", was.Name, was.Type, now.Type)
		}
		view.Columns[i].Comment = was.Comment
	}
	for _, added := range view.Columns[len(old.Columns):] {
		if err := d.hideNewColumn(old, added.Name); err != nil {
			return err
		}
	}
	if err := d.edit(old, func(stored *catalog.Relation) error { *stored = *view; return nil }); err != nil {
		return err
	}
	return d.checkViewsOn(view)
}

// editViewsOn changes, in each view that names the relation, the places where it does.
// A call of episodes takes no alias or subquery, so one that mentions a column whose meaning is to change is an error.
func (d definer) editViewsOn(relation *catalog.Relation, changing []string, change func(query *ast.Query, use tableUse)) error {
	for _, view := range d.dependents(relation) {
		if view.Kind != catalog.KindView {
			continue
		}
		query, err := parse.Query(view.Query)
		if err != nil {
			return err
		}
		for _, use := range usesOf(query, relation) {
			if use.episodesMention(func(ref *ast.ColumnRef) bool {
				return len(ref.Parts) > 0 && slices.Contains(changing, ref.Parts[len(ref.Parts)-1])
			}) {
				return d.wouldBreak(relation, view)
			} else if use.episodes == nil {
				change(query, use)
			}
		}
		if err := d.edit(view, func(view *catalog.Relation) error { view.Query = ast.FormatQuery(query); return nil }); err != nil {
			return err
		}
	}
	return nil
}

func usesOf(query *ast.Query, relation *catalog.Relation) []tableUse {
	return slices.DeleteFunc(tableUses(query, nil), func(use tableUse) bool {
		return use.ref.Name.Schema != relation.Schema || use.ref.Name.Name != relation.Name
	})
}

// checkViewsOn refuses a change after which a view on the relation no longer binds as it did.
func (d definer) checkViewsOn(relation *catalog.Relation) error {
	for _, view := range d.dependents(relation) {
		if view.Query == "" {
			continue
		}
		_, _, bound, err := d.reopenQuery(view.Query)
		if err == nil && slices.EqualFunc(bound.Fields, view.Columns, func(f bind.Field, c catalog.Column) bool { return f.Type.Is(c.Type) }) {
			continue
		}
		return d.wouldBreak(relation, view)
	}
	return nil
}

func (d definer) wouldBreak(relation, view *catalog.Relation) error {
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot alter %s because the change would break %s", d.describe(relation), d.describe(view)).
		WithHint("Drop %s first, and create it again afterwards.", d.describe(view))
}

// pinAlias makes a use keep the name by which the rest of the query knows it.
func pinAlias(query *ast.Query, ref *ast.TableRef) {
	if ref.Alias != nil {
		return
	}
	ref.Alias = &ast.Alias{Name: ref.Name.Name}
	for _, c := range ast.All[*ast.ColumnRef](query) {
		if len(c.Parts) > 1 && (c.Star || len(c.Parts) > 2) && c.Parts[0] == ref.Name.Schema && c.Parts[1] == ref.Name.Name {
			c.Parts = c.Parts[1:]
		}
	}
}

// hideNewColumn, called before a column is added, keeps it out of the views on the
// relation: where a star or a name could pick it up, they read a subquery of the old columns.
func (d definer) hideNewColumn(relation *catalog.Relation, name string) error {
	return d.editViewsOn(relation, []string{name}, func(query *ast.Query, use tableUse) {
		if !couldSee(query, use, name) {
			return
		}
		pinAlias(query, use.ref)
		old := &ast.Select{From: []ast.TableExpr{&ast.TableRef{Name: use.ref.Name, Window: use.ref.Window}}}
		for _, column := range names.Visible(relation) {
			old.Targets = append(old.Targets, ast.Target{Expr: &ast.ColumnRef{Parts: []string{relation.Columns[column].Name}}})
		}
		*use.slot = &ast.SubqueryRef{Query: &ast.Query{Body: old}, Alias: use.ref.Alias}
	})
}

func couldSee(query *ast.Query, use tableUse, column string) (could bool) {
	alias := use.ref.Name.Name
	if use.ref.Alias != nil {
		alias = use.ref.Alias.Name
	}
	ast.Walk(use.owner, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.ColumnRef:
			could = could || n.Star || n.Parts[len(n.Parts)-1] == alias
		case *ast.Join:
			could = could || n.Natural || n.Alias != nil || slices.Contains(ast.Names(n.Using), column)
		}
		return true
	})
	return could || slices.ContainsFunc(ast.All[*ast.ColumnRef](query), func(ref *ast.ColumnRef) bool { return slices.Contains(ref.Parts, column) })
}

// viewsUsing lists the views on a relation whose answers depend on one of its columns.
func (d definer) viewsUsing(relation *catalog.Relation, column int) (views []*catalog.Relation, err error) {
	for _, view := range d.dependents(relation) {
		if view.Query == "" {
			continue
		}
		if view.Kind == catalog.KindView {
			_, _, bound, err := d.reopenQuery(view.Query)
			if err != nil {
				return nil, err
			}
			if !usesColumn(bound.Plan, relation.ID, column) {
				continue
			}
		}
		views = append(views, view)
	}
	return views, nil
}

func usesColumn(root plan.Node, relation catalog.ID, column int) bool {
	var scanned []plan.ColumnID
	used := map[plan.ColumnID]bool{}
	use := func(columns ...plan.Column) {
		for _, c := range columns {
			used[c.ID] = true
		}
	}
	var visit func(plan.Node)
	visitWhole := func(node plan.Node) { use(node.Columns()...); visit(node) }
	visit = func(node plan.Node) {
		below := visit
		switch n := node.(type) {
		case *plan.Scan:
			if i := slices.Index(n.Source, column); i >= 0 && n.Relation.ID == relation {
				scanned = append(scanned, n.Output[i].ID)
			}
		case *plan.Aggregate:
			use(n.Keys...)
			for _, call := range n.Calls {
				use(plan.SortColumns(call.OrderBy)...)
			}
		case *plan.Window:
			use(n.Partition...)
			use(plan.SortColumns(n.Order)...)
		case *plan.Sort:
			use(plan.SortColumns(n.Keys)...)
		case *plan.DistinctOn:
			use(n.Keys...)
		case *plan.SetOp, *plan.Recursive, *plan.History, *plan.Materialize:
			below = visitWhole
		}
		plan.Visit(node, below, func(expr plan.Expr) {
			plan.Walk(expr, func(e plan.Expr) bool {
				switch e := e.(type) {
				case *plan.Ref:
					use(e.Column)
				case *plan.Subquery:
					visitWhole(e.Input)
				}
				return true
			})
		})
	}
	visitWhole(root)
	return slices.ContainsFunc(scanned, func(id plan.ColumnID) bool { return used[id] })
}
