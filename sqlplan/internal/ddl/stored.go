package ddl

// The catalog keeps views, defaults and checks as SQL text, which is bound again
// at every use. So that it always means the same, text is frozen before it is
// stored: relations are named with their schemas, times are spelled out with their
// offsets, and columns lose their qualifiers. A change to a relation then edits the
// text of whatever depends on it.

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/parse"
	"lacuna/sqlplan/internal/write"
)

// literals holds the string literals of a tree that is ours to change, with their values.
type literals map[*ast.Literal]*plan.Const

// recording returns options under which binding fills in the literals.
func (d definer) recording(found literals) bind.Options {
	options := d.BindOptions()
	options.NoParams, options.Nested = true, true
	options.Literal = func(literal *ast.Literal, value *plan.Const) { found[literal] = value }
	return options
}

// relationNamed returns the id that a regclass literal stands for, or 0.
func relationNamed(value *plan.Const) catalog.ID {
	if !value.Of.Is(types.RegClass) || value.Value.IsNull() {
		return 0
	}
	return catalog.ID(value.Value.Int())
}

// freezeLiterals spells each literal so that no setting changes its value, and
// records in owner the relations that they name.
func (d definer) freezeLiterals(owner *catalog.Relation, found literals) {
	for literal, value := range found {
		t := value.Of
		if t.Category() == 'A' {
			t = t.Elem()
		}
		if named := d.snapshot().RelationByID(relationNamed(value)); named != nil {
			literal.Text = names.Qualified(named)
			dependOn(owner, named.ID)
		} else if (t.Category() == 'D' || t.Is(types.Interval) && d.BindOptions().Style.Intervals == types.IntervalsStandard) && !value.Value.IsNull() {
			literal.Text = string(types.AppendText(nil, value.Of, value.Value, d.BindOptions().Style.Portable()))
		}
	}
}

func dependOn(relation *catalog.Relation, id catalog.ID) {
	if at, found := slices.BinarySearch(relation.DependsOn, id); !found && id != relation.ID {
		relation.DependsOn = slices.Insert(relation.DependsOn, at, id)
	}
}

// reopen parses stored text into a tree that may be changed, and binds it.
func (d definer) reopen(text string, place bind.Standalone) (ast.Expr, literals, *bind.Expression, error) {
	expr, err := parse.Expression(text)
	if err != nil {
		return nil, nil, nil, err
	}
	found := literals{}
	bound, err := bind.Expr(expr, place, d.recording(found))
	return expr, found, bound, err
}

// freezeExpr checks an expression of owner's, and returns the text to store.
func (d definer) freezeExpr(owner *catalog.Relation, source *ast.SourceExpr, place bind.Standalone) (string, *bind.Expression, error) {
	// The statement's own tree goes first, so that an error has its place in the statement.
	if _, err := bind.Expr(source.Expr, place, d.recording(literals{})); err != nil {
		return "", nil, err
	}
	expr, found, bound, err := d.reopen(source.Text, place)
	if err != nil {
		return "", nil, err
	}
	d.freezeLiterals(owner, found)
	dropQualifiers(expr)
	return ast.Format(expr), bound, nil
}

func dropQualifiers(expr ast.Expr) {
	for _, ref := range ast.ColumnRefs(expr) {
		ref.Parts = ref.Parts[len(ref.Parts)-1:]
	}
}

// storedExpr is a default or a check, by where its text is held.
type storedExpr struct {
	text  *string
	place bind.Standalone
}

func storedExprs(relation *catalog.Relation) (list []storedExpr) {
	for i := range relation.Columns {
		if column := &relation.Columns[i]; column.Default != "" {
			list = append(list, storedExpr{&column.Default, write.DefaultPlace(relation, i)})
		}
	}
	for i := range relation.Checks {
		list = append(list, storedExpr{&relation.Checks[i].Condition, write.CheckPlace(relation)})
	}
	return list
}

// listDependencies works out again which relations a table's defaults and checks name.
func (d definer) listDependencies(table *catalog.Relation) error {
	table.DependsOn = nil
	for _, stored := range storedExprs(table) {
		_, found, _, err := d.reopen(*stored.text, stored.place)
		if err != nil {
			return err
		}
		d.freezeLiterals(table, found)
	}
	return nil
}

// dependents lists the other relations whose stored text names the given one.
func (d definer) dependents(relation *catalog.Relation) (list []*catalog.Relation) {
	return lists.Filter(d.snapshot().Tagged(catalog.RefersTo(relation.ID)), func(r *catalog.Relation) bool { return slices.Contains(r.DependsOn, relation.ID) })
}

// tableUse is a place where a query names a relation, and not one of its CTEs.
type tableUse struct {
	ref *ast.TableRef
	// slot holds ref, in the FROM clause of owner.
	slot  *ast.TableExpr
	owner *ast.Select
	// episodes is set if slot holds that call instead. Its first argument is the name, and ref only a copy.
	episodes *ast.FuncCall
}

func (u tableUse) setName(schema, name string) {
	if u.ref.Name.Schema, u.ref.Name.Name = schema, name; u.episodes != nil {
		u.episodes.Args[0] = &ast.ColumnRef{Parts: []string{schema, name}}
	}
}

// episodesMention reports whether a call of episodes has such a name in the arguments that see the relation's columns.
func (u tableUse) episodesMention(is func(*ast.ColumnRef) bool) bool {
	return u.episodes != nil && slices.ContainsFunc(u.episodes.Args[1:], func(arg ast.Expr) bool { return slices.ContainsFunc(ast.All[*ast.ColumnRef](arg), is) })
}

// tableUses lists the uses below root, where the given CTEs are in scope.
func tableUses(root ast.Node, ctes []string) (uses []tableUse) {
	var from func(slot *ast.TableExpr, owner *ast.Select)
	from = func(slot *ast.TableExpr, owner *ast.Select) {
		switch table := (*slot).(type) {
		case *ast.Join:
			from(&table.Left, owner)
			from(&table.Right, owner)
		case *ast.TableRef:
			if table.Name.Schema != "" || !slices.Contains(ctes, table.Name.Name) {
				uses = append(uses, tableUse{ref: table, slot: slot, owner: owner})
			}
		case *ast.FunctionRef:
			if call := bind.EpisodesCall(table); call != nil {
				name, _ := bind.RelationName(call.Args)
				uses = append(uses, tableUse{&ast.TableRef{Name: name}, slot, owner, call})
			}
		}
	}
	ast.Walk(root, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.Select:
			for i := range n.From {
				from(&n.From[i], n)
			}
		case *ast.Query:
			if n.With != nil {
				uses = append(uses, tableUsesUnderWith(n, ctes)...)
				return false
			}
		}
		return true
	})
	return uses
}

func tableUsesUnderWith(query *ast.Query, outer []string) (uses []tableUse) {
	all := slices.Clone(outer)
	for _, cte := range query.With.CTEs {
		all = append(all, cte.Name)
	}
	for i, cte := range query.With.CTEs {
		visible := all
		if !query.With.Recursive {
			visible = all[:len(outer)+i]
		}
		uses = append(uses, tableUses(cte.Query, visible)...)
	}
	body := *query
	body.With = nil
	return append(uses, tableUses(&body, all)...)
}
