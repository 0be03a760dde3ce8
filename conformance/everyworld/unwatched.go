package everyworld

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// hasCondition matches a query that readings in unwatched time could make a row of fail.
var hasCondition = regexp.MustCompile(`WHERE|JOIN|HAVING|EXCEPT|LIMIT|DISTINCT ON|(IN|ANY|ALL|EXISTS) \(`)

// printsNoAggregate lists the constructs whose rows unwatched time can only take away, and never change.
var printsNoAggregate = slices.Concat(selectProjectJoin, []string{
	"outer join", "correlation", "derived table", "LATERAL", "CTE", "DISTINCT", "ANSWERS CERTAIN", "time_bucket", "as subquery or view",
	"EXISTS", "NOT EXISTS", "IN", "NOT IN", "ANY", "ALL", "UNION ALL", "UNION", "EXCEPT", "INTERSECT", "EXCEPT ALL", "INTERSECT ALL",
})

// addUnwatched allows for the doubt that unwatched time raises, and adds worlds that have a reading
// in the time before a stream's first. That time counts whichever channels a row is about.
func (l *lister) addUnwatched(a *archive, q *query) {
	testable := len(l.rows) > 0 && q.window.rows == 0 && q.window.first != math.MinInt && !q.printsSubquery &&
		!slices.ContainsFunc(q.constructs, func(construct string) bool { return !slices.Contains(printsNoAggregate, construct) })
	for i := range a.streams {
		s := &a.streams[i]
		if !q.uses[i].read || s.complete || !hasCondition.MatchString(q.postgres) {
			continue
		}
		l.doubt, l.complete = true, false
		// No first reading is before 0.
		time := -period - 5
		if !testable || time < q.window.first || q.uses[i].number ||
			slices.ContainsFunc(s.measures[:], func(m measure) bool { return m.rising || m.maxChange != 0 }) {
			continue
		}
		for _, c := range s.channels {
			if c.declared { // its producer's start excuses the time before
				continue
			}
			for _, v := range s.measures[0].values {
				w := s.measures[1].values[l.random.IntN(len(s.measures[1].values))]
				world := l.rows[l.random.IntN(len(l.rows)-l.unwatched)]
				world[i] = strings.TrimSuffix(fmt.Sprintf(`"(%d,0,%d,0,%v,t,%v,t)",%s`, c.key, time, v, w, world[i]), ",")
				l.rows, l.unwatched = append(l.rows, world), l.unwatched+1
			}
		}
	}
}
