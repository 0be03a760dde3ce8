package nullsem

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// Unchained is the chain of an instant that keeps no order with any other.
const Unchained int64 = -1

// Instant returns a new unknown for the time of a lost reading. The instants of one
// chain, which is a positive number, lie in the order of their estimates in every world.
func Instant(bounds Bounds, chain int64) Value {
	v := Unknown(bounds)
	if v.term != nil {
		v.term.chain = chain
	}
	return v
}

// Chain returns the chain of an Instant, and 0 for any other value.
func (v Value) Chain() int64 {
	if v.term == nil {
		return 0
	}
	return v.term.chain
}

// FollowsFromTime reports whether v is computed from one Instant and nothing else unknown.
func (v Value) FollowsFromTime() bool {
	var instant *term
	return v.term != nil && v.findInstant(&instant)
}

func (v Value) findInstant(instant **term) bool {
	switch t := v.term; {
	case t == nil:
		return true
	case t.op != nil:
		return !slices.ContainsFunc(t.args, func(arg Value) bool { return !arg.findInstant(instant) })
	case t.chain == 0 || *instant != nil && *instant != t:
		return false
	}
	*instant = v.term
	return true
}

// given returns v's bounds where an instant is within some.
func (v Value) given(instant *term, bounds Bounds) Bounds {
	switch t := v.term; {
	case t == instant:
		return bounds
	case t == nil || t.op == nil:
		return v.Bounds()
	}
	args := make([]Bounds, len(v.term.args))
	for i, arg := range v.term.args {
		args[i] = arg.given(instant, bounds)
	}
	return v.term.op.Apply(args)
}

// A row is not split by a function of time that changes more often than this in all, or twice
// running within a millisecond. Bounds that round outward leave that many slivers at an edge.
const (
	mostPieces    = 1 << 16
	shortestPiece = 1000
	mostSlivers   = 4096
)

// SplitByTime passes on the row with its values at some places exact, once for each that they can
// be, if they follow from the time of a lost reading: so a slot that straddles the edge
// of a bucket is perhaps in each. Any other row is passed on as it is.
func SplitByTime(row Row, places []int, use func(Row) error) error {
	if !slices.ContainsFunc(places, func(at int) bool { return !row.Values[at].IsExact() }) {
		return use(row)
	}
	keys := lists.Pick(nil, row.Values, places)
	var instant *term
	if slices.ContainsFunc(keys, func(v Value) bool { return !v.findInstant(&instant) || v.Chain() != 0 }) {
		return use(row)
	}
	time := Value{term: instant}
	bounds := Narrow(time, row.Present)
	if bounds.Low.IsNull() || bounds.High.IsNull() {
		return use(row)
	}
	pieces := piecesOf(keys, instant, bounds.Low.Int(), bounds.High.Int())
	if pieces == nil {
		return use(row)
	}
	for _, piece := range pieces {
		part, ok := row.Where(And(Compare(Greater|Equal, time, Exact(piece.Low)), Compare(Less|Equal, time, Exact(piece.High))))
		if !ok {
			continue
		}
		part.Values = slices.Clone(row.Values)
		for i, v := range keys {
			key, _ := v.given(instant, Only(piece.Low)).Exact()
			part.Values[places[i]] = Exact(key)
		}
		if err := use(part); err != nil {
			return err
		}
	}
	return nil
}

// piecesOf cuts [from, to] into the longest ranges of an instant over which the keys are exact, or returns nil.
func piecesOf(keys []Value, instant *term, from, to int64) (pieces []Bounds) {
	exact := func(length int64) bool {
		within := Range(types.NewInt(from), types.NewInt(from+length-1))
		return !slices.ContainsFunc(keys, func(v Value) bool {
			_, ok := v.given(instant, within).Exact()
			return !ok
		})
	}
	alike := func(a, b Bounds) bool {
		a.High = a.Low
		return !slices.ContainsFunc(keys, func(v Value) bool { return !v.given(instant, a).Covers(v.given(instant, b)) })
	}
	for guess, slivers := int64(0), 0; from <= to; {
		good, bad := int64(0), to-from+2
		// Buckets tend to be alike, and a lone slot to have just two.
		if slivers > 0 && bad > 2 && !exact(2) {
			bad = 2
		} else if len(pieces) > 0 && exact(bad-1) {
			good = bad - 1
		} else if guess > 0 && guess < bad-1 && exact(guess) {
			if good = guess; !exact(guess + 1) {
				bad = guess + 1
			}
		}
		for bad-good > 1 {
			if try := good + (bad-good)/2; exact(try) {
				good = try
			} else {
				bad = try
			}
		}
		if good == 0 {
			return nil
		}
		piece := Range(types.NewInt(from), types.NewInt(from+good-1))
		if last := len(pieces) - 1; last >= 0 && alike(pieces[last], piece) {
			pieces[last].High = piece.High
		} else if last > 0 && pieces[last].High.Int()-pieces[last].Low.Int() < shortestPiece-1 {
			return nil
		} else {
			pieces = append(pieces, piece)
		}
		if from += good; good < shortestPiece {
			slivers++
		} else if slivers, guess = 0, good; len(pieces) > 1 && int64(len(pieces))+(to-from)/good > mostPieces {
			return nil
		}
		if slivers > mostSlivers {
			return nil
		}
	}
	return pieces
}
