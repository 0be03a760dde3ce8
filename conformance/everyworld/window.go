package everyworld

import (
	"fmt"
	"math"
	"slices"

	"lacuna/conformance/internal/dice"
)

// window is a history clause, and the slots that it covers.
type window struct {
	clause string
	// first and last are inclusive, and end is where time stops for a duration.
	first, last, end int
	// rows, unless it is 0, keeps each channel's last slots.
	rows   int
	latest bool
}

func newWindow(d *dice.Dice, q *query, historyEnd int) window {
	w := window{first: math.MinInt, last: historyEnd}
	ending := ""
	form := d.Weighted(30, 36, 12, 14, 8)
	if form != 4 && d.Chance(25) {
		w.last -= 5 * (1 + d.Below(3))
		ending = " ENDING " + instant(w.last)
	}
	w.end = w.last
	switch form {
	case 0:
		w.clause = "WITH HISTORY ALL" + ending
	case 1:
		length := 90 // which reaches into unwatched time
		if d.Chance(40) {
			length = dice.Pick(d, 30, 25, 20, 15, 10)
		}
		w.first, w.clause = w.last-length+1, fmt.Sprintf("WITH HISTORY '%ds'%s", length, ending)
	case 2:
		w.first = min(dice.Pick(d, 0, 5, 10, 15, 20), w.last-5)
		w.clause = fmt.Sprintf("WITH HISTORY FROM %s TO %s", instant(w.first), instant(w.last))
		w.last--
	case 3:
		w.rows = dice.Pick(d, 2, 1, 3)
		w.clause = fmt.Sprintf("WITH HISTORY %d ROWS%s", w.rows, ending)
		q.note("n ROWS")
	case 4:
		w.rows, w.latest, w.clause = 1, true, "WITH LATEST"
		q.note("LATEST")
	}
	return w
}

// visible returns the indexes of the slots, which are in order, that the window covers.
func (w window) visible(c *channel, slots []slot) (indexes []int) {
	if w.latest && !c.expects(w.last) {
		return nil
	}
	for i, s := range slots {
		if s.time >= w.first && s.time <= w.last {
			indexes = append(indexes, i)
		}
	}
	if w.rows > 0 {
		return slices.Clip(indexes[max(0, len(indexes)-w.rows):])
	}
	return indexes
}

// touches reports whether some instant of a gap is in the window.
func (w window) touches(gap looseGap) bool { return gap.before >= w.first && gap.after <= w.last+1 }

func (w window) holds(gap looseGap) bool {
	return w.rows == 0 && gap.after >= w.first && gap.before <= w.last
}
