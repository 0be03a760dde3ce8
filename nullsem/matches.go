package nullsem

import "slices"

// maxMatchTerms is how Many undecided matches keep their own conditions.
const maxMatchTerms = 32

// Matches is the condition that some row, of those added, is present and meets its test.
type Matches struct {
	// Certain is whether one does in every world.
	Certain bool
	terms   []Value
	// Many is whether there were too many undecided rows to keep.
	Many  bool
	blame Blame
}

// Reset begins again, in the same memory.
func (m *Matches) Reset() { *m = Matches{terms: m.terms[:0]} }

// Add takes a row and the result of its test.
func (m *Matches) Add(row Row, test Value) {
	if m.Certain || !test.MayBeTrue() {
		return
	}
	switch some := row.Some(test); {
	case some.MustBeTrue():
		// It turns on this row alone.
		*m = Matches{Certain: true, terms: m.terms[:0], blame: row.Blame}
		return
	case !some.MayBeTrue():
		return
	case !m.Many && slices.ContainsFunc(m.terms, some.Repeats):
	case len(m.terms) == maxMatchTerms:
		m.Many = true
	default:
		m.terms = append(m.terms, some)
	}
	m.blame = m.blame.Union(row.Blame)
}

// MarkedMatches is Matches, with what readings in unwatched time could do to it.
type MarkedMatches struct {
	Matches
	// gained is whether a phantom may match, and shaken whether a frail row may.
	gained, shaken bool
	// Solid is whether a row must match whatever was read in that time. Unwatched is the channels that could change the result.
	Solid     bool
	Unwatched Blame
}

// Add takes a row, which may have marks, and the result of its test.
func (m *MarkedMatches) Add(row Row, test Value) {
	switch {
	case row.IsStranger() || !test.MayBeTrue():
		return
	case row.IsPhantom():
		m.gained, m.Unwatched = true, m.Unwatched.Union(row.UnwatchedBlame())
		return
	case row.IsFrail():
		m.shaken, m.Unwatched = true, m.Unwatched.Union(row.UnwatchedBlame())
	case m.shaken:
		m.Solid = m.Solid || row.Some(test).MustBeTrue()
	case m.Certain:
		return
	}
	m.Matches.Add(row, test)
	m.Solid = m.Solid || m.Certain && !m.shaken
}

// MayGain reports whether such readings could make a match where there is none.
func (m *MarkedMatches) MayGain() bool { return m.gained && !m.Certain }

// MayLose reports whether they could take away every match.
func (m *MarkedMatches) MayLose() bool { return m.shaken && !m.Solid }

// Result returns the condition, never NULL, and the channels that it turns on.
func (m *Matches) Result() (Value, Blame) {
	switch {
	case m.Certain:
		return True, m.blame
	case m.Many:
		return Perhaps(), m.blame
	}
	return Or(m.terms...), m.blame
}
