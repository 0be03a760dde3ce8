package threeval

import (
	"slices"

	"lacuna/nullsem"
)

// maxMatchTerms is how many undecided matches keep their own conditions.
const maxMatchTerms = 32

// matches is the condition that some row, of those added, is present and meets its test.
type matches struct {
	certain bool
	terms   []nullsem.Value
	// many is whether there were too many undecided rows to keep.
	many  bool
	blame nullsem.Blame
}

func (m *matches) add(row nullsem.Row, test nullsem.Value) {
	if m.certain || !test.MayBeTrue() {
		return
	}
	switch some := row.Some(test); {
	case some.MustBeTrue():
		// It turns on this row alone.
		*m = matches{certain: true, blame: row.Blame}
		return
	case !some.MayBeTrue():
		return
	case !m.many && slices.ContainsFunc(m.terms, some.Repeats):
	case len(m.terms) == maxMatchTerms:
		m.many = true
	default:
		m.terms = append(m.terms, some)
	}
	m.blame = m.blame.Union(row.Blame)
}

// witnessedMatches is matches, with what readings in unwatched time could do to it.
type witnessedMatches struct {
	matches
	// gained is whether a phantom may match, shaken whether a frail row may, and solid whether another must.
	gained, shaken, solid bool
	unwatched             nullsem.Blame
}

func (m *witnessedMatches) add(row nullsem.Row, test nullsem.Value) {
	switch {
	case row.IsStranger() || !test.MayBeTrue():
		return
	case row.IsPhantom():
		m.gained, m.unwatched = true, m.unwatched.Union(row.UnwatchedBlame())
		return
	case row.IsFrail():
		m.shaken, m.unwatched = true, m.unwatched.Union(row.UnwatchedBlame())
	case m.shaken:
		m.solid = m.solid || row.Some(test).MustBeTrue()
	case m.certain:
		return
	}
	m.matches.add(row, test)
	m.solid = m.solid || m.certain && !m.shaken
}

// mayGain reports whether such readings could make a match where there is none.
func (m *witnessedMatches) mayGain() bool { return m.gained && !m.certain }

// mayLose reports whether they could take away every match.
func (m *witnessedMatches) mayLose() bool { return m.shaken && !m.solid }

// result returns the condition, never NULL, and the channels that it turns on.
func (m *matches) result() (nullsem.Value, nullsem.Blame) {
	switch {
	case m.certain:
		return nullsem.True, m.blame
	case m.many:
		return nullsem.Perhaps(), m.blame
	}
	return nullsem.Or(m.terms...), m.blame
}
