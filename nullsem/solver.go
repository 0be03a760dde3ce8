package nullsem

import (
	"slices"
	"sync"

	"lacuna/internal/types"
)

// Bounds alone lose track of an unknown that occurs twice: t > 5 and t < 3 are
// each possible, so their AND looks possible too. The solver splits the worlds
// into cases, and works out the bounds again in each.
//
// Invariant: the cases cover every world. So a result that no case allows is
// impossible. Giving up on a case, when the budget runs out, only leaves its
// bounds wider than they might be.

// The budgets are fixed, so that a label never depends on timing.
const (
	decideBudget = 400
	narrowBudget = 96
)

// Decide returns the condition as WHERE takes it: exactly true or exactly false
// if it can show that all worlds agree.
func Decide(cond Value) Value {
	cond = IsTrue(cond)
	if cond.term == nil || !cond.term.repeats && !cond.term.holes {
		return cond
	}
	m := cond.term.remembered()
	if m.truths.IsEmpty() {
		m.truths = explore(True, cond, decideBudget)
	}
	if decided, ok := m.truths.Exact(); ok {
		return Exact(decided)
	}
	return cond
}

// Narrow returns v's bounds over the worlds in which given is true.
func Narrow(v, given Value) Bounds {
	if v.term == nil {
		return Only(v.shown)
	}
	if given.term == nil || !given.term.meets(v.term) {
		if !v.term.repeats {
			return v.term.bounds
		}
		given = True
	}
	if narrowed, ok := narrowByComparison(v, given); ok {
		return narrowed
	}
	m := v.term.remembered()
	if m.narrowed.IsEmpty() || m.given != given.term {
		if m.given, m.narrowed = given.term, explore(given, v, narrowBudget); m.narrowed.IsEmpty() {
			m.narrowed = v.term.bounds
		}
	}
	return m.narrowed
}

func (t *term) remembered() *memo {
	if t.memo == nil {
		t.memo = &memo{narrowed: nothing, truths: nothing}
	}
	return t.memo
}

// narrowByComparison is Narrow's commonest case, an unknown compared with a constant.
func narrowByComparison(v, given Value) (Bounds, bool) {
	if given.term == nil || v.term.op != nil {
		return Bounds{}, false
	}
	relation, ok := given.term.op.(Relation)
	if !ok || given.term.args[0].term != v.term || !given.term.args[1].IsExact() {
		return Bounds{}, false
	}
	narrowed := nothing
	for i, side := range sidesOfPoint {
		if relation&(Less<<i) != 0 {
			narrowed = narrowed.Hull(v.term.bounds.NotNull().Intersect(side(given.term.args[1].shown)))
		}
	}
	return narrowed, !narrowed.IsEmpty()
}

// sidesOfPoint are in the order of Less, Equal and Greater.
var sidesOfPoint = [...]func(types.Value) Bounds{Below, Only, Above}

// around splits b into the values below, at and above a point.
func around(b Bounds, point types.Value) []Bounds {
	return []Bounds{b.Intersect(Below(point)), b.Intersect(Only(point)), b.Intersect(Above(point))}
}

// cell is one distinct term of the problem. Its arguments come before it.
type cell struct {
	term *term // nil for a constant
	op   Operation
	args []int
	// assumed is what the current case allows, and bounds what follows from that.
	assumed, bounds Bounds
	// pair is the cell's entry in solver.pairs, if it compares two inexact values.
	pair int
	// splits counts how often the current case has parted the cell's sides at a bound.
	splits int
}

// pair is two inexact values that are compared, and the orders that the current case allows.
type pair struct {
	left, right int
	assumed     Relation
}

type solver struct {
	cells         []cell
	pairs         []pair
	given, target int
	budget        int
	found         Bounds
	scratch       []Bounds
}

// solvers keeps their lists, which would be most of the garbage of a row that needs one.
var solvers = sync.Pool{New: func() any { return new(solver) }}

func (s *solver) release() {
	clear(s.cells)
	s.cells, s.pairs = s.cells[:0], s.pairs[:0]
	solvers.Put(s)
}

// explore returns the target's bounds over the worlds in which given is true.
func explore(given, target Value, budget int) Bounds {
	s, _ := solvers.Get().(*solver)
	defer s.release()
	s.budget, s.found = budget, nothing
	s.given, s.target = s.add(given), s.add(target)
	s.search()
	return s.found
}

// add returns v's cell. Equal operations on equal arguments share one.
func (s *solver) add(v Value) int {
	if v.term == nil {
		for i, c := range s.cells {
			if known, _ := c.assumed.Exact(); c.term == nil && sameConstant(known, v.shown) {
				return i
			}
		}
		s.cells = append(s.cells, cell{assumed: Only(v.shown), pair: -1})
		return len(s.cells) - 1
	}
	if i := slices.IndexFunc(s.cells, func(c cell) bool { return c.term == v.term }); i >= 0 {
		return i
	}
	added := cell{term: v.term, op: v.term.op, assumed: v.term.bounds, pair: -1}
	for _, arg := range v.term.args {
		added.args = append(added.args, s.add(arg))
	}
	if added.op != nil {
		if i := slices.IndexFunc(s.cells, func(c cell) bool { return c.op == added.op && slices.Equal(c.args, added.args) }); i >= 0 {
			return i
		}
	}
	if _, compares := added.op.(Relation); compares && !v.term.args[0].IsExact() && !v.term.args[1].IsExact() {
		added.pair = s.addPair(min(added.args[0], added.args[1]), max(added.args[0], added.args[1]))
	}
	s.cells = append(s.cells, added)
	return len(s.cells) - 1
}

// sameConstant is false for objects, which may be of different types.
func sameConstant(a, b types.Value) bool {
	return a.Rep() == b.Rep() && a.Rep() != types.RepObject && a == b
}

func (s *solver) addPair(left, right int) int {
	if i := slices.IndexFunc(s.pairs, func(p pair) bool { return p.left == left && p.right == right }); i >= 0 {
		return i
	}
	added := pair{left: left, right: right, assumed: Less | Equal | Greater}
	if left == right {
		added.assumed = Equal
	}
	s.pairs = append(s.pairs, added)
	return len(s.pairs) - 1
}

// search adds to found what the target can be in the current case.
func (s *solver) search() {
	s.budget--
	if !s.evaluate() || !s.cells[s.given].bounds.mayBeTrue() || s.found.Covers(s.cells[s.target].bounds) {
		return
	}
	if s.budget > 0 && s.split() {
		return
	}
	s.found = s.found.Hull(s.cells[s.target].bounds)
}

// evaluate works out every cell's bounds, and reports whether the case may hold a world.
func (s *solver) evaluate() bool {
	for i := range s.cells {
		c := &s.cells[i]
		switch {
		case c.op == nil:
			c.bounds = c.assumed
		case c.pair >= 0:
			c.bounds = s.comparePair(c).Intersect(c.assumed)
		default:
			s.scratch = s.scratch[:0]
			for _, arg := range c.args {
				s.scratch = append(s.scratch, s.cells[arg].bounds)
			}
			c.bounds = c.op.Apply(s.scratch).Intersect(c.assumed)
		}
		if c.bounds.IsEmpty() {
			return false
		}
	}
	return s.ordersAgree()
}

func (s *solver) comparePair(c *cell) Bounds {
	p := s.pairs[c.pair]
	relation, _ := c.op.(Relation)
	if c.args[0] != p.left {
		relation = relation.Mirror()
	}
	return relation.given(s.ordersOf(p), s.cells[p.left].bounds.OrNull || s.cells[p.right].bounds.OrNull)
}

func (s *solver) ordersOf(p pair) Relation {
	return p.assumed & ordersOf(s.cells[p.left].bounds, s.cells[p.right].bounds)
}
