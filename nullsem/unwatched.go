package nullsem

import (
	"bytes"
	"cmp"
	"slices"

	"lacuna/internal/types"
)

// Unwatched is what readings in unwatched time could make of a row. The row's own
// values and presence are those of the worlds that have no such readings, and they
// alone are printed. It is never changed once a row holds it.
type Unwatched struct {
	// Phantom is whether the row needs such readings to be there at all.
	Phantom bool
	// Frail is whether they could take it away.
	Frail bool
	// Wider lists the values that they could change.
	Wider []Wider
	// Stranger is set on a phantom of a channel that no condition has yet asked for.
	Stranger *Stranger
	// Blame is the unwatched channels, which matter only if the row loses its certainty.
	Blame Blame
}

// Wider is one of a row's values over all worlds, those with unwatched readings too.
type Wider struct {
	At    int
	Value Value
	// Decided is whether it turns on a condition that those readings could overturn.
	Decided bool
}

// IsPhantom reports whether the row needs readings in unwatched time.
func (r Row) IsPhantom() bool { return r.Unwatched != nil && r.Unwatched.Phantom }

// IsFrail reports whether readings in unwatched time could take the row away.
func (r Row) IsFrail() bool { return r.Unwatched != nil && r.Unwatched.Frail }

// IsStranger reports whether the row is a phantom that counts for nothing so far.
func (r Row) IsStranger() bool { return r.Unwatched != nil && r.Unwatched.Stranger != nil }

// Wider returns the values that readings in unwatched time could change.
func (r Row) Wider() []Wider {
	if r.Unwatched == nil {
		return nil
	}
	return r.Unwatched.Wider
}

// IsWiderAt reports whether readings in unwatched time could change a value at one of the places.
func (r Row) IsWiderAt(places ...int) bool {
	return slices.ContainsFunc(r.Wider(), func(w Wider) bool { return slices.Contains(places, w.At) })
}

// UnwatchedBlame returns the channels whose unwatched time reaches the row.
func (r Row) UnwatchedBlame() Blame {
	if r.Unwatched == nil {
		return nil
	}
	return r.Unwatched.Blame
}

func (r Row) marked(blame Blame, change func(*Unwatched)) Row {
	var u Unwatched
	if r.Unwatched != nil {
		u = *r.Unwatched
	}
	u.Blame = u.Blame.Union(blame)
	if change(&u); u.Phantom || u.Frail || len(u.Wider) > 0 {
		r.Unwatched = &u
	} else {
		r.Unwatched = nil
	}
	return r
}

// AsFrail returns the row as one that unwatched readings could take away.
func (r Row) AsFrail(blame Blame) Row {
	return r.marked(blame, func(u *Unwatched) { u.Frail = true })
}

// WithWider returns the row with another list of wider values.
func (r Row) WithWider(wider []Wider, blame Blame) Row {
	if r.Unwatched == nil && wider == nil {
		return r
	}
	return r.marked(blame, func(u *Unwatched) { u.Wider = wider })
}

// AsPhantom returns the row as one that unwatched readings could bring about.
func (r Row) AsPhantom(blame Blame) Row {
	phantom := r.Widened()
	if phantom.Count().Min > 0 {
		phantom.Present = And(phantom.Present, Perhaps())
	}
	phantom.Unwatched, phantom.Blame = r.Unwatched, nil
	return phantom.marked(blame, func(u *Unwatched) { u.Phantom, u.Frail, u.Wider = true, false, nil })
}

// Widened returns the row over all worlds, as an ordinary row.
func (r Row) Widened() Row {
	u := r.Unwatched
	if r.Unwatched = nil; u == nil {
		return r
	}
	if u.Frail {
		r.Present = And(r.Present, Perhaps())
	}
	if len(u.Wider) == 0 {
		return r
	}
	values := slices.Clone(r.Values)
	for _, w := range u.Wider {
		values[w.At] = w.Value
	}
	return r.WithValues(values)
}

// paired returns the marks of a pair, whose second row's values begin at offset.
func (u *Unwatched) paired(other *Unwatched, offset int) *Unwatched {
	if other == nil || u == nil && len(other.Wider) == 0 {
		return cmp.Or(u, other)
	}
	var both Unwatched
	if u != nil {
		both = *u
	}
	both.Phantom, both.Frail, both.Blame = both.Phantom || other.Phantom, both.Frail || other.Frail, both.Blame.Union(other.Blame)
	if both.Wider = slices.Clip(both.Wider); both.Stranger == nil {
		both.Stranger = other.Stranger
	}
	for _, w := range other.Wider {
		w.At += offset
		both.Wider = append(both.Wider, w)
	}
	return &both
}

// Differs reports whether two values may not be the same in some world.
func Differs(a, b Value) bool {
	if a.IsExact() && b.IsExact() && a.shown.Rep() == types.RepObject && b.shown.Rep() == types.RepObject {
		return !bytes.Equal(a.shown.AppendKey(nil), b.shown.AppendKey(nil))
	}
	return !a.Repeats(b)
}
