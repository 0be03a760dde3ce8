package nullsem

import (
	"slices"

	"lacuna/internal/types"
)

// Stranger stands for all the channels that a stream does not have, since a join
// cannot list those that its other side will ask for. It is a phantom whose key is
// unknown, and it collects the conditions on that key that it passes. Once no channel
// meets them all, the query has asked for one that never reported, and it is a phantom
// like any other. Until then it counts for nothing.
type Stranger struct {
	*Roster
	conds []Value
	// named holds the parts of the key that those conditions fix, and NULL for the others.
	named []types.Value
	// among lists, if narrowed, the only channels that may meet them.
	among    []int32
	narrowed bool
}

// Roster is the channels that a stream has.
type Roster struct {
	// Key is the strangers' unknown key, and Reps its parts' representations.
	Key  []Value
	Reps []types.Rep
	// Len is the number of channels, and KeyOf gives the key of each.
	Len   int
	KeyOf func(channel int) []types.Value
	// Has reports whether one of them has a whole key.
	Has func(key []types.Value) bool
	// Admit returns, for a channel that never reported, the condition that a reading's time is not excused, and the blame.
	Admit func(named []types.Value) (Value, Blame)

	indexes []rosterIndex
	buffer  []byte
	key     []types.Value
}

// rosterIndex lists the channels by the value of an expression of their keys.
type rosterIndex struct {
	of       Value
	channels map[string][]int32
}

// Stranger returns a phantom whose values hold the roster's key, as a stranger.
func (r *Roster) Stranger(phantom Row) Row {
	return phantom.marked(nil, func(u *Unwatched) { u.Stranger = &Stranger{Roster: r, named: make([]types.Value, len(r.Key))} })
}

// Meeting is Where for a stranger. It gives a row for each way of meeting all the conditions, such as each element of an IN list.
func (r Row) Meeting(conds ...Value) (rows []Row) {
	whole, ok := r.Where(And(conds...))
	if !ok {
		return nil
	}
	before := r.Unwatched.Stranger
	for _, s := range before.meetingAll(conds) {
		row, ok := whole.Where(And(s.conds[len(before.conds):]...))
		switch {
		case !ok:
		case s == before:
			rows = append(rows, row)
		case !s.isKnown():
			if row, ok = s.admit(row); ok {
				rows = append(rows, row)
			}
		case !s.isNamed():
			rows = append(rows, row.marked(nil, func(u *Unwatched) { u.Stranger = s }))
		}
	}
	return rows
}

// Knows reports whether a channel has the given values where the stranger has its own, and so
// meeting them would ask for no other. Final says that no more conditions will follow.
func (s *Stranger) Knows(own, given []Value, final bool) bool {
	s.key = s.key[:0]
	for _, part := range s.Key {
		if at := slices.IndexFunc(own, part.Is); at >= 0 && given[at].IsExact() && !given[at].shown.IsNull() {
			s.key = append(s.key, given[at].shown)
		}
	}
	if len(s.key) == len(s.Key) {
		return s.Has(s.key)
	}
	for i, v := range own {
		switch {
		case !s.isIn(v):
		case !given[i].IsExact():
			return false
		case !given[i].shown.IsNull():
			s = s.with(Compare(Equal, v, given[i]))
		}
	}
	return (final || s.isNamed()) && s.isKnown()
}

func (s *Stranger) meeting(cond Value) []*Stranger {
	if !s.isIn(cond) {
		return []*Stranger{s}
	}
	var ways []*Stranger
	switch args := cond.term.args; cond.term.op {
	case truthTest{}:
		return s.meeting(args[0])
	case connective{or: true}:
		for _, arg := range args {
			if arg.MayBeTrue() {
				ways = append(ways, s.meeting(arg)...)
			}
		}
	case connective{}:
		return s.meetingAll(args)
	default:
		ways = []*Stranger{s.with(cond)}
	}
	return ways
}

// maxWays is how far AND multiplies the ways of its terms. Past it a term is one condition.
const maxWays = 1024

func (s *Stranger) meetingAll(conds []Value) []*Stranger {
	ways := []*Stranger{s}
	for _, cond := range conds {
		var next []*Stranger
		for _, way := range ways {
			if len(next) > maxWays {
				next = append(next, way.with(cond))
			} else {
				next = append(next, way.meeting(cond)...)
			}
		}
		ways = next
	}
	return ways
}

func (r *Roster) isIn(v Value) bool {
	return v.term != nil && v.term.meetsAny(r.Key)
}

func (s *Stranger) with(cond Value) *Stranger {
	next := *s
	if next.conds = append(slices.Clip(s.conds), cond); cond.term == nil || cond.term.op != Equal {
		return &next
	}
	own, given := cond.term.args[0], cond.term.args[1]
	if own.IsExact() {
		own, given = given, own
	}
	if !given.IsExact() {
		return &next
	}
	if index := s.indexOf(own); index != nil {
		s.buffer = given.shown.AppendKey(s.buffer[:0])
		if among := index[string(s.buffer)]; !s.narrowed || len(among) < len(s.among) {
			next.among, next.narrowed = among, true
		}
	}
	for i, part := range s.Key {
		if own.term == part.term || s.passesThrough(own, i, given.shown) {
			next.named = slices.Clone(s.named)
			next.named[i] = given.shown
		}
	}
	return &next
}

// passesThrough reports whether own, such as a cast of part i of the key, is v where that part is.
func (s *Stranger) passesThrough(own Value, i int, v types.Value) bool {
	if v.Rep() != s.Reps[i] || v.Rep() == types.RepObject {
		return false
	}
	key := make([]types.Value, len(s.Key))
	key[i] = v
	return s.given(own, key).Repeats(Exact(v))
}

// indexOf returns nil unless v follows from the key alone.
func (r *Roster) indexOf(v Value) map[string][]int32 {
	if at := slices.IndexFunc(r.indexes, func(index rosterIndex) bool { return index.of.Repeats(v) }); at >= 0 {
		return r.indexes[at].channels
	}
	index := make(map[string][]int32, r.Len)
	for channel := range r.Len {
		value := r.given(v, r.KeyOf(channel))
		if !value.IsExact() {
			return nil
		}
		hash := string(value.shown.AppendKey(r.buffer[:0]))
		index[hash] = append(index[hash], int32(channel))
	}
	// An expression of the outer row too is a new one each time.
	const maxIndexes = 8
	r.indexes = append(r.indexes[:min(len(r.indexes), maxIndexes-1)], rosterIndex{of: v, channels: index})
	return index
}

// given returns v for a channel with the parts of key that are not NULL.
func (r *Roster) given(v Value, key []types.Value) Value {
	if at := slices.IndexFunc(r.Key, func(part Value) bool { return part.term == v.term }); at >= 0 && !key[at].IsNull() {
		return Exact(key[at])
	}
	if !r.isIn(v) || v.term.op == nil {
		return v
	}
	args := make([]Value, len(v.term.args))
	for i, arg := range v.term.args {
		args[i] = r.given(arg, key)
	}
	return Derive(v.term.op, args...)
}

func (s *Stranger) isNamed() bool { return !slices.ContainsFunc(s.named, types.Value.IsNull) }

// isKnown reports whether some channel may meet all the conditions.
func (s *Stranger) isKnown() bool {
	meets := func(channel int32) bool {
		key := s.KeyOf(int(channel))
		return !slices.ContainsFunc(s.conds, func(cond Value) bool { return !s.given(cond, key).MayBeTrue() })
	}
	if s.narrowed {
		return slices.ContainsFunc(s.among, meets)
	}
	for channel := range s.Len {
		if meets(int32(channel)) {
			return true
		}
	}
	return false
}

// admit returns the stranger's row as a phantom of the channel that was asked for.
func (s *Stranger) admit(row Row) (Row, bool) {
	if row.Present = Decide(s.given(row.Present, s.named)); !row.Present.MayBeTrue() {
		return row, false
	}
	row.Values = slices.Clone(row.Values)
	for i, v := range row.Values {
		row.Values[i] = s.given(v, s.named)
	}
	unwatched, blame := s.Admit(s.named)
	row, ok := row.Where(unwatched)
	return row.marked(blame, func(u *Unwatched) { u.Stranger = nil }), ok
}
