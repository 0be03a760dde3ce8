package bind

import (
	"slices"
	"sync"

	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Plans compare text by bytes. So wherever the MySQL dialect compares, sorts or groups it, they are given its key.

// noteColumn passes on to a column what the dialect knows of the expression that it holds.
func (b *binder) noteColumn(c plan.Column, e plan.Expr) {
	if b.mysql.decimals == nil {
		return
	}
	if isString(e) {
		b.mysql.collations[c.ID] = b.collationOf(e)
	} else if decimals, ok := b.decimalsOf(e); ok {
		b.mysql.decimals[c.ID] = decimals
	}
}

// noteStored gives a relation's columns their collations. A stream tells its channels apart by bytes, and so must its queries.
func (b *binder) noteStored(stored *catalog.Relation, row []plan.Column) {
	for i := 0; b.mysql.collations != nil && i < len(row); i++ {
		switch {
		case !isString(row[i].Ref()):
		case stored.Kind != catalog.KindTable:
			b.mysql.collations[row[i].ID] = types.Bytewise
		default:
			b.mysql.collations[row[i].ID] = max(stored.Columns[i].Collation, types.Caseless)
		}
	}
}

// collationOf is the strongest collation of the text that goes into the expressions.
func (b *binder) collationOf(exprs ...plan.Expr) (strongest types.Collation) {
	for _, e := range exprs {
		if collation, ok := b.mysql.collated[e]; ok {
			return collation
		}
		var own types.Collation
		switch e := e.(type) {
		case *plan.Ref:
			own = b.mysql.collations[e.Column.ID]
		case *plan.Subquery:
			own = b.mysql.collations[e.Input.Columns()[0].ID]
		case *plan.Call:
			own = b.collationOf(e.Args...)
		case *plan.Coalesce:
			own = b.collationOf(e.Args...)
		case *plan.Case:
			own = b.collationOf(append(lists.Map(e.Whens, func(when plan.When) plan.Expr { return when.Then }), e.Else)...)
		}
		if isString(e) {
			strongest = max(strongest, own)
		}
	}
	return strongest
}

// collatedAmong gives the subject of BETWEEN or IN, for each of its comparisons, the strongest collation of them all.
func (b *binder) collatedAmong(subject plan.Expr, others func() []plan.Expr) plan.Expr {
	if b.mysql.on && (isString(subject) || isQuoted(subject)) {
		if collation := max(b.collationOf(others()...), b.collationOf(subject)); collation > types.Caseless {
			b.mysql.collated[subject] = collation
		}
	}
	return subject
}

// isCollated reports whether e is text that its bytes alone do not compare.
func (b *binder) isCollated(e plan.Expr) bool {
	return b.mysql.on && isString(e) && b.collationOf(e) != types.Bytewise
}

// keyUnder returns what stands for e in a comparison under a collation.
func (b *binder) keyUnder(collation types.Collation, e plan.Expr) plan.Expr {
	if !b.mysql.on || !isString(e) || collation == types.Bytewise {
		return e
	}
	return b.named(builtin.MySQLSchema, "collation_key", e, integer(int(max(collation, types.Caseless))))
}

// keyOf returns what stands for e where it is compared with its own other values.
func (b *binder) keyOf(e plan.Expr) plan.Expr {
	if !b.isCollated(e) {
		return e
	}
	return b.keyUnder(b.collationOf(e), e)
}

// collateOrder sorts a query by the keys of its text.
func (b *binder) collateOrder(result body) body {
	input := b.extend(result.node)
	for i, key := range result.order {
		if plan.Position(result.node.Columns(), key.Column.ID) >= 0 {
			result.order[i].Column = input.column(b.keyOf(key.Column.Ref()))
		}
	}
	result.node = input.node()
	return result
}

// distinctRows keeps one of each set of equal rows.
func (b *binder) distinctRows(input plan.Node) plan.Node {
	columns := input.Columns()
	switch {
	case !slices.ContainsFunc(plan.Refs(columns), b.isCollated):
	case b.inHistory:
		input = b.spelledOnce(input)
	default:
		keyed := b.extend(input)
		keys := lists.Map(columns, func(c plan.Column) plan.Column { return keyed.column(b.keyOf(c.Ref())) })
		return keep(&plan.DistinctOn{Input: keyed.node(), Keys: keys}, columns)
	}
	return &plan.Aggregate{Input: input, Keys: columns}
}

// aggregate groups the input. Text is grouped by its key, and shown as one of the group's rows spells it.
func (g *grouper) aggregate() plan.Node {
	node := &plan.Aggregate{Keys: slices.Clone(g.columns), Calls: g.calls}
	shown := keep(node, node.Columns())
	for i, c := range g.columns {
		switch {
		case !g.isCollated(c.Ref()):
		case g.inHistory:
			node.Keys[i] = g.input.column(g.oneSpelling(c.Ref(), &spellings{}))
			shown.Exprs[i] = g.cast(nil, node.Keys[i].Ref(), c.Type)
		default:
			call := g.call(g.resolved(builtin.MySQLSchema, "any_value", types.Text), []plan.Expr{c.Ref()})
			spelling := g.newColumn(c.Name, types.Text)
			node.Calls = append(node.Calls, plan.AggregateCall{Output: spelling, Func: call.Func, Args: call.Args})
			node.Keys[i], shown.Exprs[i] = g.input.column(g.keyOf(c.Ref())), g.cast(nil, spelling.Ref(), c.Type)
		}
	}
	if node.Input = g.input.node(); slices.Equal(node.Keys, g.columns) {
		return node
	}
	return shown
}

// spellings is the first spelling that a statement has met of each key.
type spellings = sync.Map

// oneSpelling is for where only bytes can be compared. It gives e, and fails as soon
// as that would matter: when two values are equal but spelled differently.
func (b *binder) oneSpelling(e plan.Expr, seen *spellings) plan.Expr {
	collation := b.collationOf(e)
	if !b.isCollated(e) || b.inHistory && collation == types.NoCollation { // a CASE's labels must stay in sight of the bounds
		return e
	}
	b.facts.Perishable = true
	return adHoc("one_spelling", e.Type(), []plan.Expr{e}, func(values []types.Value) (types.Value, error) {
		first, _ := seen.LoadOrStore(max(collation, types.Caseless).Key(values[0]).Owned(), values[0].Owned())
		if first != values[0] {
			return types.Null, sqlerr.Unsupported("in this part of a query, taking %.100q and %.100q for the same text", first.(types.Value).Str(), values[0].Str()).
				WithHint("Use UPPER to spell them alike, or COLLATE utf8mb4_0900_bin to tell them apart.")
		}
		return values[0], nil
	})
}

// spelledOnce applies oneSpelling to each column.
func (b *binder) spelledOnce(input plan.Node) plan.Node {
	project := keep(input, input.Columns())
	project.Exprs = lists.Map(project.Exprs, func(e plan.Expr) plan.Expr { return b.oneSpelling(e, &spellings{}) })
	return project
}

// caselessExtreme is GREATEST of text if sign is +1, and LEAST if it is -1.
func caselessExtreme(sign int, args []plan.Expr) plan.Expr {
	return adHoc("extreme", args[0].Type(), args, func(values []types.Value) (best types.Value, _ error) {
		best = values[0]
		for _, v := range values[1:] {
			best = builtin.CaselessExtreme(sign, best, v)
		}
		return best, nil
	})
}

// mysqlArms gives a set operation's column the decimals and the collation of all its arms.
func (b *binder) mysqlArms(c plan.Column, values []plan.Expr, byBytes bool) []plan.Expr {
	delete(b.mysql.decimals, c.ID)
	b.noteColumn(c, &plan.Coalesce{Args: values})
	if !byBytes || !b.isCollated(c.Ref()) {
		return values
	}
	seen := &spellings{}
	return lists.Map(values, func(e plan.Expr) plan.Expr { return b.oneSpelling(e, seen) })
}
