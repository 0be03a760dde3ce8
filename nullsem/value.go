package nullsem

import (
	"slices"
	"sync/atomic"

	"lacuna/internal/types"
)

// maxTermSize caps how much of its derivation a value remembers. Past it the
// value becomes a new unknown with the same bounds, which is always sound.
const maxTermSize = 96

// Value is one value across all worlds. The zero Value is exactly NULL.
type Value struct {
	// shown is the exact value, or else the estimate, or else NULL.
	shown     types.Value
	term      *term
	estimated bool
}

// term is an unknown, or an operation on values of which some are not exact.
// Two uses of one term have the same value in every world. A term belongs to one
// goroutine at a time, and only its memo changes.
type term struct {
	id     uint64
	bounds Bounds
	op     Operation // nil for an unknown
	args   []Value
	// unknowns has a bit for each unknown below. Which unknowns share a bit depends
	// on what else is running, so it may only shorten a search: see meets.
	unknowns uint64
	size     int
	// repeats is whether an unknown may occur twice below, and holes whether an
	// operation may skip values inside its bounds. Only then can splitting into
	// cases find what the bounds don't show.
	repeats, holes bool
	// varies is whether the term depends on a Series.
	varies bool
	// received is whether each unknown below is a blank in a reading that arrived.
	received bool
	// chain is not 0 for an Instant.
	chain  int64
	series *Series
	origin *Origin
	memo   *memo
}

// memo holds the solver's last answers about a term, which many like gaps may share.
type memo struct {
	given    *term
	narrowed Bounds
	truths   Bounds
}

// Operation computes bounds from its arguments' bounds. It must hold every
// result that values within those can give, and must not keep args. Operations
// that are == with the same arguments are taken to give the same value.
type Operation interface {
	Apply(args []Bounds) Bounds
}

// Origin is the known values on either side of a missing one. Times are microseconds.
type Origin struct {
	// Stored is what the reading holds in its place, a sentinel or an estimate, or else NULL.
	Stored types.Value
	// At is the missing value's time, if Timed.
	At    int64
	Timed bool
	// Before and After are NULL where there is no such neighbour; AfterAt is then the window's end.
	Before, After     types.Value
	BeforeAt, AfterAt int64
}

var lastTermID atomic.Uint64

func newTerm(bounds Bounds) *term {
	return &term{id: lastTermID.Add(1), bounds: bounds, size: 1}
}

// Exact returns the value that is v in every world.
func Exact(v types.Value) Value { return Value{shown: v} }

// Unknown returns a new unknown, independent of all others.
func Unknown(bounds Bounds) Value {
	if v, ok := bounds.Exact(); ok {
		return Exact(v)
	}
	t := newTerm(bounds)
	t.unknowns = t.bit()
	return Value{term: t}
}

// AnyValue returns a new unknown of type t, which may even be NULL or NaN.
func AnyValue(t types.Type) Value { return Unknown(Anything().UpToNaN(t)) }

// Missing returns a new unknown for a measure that the archive lacks. Unlike
// Unknown, it stays missing even if its bounds leave one value.
func Missing(bounds Bounds, origin *Origin) Value {
	t := newTerm(bounds)
	t.unknowns, t.origin = t.bit(), origin
	return Value{term: t}
}

// Blank marks a new Missing as that of a reading that arrived without the value.
func Blank(missing Value) Value {
	missing.term.received = true
	return missing
}

// IsLost reports whether v may turn on more than the blanks of readings that arrived.
func (v Value) IsLost() bool { return v.term != nil && !v.term.received && v.term.series == nil }

// Depending returns a new unknown that follows from others in a way that we can't bound.
func Depending(bounds Bounds, on ...Value) Value {
	v := Unknown(bounds)
	if v.term != nil {
		v.term.varies, v.term.received = slices.ContainsFunc(on, Value.Varies), !slices.ContainsFunc(on, Value.IsLost)
	}
	return v
}

// Derive returns op applied to args. The result need not follow from the arguments alone.
func Derive(op Operation, args ...Value) Value { return withHoles(apply(op, args)) }

// Derived is Derive for a caller that has applied op to the arguments' bounds already.
func Derived(op Operation, args []Value, bounds Bounds) Value {
	return withHoles(applied(op, args, bounds))
}

// withHoles marks a term that nothing else holds yet.
func withHoles(v Value) Value {
	if v.term != nil && v.term.op != nil {
		v.term.holes = true
		v.term.unknowns |= v.term.bit()
	}
	return v
}

func apply(op Operation, args []Value) Value {
	return applied(op, args, op.Apply(boundsOf(make([]Bounds, 0, len(args)), args)))
}

func boundsOf(buffer []Bounds, values []Value) []Bounds {
	for i := range values {
		buffer = append(buffer, values[i].Bounds())
	}
	return buffer
}

// applied is apply for a caller that has the result's bounds already.
func applied(op Operation, args []Value, bounds Bounds) Value {
	if v, ok := bounds.Exact(); ok {
		return Exact(v)
	}
	t := newTerm(bounds)
	t.received = true
	for i, arg := range args {
		if below := arg.term; below != nil {
			t.received = t.received && below.received
			t.repeats = t.repeats || below.repeats ||
				t.unknowns&below.unknowns != 0 && t.size+below.size <= maxTermSize && below.meetsAny(args[:i])
			t.holes = t.holes || below.holes
			t.varies = t.varies || below.varies
			t.unknowns |= below.unknowns
			t.size += below.size
		}
	}
	if t.size > maxTermSize {
		t.unknowns, t.size, t.repeats, t.holes = t.bit(), 1, false, false
	} else {
		t.op, t.args = op, slices.Clone(args)
	}
	return Value{term: t}
}

func (t *term) bit() uint64 { return 1 << (t.id % 64) }

// meets reports whether an unknown occurs in both terms.
func (t *term) meets(other *term) bool {
	switch {
	case t.unknowns&other.unknowns == 0:
		return false
	case t == other:
		return true
	case t.size > 1:
		return other.meetsAny(t.args)
	}
	return t.meetsAny(other.args)
}

func (t *term) meetsAny(values []Value) bool {
	for _, v := range values {
		if v.term != nil && v.term.meets(t) {
			return true
		}
	}
	return false
}

// IsExact reports whether v is plainly the same in every world.
func (v Value) IsExact() bool { return v.term == nil }

// MayBeNull reports whether, by its bounds, some world may make v NULL.
func (v Value) MayBeNull() bool {
	if v.term == nil {
		return v.shown.IsNull()
	}
	return v.term.bounds.OrNull
}

// MayEqual reports whether, by their bounds, two values may be the same. Both may be NULL.
func (v Value) MayEqual(other Value) bool {
	if v.term == nil && other.term == nil {
		return types.Compare(v.shown, other.shown) == 0
	}
	return v.Bounds().Overlaps(other.Bounds())
}

// MustBeNull reports whether v is exactly NULL.
func (v Value) MustBeNull() bool { return v.term == nil && v.shown.IsNull() }

// Shown returns what v prints as: itself if exact, else its estimate, else NULL.
func (v Value) Shown() types.Value { return v.shown }

// Bounds returns what v can be.
func (v Value) Bounds() Bounds {
	if v.term == nil {
		return Only(v.shown)
	}
	return v.term.bounds
}

// IsEstimated reports whether a row that shows v can only be a candidate.
func (v Value) IsEstimated() bool { return v.estimated }

// WithEstimate returns v, printing as the estimate unless v is exact.
func (v Value) WithEstimate(estimate types.Value) Value {
	if v.term != nil {
		v.shown, v.estimated = estimate, true
	}
	return v
}

// Unreliable returns a new unknown with no bounds, which makes any row that shows it a candidate.
func Unreliable() Value { return Unknown(Anything()).WithEstimate(types.Null) }

// Estimated returns f(args). If an argument prints as an estimate, so does the result. It may overwrite args.
func Estimated(args []Value, f func(args ...Value) Value) Value {
	result := f(args...)
	if result.IsExact() || !slices.ContainsFunc(args, Value.IsEstimated) {
		return result
	}
	for i := range args {
		args[i] = Exact(args[i].shown)
	}
	return result.WithEstimate(f(args...).shown)
}

// Origin returns the neighbours of a missing measure, or nil.
func (v Value) Origin() *Origin {
	if v.term == nil {
		return nil
	}
	return v.term.origin
}

// Printed returns Shown, or for want of an estimate what a reading stores in place of
// v. That is no part of any other estimate, since it may be a sentinel.
func (v Value) Printed() types.Value {
	if origin := v.Origin(); origin != nil && !v.estimated {
		return origin.Stored
	}
	return v.shown
}

// Detached returns a value that prints as v does, within the given bounds and
// independent of every other unknown.
func (v Value) Detached(bounds Bounds) Value {
	if v.term == nil {
		return v
	}
	detached := Unknown(bounds)
	if detached.term != nil {
		detached.term.origin, detached.term.received = v.term.origin, v.term.received
		detached.shown, detached.estimated = v.shown, v.estimated
	}
	return detached
}

// Is reports whether two values are plainly interchangeable. Objects never are,
// since equal ones may print differently.
func (v Value) Is(other Value) bool {
	return v.term == other.term && v.estimated == other.estimated && sameConstant(v.shown, other.shown)
}

// Repeats reports whether two values are the same operations on the same unknowns.
func (v Value) Repeats(other Value) bool {
	a, b := v.term, other.term
	if a == nil || b == nil || a == b {
		return a == b && (a != nil || sameConstant(v.shown, other.shown))
	}
	return a.op != nil && a.size == b.size && a.op == b.op && slices.EqualFunc(a.args, b.args, Value.Repeats)
}
