package nullsem

import "lacuna/internal/types"

// fewValues is the size up to which an unknown is split value by value.
const fewValues = 8

// split searches the parts of the current case, and reports whether it found a way to part it.
// It tries the splits that settle most first: an unknown with few values, then
// a value at a bound that it is compared with, then the order of two unknowns.
func (s *solver) split() bool {
	open := make([]bool, len(s.cells))
	s.markOpen(s.given, open)
	s.markOpen(s.target, open)
	for _, try := range []func(int) bool{s.splitFew, s.splitAtBound, s.splitOrder, s.splitResult} {
		for i := range s.cells {
			if open[i] && try(i) {
				return true
			}
		}
	}
	return false
}

// markOpen marks the inexact cells that the value of cell i still turns on.
func (s *solver) markOpen(i int, open []bool) {
	if _, exact := s.cells[i].bounds.Exact(); exact || open[i] {
		return
	}
	open[i] = true
	for _, arg := range s.cells[i].args {
		s.markOpen(arg, open)
	}
}

func (s *solver) splitFew(i int) bool { return s.cells[i].op == nil && s.splitResult(i) }

// splitResult parts a cell's NULL from its values, or halves its few values.
func (s *solver) splitResult(i int) bool {
	b := s.cells[i].bounds
	switch {
	case b.OrNull:
		s.searchEach(i, []Bounds{b.NotNull(), onlyNull})
	case b.Size() <= fewValues:
		middle := types.NewInt(b.Low.Int() + (b.Size()-1)/2)
		s.searchEach(i, []Bounds{Range(b.Low, middle), b.Intersect(Above(middle))})
	default:
		return false
	}
	return true
}

// maxPairSplits is how often a comparison of two unknowns is parted at a bound, before their
// orders are tried. Each split gives the other side a new bound, so integers would go on for ever.
const maxPairSplits = 2

// splitAtBound parts one side of a comparison at a bound of the other side.
func (s *solver) splitAtBound(i int) bool {
	c := &s.cells[i]
	if _, compares := c.op.(Relation); !compares || c.splits >= maxPairSplits && !s.cells[c.args[0]].bounds.isPoint() && !s.cells[c.args[1]].bounds.isPoint() {
		return false
	}
	for side, arg := range c.args {
		b, other := s.cells[arg].bounds, s.cells[c.args[1-side]].bounds
		for _, point := range [...]types.Value{other.Low, other.High} {
			// A point at the edge of an inexact side would shave integers one at a time.
			if point.IsNull() || b.isPoint() || !b.Covers(Only(point)) || !other.isPoint() && !strictlyInside(point, b) {
				continue
			}
			c.splits++
			s.searchEach(arg, append(around(b.NotNull(), point), b.Intersect(onlyNull)))
			c.splits--
			return true
		}
	}
	return false
}

func strictlyInside(point types.Value, b Bounds) bool {
	return canPrecede(b, Only(point)) && canPrecede(Only(point), b)
}

// splitOrder tries each order of two values that are compared and not NULL.
func (s *solver) splitOrder(i int) bool {
	if s.cells[i].pair < 0 {
		return false
	}
	p := &s.pairs[s.cells[i].pair]
	orders, before := s.ordersOf(*p), p.assumed
	if orders&(orders-1) == 0 || s.cells[p.left].bounds.OrNull || s.cells[p.right].bounds.OrNull {
		return false
	}
	for order := Less; order <= Greater; order <<= 1 {
		if p.assumed = orders & order; p.assumed != 0 {
			s.search()
		}
	}
	p.assumed = before
	return true
}

func (s *solver) searchEach(i int, parts []Bounds) {
	before := s.cells[i].assumed
	for _, part := range parts {
		if !part.IsEmpty() {
			s.cells[i].assumed = part
			s.search()
		}
	}
	s.cells[i].assumed = before
}

// ordersAgree reports whether the assumed orders have no cycle such as x < y = z < x.
// It raises each value's rank above those that it must pass; only a cycle never settles.
func (s *solver) ordersAgree() bool {
	if len(s.pairs) < 3 {
		return true
	}
	rank := make([]int, len(s.cells))
	raise := func(cell, to int) bool {
		raised := rank[cell] < to
		rank[cell] = max(rank[cell], to)
		return raised
	}
	for range 2*len(s.pairs) + 1 {
		moved := false
		for _, p := range s.pairs {
			switch p.assumed {
			case Less:
				moved = raise(p.right, rank[p.left]+1) || moved
			case Greater:
				moved = raise(p.left, rank[p.right]+1) || moved
			case Equal:
				moved = raise(p.left, rank[p.right]) || raise(p.right, rank[p.left]) || moved
			}
		}
		if !moved {
			return true
		}
	}
	return false
}
