package nullsem

import "sort"

// Place is where the members of a row may stand among sorted rows, counted from 1.
type Place struct {
	// Number breaks ties by the order given. Rank gives rows that tie the number of the first.
	Number, Rank Count
}

// Places returns each row's place in the worlds that have it.
func Places(rows []Row, keys []SortKey) []Place {
	c, places := newContest(rows, keys, 0, Unbounded), make([]Place, len(rows))
	for i, row := range rows {
		ahead := Count{Min: c.latest.countAhead(c.earliest, i).Min, Max: c.earliest.countAhead(c.latest, i).Max}
		// It may be behind its own other members, but not behind itself.
		if c.earliest.compareKeys(i, c.latest, i) < 0 && ahead.Max != Unbounded {
			ahead.Max--
		}
		places[i] = Place{Number: c.before(i).Plus(Count{Min: 1, Max: max(1, row.Count().Max)}), Rank: ahead.Plus(Exactly(1))}
	}
	return places
}

// countAhead is countBefore without the rows that tie.
func (r *ranking) countAhead(other *ranking, j int) Count {
	return r.counts[sort.Search(len(r.order), func(n int) bool { return r.compareKeys(r.order[n], other, j) >= 0 })]
}
