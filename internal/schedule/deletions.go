package schedule

import (
	"slices"
	"sort"
)

// maxDeletionRun keeps the work of a change local.
const maxDeletionRun = 4096

// Deletions are the places of a channel's deleted readings, in order. Evenly spaced
// ones share an element. The slice is immutable.
type Deletions []DeletionRun

// DeletionRun is Count points, each Step on from the one before.
type DeletionRun struct {
	First, Step Point
	Count       int64
}

func (r DeletionRun) at(i int64) Point {
	return Point{r.First.Time + i*r.Step.Time, r.First.Number + i*r.Step.Number}
}

// overlapping returns the range of runs that reach into [from, to].
func (d Deletions) overlapping(from, to int64) (int, int) {
	i := sort.Search(len(d), func(i int) bool { return d[i].at(d[i].Count-1).Time >= from })
	return i, i + sort.Search(len(d)-i, func(j int) bool { return d[i+j].First.Time > to })
}

// Within returns the points in [from, to].
func (d Deletions) Within(from, to int64) []Point {
	if len(d) == 0 {
		return nil
	}
	i, j := d.overlapping(from, to)
	return slices.DeleteFunc(d[i:j].points(), func(p Point) bool { return p.Time < from || p.Time > to })
}

func (d Deletions) points() []Point {
	var points []Point
	for _, run := range d {
		for i := range run.Count {
			points = append(points, run.at(i))
		}
	}
	return points
}

// With returns d and more points, which are in order.
func (d Deletions) With(added []Point) Deletions {
	if len(added) == 0 {
		return d
	}
	i, j := d.overlapping(added[0].Time, added[len(added)-1].Time)
	i = max(0, i-1) // the run before may go on
	points := append(d[i:j].points(), added...)
	slices.SortFunc(points, Point.Compare)
	return slices.Concat(d[:i], runsOf(slices.Compact(points)), d[j:])
}

// Without returns d less the points in [from, to] that drop selects, and whether there were any.
func (d Deletions) Without(from, to int64, drop func(Point) bool) (Deletions, bool) {
	i, j := d.overlapping(from, to)
	points := d[i:j].points()
	kept := slices.DeleteFunc(points, func(p Point) bool { return from <= p.Time && p.Time <= to && drop(p) })
	if len(kept) == len(points) {
		return d, false
	}
	return slices.Concat(d[:i], runsOf(kept), d[j:]), true
}

func runsOf(points []Point) Deletions {
	var runs Deletions
	for _, point := range points {
		if len(runs) > 0 {
			run := &runs[len(runs)-1]
			if run.Count == 1 {
				run.Step = Point{point.Time - run.First.Time, point.Number - run.First.Number}
			}
			if run.Count < maxDeletionRun && run.at(run.Count) == point {
				run.Count++
				continue
			}
		}
		runs = append(runs, DeletionRun{First: point, Count: 1})
	}
	return runs
}

// Last returns the time of the last point, or the least of times if there is none.
func (d Deletions) Last() int64 {
	if len(d) == 0 {
		return never
	}
	return d[len(d)-1].at(d[len(d)-1].Count - 1).Time
}

// Difference returns the first and the last time of the points that only one of two lists has.
func (d Deletions) Difference(other Deletions) (from, to int64, differ bool) {
	for len(d) > 0 && len(other) > 0 && d[0] == other[0] {
		d, other = d[1:], other[1:]
	}
	for len(d) > 0 && len(other) > 0 && d[len(d)-1] == other[len(other)-1] {
		d, other = d[:len(d)-1], other[:len(other)-1]
	}
	mine, theirs := d.points(), other.points()
	from, to = Horizon, -Horizon
	for _, lists := range [][2][]Point{{mine, theirs}, {theirs, mine}} {
		for _, p := range lists[0] {
			if _, shared := slices.BinarySearchFunc(lists[1], p, Point.Compare); !shared {
				from, to = min(from, p.Time), max(to, p.Time)
			}
		}
	}
	return from, to, from <= to
}
