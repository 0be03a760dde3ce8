package survey

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"lacuna/internal/types"
)

// rhythm is the period that a series of intervals suggests, and how well they keep it.
type rhythm struct {
	// period is in microseconds.
	period float64
	// onBeat is the share of intervals that are near one period, and onGrid near any whole number of them.
	onBeat, onGrid float64
}

// tolerance is how far from a multiple of the period an interval may be, in periods.
const tolerance = 0.21

func (s *sample) intervals(channels ...[]int32) (intervals []int64) {
	for _, rows := range channels {
		for i := 1; i < len(rows); i++ {
			if interval := s.times[rows[i]] - s.times[rows[i-1]]; interval > 0 {
				intervals = append(intervals, interval)
			}
		}
	}
	return intervals
}

func measureRhythm(intervals []int64) (r rhythm) {
	if len(intervals) == 0 {
		return r
	}
	slices.Sort(intervals)
	// Loss only lengthens intervals, so even under heavy loss the lower quartile is one period.
	seed := float64(intervals[len(intervals)/4])
	beats := slices.DeleteFunc(slices.Clone(intervals), func(n int64) bool { return float64(n) < 0.7*seed || float64(n) > 1.45*seed })
	r.period = typicalInterval(beats)
	share := 1 / float64(len(intervals))
	for _, interval := range intervals {
		periods := float64(interval) / r.period
		// Over a long gap, drift adds up to more than the tolerance.
		if whole := math.Round(periods); whole >= 1 && math.Abs(periods-whole) <= tolerance || whole > 10 {
			if r.onGrid += share; whole == 1 {
				r.onBeat += share
			}
		}
	}
	return r
}

// typicalInterval returns the roundest number within the error of the sorted intervals' mean,
// so that jitter around 10 s gives 10 s while a clock that really runs at 607.56 s gives that.
func typicalInterval(beats []int64) float64 {
	median := beats[len(beats)/2]
	first, _ := slices.BinarySearch(beats, median)
	end, _ := slices.BinarySearch(beats, median+1)
	if 3*(end-first) > 2*len(beats) {
		return float64(median)
	}
	var sum, squares float64
	for _, beat := range beats {
		sum += float64(beat - median)
		squares += float64(beat-median) * float64(beat-median)
	}
	n := float64(len(beats))
	mean, spread := float64(median)+sum/n, math.Sqrt(max(squares/n-sum*sum/n/n, 0))
	slack := max(2*spread/math.Sqrt(n), mean*1e-5)
	for _, unit := range []float64{types.MicrosPerDay, types.MicrosPerHour, types.MicrosPerMinute, 10e6, 1e6, 1e5, 1e4, 1e3, 100, 10} {
		if rounded := math.Round(mean/unit) * unit; rounded > 0 && math.Abs(rounded-mean) <= slack {
			return rounded
		}
	}
	return math.Round(mean)
}

func (f *File) inferPeriod(s *sample, channels [][]int32, hasSequence bool) string {
	const leastToJudgeChannel = 8
	without := func(reason string, args ...any) string {
		if !hasSequence {
			f.Notef(reason+", so the stream has no period and no gaps are found; --period declares one", args...)
		}
		return ""
	}
	intervals := s.intervals(channels...)
	if len(intervals) < 2 {
		return without("the file has too few readings a channel")
	}
	all := measureRhythm(intervals)
	for _, rows := range channels {
		if len(rows) <= leastToJudgeChannel {
			continue
		}
		if own := measureRhythm(s.intervals(rows)); own.onBeat > 0.8 && math.Abs(own.period/all.period-1) > 2*tolerance {
			return without("some channels report every %s and others every %s", periodText(all.period), periodText(own.period))
		}
	}
	if all.onGrid < 0.8 || all.onBeat < 0.3 || all.onBeat*float64(len(intervals)) < 1.5 {
		return without("the readings come at no steady rate")
	}
	return periodText(all.period)
}

func periodText(micros float64) string {
	for _, unit := range []struct {
		micros float64
		name   string
	}{{types.MicrosPerDay, "d"}, {types.MicrosPerHour, "h"}, {types.MicrosPerMinute, " min"}} {
		if math.Mod(micros, unit.micros) == 0 {
			return strconv.FormatFloat(micros/unit.micros, 'f', -1, 64) + unit.name
		}
	}
	return strconv.FormatFloat(micros/types.MicrosPerSecond, 'f', -1, 64) + "s"
}

var sequenceName = regexp.MustCompile(`(^|_)(f_?cnt(_?up)?|seq|sequence|(frame|packet|message|msg|uplink)_?(count|counter|cnt))(_?(no|num|number|id))?$`)

// inferSequence needs both the name and the behaviour, since a meter's register or a row number also rises by 1.
func (f *File) inferSequence(s *sample, channels [][]int32, key []*column) []*column {
	for _, c := range s.columns {
		if c.isText || !sequenceName.MatchString(c.name) || slices.Contains(key, c.column) || 2*c.values() < f.Rows {
			continue
		}
		var steps, byOne, back int
		for _, rows := range channels {
			last := int64(-1)
			for _, row := range rows {
				if c.codes[row] < 0 {
					continue
				}
				number, _ := strconv.ParseInt(c.texts[c.codes[row]], 10, 64) // What is no number counts against the column.
				if last >= 0 {
					if steps++; number == last+1 {
						byOne++
					} else if number < last {
						back++
					}
				}
				last = number
			}
		}
		if byOne > 0 && 2*byOne >= steps && 20*back <= steps {
			return []*column{c.column}
		}
	}
	return nil
}
