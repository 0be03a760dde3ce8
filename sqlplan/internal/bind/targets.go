package bind

import (
	"slices"
	"strconv"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// maxTargets is PostgreSQL's limit on a select list.
const maxTargets = 1664

type target struct {
	// label is the name as the MySQL dialect shows it, if that differs.
	name, label string
	expr        plan.Expr
	at          ast.Node
}

// selectList has the visible targets first, then those that other clauses add.
type selectList struct {
	scope   *scope
	targets []target
	visible int
}

func (l *selectList) add(visible ...target) {
	l.targets = append(l.targets, visible...)
	l.visible = len(l.targets)
}

func (b *binder) selectList(syntax []ast.Target, sc *scope) *selectList {
	list := &selectList{scope: sc}
	for _, item := range syntax {
		if expanded, ok := b.expandStar(item.Expr, sc); ok {
			list.add(expanded...)
		} else {
			t := target{name: item.Alias, label: item.Label, expr: b.expr(item.Expr, sc), at: item.Pos}
			if t.name == "" {
				t.name = outputName(item.Expr, t.expr)
			}
			list.add(t)
		}
		if list.visible > maxTargets {
			b.failf(nil, sqlerr.TooManyColumns, "target lists can have at most %d entries", maxTargets)
			break
		}
	}
	return list
}

// expandStar spells out *, t.* and (record).*, and reports whether it was one of them.
func (b *binder) expandStar(syntax ast.Expr, sc *scope) ([]target, bool) {
	if field, ok := syntax.(*ast.FieldSelect); ok && field.Star {
		return b.expandRecord(field, b.expr(field.Arg, sc)), true
	}
	ref, ok := syntax.(*ast.ColumnRef)
	if !ok || !ref.Star {
		return nil, false
	}
	if len(ref.Parts) > 0 {
		if found, owner := b.findSource(ref, ref.Parts, sc); found != nil {
			return b.expandSource(ref, found, owner), true
		}
		return nil, true
	}
	if len(sc.sources) == 0 {
		b.failf(ref, sqlerr.SyntaxError, "SELECT * with no tables specified is not valid")
	}
	var targets []target
	for _, from := range sc.sources {
		if !from.joined {
			targets = append(targets, b.expandSource(ref, from, sc.level)...)
		}
	}
	return targets, true
}

func (b *binder) expandSource(at ast.Node, from *source, owner *level) []target {
	return lists.Map(from.columns, func(c column) target {
		return target{name: c.Name, expr: b.refer(at, c, from, owner), at: at}
	})
}

// project computes a select list, and returns its visible columns.
func (b *binder) project(input plan.Node, list *selectList, retyped bool) (*plan.Project, []column) {
	project := &plan.Project{Input: input}
	columns := make([]column, len(list.targets))
	for i, t := range list.targets {
		if retyped && t.expr.Type().Is(types.Unknown) {
			columns[i].untyped, t.expr = t.expr, null(types.Text)
		}
		if t.expr = b.typed(t.expr); b.mysql.on && b.mysql.subqueries == 0 && !b.isMerged(input) && i < list.visible {
			t.expr = b.withDecimals(t.expr)
		}
		if columns[i].Column = b.columnFor(t.name, t.expr); b.mysql.on {
			b.noteLabel(columns[i].Column, target{name: t.name, label: t.label, expr: list.targets[i].expr})
		}
		if ref, ok := t.expr.(*plan.Ref); ok {
			if from := b.origins[ref.Column.ID].source; from != nil && from.find(ref.Column.ID) >= 0 {
				original := from.columns[from.find(ref.Column.ID)]
				columns[i].table, columns[i].number = original.table, original.number
			}
		}
		project.Output, project.Exprs = append(project.Output, columns[i].Column), append(project.Exprs, t.expr)
	}
	return project, columns[:list.visible:list.visible]
}

// sortItem is an ORDER BY term: a target, or if that is -1 a history query's label.
type sortItem struct {
	target int
	key    plan.SortKey
	at     ast.Node
}

func (b *binder) orderBy(list *selectList, after tail) []sortItem {
	return lists.Map(after.orderBy, func(syntax ast.SortItem) sortItem {
		item := sortItem{target: -1, at: start{syntax.Expr}}
		item.key = plan.SortKey{Descending: syntax.Desc, NullsFirst: syntax.NullsComeFirst()}
		if label := findLabel(syntax.Expr, list, after.labels); label >= 0 {
			item.key.Column = after.labels[label]
		} else {
			item.target = b.findTarget(syntax.Expr, list, "ordering")
		}
		return item
	})
}

func sortKeys(items []sortItem, output []plan.Column) []plan.SortKey {
	return lists.Map(items, func(item sortItem) plan.SortKey {
		if item.target >= 0 {
			item.key.Column = output[item.target]
		}
		return item.key
	})
}

// findLabel returns the label column that an ORDER BY term names or numbers, or -1.
func findLabel(syntax ast.Expr, list *selectList, labels []plan.Column) int {
	if name := bareName(syntax); name != "" {
		if slices.ContainsFunc(list.targets[:list.visible], func(t target) bool { return t.name == name }) {
			return -1
		}
		return slices.IndexFunc(labels, func(c plan.Column) bool { return c.Name == name })
	}
	if position, ok := ordinal(syntax); ok && position > list.visible && position <= list.visible+len(labels) {
		return position - list.visible - 1
	}
	return -1
}

// findTarget resolves a term of ORDER BY or DISTINCT ON to a target, which it
// adds if need be. It returns -1 after an error.
func (b *binder) findTarget(syntax ast.Expr, list *selectList, operator string) int {
	index := b.namedTarget(syntax, list)
	if index < 0 {
		e := b.expr(syntax, list.scope)
		index = slices.IndexFunc(list.targets, func(t target) bool { return b.equal(t.expr, e) })
		if index < 0 {
			index = len(list.targets)
			list.targets = append(list.targets, target{name: describe(e), expr: e, at: start{syntax}})
		}
	}
	list.targets[index].expr = b.comparable(start{syntax}, list.targets[index].expr, operator)
	if b.err != nil {
		return -1
	}
	return index
}

// namedTarget returns the visible target that a term gives by name or number, or -1.
func (b *binder) namedTarget(syntax ast.Expr, list *selectList) int {
	construct := list.scope.level.clause.name
	if literal, ok := syntax.(*ast.Literal); ok {
		position, ok := ordinal(literal)
		if !ok {
			b.failf(literal, sqlerr.SyntaxError, "non-integer constant in %s", construct)
			return -1
		}
		if position < 1 || position > list.visible {
			b.failf(literal, sqlerr.InvalidColumnReference, "%s position %d is not in select list", construct, position)
			return -1
		}
		return position - 1
	}
	name, found := bareName(syntax), -1
	for i, t := range list.targets[:list.visible] {
		switch {
		case name == "" || t.name != name:
		case found < 0:
			found = i
		case !b.equal(t.expr, list.targets[found].expr):
			b.failf(syntax, sqlerr.AmbiguousColumn, `%s "%s" is ambiguous`, construct, name)
		}
	}
	return found
}

func ordinal(syntax ast.Expr) (int, bool) {
	literal, ok := syntax.(*ast.Literal)
	if !ok || literal.Kind != ast.IntegerLiteral {
		return 0, false
	}
	position, err := strconv.ParseInt(literal.Text, 10, 32)
	return int(position), err == nil
}

func bareName(syntax ast.Expr) string {
	if ref, ok := syntax.(*ast.ColumnRef); ok && !ref.Star && len(ref.Parts) == 1 {
		return ref.Parts[0]
	}
	return ""
}

// outputName is the name of a column that has no alias.
func outputName(syntax ast.Expr, bound plan.Expr) string {
	if name, _ := figureName(syntax, bound); name != "" {
		return name
	}
	return "?column?"
}

// figureName also says whether the name is firm, or one that a cast or CASE around it overrides.
func figureName(syntax ast.Expr, bound plan.Expr) (name string, firm bool) {
	switch e := syntax.(type) {
	case *ast.ColumnRef:
		if len(e.Parts) > 0 {
			return e.Parts[len(e.Parts)-1], true
		}
	case *ast.FieldSelect:
		return e.Field, true
	case *ast.Subscript:
		return figureName(e.Arg, bound)
	case *ast.Collate:
		return figureName(e.Arg, bound)
	case *ast.FuncCall:
		return e.Name, true
	case *ast.Form:
		return string(e.Kind), true
	case *ast.SessionValue:
		return e.Name, true
	case *ast.Array:
		return "array", true
	case *ast.Row:
		return "row", true
	case *ast.Cast:
		if name, firm := figureName(e.Arg, bound); firm {
			return name, true
		}
		return e.Type.Name, false
	case *ast.Case:
		if c, ok := bound.(*plan.Case); ok {
			bound = c.Else
		}
		if name, firm := figureName(e.Else, bound); firm {
			return name, true
		}
		return "case", false
	case *ast.Subquery:
		return subqueryName(e, bound), true
	}
	return "", false
}

func subqueryName(syntax *ast.Subquery, bound plan.Expr) (name string) {
	switch syntax.Kind {
	case ast.ExistsSubquery:
		return "exists"
	case ast.ArraySubquery:
		return "array"
	}
	plan.Walk(bound, func(e plan.Expr) bool {
		if subquery, ok := e.(*plan.Subquery); ok && name == "" {
			name = subquery.Input.Columns()[0].Name
		}
		return name == ""
	})
	return name
}
