package bind

// A view reads with its owner's rights, so its reader may be one from whom it hides rows. Nothing
// that the reader writes may then tell of those. The scans under such a view get a plan.Guard, by
// which later stages keep the reader's expressions from the rows that the view drops.

import (
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

// Need is privileges on a relation that a statement relies on.
type Need struct {
	Relation   *catalog.Relation
	Privileges catalog.Privileges
	// View is the one whose owner must have them, or nil for the user.
	View *catalog.Relation
	// AllRows is whether it will not do that a system relation shows each role its own rows.
	AllRows bool
}

// Personal is a plan.Virtual whose rows depend on who reads it.
type Personal interface {
	// ReadBy returns it with the rows that a view's owner sees.
	ReadBy(view *catalog.Relation) plan.Virtual
}

// permit records a need, unless it is not met.
func (b *binder) permit(need Need) error {
	if b.options.Permit == nil {
		return nil
	}
	err := b.options.Permit(need)
	if err == nil {
		b.facts.Needs = append(b.facts.Needs, need)
	}
	return err
}

func (b *binder) require(relation *catalog.Relation, privileges catalog.Privileges) {
	if err := b.permit(Need{Relation: relation, Privileges: privileges, View: b.definer}); err != nil {
		b.fail(nil, err)
	}
}

// requireReads asks for SELECT if a write's result, or its effect, depends on the values of its target's rows.
func (w *writer) requireReads(input plan.Node, exprs []plan.Expr, rows ...[]plan.Column) {
	if w.err != nil || w.options.Permit == nil {
		return
	}
	target := plan.SetOf(slices.Concat(rows...))
	if plan.NodeHolds(&plan.Filter{Input: input, Cond: &plan.And{Terms: exprs}}, func(e plan.Expr) bool {
		ref, ok := e.(*plan.Ref)
		return ok && target.Has(ref.Column.ID)
	}) {
		w.require(w.modify.Relation, catalog.Select)
	}
}

// asOwner binds a view's query with its owner's rights, and guards it if its reader lacks any of those.
func (b *binder) asOwner(view *catalog.Relation, bind func() relation) relation {
	reader, first := b.definer, len(b.facts.Needs)
	defer func() { b.definer = reader }()
	if b.definer = view; view.Invoker || strings.HasPrefix(view.Schema, "pg_temp") {
		b.definer = nil
		return bind()
	}
	result := bind()
	var read []*catalog.Relation
	for _, need := range b.facts.Needs[first:] {
		if need.View != nil && !slices.Contains(read, need.Relation) {
			read = append(read, need.Relation)
		}
	}
	for _, relation := range read {
		if b.err == nil && b.permit(Need{Relation: relation, Privileges: catalog.Select, View: reader, AllRows: true}) != nil {
			b.facts.Guarded = true
			b.guard(view, result)
			break
		}
	}
	return result
}

// guard marks the scans of a view that was just bound.
func (b *binder) guard(stored *catalog.Relation, view relation) {
	s := &sight{varying: plan.ColumnSet{}, measures: plan.ColumnSet{}, equal: map[plan.ColumnID][]plan.ColumnID{}}
	s.walk(view.node)
	for _, c := range view.columns {
		s.equate(c.ID, known)
	}
	shown := s.reach(known, map[plan.ColumnID]bool{})
	hidesKey := plan.Contains(view.node, func(node plan.Node) bool {
		return plan.IsStreamScan(node) && slices.ContainsFunc(node.(*plan.Scan).KeyColumns(), func(key plan.Column) bool { return !shown[key.ID] })
	})
	if s.picks && readsHistory(view.node) {
		b.fail(nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for view %s, which picks its rows by a measure", stored.Name).
			WithDetail("A lost reading of any channel might have had that value, so the view would show other channels as candidates.").
			WithHint("Its owner can choose the channels by the stream's key, and leave that condition to the reader."))
	}
	hidesMeasure := s.partial
	plan.EachExpr(view.node, func(e plan.Expr) {
		ref, ok := e.(*plan.Ref)
		hidesMeasure = hidesMeasure || ok && s.measures.Has(ref.Column.ID) && !shown[ref.Column.ID]
	})
	plan.EachNode(view.node, func(node plan.Node) {
		if g := plan.GuardAt(node); g != nil {
			if *g |= plan.Guarded; hidesMeasure {
				*g |= plan.NoMeasures
			}
			if _, computed := node.(*plan.VirtualScan); (computed || plan.IsStreamScan(node)) && (s.partial || hidesKey) {
				*g |= plan.NoHistory
			}
		}
	})
	// Below the view's own groupings, an aggregate over time is its owner's.
	var ungrouped func(plan.Node)
	ungrouped = func(node plan.Node) {
		switch n := node.(type) {
		case *plan.Scan:
			if n.Guard |= plan.Ungrouped; s.partial {
				n.Guard |= plan.NoOverTime
			} else if s.joined || s.filters > 1 {
				n.Guard |= plan.ChosenAbove
			}
		case *plan.Aggregate, *plan.OverTime:
		default:
			plan.Visit(node, ungrouped, func(plan.Expr) {})
		}
	}
	ungrouped(view.node)
}

// known stands for the columns whose values the reader of a view is told.
const known plan.ColumnID = 0

// sight finds how much a view shows of the streams that it reads.
type sight struct {
	// varying holds the columns that differ among the readings of a channel, and measures those that are a measure as it is.
	varying, measures plan.ColumnSet
	equal             map[plan.ColumnID][]plan.ColumnID
	// partial is whether it may show only some of a channel's readings, and joined whether another relation chooses the channels.
	partial, joined bool
	// picks is whether a condition uses a measure as a name: for equality, or as text.
	picks   bool
	filters int
}

func (s *sight) equate(a, b plan.ColumnID) {
	s.equal[a], s.equal[b] = append(s.equal[a], b), append(s.equal[b], a)
}

func (s *sight) reach(from plan.ColumnID, seen map[plan.ColumnID]bool) map[plan.ColumnID]bool {
	if !seen[from] {
		seen[from] = true
		for _, other := range s.equal[from] {
			s.reach(other, seen)
		}
	}
	return seen
}

// identity returns the column that e is, or known for a constant.
func identity(e plan.Expr) (plan.ColumnID, bool) {
	if call, ok := e.(*plan.Call); ok && call.Func.Relabel {
		return identity(call.Args[0])
	} else if ref, ok := e.(*plan.Ref); ok {
		return ref.Column.ID, true
	}
	return known, len(plan.FreeColumns(e)) == 0 && !plan.HasSubquery(e)
}

func (s *sight) varies(e plan.Expr) bool {
	return plan.FreeColumns(e).Overlaps(s.varying) || plan.HoldsDeep(e, plan.IsVolatileCall)
}

func (s *sight) define(column plan.Column, e plan.Expr) {
	if id, ok := identity(e); ok {
		if s.equate(column.ID, id); s.measures.Has(id) {
			s.measures[column.ID] = column
		}
	}
	if s.varies(e) {
		s.varying[column.ID] = column
	}
}

func (s *sight) choose(conds ...plan.Expr) {
	for _, cond := range plan.Conjuncts(conds...) {
		s.partial, s.joined = s.partial || s.varies(cond), s.joined || plan.HasSubquery(cond)
		s.picks = s.picks || plan.HoldsDeep(cond, s.isPick)
		if compare, ok := cond.(*plan.Compare); ok && compare.Op == plan.Eq {
			left, leftOK := identity(compare.Left)
			if right, rightOK := identity(compare.Right); leftOK && rightOK {
				s.equate(left, right)
			}
		}
	}
}

func (s *sight) isPick(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Ref:
		return s.measures.Has(e.Column.ID) && isString(e)
	case *plan.Compare:
		return e.Op == plan.Eq && plan.FreeColumns(e).Overlaps(s.measures)
	case *plan.In:
		return plan.FreeColumns(e).Overlaps(s.measures)
	}
	return false
}

func (s *sight) walk(node plan.Node) {
	passed := plan.ColumnSet{}
	plan.Visit(node, func(input plan.Node) {
		s.walk(input)
		passed = plan.Union(passed, plan.SetOf(input.Columns()))
	}, func(e plan.Expr) { s.partial = s.partial || plan.QueriesStream(e) })
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream == nil {
			return
		}
		passed = plan.SetOf(n.KeyColumns())
		for i, source := range n.Source {
			if n.Relation.Stream.IsMeasure(source) {
				s.measures[n.Output[i].ID] = n.Output[i]
			}
		}
	case *plan.VirtualScan:
		_, continuous := n.Rows.(*Continuous)
		s.partial = s.partial || continuous
		return
	case *plan.Filter:
		s.filters++
		s.choose(n.Cond)
	case *plan.Join:
		s.joined = true
		s.choose(n.On...)
	case *plan.Project:
		for i, e := range n.Exprs {
			s.define(n.Output[i], e)
		}
		return
	case *plan.SetOp:
		s.partial = s.partial || n.Kind != plan.UnionAll && plan.ReadsStream(n)
		for _, input := range n.Inputs {
			for i, column := range input.Columns() {
				s.define(n.Output[i], column.Ref())
			}
		}
		return
	case *plan.History:
		s.partial = s.partial || n.Count != nil || n.Offset != nil
	case *plan.Aggregate, *plan.Window, *plan.Sort, *plan.Materialize:
	default:
		s.partial = s.partial || plan.ReadsStream(node)
	}
	if plan.ReadsStream(node) {
		for _, column := range node.Columns() {
			if !passed.Has(column.ID) {
				s.varying[column.ID] = column
			}
		}
	}
}

// checkGuards refuses a history clause that would tell of what a view hides. Its labels
// describe whole channels, and its bounds come from the readings on each side of a gap.
func (b *binder) checkGuards(at ast.Node, history *plan.History) {
	if b.err != nil || !b.facts.Guarded {
		return
	}
	switch guards := plan.Guards(history.Input); {
	case guards&plan.NoHistory != 0:
		b.fail(at, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for a history query over a view that hides a part of a channel").
			WithDetail("The view must choose its readings by the stream's key alone, and show that key.").
			WithHint("Its owner can put the history clause in the view."))
	case guards != 0 && history.Answers == plan.AnswersWithImpossible:
		b.failf(at, sqlerr.InsufficientPrivilege, "permission denied for ANSWERS WITH IMPOSSIBLE, which would show the rows that a view hides")
	}
}
