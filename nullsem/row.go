package nullsem

import (
	"cmp"
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// Row stands for some rows of a relation, its members, in every world: Copies
// of them for each of Slots. A member is in a world's relation if Present is
// true of it there. A gap of any length is one Row.
type Row struct {
	Values []Value
	// Present is never NULL.
	Present Value
	Copies  Count
	// Slots is more than 1 only if some value is a Series.
	Slots int64
	// Generic is whether the row's unknowns stand for each member's own. They
	// then relate the values within a member, and say nothing across members or
	// across rows: Detach the row before comparing it with one of the same origin.
	Generic bool
	// Capped is whether only a LIMIT bounds the copies.
	Capped bool
	Blame  Blame
	// Unwatched is nil unless readings in unwatched time could change the row.
	Unwatched *Unwatched
	// times is the time of each slot, if the row's blame follows them.
	times *Series
}

// SureRow returns a row that is present once in every world.
func SureRow(values []Value) Row {
	return Row{Values: values, Present: True, Copies: Exactly(1), Slots: 1}
}

// IsSingle reports whether the row has one member, with unknowns that other rows may share.
func (r Row) IsSingle() bool { return !r.Generic && r.Slots == 1 && r.Copies == Exactly(1) }

// Absorbs reports whether both rows are any number of copies of the same member, so that the second adds only its blame.
func (r *Row) Absorbs(other *Row) bool {
	anyNumber := func(r *Row) bool {
		return r.Copies == Count{Max: Unbounded} && r.Generic && !r.Capped && r.Slots == 1 && r.Present.IsExact() && r.Present.MustBeTrue() && r.Unwatched == nil && r.times == nil
	}
	return anyNumber(r) && anyNumber(other) && slices.EqualFunc(r.Values, other.Values, func(a, b Value) bool {
		return a.term == b.term && a.estimated == b.estimated && a.shown.Rep() == b.shown.Rep() && (a.shown.IsNull() || a.shown.Rep() == types.RepInt && a.shown.Int() == b.shown.Int())
	})
}

// IsSure reports whether the row is one exact row in every world.
func (r Row) IsSure() bool {
	return r.Slots == 1 && r.Copies == Exactly(1) && r.Present.MustBeTrue() && r.Unwatched == nil && AllExact(r.Values)
}

// Members returns how many rows r stands for, present or not.
func (r Row) Members() Count { return r.Copies.Times(Exactly(r.Slots)) }

// Count returns how many members are present.
func (r Row) Count() Count {
	if r.Present.MustBeTrue() {
		return r.Members()
	}
	return r.Members().Where(r.Present.Bounds())
}

// Where returns the row with only the members of which cond is true, and whether any may be left.
func (r Row) Where(cond Value) (Row, bool) {
	switch {
	case cond.MustBeTrue():
	case r.Present.MustBeTrue():
		r.Present = Decide(cond)
	case r.Present.term != nil && cond.term != nil && !r.Present.term.meets(cond.term):
		// Apart, each is decided once however many rows share it.
		r.Present = And(Decide(r.Present), Decide(cond))
	default:
		r.Present = Decide(And(r.Present, IsTrue(cond)))
	}
	return r, r.Present.MayBeTrue()
}

// WithCopies returns the row with another number of copies, and whether any may be left.
func (r Row) WithCopies(copies Count) (Row, bool) {
	r.Generic = r.Generic || copies.Max > 1
	r.Copies = copies
	if copies == (Count{Min: 0, Max: 1}) {
		r.Copies, r.Present = Exactly(1), And(r.Present, Perhaps())
	}
	return r, copies.Max > 0
}

// WithValues returns the row with other values, computed from its own.
func (r Row) WithValues(values []Value) Row {
	r.Values = values
	if r.Slots > 1 && !slices.ContainsFunc(values, Value.Varies) {
		r.Copies, r.Slots, r.times = r.Members(), 1, nil
	}
	return r
}

// Some is the condition that cond is true of at least one member that is present.
// It holds none of a generic row's unknowns, so it can meet other rows' conditions.
func (r Row) Some(cond Value) Value {
	holds := r.Present
	if !cond.MustBeTrue() {
		holds = And(holds, IsTrue(cond))
	}
	if r.IsSingle() {
		return holds
	}
	switch count := r.Members().Where(Decide(holds).Bounds()); {
	case count.Min > 0:
		return True
	case count.Max > 0:
		return Perhaps()
	}
	return False
}

// Detach returns the row with unknowns of its own, if it is generic. A stranger keeps its key.
func (r Row) Detach() Row {
	if !r.Generic || r.IsStranger() {
		return r
	}
	values := slices.Clone(r.Values)
	for i, v := range values {
		if twin := slices.IndexFunc(r.Values[:i], v.Is); twin >= 0 {
			values[i] = values[twin]
		} else if !v.Varies() {
			// It is still the time of the same slot, if it was.
			if values[i] = v.Detached(Narrow(v, r.Present)); !values[i].IsExact() {
				values[i].term.chain = v.Chain()
			}
		}
	}
	r.Values, r.Present = values, r.Present.Detached(r.Present.Bounds())
	r.Generic = r.Members() != Exactly(1)
	return r
}

// Pinned returns the row with each of its first n values exact, if it has just one value wherever the row is present.
// If narrowed is not nil, it gets the bounds there of those that are not exact.
func (r Row) Pinned(n int, narrowed []Bounds) Row {
	for i := range n {
		if r.Values[i].IsExact() {
			continue
		}
		bounds := Narrow(r.Values[i], r.Present)
		if only, ok := bounds.Exact(); ok {
			r.Values = slices.Clone(r.Values)
			r.Values[i] = Exact(only)
		} else if narrowed != nil {
			narrowed[i] = bounds
		}
	}
	return r
}

// Pair returns the pairs of r's and other's members. At most one may have a Series.
func (r Row) Pair(other Row) Row {
	return Row{
		Values:  slices.Concat(r.Values, other.Values),
		Present: And(r.Present, other.Present),
		Copies:  r.Copies.Times(other.Copies),
		Slots:   r.Slots * other.Slots,
		Generic: r.Generic || other.Generic,
		Blame:   r.Blame.Union(other.Blame),
		times:   cmp.Or(r.times, other.times),

		Unwatched: r.Unwatched.paired(other.Unwatched, len(r.Values)),
	}
}

// AllExact reports whether every value is exact.
func AllExact(values []Value) bool {
	for i := range values {
		if values[i].term != nil {
			return false
		}
	}
	return true
}

// ShownValues returns what the values print as, in the memory of buffer if they fit.
func ShownValues(values []Value, buffer []types.Value) []types.Value {
	buffer = buffer[:0]
	for i := range values {
		buffer = append(buffer, values[i].shown)
	}
	return buffer
}

// ExactValues is the inverse of ShownValues, for values that are exact.
func ExactValues(plain []types.Value) []Value { return lists.Map(plain, Exact) }

// MayBeSame reports whether, by their bounds, two lists may hold the same values.
func MayBeSame(a, b []Value) bool {
	return slices.EqualFunc(a, b, Value.MayEqual)
}
