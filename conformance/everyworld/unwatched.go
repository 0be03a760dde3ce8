package everyworld

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// unwatchedTime is more than a period before any first reading.
const unwatchedTime = -period - 5

// hasCondition matches a query that readings in unwatched time could make a row of fail.
var hasCondition = regexp.MustCompile(`WHERE|JOIN|HAVING|EXCEPT|LIMIT|DISTINCT ON|(IN|ANY|ALL|EXISTS) \(`)

// negations are the constructs by which one more reading can take a row away.
var negations = []string{"outer join", "NOT EXISTS", "NOT IN", "ALL", "EXCEPT", "EXCEPT ALL"}

// printsNoAggregate lists the constructs whose rows unwatched time can only take away, and never change.
var printsNoAggregate = slices.Concat(selectProjectJoin, negations, []string{
	"correlation", "derived table", "LATERAL", "CTE", "DISTINCT", "ANSWERS CERTAIN", "time_bucket", "as subquery or view", "over views",
	"EXISTS", "IN", "ANY", "UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL",
})

// leavesUnwatched reports whether any value may have been read on the stream in unwatched time.
func (s stream) leavesUnwatched() bool {
	return !s.complete && !slices.ContainsFunc(s.measures[:], func(m measure) bool { return m.rising || m.maxChange != 0 })
}

// needsWitness reports whether a query's certain rows must hold with a reading in unwatched time on a stream.
func (q *query) needsWitness(a *archive, stream int) bool {
	has := func(construct string) bool { return slices.Contains(q.constructs, construct) }
	return a.streams[stream].leavesUnwatched() && q.uses[stream].read && !q.uses[stream].number && !q.printsSubquery &&
		q.window.first != math.MinInt && q.window.first <= unwatchedTime && slices.ContainsFunc(negations, has) &&
		!slices.ContainsFunc(q.constructs, func(construct string) bool { return !slices.Contains(printsNoAggregate, construct) })
}

// addUnwatched allows for the doubt that unwatched time raises, and adds worlds that have a reading
// in the time before a stream's first. That time counts whichever channels a row is about.
func (l *lister) addUnwatched(a *archive, q *query) {
	for i := range a.streams {
		s := &a.streams[i]
		if q.uses[i].read && !s.complete && hasCondition.MatchString(q.postgres) {
			l.doubt, l.complete = true, false
		}
		for _, c := range s.channels {
			// A producer's start excuses the time before it.
			if c.declared || len(l.rows) == 0 || !q.needsWitness(a, i) {
				continue
			}
			for _, v := range s.measures[0].values {
				w := s.measures[1].values[l.random.IntN(len(s.measures[1].values))]
				world := l.rows[l.random.IntN(len(l.rows)-l.unwatched)]
				world[i] = strings.TrimSuffix(fmt.Sprintf(`"(%d,0,%d,t,0,0,%v,t,%v,t)",%s`, c.key, unwatchedTime, v, w, world[i]), ",")
				l.rows, l.unwatched = append(l.rows, world), l.unwatched+1
			}
		}
	}
}
