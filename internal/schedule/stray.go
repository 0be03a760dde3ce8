package schedule

import "slices"

// A row is judged by up to Witnesses known values on each side, and none more than StrayReach periods away.
const (
	Witnesses  = 4
	StrayReach = 4
)

// IsStray reports whether a row lies off the beat, beside a known value that fills the slot there.
// Known is the times of Witnesses values up to the row, and of as many after it.
//
// The value beside it may itself be an extra reading, so it must keep the others' beat, and much better than the row does.
func IsStray(row int64, known []int64, period int64) bool {
	before, after := known[Witnesses-1], known[Witnesses]
	rival := before
	if after-row < row-before {
		rival = after
	}
	// Readings at one instant differ by their numbers, and each is a slot.
	if rival == row || distance(rival, row) >= period/2 && after-before > period+period/4 {
		return false
	}
	var rowOff, rivalOff []int64
	for _, t := range known {
		if t != rival && distance(t, row) <= StrayReach*period {
			rowOff, rivalOff = append(rowOff, offBeat(t, row, period)), append(rivalOff, offBeat(t, rival, period))
		}
	}
	if len(rivalOff) == 0 {
		return false
	}
	off := median(rivalOff)
	return off <= period/8 && 2*off < median(rowOff)
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

// offBeat returns how far two times are from being one or more whole periods apart.
func offBeat(a, b, period int64) int64 {
	apart := distance(a, b)
	return distance(apart, max(1, (apart+period/2)/period)*period)
}

func median(values []int64) int64 {
	slices.Sort(values)
	return values[len(values)/2]
}
