package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

// cte is a common table expression. Each reference binds it afresh, so that the
// optimiser sees through it and no column id is used twice.
type cte struct {
	syntax *ast.CTE
	// scope and inHistory are those of its definition.
	scope     *scope
	inHistory bool
	recursive bool
	share     *plan.Share
	// spare is the binding that checked the definition, kept for the first reference.
	spare    *relation
	volatile bool
	// write is set once a CTE that modifies data is bound.
	write *Write
	// open is set while it is being bound: a reference then is to itself.
	open *recursion
}

// recursion is the state of a recursive CTE that is being bound.
type recursion struct {
	share *plan.Share
	// start is nil until the non-recursive term is bound.
	start     *relation
	reference ast.Node
}

// with returns a scope that adds a WITH clause, which may be nil, to outer.
func (b *binder) with(syntax *ast.With, outer *scope) *scope {
	if syntax == nil {
		return outer
	}
	sc := outer.newLevel()
	for _, definition := range syntax.CTEs {
		if slices.ContainsFunc(sc.ctes, func(c *cte) bool { return c.syntax.Name == definition.Name }) {
			b.failf(definition, sqlerr.DuplicateAlias, `WITH query name "%s" specified more than once`, definition.Name)
		}
		c := &cte{syntax: definition, scope: sc, inHistory: b.inHistory, share: &plan.Share{Name: definition.Name}}
		if syntax.Recursive {
			c.recursive = definition.Query != nil && mentions(definition.Query, definition.Name)
		} else {
			c.scope = &scope{parent: outer, level: sc.level, ctes: slices.Clip(sc.ctes)}
		}
		sc.ctes = append(sc.ctes, c)
	}
	for _, c := range sc.ctes {
		if c.syntax.Write != nil {
			b.bindWrite(c)
		} else {
			c.spare = new(b.bindCTE(c))
		}
	}
	return sc
}

func mentions(query *ast.Query, name string) bool {
	return slices.ContainsFunc(ast.All[*ast.TableRef](query), func(ref *ast.TableRef) bool { return ref.Name.Schema == "" && ref.Name.Name == name })
}

func findCTE(name ast.Name, sc *scope) *cte {
	for s := sc; s != nil && name.Schema == ""; s = s.parent {
		for _, c := range s.ctes {
			if c.syntax.Name == name.Name {
				return c
			}
		}
	}
	return nil
}

func (b *binder) cteRef(at ast.Node, c *cte) relation {
	if c.syntax.Write != nil {
		return b.returnedRows(at, c)
	}
	if c.open != nil {
		return b.workTable(at, c)
	}
	var result relation
	if c.spare != nil {
		result, c.spare = *c.spare, nil
	} else {
		result = b.bindCTE(c)
	}
	if c.volatile {
		b.volatile++
	}
	if c.volatile || c.syntax.Materialized == ast.MaterializeAlways {
		result.node = &plan.Materialize{Share: c.share, Input: result.node}
	}
	return result
}

func (b *binder) bindCTE(c *cte) relation {
	wasInHistory, volatileBefore := b.inHistory, b.volatile
	b.inHistory, c.open = c.inHistory, &recursion{share: &plan.Share{Name: c.syntax.Name}}
	var result relation
	if c.recursive {
		result = b.recursiveCTE(c)
	} else {
		result = b.nameCTE(c, b.derivedQuery(c.syntax.Query, c.scope))
	}
	b.inHistory, c.open, c.volatile = wasInHistory, nil, b.volatile > volatileBefore
	return result
}

func (b *binder) nameCTE(c *cte, result relation) relation {
	if len(c.syntax.Columns) > len(result.columns) {
		b.failf(c.syntax, sqlerr.InvalidColumnReference, `WITH query "%s" has %d columns available but %d columns specified`,
			c.syntax.Name, len(result.columns), len(c.syntax.Columns))
		return noRelation()
	}
	return relation{node: result.node, columns: renamed(result.columns, c.syntax.Columns)}
}

func (b *binder) recursiveCTE(c *cte) relation {
	query := c.syntax.Query
	union, ok := query.Body.(*ast.SetOp)
	switch {
	case !ok || union.Kind != ast.Union:
		b.failf(c.syntax, sqlerr.InvalidRecursion, `recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, c.syntax.Name)
	case len(query.OrderBy) > 0:
		b.failf(start{query.OrderBy[0].Expr}, sqlerr.FeatureNotSupported, "ORDER BY in a recursive query is not implemented")
	case query.Skip != nil:
		b.failf(start{query.Skip}, sqlerr.FeatureNotSupported, "OFFSET in a recursive query is not implemented")
	case query.Limit != nil:
		b.failf(start{query.Limit}, sqlerr.FeatureNotSupported, "LIMIT in a recursive query is not implemented")
	case len(query.Locking) > 0:
		b.failf(query.Locking[0], sqlerr.FeatureNotSupported, "FOR UPDATE/SHARE in a recursive query is not implemented")
	case query.History != nil:
		b.fail(query.History, sqlerr.Unsupported("a history clause on a recursive query"))
	}
	if b.err != nil {
		return noRelation()
	}
	sc := b.with(query.With, c.scope)
	last := len(union.Inputs) - 1
	first := union.Inputs[0]
	if last > 1 {
		first = &ast.Query{Pos: union.Pos, Body: &ast.SetOp{Pos: union.Pos, Kind: ast.Union, All: union.All, Inputs: union.Inputs[:last]}}
	}
	initial := b.nameCTE(c, b.query(first, sc, queryUse{}))
	c.open.start = &initial
	step := b.query(union.Inputs[last], sc, queryUse{retyped: true})
	if b.mysql.on && b.err == nil && len(step.columns) == len(initial.columns) {
		step = b.assignedLike(step, initial)
	}
	inputs, columns := b.alignArms(union, []relation{initial, step}, []*ast.Query{first, union.Inputs[last]}, !union.All)
	if b.err != nil {
		return noRelation()
	}
	if c.open.reference == nil { // an inner WITH hid the name
		return relation{node: b.combine(union, inputs, planColumns(columns)), columns: columns}
	}
	for i, overall := range columns {
		if own := initial.columns[i].Type; own != overall.Type {
			b.fail(armPlace(first, i), sqlerr.New(sqlerr.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				c.syntax.Name, i+1, own, overall.Type).WithHint("Cast the output of the non-recursive term to the correct type."))
		}
	}
	node := &plan.Recursive{Share: c.open.share, Start: inputs[0], Step: inputs[1], Distinct: !union.All, Output: planColumns(columns)}
	return relation{node: node, columns: columns}
}

// workTable binds a CTE's reference to itself.
func (b *binder) workTable(at ast.Node, c *cte) relation {
	switch {
	case !c.recursive:
		b.failf(c.syntax, sqlerr.FeatureNotSupported, "mutual recursion between WITH items is not implemented")
	case c.open.start == nil:
		b.failf(at, sqlerr.InvalidRecursion, `recursive reference to query "%s" must not appear within its non-recursive term`, c.syntax.Name)
	case c.open.reference != nil && c.open.reference != at: // an inner CTE binds the same one again
		b.failf(at, sqlerr.InvalidRecursion, `recursive reference to query "%s" must not appear more than once`, c.syntax.Name)
	}
	if b.err != nil {
		return noRelation()
	}
	c.open.reference = at
	columns := lists.Map(c.open.start.columns, func(like column) column { return column{Column: b.columnFor(like.Name, like.Ref())} })
	return relation{node: &plan.WorkTable{Share: c.open.share, Output: planColumns(columns)}, columns: columns}
}

// recursiveIn returns the CTE being bound whose reference to itself is in node, or nil.
func recursiveIn(node plan.Node, sc *scope) *cte {
	for s := sc; s != nil; s = s.parent {
		for _, c := range s.ctes {
			if c.open != nil && c.open.reference != nil && readsShare(node, c.open.share) {
				return c
			}
		}
	}
	return nil
}

func readsShare(node plan.Node, share *plan.Share) bool {
	return plan.HasNode(node, func(n plan.Node) bool { table, ok := n.(*plan.WorkTable); return ok && table.Share == share })
}

// checkNotRecursive refuses a recursive reference where more rows in could mean fewer rows out.
func (b *binder) checkNotRecursive(node plan.Node, construct string, sc *scope) {
	if c := recursiveIn(node, sc); c != nil {
		b.failf(c.open.reference, sqlerr.InvalidRecursion, `recursive reference to query "%s" must not appear within %s`, c.syntax.Name, construct)
	}
}
